/* An estimator for messages that may overlap. Those finish in bursts, so a few of them use one
 * option and are timed together, as a batch. Its work is counted in messages. */
#ifndef TERN_OPAL_UTIL_BATCHES_H
#define TERN_OPAL_UTIL_BATCHES_H

#include "opal/util/estimator.h"

/* All but `estimator` start as zeros. */
struct batches {
    struct estimator estimator;
    uint32_t under_way;      /* messages */
    uint8_t latest, started; /* the option of the batch that is being started, and its messages */
    struct batch {
        uint64_t bytes;
        float nanoseconds;
        uint8_t option, messages;
    } finished;
};

/* The option for the next message. */
unsigned batches_begin(struct batches *batches);

/* Once for each message, with the time that it did not spend behind another. One that could not be
 * timed has no bytes and no time. */
void batches_end(struct batches *batches, unsigned option, size_t bytes, float nanoseconds);

#endif
