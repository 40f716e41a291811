/* Normal forms, limits, and layouts made of callbacks. */
#include "datatype/view.h"
#include "test/unit/datatype/unit.h"

static void expect_strided(const struct dt_layout *layout, size_t count, ptrdiff_t stride)
{
    EXPECT(layout->node && layout->node->form == DT_STRIDED, "%zu bytes", layout->size);
    EXPECT_EQUAL(layout->node->count, count);
    EXPECT_EQUAL(layout->node->inner.extent, stride);
}

static void blocks_that_touch_become_contiguous(void **state)
{
    (void)state;
    struct dt_layout list = listed((struct dt_block[]){{5, 3}, {90, 0}, {8, 4}, {12, 1}}, 4);
    struct dt_layout layout = strided(list, 1000, 8);
    EXPECT_EQUAL(layout.node, NULL);
    EXPECT_EQUAL(layout.offset, 5);
    EXPECT_EQUAL(layout.size, 8000);
}

static void equivalent_descriptions_of_a_vector_have_one_form(void **state)
{
    (void)state;
    struct dt_block blocks[210];
    for (size_t i = 0; i < LENGTH_OF(blocks); i++)
        blocks[i] = (struct dt_block){24 * (ptrdiff_t)i, 8};
    struct dt_layout layouts[] = {
        strided(dt_layout_block(8), 210, 24),
        strided(strided(strided(dt_layout_block(4), 2, 4), 30, 24), 7, 720),
        listed(blocks, 210),
        strided(listed(blocks, 2), 105, 48),
    };
    for (size_t i = 0; i < LENGTH_OF(layouts); i++) {
        expect_strided(&layouts[i], 210, 24);
        EXPECT_EQUAL(layouts[i].node->inner.node, NULL);
        dt_layout_release(&layouts[i]);
    }
}

static void a_listed_grid_of_records_becomes_nested_strides(void **state)
{
    (void)state;
    struct dt_block blocks[6 * 4 * 2];
    for (ptrdiff_t i = 0; i < (ptrdiff_t)LENGTH_OF(blocks); i++)
        blocks[i] = (struct dt_block){i / 8 * 1000 + i / 2 % 4 * 32 + i % 2 * 12, i % 2 ? 4 : 8};
    struct dt_layout layout = listed(blocks, LENGTH_OF(blocks));
    expect_strided(&layout, 6, 1000);
    expect_strided(&layout.node->inner, 4, 32);
    EXPECT_EQUAL(layout.node->inner.node->inner.node->count, 2);
    dt_layout_release(&layout);
}

static void a_layout_of_more_blocks_than_memory_holds_is_built_and_indexed(void **state)
{
    (void)state;
    const size_t billion = 1000000000;
    struct dt_layout layout = strided(strided(dt_layout_block(2), billion, 3), billion, 4L << 30);
    struct dt_block last = dt_locate(&layout, layout.size - 1);
    EXPECT_EQUAL(last.offset, (billion - 1) * ((4L << 30) + 3) + 1);
    EXPECT_EQUAL(dt_mean_block(&(struct dt_buffer){NULL, &layout, layout.size}), 2);
    dt_layout_release(&layout);
}

static void overflowing_sizes_and_addresses_are_refused(void **state)
{
    (void)state;
    struct dt_layout item = dt_layout_block(4), result;
    item.extent = 0;
    EXPECT_EQUAL(dt_layout_repeat(&item, (size_t)1 << 61, &result), TERN_OVERFLOW);
    item.extent = PTRDIFF_MIN / 2;
    EXPECT_EQUAL(dt_layout_repeat(&item, 3, &result), TERN_OVERFLOW);
    struct dt_list list = {0};
    EXPECT_EQUAL(dt_list_add(&list, &item, 1, PTRDIFF_MAX - 3), TERN_OVERFLOW);
    EXPECT_EQUAL(dt_list_add(&list, &item, 1, PTRDIFF_MAX - 4), TERN_OK);
    EXPECT_EQUAL(dt_list_add(&list, &item, 1, -1), TERN_OVERFLOW);
    dt_list_discard(&list);
}

static void views_copy_to_and_from_other_layouts_and_have_no_addresses(void **state)
{
    (void)state;
    enum { BYTES = 30001 };
    size_t count = 1;
    struct dt_layout reversed = {.size = 1, .span = 1, .offset = -1, .extent = -1};
    struct dt_layout every_second = {.size = 1, .span = 1, .extent = 2};
    char *source = scribbled(2 * BYTES), *middle = scribbled(BYTES), *end = scribbled(BYTES);
    struct dt_view view;
    struct dt_buffer backwards =
        dt_view(&view, (struct dt_buffer){middle + BYTES, &reversed, BYTES});
    dt_copy(&backwards, &(struct dt_buffer){source, &every_second, BYTES}, BYTES);
    dt_copy(&(struct dt_buffer){end, NULL, BYTES}, &backwards, BYTES);
    for (size_t i = 0; i < BYTES; i++)
        EXPECT(end[i] == source[2 * i] && middle[BYTES - 1 - i] == end[i], "byte %zu", i);
    EXPECT_EQUAL(dt_segments(&backwards, 0, BYTES, &(struct iovec){0}, &count), 0);
    EXPECT_EQUAL(count, 0);
    EXPECT_EQUAL(dt_mean_block(&backwards), 0);
    free(source);
    free(middle);
    free(end);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_that_touch_become_contiguous),
        cmocka_unit_test(equivalent_descriptions_of_a_vector_have_one_form),
        cmocka_unit_test(a_listed_grid_of_records_becomes_nested_strides),
        cmocka_unit_test(a_layout_of_more_blocks_than_memory_holds_is_built_and_indexed),
        cmocka_unit_test(overflowing_sizes_and_addresses_are_refused),
        cmocka_unit_test(views_copy_to_and_from_other_layouts_and_have_no_addresses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
