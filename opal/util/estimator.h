/* Choosing by measurement. An estimate is a fading mean of timed operations. An estimator keeps one
 * for each of a few options, uses the cheapest, and tries another again whenever that loses little
 * time overall: in a virtual machine, the best option changes while a job runs. */
#ifndef TERN_OPAL_UTIL_ESTIMATOR_H
#define TERN_OPAL_UTIL_ESTIMATOR_H

#include <stdbool.h>
#include <stdint.h>

/* Starts as all zeros. */
struct estimate {
    float cost;   /* nanoseconds per byte; 0 until measured */
    float weight; /* of the samples so far, with older ones faded */
};

void estimate_add(struct estimate *estimate, float cost, float weight);

enum { ESTIMATOR_OPTIONS = 4 };

struct estimator {
    struct estimate estimates[ESTIMATOR_OPTIONS];
    float spent;          /* the sum of the favourite's samples since the last trial */
    uint32_t since_trial; /* operations */
    uint32_t patience;    /* operations after which there is a trial, whatever it costs */
    struct estimator_patience {
        uint32_t least, most; /* the first follows a change of favourite; it then doubles */
    } limits;
    uint8_t options;   /* a bit for each that may be used */
    uint8_t favourite; /* the cheapest */
    uint8_t rival;     /* the next to be tried; the favourite if there is no other */
    uint8_t trials_to_start, trials_to_record;
};

/* The lowest of the options is the first favourite. */
struct estimator estimator_among(unsigned options, struct estimator_patience limits);

/* The option that estimator_pick would return. */
static inline unsigned estimator_peek(const struct estimator *estimator)
{
    return estimator->trials_to_start ? estimator->rival : estimator->favourite;
}

/* The option for the next sample. Several samples may be under way at once. */
unsigned estimator_pick(struct estimator *estimator);

/* Records a sample, which stands for that many operations. */
void estimator_record(struct estimator *estimator, unsigned option, float cost,
                      uint32_t operations);

/* Whether a trial is under way or about to be. A caller that times only some of its operations
 * then times each one. */
bool estimator_is_in_doubt(const struct estimator *estimator);

#endif
