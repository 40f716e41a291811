/* The receiver's side of a rendezvous. It alone knows both layouts, so it chooses how the data
 * moves, and it falls back from get to put to copy for whatever has not arrived. */
#ifndef TERN_PML_TRANSFER_H
#define TERN_PML_TRANSFER_H

#include "pml/claim.h"
#include "pml/map.h"

enum method { METHOD_GET, METHOD_PUT, METHOD_COPY };

/* Made when the announcement arrives, so that a match never fails for want of memory. */
struct pml_transfer {
    struct pml_peer *peer;
    struct pml_request *request; /* null until matched */
    uint64_t id, send_id;
    uint32_t failure;        /* the code that came in place of the message; or 0 */
    uint8_t offers;          /* the announcement's flags */
    bool on_device;          /* the receive buffer is */
    struct inbound *inbound; /* if it may be staged */
    enum method method;
    size_t bytes;         /* clamped to the receive buffer */
    struct spans unasked; /* nobody is moving these yet, the chunks in `claim` aside */
    struct spans arrived;
    struct link pieces; /* gets in flight, ranges offered for puts, and copies by a network */
    size_t piece_count;
    size_t gets_pending; /* and chunks: both may yet write to the buffer */

    /* With METHOD_GET: see pull.c. */
    struct link in_pulls;
    bool pulling;
    bool shareable;            /* the sender may yet be asked to help */
    struct claim claim;        /* once it has been */
    struct btl_region *region; /* the whole buffer, for the sender's puts */

    enum way way;
    uint64_t began; /* if the chooser wants to hear how long it took; else 0 */
    struct map map;
    uint64_t map_memory[];
};

struct piece {
    struct link link;
    struct btl_completion completion; /* set for a get */
    struct pml_transfer *transfer;
    struct span range;
    struct btl_region *region; /* null for a copy */
    struct bml_flight flight;
};

/* ---- transfer.c ---- */

/* TERN_NO_MEMORY, or TERN_BAD_VALUE for a bad map. */
enum tern_status transfer_new(struct pml_peer *peer, const struct wire_long_envelope *packet,
                              size_t bytes, struct pml_transfer **made);
void transfer_free(struct pml_transfer *transfer);

/* Starts to move the first `bytes` of the message into the request's buffer. */
void transfer_start(struct pml_transfer *transfer, struct pml_request *request, size_t bytes);

/* Asks for what is unasked, or completes the receive and frees the transfer, as is due. */
enum btl_verdict transfer_settle(struct pml_transfer *transfer);

/* For FRAGMENT, with its bytes, and PUT_DONE, with null. */
enum btl_verdict transfer_on_data(struct pml_peer *peer, const struct wire_range *packet,
                                  const void *data);

/* Adds to one of the transfer's sets; without memory, the peer fails. */
void transfer_note(struct pml_transfer *transfer, struct spans *set, struct span range);

/* Sends an ASK for a range: to be put if there is a `region`, and shared if there is a claim. */
void transfer_ask(const struct pml_transfer *transfer, struct span range, uint32_t rail,
                  const struct map_part *part, const struct btl_region *region);

void transfer_set_method(struct pml_transfer *transfer, enum method method);

/* The rail and the range of the next piece of what is unasked. False if enough are in flight. */
bool transfer_plan_piece(struct pml_transfer *transfer, struct bml_flight *flight,
                         struct span *range);

/* Registers `part` unless it is null. Null if that or memory cannot be had. */
struct piece *transfer_add_piece(struct pml_transfer *transfer, struct span range,
                                 const struct map_part *part, const struct bml_flight *flight);
void transfer_drop_piece(struct piece *piece, bool arrived);

/* ---- pull.c ---- */

void pull_begin(struct pml_transfer *transfer);
void pull_end(struct pml_transfer *transfer);

/* Issues one get for each peer that has any to issue. True if it did. */
bool pull_progress(struct pml *engine);

/* Whether some peer has gets to issue, and none under way whose end would wake a sleeper. */
bool pull_needs_polling(const struct pml *engine);

#endif
