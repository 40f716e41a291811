#include "pml/match.h"
#include "test/unit/unit.h"

#include <inttypes.h>

enum { MOST = 600 };

/* The naive model: arrays in order of arrival, searched from the start. */
struct model {
    void *items[MOST];
    struct match_label labels[MOST];
    size_t count;
};

static void model_add(struct model *model, void *item, struct match_label label)
{
    model->items[model->count] = item;
    model->labels[model->count++] = label;
}

static void model_remove(struct model *model, size_t at)
{
    model->count--;
    memmove(&model->items[at], &model->items[at + 1], (model->count - at) * sizeof(void *));
    memmove(&model->labels[at], &model->labels[at + 1],
            (model->count - at) * sizeof *model->labels);
}

static size_t model_find(const struct model *model, struct match_label label)
{
    size_t at = 0;
    for (; at < model->count; at++) {
        struct match_label other = model->labels[at];
        if (other.context == label.context &&
            (other.source == label.source || other.source == -1 || label.source == -1) &&
            (other.tag == label.tag || other.tag == -1 || label.tag == -1))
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

static struct match_label draw_label(struct trial *trial, bool is_pattern)
{
    uint32_t wild = is_pattern ? trial->wild_percent : 0;
    struct match_label label = {draw(&trial->state, 2), (int32_t)draw(&trial->state, 4),
                                (int32_t)draw(&trial->state, trial->tags) * 1024};
    label.source = draw(&trial->state, 100) < wild ? MATCH_ANY : label.source;
    label.tag = draw(&trial->state, 100) < wild ? MATCH_ANY : label.tag;
    return label;
}

static size_t expect_found(const struct trial *trial, const struct model *model,
                           struct match_label label, const void *found)
{
    size_t at = model_find(model, label);
    if (found != (at < model->count ? model->items[at] : NULL))
        fail_msg("seed %" PRIu64 ": (%u, %d, %" PRId64 ") should find item %zu of %zu", trial->seed,
                 label.context, label.source, label.tag, at, model->count);
    return at;
}

static void remove_receive(struct trial *trial, size_t at)
{
    match_remove_receive(&trial->matcher, trial->receives.items[at]);
    free(trial->receives.items[at]);
    model_remove(&trial->receives, at);
}

static void remove_message(struct trial *trial, size_t at)
{
    match_remove_message(&trial->matcher, trial->messages.items[at]);
    free(trial->messages.items[at]);
    model_remove(&trial->messages, at);
}

static void arrive(struct trial *trial)
{
    struct match_label label = draw_label(trial, false);
    struct match_receive *found = match_find_receive(&trial->matcher, label);
    size_t at = expect_found(trial, &trial->receives, label, found);
    if (found) {
        remove_receive(trial, at);
    } else if (trial->messages.count < MOST) {
        struct match_message *message = malloc(sizeof *message);
        match_add_message(&trial->matcher, message, label);
        model_add(&trial->messages, message, label);
    }
}

static void post(struct trial *trial, bool only_probes)
{
    struct match_label pattern = draw_label(trial, true);
    struct match_message *found = match_find_message(&trial->matcher, pattern);
    size_t at = expect_found(trial, &trial->messages, pattern, found);
    if (found && !only_probes) {
        remove_message(trial, at);
    } else if (!only_probes && trial->receives.count < MOST) {
        struct match_receive *receive = malloc(sizeof *receive);
        match_add_receive(&trial->matcher, receive, pattern);
        model_add(&trial->receives, receive, pattern);
    }
}

static void the_matcher_agrees_with_a_naive_model(void **state)
{
    (void)state;
    static struct trial trial;
    for (uint64_t seed = 1; seed <= 60; seed++) {
        trial = (struct trial){seed, seed, .tags = 1U << seed % 9, .wild_percent = seed % 5 * 12};
        match_init(&trial.matcher);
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
        match_destroy(&trial.matcher);
    }
}

/* The mean number of entries that a look-up of a label in the index passes. */
static double mean_chain(const struct index *index)
{
    size_t passed = 0;
    for (size_t bucket = 0; bucket < index_bucket_count(index); bucket++) {
        size_t length = 0;
        for (const struct index_entry *entry = index->buckets[bucket]; entry; entry = entry->chain)
            passed += ++length;
    }
    return (double)passed / (double)index->labels;
}

static void a_look_up_stays_short_at_any_depth(void **state)
{
    (void)state;
    enum { DEPTH = 60000 };
    static struct match_message messages[DEPTH];
    static const struct match_label steps[] = {{0, 0, 1},    {0, 1, 0}, {4, 0, 0},     {0, 0, 1000},
                                               {0, 0, 1024}, {0, 1, 1}, {0, 0, 32768}, {0, 0, 0}};
    for (size_t s = 0; s < LENGTH_OF(steps); s++) {
        struct matcher matcher;
        match_init(&matcher);
        for (int32_t i = 0; i < DEPTH; i++)
            match_add_message(&matcher, &messages[i],
                              (struct match_label){steps[s].context * (uint32_t)i,
                                                   steps[s].source * i, steps[s].tag * i});
        assert_null(match_find_message(&matcher, (struct match_label){1, 0, 0}));
        assert_ptr_equal(matcher.last_indexed_message[0], &messages[DEPTH - 1].order);
        if (mean_chain(&matcher.messages[0]) > 3)
            fail_msg("step %zu: a look-up passes %g entries", s, mean_chain(&matcher.messages[0]));
        match_destroy(&matcher);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_matcher_agrees_with_a_naive_model),
                                       cmocka_unit_test(a_look_up_stays_short_at_any_depth)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
