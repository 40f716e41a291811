#include "ompi/tools/tuner/verdict.h"

#include <stdlib.h>

static const double least_gain = 0.02, least_wins = 0.8;

static int compare(const void *a, const void *b)
{
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

double verdict_median(double *numbers, size_t count)
{
    qsort(numbers, count, sizeof *numbers, compare);
    return numbers[(count - 1) / 2];
}

struct verdict verdict_reach(const struct timings *timings)
{
    struct verdict best = {0};
    size_t rounds = timings->rounds;
    for (size_t value = 1; rounds >= VERDICT_LEAST_ROUNDS && value < timings->values; value++) {
        double gains[VERDICT_ROUNDS], wins = 0;
        for (size_t round = 0; round < rounds; round++) {
            gains[round] = 1 - timings->times[round][value] / timings->times[round][0];
            wins += gains[round] > 0;
        }
        double gain = verdict_median(gains, rounds);
        if (gain >= least_gain && gain > best.gain && wins / (double)rounds >= least_wins)
            best = (struct verdict){value, gain};
    }
    return best;
}
