/* The staged protocol, for a message with an end on a GPU that cannot go straight from buffer to
 * buffer.
 *
 * The receiver requests it chunk by chunk. Each chunk is a rendezvous of its own, between a staging
 * buffer or a part of the program's buffer at either end, and so has every other protocol, rail and
 * fall-back. Several are under way at once: while one is packed, another travels and a third is
 * unpacked.
 *
 * On one host a chunk in host memory needs no rendezvous, if a GPU can reach the other rank's end
 * of it: see staging_pinned.h. The receiver's GPU reads the sender's staging buffer or host buffer,
 * or the sender's GPU writes the receiver's host buffer. It passes the gate of a get or put. */
#ifndef TERN_PML_RNDV_STAGING_H
#define TERN_PML_RNDV_STAGING_H

#include "bml/standing.h"
#include "datatype/device.h"
#include "pml/rndv/staging_pinned.h"

/* At the sender they come in this order, and at the receiver a chunk moves before it is unpacked.
 */
enum chunk_stage {
    CHUNK_WAITING,   /* for a buffer at the sender, and for the CHUNK_RTS at the receiver */
    CHUNK_ON_DEVICE, /* being packed or unpacked */
    CHUNK_OFFERED,   /* only at the sender: the receiver's GPU may be reading it */
    CHUNK_MOVING,
};

struct chunk {
    struct link link;
    enum chunk_stage stage;
    uint64_t id;                 /* the receiver's */
    uint64_t offer_id;           /* the sender's, while it is CHUNK_OFFERED; else 0 */
    uint64_t senders_id;         /* the same at the receiver, from the CHUNK_READY */
    enum wire_kind cts;          /* the kind that requested it */
    struct wire_pinnable target; /* at the sender, for a CTS_CHUNK_WRITE */
    struct span range;
    enum accelerator_place place;
    struct accelerator_context *context;
    char *buffer; /* null: a part of the program's buffer serves */
    struct bml_standing *standing;
    struct pinned_block *block; /* the peer's memory, while the GPU copies it; or null */
    enum bml_direction gate;    /* that it has passed for that */
    struct accelerator_event *event;
    struct dt_view view;
    struct pml_request request; /* of its own rendezvous */
    union {                     /* of the whole message */
        struct rndv_send *send;
        struct rndv_receive *receive;
    };
};

/* ---- staging.c ---- */

/* Null without memory. */
struct chunk *chunk_new(struct bml_peer *peer, struct link *list, struct span range,
                        enum accelerator_place place);
void chunk_free(struct chunk *chunk);

/* Sets what the chunk's own request reads or writes. */
void chunk_set_data(struct chunk *chunk, const struct dt_buffer *whole, enum btl_use use);

/* The chunk's bytes in the peer's memory, for the GPU of `context` to copy; or null. The second
 * follows once it has. */
char *chunk_reach_peer(struct chunk *chunk, enum bml_direction direction,
                       const struct wire_pinnable *memory);
void chunk_leave_peer(struct chunk *chunk);

/* Sends a wire_chunk. */
void staging_notify(struct bml_peer *peer, enum wire_kind kind, uint64_t id);

/* As accelerator_take_buffer. But all the buffers may be held for peers that are outside MPI. So
 * once none has come back for a while, a chunk that `is_alone` is told to go without. */
enum tern_status staging_take_buffer(struct rndv *rndv, struct accelerator_context *context,
                                     enum accelerator_place place,
                                     enum accelerator_stream direction, bool is_alone,
                                     char **buffer);

static inline bool staging_has_work(const struct rndv *rndv)
{
    return !list_is_empty(&rndv->outbound) || !list_is_empty(&rndv->inbound) ||
           !list_is_empty(&rndv->requesting);
}

/* True if anything moved. */
bool staging_progress(struct rndv *rndv);
void staging_close(struct rndv *rndv);

/* ---- staging_send.c ---- */

/* Makes a buffer on a GPU ready to be read, and returns the flags for its RTS. */
uint8_t staging_prepare_send(struct pml_request *request);
enum btl_verdict staging_on_cts(struct bml_peer *peer, const void *packet, size_t bytes);
enum btl_verdict staging_on_answer(struct bml_peer *peer, const void *packet, size_t bytes);
bool staging_progress_sends(struct rndv *rndv);

/* ---- staging_receive.c ---- */

/* Chooses the path, and sets `receive->staged` if it can. True if gets and puts may be tried. */
bool staging_plan(struct rndv_receive *receive);

/* The request of the chunk that a CHUNK_RTS answers; null if no such chunk waits. */
struct pml_request *staging_take_chunk(struct bml_peer *peer, const struct wire_long_match *rts);

enum btl_verdict staging_on_ready(struct bml_peer *peer, const void *packet, size_t bytes);
enum btl_verdict staging_on_written(struct bml_peer *peer, const void *packet, size_t bytes);

/* Keeps a FAULT packet's text, as the message of the error that follows. */
COLD void staging_record_fault(struct bml_peer *peer, const struct wire_range *packet,
                               size_t bytes);
bool staging_progress_receives(struct rndv *rndv);

#endif
