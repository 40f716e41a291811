/* Copies from layout to layout, in pieces of any size and order. */
#include "datatype/view.h"
#include "test/unit/datatype/model.h"

/* Copies two random ranges and then the whole, sometimes through views. */
static void check_copy(const struct sample *to, const struct sample *from)
{
    size_t bytes = size_min(to->buffer.bytes, from->buffer.bytes);
    struct dt_view rooms[2];
    struct dt_buffer target = to->buffer, source = from->buffer;
    size_t to_skip = 0, from_skip = 0;
    if (bytes && draw(0, 3) == 0) {
        to_skip = (size_t)draw(0, (ptrdiff_t)bytes / 4);
        from_skip = draw(0, 1) ? to_skip : (size_t)draw(0, (ptrdiff_t)bytes / 4);
        bytes -= size_max(to_skip, from_skip);
        target = dt_view_part(dt_view(&rooms[0], target), to_skip, bytes);
        source = dt_view_part(dt_view(&rooms[1], source), from_skip, bytes);
    }
    char *expected = calloc(to->span + 1, 1);
    memset(to->memory, 0, to->span);
    for (int piece = 0; piece < 3; piece++) {
        size_t start = piece == 2 ? 0 : (size_t)draw(0, (ptrdiff_t)bytes);
        size_t end = piece == 2 ? bytes : (size_t)draw((ptrdiff_t)start, (ptrdiff_t)bytes);
        dt_copy_range(&target, &source, start, end - start);
        for (size_t i = start; i < end; i++)
            expected[to->at[to_skip + i]] = from->memory[from->at[from_skip + i]];
        EXPECT(memcmp(to->memory, expected, to->span) == 0, "from %zu to %zu", start, end);
        memset(to->memory, 0, to->span);
        memset(expected, 0, to->span);
    }
    free(expected);
}

static void check_with_another(const struct sample *from)
{
    struct sample to = random_sample();
    to.buffer.layout = &to.model.layout;
    if (!to.overlaps)
        check_copy(&to, from);
    sample_free(&to);
}

static void copy_unrelated(void)
{
    for_each_sample(check_with_another);
}

static void a_copy_between_any_two_layouts_writes_the_models_bytes_and_no_others(void **state)
{
    (void)state;
    with_every_kernel_set(copy_unrelated);
}

/* Random pairs seldom have blocks of the same sizes, which is what the one-pass loops are for. */
struct shape {
    enum { VECTOR, GRID, RECORDS, PICKED_RECORDS, LIST, KINDS } kind;
    size_t unit, fields;
    size_t sizes[DT_RECORD_BLOCKS];
};

static struct dt_layout random_record(const struct shape *shape, ptrdiff_t widest_gap)
{
    struct dt_block blocks[DT_RECORD_BLOCKS];
    for (size_t i = 0, end = 0; i < shape->fields; i++) {
        blocks[i] = (struct dt_block){(ptrdiff_t)end + draw(1, widest_gap), shape->sizes[i]};
        end = (size_t)blocks[i].offset + blocks[i].size;
    }
    return listed(blocks, shape->fields);
}

static ptrdiff_t random_stride(size_t span)
{
    const ptrdiff_t gaps[] = {draw(1, 9), draw(1, 70), (ptrdiff_t)span, draw(500, 1100)};
    return (draw(0, 7) ? 1 : -1) * ((ptrdiff_t)span + gaps[draw(0, LENGTH_OF(gaps) - 1)]);
}

static struct dt_layout picked(struct dt_layout item, size_t count, ptrdiff_t longest)
{
    struct dt_list list = {0};
    struct dt_layout result;
    for (ptrdiff_t at = 0; count; count--) {
        ptrdiff_t run = draw(1, longest);
        EXPECT_EQUAL(dt_list_add(&list, &item, (size_t)run, at), TERN_OK);
        at += run * item.extent + draw(1, 40);
    }
    EXPECT_EQUAL(dt_list_finish(&list, &result), TERN_OK);
    dt_layout_release(&item);
    return result;
}

