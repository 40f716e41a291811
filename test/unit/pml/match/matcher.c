#include "pml/match/matcher.h"
#include "test/unit/unit.h"

#include <inttypes.h>

enum { MOST = 600 };

/* The naive model: arrays in order of arrival, searched from the start. */
struct model {
    void *items[MOST];
    struct pml_envelope envelopes[MOST];
    size_t count;
};

static void model_add(struct model *model, void *item, struct pml_envelope envelope)
{
    model->items[model->count] = item;
    model->envelopes[model->count++] = envelope;
}

static void model_remove(struct model *model, size_t at)
{
    model->count--;
    memmove(&model->items[at], &model->items[at + 1], (model->count - at) * sizeof(void *));
    memmove(&model->envelopes[at], &model->envelopes[at + 1],
            (model->count - at) * sizeof *model->envelopes);
}

static size_t model_find(const struct model *model, struct pml_envelope envelope)
{
    size_t at = 0;
    for (; at < model->count; at++) {
        struct pml_envelope other = model->envelopes[at];
        if (other.context == envelope.context &&
            (other.source == envelope.source || other.source == -1 || envelope.source == -1) &&
            (other.tag == envelope.tag || other.tag == -1 || envelope.tag == -1))
            break;
    }
    return at;
}

struct trial {
    uint64_t seed, state;
    uint32_t tags, wild_percent;
    struct matcher matcher;
    struct model receives, messages;
};

static struct pml_envelope draw_envelope(struct trial *trial, bool is_pattern)
{
    uint32_t wild = is_pattern ? trial->wild_percent : 0;
    struct pml_envelope envelope = {draw(&trial->state, 2), (int32_t)draw(&trial->state, 4),
                                    (int32_t)draw(&trial->state, trial->tags) * 1024};
    envelope.source = draw(&trial->state, 100) < wild ? MATCH_ANY : envelope.source;
    envelope.tag = draw(&trial->state, 100) < wild ? MATCH_ANY : envelope.tag;
    return envelope;
}

static size_t expect_found(const struct trial *trial, const struct model *model,
                           struct pml_envelope envelope, const void *found)
{
    size_t at = model_find(model, envelope);
    if (found != (at < model->count ? model->items[at] : NULL))
        fail_msg("seed %" PRIu64 ": (%u, %d, %" PRId64 ") should find item %zu of %zu", trial->seed,
                 envelope.context, envelope.source, envelope.tag, at, model->count);
    return at;
}

static void remove_receive(struct trial *trial, size_t at)
{
    matcher_remove_receive(&trial->matcher, trial->receives.items[at]);
    free(trial->receives.items[at]);
    model_remove(&trial->receives, at);
}

static void remove_message(struct trial *trial, size_t at)
{
    matcher_remove_message(&trial->matcher, trial->messages.items[at]);
    free(trial->messages.items[at]);
    model_remove(&trial->messages, at);
}

static void arrive(struct trial *trial)
{
    struct pml_envelope envelope = draw_envelope(trial, false);
    struct match_receive *found = matcher_find_receive(&trial->matcher, envelope);
    size_t at = expect_found(trial, &trial->receives, envelope, found);
    if (found) {
        remove_receive(trial, at);
    } else if (trial->messages.count < MOST) {
        struct match_message *message = malloc(sizeof *message);
        matcher_add_message(&trial->matcher, message, envelope);
        model_add(&trial->messages, message, envelope);
    }
}

static void post(struct trial *trial, bool only_probes)
{
    struct pml_envelope bits = draw_envelope(trial, true);
    struct match_message *found = matcher_find_message(&trial->matcher, bits);
    size_t at = expect_found(trial, &trial->messages, bits, found);
    if (found && !only_probes) {
        remove_message(trial, at);
    } else if (!only_probes && trial->receives.count < MOST) {
        struct match_receive *receive = malloc(sizeof *receive);
        matcher_add_receive(&trial->matcher, receive, bits);
        model_add(&trial->receives, receive, bits);
    }
}

static void the_matcher_agrees_with_a_naive_model(void **state)
{
    (void)state;
    static struct trial trial;
    for (uint64_t seed = 1; seed <= 60; seed++) {
        trial = (struct trial){seed, seed, .tags = 1U << seed % 9, .wild_percent = seed % 5 * 12};
        matcher_init(&trial.matcher);
        for (uint32_t step = 0; step < 20000; step++) {
            /* The tide turns, so that each queue grows deep and drains again. */
            uint32_t kind = draw(&trial.state, 100), arrivals = step / 1500 % 2 ? 15 : 70;
            if (kind < arrivals)
                arrive(&trial);
            else if (kind < 94)
                post(&trial, kind >= 86);
            else if (kind < 97 && trial.receives.count)
                remove_receive(&trial, draw(&trial.state, (uint32_t)trial.receives.count));
            else if (trial.messages.count)
                remove_message(&trial, draw(&trial.state, (uint32_t)trial.messages.count));
        }
        while (trial.receives.count)
            remove_receive(&trial, 0);
        while (trial.messages.count)
            remove_message(&trial, 0);
        matcher_destroy(&trial.matcher);
    }
}

/* The mean number of entries that a look-up of a envelope in the index passes. */
static double mean_chain(const struct index *index)
{
    size_t passed = 0;
    for (size_t bucket = 0; bucket < index_bucket_count(index); bucket++) {
        size_t length = 0;
        for (const struct index_entry *entry = index->buckets[bucket]; entry; entry = entry->chain)
            passed += ++length;
    }
    return (double)passed / (double)index->envelopes;
}

static void a_look_up_stays_short_at_any_depth(void **state)
{
    (void)state;
    enum { DEPTH = 60000 };
    static struct match_message messages[DEPTH];
    static const struct pml_envelope steps[] = {{0, 0, 1},     {0, 1, 0},    {4, 0, 0},
                                                {0, 0, 1000},  {0, 0, 1024}, {0, 1, 1},
                                                {0, 0, 32768}, {0, 0, 0}};
    for (size_t s = 0; s < LENGTH_OF(steps); s++) {
        struct matcher matcher;
        matcher_init(&matcher);
        for (int32_t i = 0; i < DEPTH; i++)
            matcher_add_message(&matcher, &messages[i],
                                (struct pml_envelope){steps[s].context * (uint32_t)i,
                                                      steps[s].source * i, steps[s].tag * i});
        assert_null(matcher_find_message(&matcher, (struct pml_envelope){1, 0, 0}));
        assert_ptr_equal(matcher.last_indexed_message[0], &messages[DEPTH - 1].order);
        if (mean_chain(&matcher.messages[0]) > 3)
            fail_msg("step %zu: a look-up passes %g entries", s, mean_chain(&matcher.messages[0]));
        matcher_destroy(&matcher);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_matcher_agrees_with_a_naive_model),
                                       cmocka_unit_test(a_look_up_stays_short_at_any_depth)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
