#include "opal/util/estimator.h"

static const float TRIAL_SHARE = 0.01F; /* of the total time, that trials may lose */

/* Interruptions only ever add time. So an estimate falls faster than it rises, and a sample far
 * above it is cut down. */
static const float RISE = 0.125F, FALL = 0.5F, OUTLIER = 4;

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

struct estimator estimator_among(unsigned options, const struct estimator_rules *rules)
{
    uint8_t first = (uint8_t)__builtin_ctz(options);
    struct estimator estimator = {.until_trial = rules->is_paired ? 0 : rules->patience,
                                  .rules = rules,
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

/* Whether the favourite has run for so long that a trial would lose only TRIAL_SHARE of the time.
 * The rival's figure may be old, so a trial is taken to lose between a little and a lot. */
static bool can_afford_trial(const struct estimator *estimator)
{
    float cost = estimator->costs[estimator->favourite];
    float loss = estimator->costs[estimator->rival] - cost;
    float least = cost / 8, most = cost * OUTLIER;
    loss = loss < 0 ? 0 : loss < least ? least : loss > most ? most : loss;
    return estimator->spent >= (float)estimator->rules->trial_length * (cost + loss / TRIAL_SHARE);
}

static void record_favourite(struct estimator *estimator, float cost)
{
    float *estimate = &estimator->costs[estimator->favourite];
    if (estimator->rules->is_paired || *estimate == 0)
        *estimate = cost;
    cost = cost < OUTLIER * *estimate ? cost : OUTLIER * *estimate;
    estimate_add(estimate, cost, cost > *estimate ? RISE : FALL);
    estimator->spent += cost;
    if (estimator->rival != estimator->favourite && !estimator->trials_to_record &&
        (!estimator->until_trial || can_afford_trial(estimator)))
        estimator->trials_to_start = estimator->trials_to_record = estimator->rules->trial_length;
}

/* The trial replaces what was known of the rival. */
static void record_trial(struct estimator *estimator, float cost)
{
    const struct estimator_rules *rules = estimator->rules;
    float *estimate = &estimator->costs[estimator->rival];
    if (estimator->trials_to_record == rules->trial_length || cost < *estimate)
        *estimate = cost;
    if (--estimator->trials_to_record)
        return;
    bool wins = *estimate < estimator->costs[estimator->favourite];
    estimator->trials_to_start = 0;
    estimator->spent = 0;
    estimator->until_trial = wins ? rules->patience_in_doubt : rules->patience;
    estimator->rival_wins = wins ? estimator->rival_wins + 1 : 0;
    if (estimator->rival_wins == rules->wins_needed) {
        estimator->favourite = estimator->rival;
        estimator->rival_wins = 0;
    }
    if (!estimator->rival_wins)
        choose_next_rival(estimator);
}

void estimator_record(struct estimator *estimator, unsigned option, float cost)
{
    if (option == estimator->favourite)
        record_favourite(estimator, cost);
    else if (option == estimator->rival && estimator->trials_to_record)
        record_trial(estimator, cost);
}
