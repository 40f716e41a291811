/* The private state of pml/cancel/. */
#ifndef TERN_PML_CANCEL_STATE_H
#define TERN_PML_CANCEL_STATE_H

#include "pml/cancel/cancel.h"

struct cancel {
    bool (*withdraw)(struct bml_peer *peer, uint64_t id);
    bool joined_barriers; /* so a sender can force a memory barrier on this process */
};

struct cancel_peer {
    uint64_t sent, received; /* the last ids */
    uint64_t pause_at;       /* an id, or 0: see reuse.c */
    bool uses_slots;         /* this process may cancel by changing the slots of its sends */
};

static inline struct cancel *cancel_of(const struct bml *bml)
{
    return bml->client_state[CLIENT_CANCEL];
}

static inline struct cancel_peer *cancel_peer_of(const struct bml_peer *peer)
{
    return peer->client_state[CLIENT_CANCEL];
}

enum slot_outcome { SLOT_CANCELLED, SLOT_TOO_LATE, SLOT_UNDECIDED };

/* At the sender. */
enum slot_outcome slot_cancel(struct bml_peer *peer, uint64_t id);

/* At the receiver: drops the message if it is unexpected, and frees its slot. True if it was. */
bool slot_withdraw(struct bml_peer *peer, uint64_t id);

/* reuse.c */
void reuse_on_connected(struct bml_peer *peer);
enum btl_verdict reuse_on_notice(struct bml_peer *peer, const void *packet, size_t bytes);
enum btl_verdict reuse_on_allowed(struct bml_peer *peer, const void *packet, size_t bytes);

#endif