static struct dt_layout layout_of(const struct shape *shape)
{
    bool has_fields = shape->kind == RECORDS || shape->kind == PICKED_RECORDS;
    struct dt_layout item =
        has_fields ? random_record(shape, draw(1, 12)) : dt_layout_block(shape->unit);
    size_t count = size_min((size_t)draw(9, 500), 9 + 4 * MODEL_MAX / item.size);
    if (shape->kind == LIST || shape->kind == PICKED_RECORDS)
        return picked(item, count, shape->kind == LIST ? 1 << draw(0, 5) : 1);
    item = strided(item, count, random_stride(item.span));
    if (shape->kind == GRID || draw(0, 3) == 0)
        item = strided(item, (size_t)draw(2, 5), (ptrdiff_t)item.span + draw(1, 99));
    return item;
}

static struct sample sample_of(struct dt_layout layout)
{
    size_t bytes = size_min(layout.size * (size_t)draw(1, 3), 4 * MODEL_MAX);
    struct iovec hull = dt_hull(&(struct dt_buffer){NULL, &layout, bytes});
    struct sample sample = {.model.layout = layout,
                            .memory = calloc(hull.iov_len, 1),
                            .span = hull.iov_len,
                            .at = calloc(bytes, sizeof *sample.at)};
    ptrdiff_t low = (ptrdiff_t)hull.iov_base;
    sample.buffer = (struct dt_buffer){address_add(sample.memory, -low), NULL, bytes};
    for (size_t i = 0; i < bytes;) {
        struct dt_block block = dt_locate(&layout, i);
        for (size_t k = 0; k < block.size && i < bytes; k++, i++) {
            sample.at[i] = block.offset + (ptrdiff_t)k - low;
            sample.memory[sample.at[i]] = (char)draw(1, 127);
        }
    }
    return sample;
}

static void check_with_contiguous(const struct sample *sample)
{
    struct sample flat = sample_of(dt_layout_block(sample->buffer.bytes));
    flat.buffer.layout = draw(0, 1) ? &flat.model.layout : NULL;
    if (draw(0, 1))
        check_copy(sample, &flat);
    else
        check_copy(&flat, sample);
    sample_free(&flat);
}

static void copy_related(void)
{
    for (uint64_t round = 0; round < 2 * ROUNDS; round++) {
        begin_round(round);
        struct shape shape = {draw(0, KINDS - 1),
                              draw(0, 1) ? 1U << draw(0, 6) : draw(1, 90),
                              (size_t)draw(2, draw(2, DT_RECORD_BLOCKS)),
                              {0}};
        shape.unit *= draw(0, 7) ? 1 : (size_t)draw(2, 99);
        for (size_t i = 0, longest = (size_t)4 << draw(0, 4); i < shape.fields; i++)
            shape.sizes[i] = (size_t)draw(1, (ptrdiff_t)longest);
        uint64_t state = unit_state;
        struct sample from = sample_of(layout_of(&shape));
        ptrdiff_t relation = draw(0, 5);
        if (relation < 2)
            unit_state = state;
        else if (relation == 2)
            shape.kind = draw(0, KINDS - 1);
        else if (relation == 3)
            shape.unit *= (size_t)draw(1, 4);
        struct sample to = sample_of(layout_of(&shape));
        from.buffer.layout = &from.model.layout;
        to.buffer.layout = &to.model.layout;
        check_copy(&to, &from);
        if (round % 8 == 0)
            check_with_contiguous(&to);
        sample_free(&to);
        sample_free(&from);
    }
}

static void a_copy_between_layouts_with_like_blocks_writes_those_and_no_others(void **state)
{
    (void)state;
    with_every_kernel_set(copy_related);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_copy_between_any_two_layouts_writes_the_models_bytes_and_no_others),
        cmocka_unit_test(a_copy_between_layouts_with_like_blocks_writes_those_and_no_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
