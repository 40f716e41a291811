#include "opal/util/estimator.h"

#include "opal/util/compiler.h"

static const float FADE = 0.8F;

/* A trial takes a few samples, since the first finds the data in the wrong core's cache. */
enum { TRIAL_LENGTH = 3 };
static const float TRIAL_SHARE = 0.01F; /* of the total time, that trials may lose */

/* Interruptions only ever add time. So a sample counts more if it is below the estimate, and one
 * far above it is cut down. */
static const float FAST_WEIGHT = 4, TRIAL_WEIGHT = 10, OUTLIER = 4;

void estimate_add(struct estimate *estimate, float cost, float weight)
{
    estimate->weight = estimate->weight * FADE + weight;
    estimate->cost += (cost - estimate->cost) * weight / estimate->weight;
}

static void choose_next_rival(struct estimator *estimator)
{
    for (unsigned step = 1; step <= ESTIMATOR_OPTIONS; step++) {
        unsigned option = (estimator->rival + step) % ESTIMATOR_OPTIONS;
        if (estimator->options & 1U << option && option != estimator->favourite) {
            estimator->rival = (uint8_t)option;
            return;
        }
    }
}

struct estimator estimator_among(unsigned options, struct estimator_patience limits)
{
    uint8_t first = (uint8_t)__builtin_ctz(options);
    struct estimator estimator = {.patience = limits.least,
                                  .limits = limits,
                                  .options = (uint8_t)options,
                                  .favourite = first,
                                  .rival = first};
    choose_next_rival(&estimator);
    return estimator;
}

unsigned estimator_pick(struct estimator *estimator)
{
    unsigned option = estimator_peek(estimator);
    estimator->trials_to_start -= estimator->trials_to_start > 0;
    return option;
}

static void record_favourite(struct estimator *estimator, float cost)
{
    struct estimate *estimate = &estimator->estimates[estimator->favourite];
    if (estimate->cost > 0 && cost > OUTLIER * estimate->cost)
        cost = OUTLIER * estimate->cost;
    estimate_add(estimate, cost, cost > estimate->cost ? 1 : FAST_WEIGHT);
    estimator->spent += cost;

    /* The rival's figure may be old, so a trial is taken to lose between a little and a lot. */
    float loss = estimator->estimates[estimator->rival].cost - estimate->cost;
    float least = estimate->cost / 8, most = estimate->cost * OUTLIER;
    loss = loss < 0 ? 0 : loss < least ? least : loss > most ? most : loss;
    bool affordable = estimator->spent >= TRIAL_LENGTH * (estimate->cost + loss / TRIAL_SHARE);
    if (estimator->rival != estimator->favourite && !estimator->trials_to_record &&
        (affordable || estimator->since_trial >= estimator->patience))
        estimator->trials_to_start = estimator->trials_to_record = TRIAL_LENGTH;
}

/* The trial's fastest sample replaces what was known of the rival. */
static void record_trial(struct estimator *estimator, float cost)
{
    struct estimate *estimate = &estimator->estimates[estimator->rival];
    if (estimator->trials_to_record == TRIAL_LENGTH || cost < estimate->cost)
        *estimate = (struct estimate){cost, TRIAL_WEIGHT};
    if (--estimator->trials_to_record)
        return;
    estimator->trials_to_start = 0;
    estimator->spent = 0;
    estimator->since_trial = 0;
    estimator->patience =
        (uint32_t)size_min(2 * (size_t)estimator->patience, estimator->limits.most);
    if (estimate->cost < estimator->estimates[estimator->favourite].cost) {
        estimator->favourite = estimator->rival;
        estimator->patience = estimator->limits.least;
    }
    choose_next_rival(estimator);
}

void estimator_record(struct estimator *estimator, unsigned option, float cost, uint32_t operations)
{
    estimator->since_trial += operations;
    if (option == estimator->favourite)
        record_favourite(estimator, cost);
    else if (option == estimator->rival && estimator->trials_to_record)
        record_trial(estimator, cost);
}

bool estimator_is_in_doubt(const struct estimator *estimator)
{
    return estimator->trials_to_record || estimator->estimates[estimator->rival].cost <
                                              estimator->estimates[estimator->favourite].cost;
}
