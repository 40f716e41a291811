/* Random nested layouts against a model that lists the address of every byte. */
#include "test/unit/datatype/unit.h"

enum { ROUNDS = 400, MODEL_MAX = 6000, CUT_MAX = 400 };

struct model {
    struct dt_layout layout;
    size_t size;
    ptrdiff_t *at;
};

static void model_append(struct model *model, const struct model *item, size_t count,
                         ptrdiff_t displacement)
{
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < item->size; k++)
            model->at[model->size++] =
                displacement + (ptrdiff_t)i * item->layout.extent + item->at[k];
}

static void model_free(struct model *model)
{
    dt_layout_release(&model->layout);
    free(model->at);
}

static size_t fitting(ptrdiff_t count, size_t size, size_t room)
{
    return size_min((size_t)count, room / size_max(size, 1));
}

/* Mostly with gaps, but also dense, descending, interleaved and overlapping. */
static ptrdiff_t random_extent(size_t span)
{
    ptrdiff_t least = (ptrdiff_t)span;
    const ptrdiff_t choices[] = {least, least + draw(1, 9), least + draw(1, 70),
                                 -least - draw(0, 9), draw(-4, 20)};
    return choices[draw(0, LENGTH_OF(choices) - 1)];
}

static struct model random_model(int depth);

static void add_random_list(struct model *model, int depth)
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

static struct model random_model(int depth)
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

static struct sample random_sample(void)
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

static void for_each_sample(void (*check)(const struct sample *))
{
    for (uint64_t round = 0; round < ROUNDS; round++) {
        begin_round(round);
        struct sample sample = random_sample();
        sample.buffer.layout = &sample.model.layout;
        check(&sample);
        model_free(&sample.model);
        free(sample.memory);
        free(sample.at);
    }
}

static void check_range(const struct sample *sample, size_t from, size_t bytes)
{
    char stream[MODEL_MAX + 2];
    memset(stream, 0, bytes + 2);
    dt_pack(&sample->buffer, from, stream + 1, bytes);
    EXPECT(!stream[0] && !stream[bytes + 1], "%zu bytes from %zu overran", bytes, from);
    for (size_t i = 0; i < bytes; i++)
        EXPECT(stream[i + 1] == sample->memory[sample->at[from + i]],
               "byte %zu of %zu bytes from %zu", i, bytes, from);
}

static void check_cuts(const struct sample *sample)
{
    size_t bytes = sample->buffer.bytes, step = bytes <= CUT_MAX ? 1 : bytes / 16 + 1;
    for (size_t cut = 0; cut <= bytes; cut += step) {
        check_range(sample, 0, cut);
        check_range(sample, cut, bytes - cut);
    }
}

static void pack_all(void)
{
    for_each_sample(check_cuts);
}

static void a_stream_cut_at_any_offset_packs_the_models_bytes(void **state)
{
    (void)state;
    with_every_kernel_set(pack_all);
}

static void check_shuffled(const struct sample *sample)
{
    if (sample->overlaps)
        return;
    size_t bytes = sample->buffer.bytes, count = 0;
    struct dt_block pieces[MODEL_MAX];
    ptrdiff_t longest = (ptrdiff_t)1 << draw(0, 13);
    for (size_t at = 0; at < bytes; count++) {
        struct dt_block piece = {(ptrdiff_t)at, size_min((size_t)draw(1, longest), bytes - at)};
        ptrdiff_t other = draw(0, (ptrdiff_t)count);
        pieces[count] = piece;
        pieces[count] = pieces[other];
        pieces[other] = piece;
        at += piece.size;
    }
    char *stream = scribbled(bytes), *expected = calloc(sample->span + 1, 1);
    EXPECT(expected, "%zu bytes", sample->span);
    for (size_t i = 0; i < bytes; i++)
        expected[sample->at[i]] = stream[i];
    for (size_t i = 0; i < count; i++)
        dt_unpack(&sample->buffer, (size_t)pieces[i].offset, stream + pieces[i].offset,
                  pieces[i].size);
    EXPECT(memcmp(sample->memory, expected, sample->span) == 0, "%zu pieces", count);
    free(stream);
    free(expected);
}

static void unpack_all(void)
{
    for_each_sample(check_shuffled);
}

static void shuffled_pieces_unpack_to_the_models_bytes_and_no_others(void **state)
{
    (void)state;
    with_every_kernel_set(unpack_all);
}

static void check_addresses(const struct sample *sample)
{
    const struct dt_buffer *buffer = &sample->buffer;
    if (!buffer->bytes)
        return;
    struct iovec hull = dt_hull(buffer), segments[5];
    EXPECT_EQUAL(hull.iov_base, sample->memory);
    EXPECT_EQUAL(hull.iov_len, sample->span);
    size_t from = (size_t)draw(0, (ptrdiff_t)buffer->bytes - 1), blocks = 1;
    for (size_t at = from, end = (size_t)draw((ptrdiff_t)from, (ptrdiff_t)buffer->bytes);
         at < end;) {
        size_t count = (size_t)draw(1, LENGTH_OF(segments));
        size_t stop = at + dt_segments(buffer, at, end - at, segments, &count);
        EXPECT(stop > at && stop <= end, "from %zu to %zu, but got to %zu", at, end, stop);
        for (size_t i = 0; i < count; i++) {
            EXPECT(at == from || sample->at[at] != sample->at[at - 1] + 1, "split at %zu", at);
            for (size_t k = 0; k < segments[i].iov_len; k++)
                EXPECT_EQUAL((char *)segments[i].iov_base + k, sample->memory + sample->at[at++]);
        }
        EXPECT_EQUAL(at, stop);
    }
    for (size_t i = 0; i < buffer->bytes; i++) {
        EXPECT_EQUAL(address_add(buffer->base, dt_locate(buffer->layout, i).offset),
                     sample->memory + sample->at[i]);
        blocks += i && sample->at[i] != sample->at[i - 1] + 1;
    }
    size_t mean = dt_mean_block(buffer);
    EXPECT(mean >= 1 && mean <= buffer->bytes / blocks, "%zu with %zu blocks", mean, blocks);
}

static void segments_hull_and_index_give_the_models_addresses(void **state)
{
    (void)state;
    for_each_sample(check_addresses);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stream_cut_at_any_offset_packs_the_models_bytes),
        cmocka_unit_test(shuffled_pieces_unpack_to_the_models_bytes_and_no_others),
        cmocka_unit_test(segments_hull_and_index_give_the_models_addresses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
