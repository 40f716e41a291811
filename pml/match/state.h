/* The private state of pml/match/. */
#ifndef TERN_PML_MATCH_STATE_H
#define TERN_PML_MATCH_STATE_H

#include "opal/util/pool.h"
#include "pml/match/match.h"

struct match {
    struct pool messages;
    size_t unexpected_bytes;
    size_t budget;              /* below the parameter's while memory is short */
    struct bml_peer *throttled; /* the first of a list */
    struct matcher matcher;
    struct link forgotten, set_aside; /* unexpected messages that are out of matching */
};

struct match_peer {
    bool is_throttled;
    struct bml_peer *next_throttled;
};

static inline struct match *match_of(const struct bml *bml)
{
    return bml->client_state[CLIENT_MATCH];
}

/* Queues a message, with room for its payload if it brings one; null without memory. */
struct pml_message *match_add_unexpected(struct match *match, const struct pml_arrival *arrival,
                                         struct pml_envelope envelope);

#endif
