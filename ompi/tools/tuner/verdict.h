/* Choosing among a parameter's values from noisy times. Each round times every value once, so a
 * value is compared only with the times of its own round. */
#ifndef TERN_OMPI_TOOLS_TUNER_VERDICT_H
#define TERN_OMPI_TOOLS_TUNER_VERDICT_H

#include <stddef.h>

enum { VERDICT_VALUES = 8, VERDICT_LEAST_ROUNDS = 5, VERDICT_ROUNDS = 21 };

struct timings {
    size_t values, rounds;
    double times[VERDICT_ROUNDS][VERDICT_VALUES]; /* value 0 is the one in force */
};

struct verdict {
    size_t value;
    double gain; /* the fraction of the time that it saves */
};

/* Keeps the value in force, unless there were enough rounds and another value was clearly faster in
 * most of them. */
struct verdict verdict_reach(const struct timings *timings);

/* Sorts the numbers. There is at least one. */
double verdict_median(double *numbers, size_t count);

#endif
