/* The sender's end of a rendezvous. Only send.c changes its state. */
#ifndef TERN_PML_RNDV_SEND_H
#define TERN_PML_RNDV_SEND_H

#include "pml/rndv/state.h"

enum rndv_send_state { SEND_QUEUED, SEND_OFFERED, SEND_DRAINING };

struct rndv_send {
    enum rndv_send_state state;
    struct pml_request *request;
    uint64_t id;
    uint8_t flags;             /* for its RTS */
    struct btl_region *region; /* the buffer, if it is registered for gets and puts */
    struct registration_sample sample;
    size_t readers;          /* puts and chunks that are under way */
    size_t prefix_bytes;     /* see prefix.h */
    bool is_mapped;          /* its RTS lets the receiver map the buffer */
    uint64_t number;         /* of a buffered RTS, from 1; else 0 */
    struct link in_unopened; /* see buffered.c; a list of its own while it is in none */
};

/* Makes the request a rendezvous, in SEND_QUEUED. Null without memory. */
struct rndv_send *rndv_send_new(struct pml_request *request);

/* Writes the start of its RTS into reserved space. The caller commits that at once. */
void rndv_send_offer(struct rndv_send *send, struct wire_long_match *rts, struct wire_head head);

/* The receiver needs the buffer no more. The send may then be gone. */
void rndv_send_end(struct rndv_send *send);

/* The send to this peer that has that id and is SEND_OFFERED; or null. */
struct rndv_send *rndv_find_send(const struct bml_peer *peer, uint64_t id);

/* A put or a chunk starts to use the send's buffer, and stops. The send may then be gone. */
void rndv_send_hold(struct rndv_send *send);
void rndv_send_release(struct rndv_send *send);

void rndv_abort_send(struct pml_request *request);
enum btl_verdict rndv_on_fin(struct bml_peer *peer, const void *packet, size_t bytes);

/* ---- serve.c ---- */

/* The send that a CTS of any kind names, and its range. Null, having given up on the peer, if
 * either is wrong. */
struct rndv_send *rndv_check_cts(struct bml_peer *peer, const struct wire_cts *cts,
                                 struct span *range);
enum btl_verdict rndv_on_cts(struct bml_peer *peer, const void *packet, size_t bytes);

#endif
