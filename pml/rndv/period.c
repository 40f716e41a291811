#include "pml/rndv/period.h"

/* A program's own work varies from batch to batch, so the ring has to win clearly and repeatedly.
 * Work is counted in batches. */
static const struct estimator_rules rules = {.trial_length = 1,
                                             .wins_needed = 3,
                                             .patience = 384,
                                             .patience_in_doubt = 1,
                                             .is_paired = true};
static const float RING_HANDICAP = 1.125F;
enum { RING_IMPATIENCE = 16 }; /* while the ring is the favourite, trials come this much sooner */

/* Nanoseconds a byte. A program that is slower than this mostly does other things. */
static const float SLOWEST = 2;

struct period period_make(uint16_t batch_length)
{
    return (struct period){estimator_among(1U << PERIOD_MAPPED | 1U << PERIOD_RING, &rules),
                           .batch_length = batch_length};
}

static unsigned settling(const struct period *period)
{
    return period->batch_length / 4;
}

enum period_option period_choose(struct period *period)
{
    const struct estimator *estimator = &period->estimator;
    if (LIKELY(!estimator->trials_to_record) ||
        period->tried == settling(period) + period->batch_length)
        return estimator->favourite;
    period->tried++;
    return estimator->rival;
}

static void record_batch(struct period *period, enum period_option option, float cost)
{
    struct estimator *estimator = &period->estimator;
    bool is_in_doubt = estimator->trials_to_record || option == PERIOD_RING;
    if (cost >= SLOWEST && !is_in_doubt)
        return;
    estimator_count(estimator, option == PERIOD_RING ? RING_IMPATIENCE : 1);
    estimator_record(estimator, option,
                     (cost < SLOWEST ? cost : SLOWEST) *
                         (option == PERIOD_RING ? RING_HANDICAP : 1));
}

void period_count(struct period *period, enum period_option option, size_t bytes,
                  uint64_t (*clock)(void))
{
    if (option != period_wanted(period))
        return;
    period->bytes += bytes;
    if (++period->counted == settling(period)) {
        period->began = clock();
        period->bytes = 0;
    } else if (period->counted == settling(period) + period->batch_length) {
        record_batch(period, option, (float)(clock() - period->began) / (float)period->bytes);
        period->counted = period->tried = 0;
    }
}
