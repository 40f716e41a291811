/* Choosing by measurement. An estimate is a fading mean of timed operations. An estimator keeps one
 * for each of a few options, uses the cheapest, and tries another again whenever that loses little
 * time overall: in a virtual machine, the best option changes while a job runs. */
#ifndef TERN_OPAL_UTIL_ESTIMATOR_H
#define TERN_OPAL_UTIL_ESTIMATOR_H

#include "opal/util/compiler.h"

#include <stdbool.h>

/* Moves an estimate, in nanoseconds per byte, that share of the way to a new sample. */
static inline void estimate_add(float *estimate, float cost, float share)
{
    *estimate += (cost - *estimate) * share;
}

enum { ESTIMATOR_OPTIONS = 4 };

struct estimator_rules {
    uint8_t trial_length; /* samples, of which the fastest counts */
    uint8_t wins_needed;  /* trials in a row, for the rival to become the favourite */
    /* A trial comes after this much work at the latest, in any unit: after a trial that the rival
     * lost, and after one that it won. */
    uint32_t patience, patience_in_doubt;
    /* The caller times the favourite only just before each trial. Older samples are then too old to
     * count. */
    bool is_paired;
};

struct estimator {
    float costs[ESTIMATOR_OPTIONS]; /* the estimates; 0 until measured */
    float spent;                    /* the sum of the favourite's samples since the last trial */
    uint32_t until_trial;           /* work */
    const struct estimator_rules *rules;
    uint8_t options;   /* a bit for each that may be used */
    uint8_t favourite; /* the cheapest */
    uint8_t rival;     /* the next to be tried; the favourite if there is no other */
    uint8_t rival_wins;
    uint8_t trials_to_start, trials_to_record; /* samples */
};

/* The lowest of the options is the first favourite. */
struct estimator estimator_among(unsigned options, const struct estimator_rules *rules);

/* The option that estimator_pick would return. */
static inline unsigned estimator_peek(const struct estimator *estimator)
{
    return estimator->trials_to_start ? estimator->rival : estimator->favourite;
}

/* The option for the next sample. Several samples may be under way at once. */
unsigned estimator_pick(struct estimator *estimator);

void estimator_record(struct estimator *estimator, unsigned option, float cost);

/* Counts work that was done, whether or not it was timed. */
static inline void estimator_count(struct estimator *estimator, size_t work)
{
    estimator->until_trial -= (uint32_t)size_min(work, estimator->until_trial);
}

#endif
