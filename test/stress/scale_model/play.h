/* Plays the steps of some ranks against each other, and counts rounds and bytes.
 *
 * In a round, a rank can send one message, and receive one message or read one post. Nothing else
 * takes time. A rank that is not played is taken to be always ready. */
#ifndef TEST_STRESS_SCALE_MODEL_PLAY_H
#define TEST_STRESS_SCALE_MODEL_PLAY_H

#include "test/stress/scale_model/record.h"

/* Each is the most on any chain of dependent steps. */
struct rounds {
    uint32_t network, host;
};

struct cost {
    struct rounds rounds;
    size_t link_bytes; /* the most into or out of one host, from the ranks that are played */
    size_t scratch_bytes, schedule_bytes; /* the most of one rank */
};

/* `is_played` has an entry for each rank. It gives up if the steps do not fit together. */
struct cost play_call(struct call call, const bool is_played[]);

#endif
