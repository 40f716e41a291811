/* Random nested layouts, each with a model that lists the address of every byte. */
#ifndef TEST_UNIT_DATATYPE_MODEL_H
#define TEST_UNIT_DATATYPE_MODEL_H

#include "test/unit/datatype/unit.h"

enum { ROUNDS = 400, MODEL_MAX = 6000 };

struct model {
    struct dt_layout layout;
    size_t size;
    ptrdiff_t *at;
};

static inline void model_append(struct model *model, const struct model *item, size_t count,
                                ptrdiff_t displacement)
{
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < item->size; k++)
            model->at[model->size++] =
                displacement + (ptrdiff_t)i * item->layout.extent + item->at[k];
}

static inline void model_free(struct model *model)
{
    dt_layout_release(&model->layout);
    free(model->at);
}

static inline size_t fitting(ptrdiff_t count, size_t size, size_t room)
{
    return size_min((size_t)count, room / size_max(size, 1));
}

/* Mostly with gaps, but also dense, descending, interleaved and overlapping. */
static inline ptrdiff_t random_extent(size_t span)
{
    ptrdiff_t least = (ptrdiff_t)span;
    const ptrdiff_t choices[] = {least, least + draw(1, 9), least + draw(1, 70),
                                 -least - draw(0, 9), draw(-4, 20)};
    return choices[draw(0, LENGTH_OF(choices) - 1)];
}

static inline struct model random_model(int depth);

static inline void add_random_list(struct model *model, int depth)
{
    struct model items[2] = {random_model(depth), random_model(depth)};
    struct dt_list list = {0};
    /* The entries repeat with a short period, or not at all, and one may break the pattern. */
    ptrdiff_t entries = draw(0, 3) ? draw(0, 6) : draw(7, 60), period = draw(1, 5), at = 0;
    ptrdiff_t odd = draw(0, 2 * entries), kinds = draw(0, 1), direction = draw(0, 4) ? 1 : -1;
    uint64_t pattern = unit_state;
    bool periodic = draw(0, 1), single = draw(0, 2) == 0;
    for (ptrdiff_t i = 0; i < entries; i++) {
        if (periodic && i % period == 0)
            unit_state = pattern;
        const struct model *item = &items[draw(0, kinds)];
        size_t count = fitting(single ? 1 : draw(0, 4), item->size, MODEL_MAX - model->size);
        at += direction * (draw(0, 2) * draw(0, 12) + (i == odd));
        EXPECT_EQUAL(dt_list_add(&list, &item->layout, count, at), TERN_OK);
        model_append(model, item, count, at);
        at += direction * (ptrdiff_t)count * item->layout.extent;
    }
    EXPECT_EQUAL(dt_list_finish(&list, &model->layout), TERN_OK);
    model_free(&items[0]);
    model_free(&items[1]);
}

static inline struct model random_model(int depth)
{
    struct model model = {.at = malloc(MODEL_MAX * sizeof *model.at)};
    EXPECT(model.at, "%d entries", MODEL_MAX);
    if (depth == 0 || draw(0, 7) == 0) {
        model.layout = dt_layout_block(draw(0, 2) ? 1U << draw(0, 3) : draw(0, 80));
        for (; model.size < model.layout.size; model.size++)
            model.at[model.size] = (ptrdiff_t)model.size;
        if (draw(0, 1))
            return model;
    } else if (draw(0, 1)) {
        add_random_list(&model, depth - 1);
    } else {
        struct model item = random_model(depth - 1);
        size_t count = fitting(draw(0, 3) ? draw(1, 5) : draw(0, 150), item.size, MODEL_MAX);
        EXPECT_EQUAL(dt_layout_repeat(&item.layout, count, &model.layout), TERN_OK);
        model_append(&model, &item, count, 0);
        model.layout.extent = (ptrdiff_t)count * item.layout.extent;
        model_free(&item);
        if (draw(0, 1))
            return model;
    }
    model.layout.extent = random_extent(model.layout.span);
    return model;
}

/* Several repetitions of a model, over random memory that is exactly as large as they need. */
struct sample {
    struct model model;
    struct dt_buffer buffer;
    char *memory;
    size_t span;
    ptrdiff_t *at; /* of each byte of the stream, in `memory` */
    bool overlaps;
};

static inline struct sample random_sample(void)
{
    struct sample sample = {.model = random_model((int)draw(1, 4))};
    size_t count = fitting(draw(0, 1) ? draw(1, 3) : draw(4, 90), sample.model.size, MODEL_MAX);
    struct model all = {.at = sample.at = calloc(MODEL_MAX, sizeof *all.at)};
    EXPECT(all.at, "%d entries", MODEL_MAX);
    EXPECT_EQUAL(sample.model.layout.size, sample.model.size);
    model_append(&all, &sample.model, count, 0);
    ptrdiff_t low = all.at[0], high = all.size ? low : -1;
    for (size_t i = 0; i < all.size; i++) {
        low = all.at[i] < low ? all.at[i] : low;
        high = all.at[i] > high ? all.at[i] : high;
    }
    sample.span = (size_t)(high + 1 - low);
    sample.memory = calloc(size_max(sample.span, 1), 1);
    EXPECT(sample.memory, "%zu bytes", sample.span);
    for (size_t i = 0; i < all.size; i++) {
        sample.at[i] -= low;
        sample.overlaps |= sample.memory[sample.at[i]];
        sample.memory[sample.at[i]] = (char)draw(1, 127);
    }
    sample.buffer = (struct dt_buffer){address_add(sample.memory, -low), NULL, all.size};
    return sample;
}

static inline void sample_free(struct sample *sample)
{
    model_free(&sample->model);
    free(sample->memory);
    free(sample->at);
}

static inline void for_each_sample(void (*check)(const struct sample *))
{
    for (uint64_t round = 0; round < ROUNDS; round++) {
        begin_round(round);
        struct sample sample = random_sample();
        sample.buffer.layout = &sample.model.layout;
        check(&sample);
        sample_free(&sample);
    }
}

#endif
