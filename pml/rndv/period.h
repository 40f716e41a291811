/* Whether contiguous messages that could be mapped should go through the ring all the same.
 *
 * A copy between mapped buffers is always the shorter transfer. But it leaves lines of each buffer
 * in the other core's cache. If the cores are far apart, a program that at once rewrites what it
 * sent and reads what it received loses more on those than the copy saved. Only the *period* shows
 * that: the time from one message to the next. So batches of messages are timed that way. */
#ifndef TERN_PML_RNDV_PERIOD_H
#define TERN_PML_RNDV_PERIOD_H

#include "opal/util/estimator.h"

enum period_option { PERIOD_MAPPED, PERIOD_RING };

/* For one direction, and one class of size. */
struct period {
    struct estimator estimator;
    uint64_t began, bytes; /* of the batch */
    uint16_t batch_length; /* messages */
    uint16_t counted;      /* of the batch, and of those that settle the caches before it */
    uint16_t tried;        /* how many have been given the rival option in this trial */
};

struct period period_make(uint16_t batch_length);

/* The option for a message that is counted at once. */
static inline enum period_option period_wanted(const struct period *period)
{
    const struct estimator *estimator = &period->estimator;
    return estimator->trials_to_record ? estimator->rival : estimator->favourite;
}

/* The option for a message that is counted later, when it completes. Many may be under way, so this
 * gives the rival option to no more of them than a trial needs. */
enum period_option period_choose(struct period *period);

/* Once for each message, always at the same point in its life. */
void period_count(struct period *period, enum period_option option, size_t bytes,
                  uint64_t (*clock)(void));

#endif
