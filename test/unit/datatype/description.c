/* Layouts rebuilt from their descriptions, whole and damaged. */
#include "datatype/description.h"
#include "test/unit/datatype/model.h"

static struct dt_description described(const struct dt_layout *layout)
{
    struct dt_description description;
    EXPECT(dt_describe(layout, &description), "%zu bytes", layout->size);
    return description;
}

static void check_rebuilt(const struct sample *sample)
{
    static uint64_t last_id;
    struct dt_layout layout = sample->model.layout;
    if (!layout.node)
        return;
    struct dt_description description = described(&layout), again = described(&layout);
    EXPECT(description.id > last_id, "id %llu", (unsigned long long)description.id);
    last_id = description.id;
    EXPECT_EQUAL(again.id, description.id);
    EXPECT_EQUAL(again.bytes, description.bytes);

    EXPECT_EQUAL(dt_rebuild(description.bytes, description.length, &layout), TERN_OK);
    struct dt_buffer buffer = {sample->buffer.base, &layout, sample->buffer.bytes};
    EXPECT(dt_is_sound(&buffer), "%zu bytes", buffer.bytes);
    for (size_t i = 0; i < buffer.bytes; i++)
        EXPECT_EQUAL(address_add(buffer.base, dt_locate(&layout, i).offset),
                     sample->memory + sample->at[i]);
    dt_layout_release(&layout);
}

static void a_rebuilt_layout_has_the_models_addresses(void **state)
{
    (void)state;
    for_each_sample(check_rebuilt);
}

static int64_t damaged(int64_t word)
{
    const int64_t choices[] = {0,        word + 1,  word - 1,  draw(0, 40),      -word,
                               word * 2, INT64_MAX, INT64_MIN, 1L << draw(0, 62)};
    return choices[draw(0, LENGTH_OF(choices) - 1)];
}

static size_t accepted, refused;

/* The memory is exactly the span, so a sanitizer also sees any byte read outside it. */
static void expect_within_span(const struct dt_layout *layout)
{
    char stream[MODEL_MAX], *memory = malloc(layout->span);
    memset(memory, 1, layout->span);
    for (size_t i = 0; i < layout->size; i++)
        EXPECT((size_t)(dt_locate(layout, i).offset - layout->offset) < layout->span, "byte %zu",
               i);
    struct dt_buffer buffer = {address_add(memory, -layout->offset), layout, layout->size};
    dt_pack(&buffer, 0, stream, buffer.bytes);
    for (size_t i = 0; i < layout->size; i++)
        EXPECT_EQUAL(stream[i], 1);
    free(memory);
}

static void check_damaged(const struct sample *sample)
{
    struct dt_layout layout = sample->model.layout;
    if (!layout.node)
        return;
    struct dt_description description = described(&layout);
    ptrdiff_t count = (ptrdiff_t)(description.length / sizeof(int64_t));
    int64_t *words = malloc(description.length);
    for (int trial = 0; trial < 40; trial++) {
        memcpy(words, description.bytes, description.length);
        for (ptrdiff_t faults = draw(1, 2); faults; faults--) {
            ptrdiff_t at = draw(0, count - 1);
            words[at] = damaged(((const int64_t *)description.bytes)[at]);
        }
        size_t length = draw(0, 7) ? description.length : (size_t)draw(0, 8 * count);
        enum tern_status status = dt_rebuild(words, length, &layout);
        if (status == TERN_OK) {
            accepted++;
            expect_within_span(&layout);
            dt_layout_release(&layout);
        } else {
            refused++;
            EXPECT_EQUAL(status, TERN_BAD_VALUE);
            EXPECT_EQUAL(layout.node, NULL);
        }
    }
    free(words);
}

static void a_damaged_description_is_refused_or_stays_within_the_span(void **state)
{
    (void)state;
    for_each_sample(check_damaged);
    EXPECT(accepted > 100 && refused > 100, "%zu accepted, %zu refused", accepted, refused);
}

/* A list of `times` copies of `inner` at uneven distances, and a byte. */
static struct dt_layout wrapped(struct dt_layout inner, ptrdiff_t times)
{
    struct dt_list list = {0};
    struct dt_layout byte = dt_layout_block(1), result;
    EXPECT_EQUAL(dt_list_add(&list, &byte, 1, inner.offset - 2), TERN_OK);
    for (ptrdiff_t i = 0; i < times; i++)
        EXPECT_EQUAL(dt_list_add(&list, &inner, 1, i * (inner.extent + i)), TERN_OK);
    EXPECT_EQUAL(dt_list_finish(&list, &result), TERN_OK);
    dt_layout_release(&inner);
    return result;
}

static void a_node_that_is_shared_is_described_once(void **state)
{
    (void)state;
    struct dt_layout layout = strided(dt_layout_block(1), 20, 2);
    for (int level = 0; level < 30; level++)
        layout = wrapped(layout, 3);
    struct dt_description description = described(&layout);
    EXPECT(description.length < 30 * 200, "%zu bytes", description.length);
    struct dt_layout rebuilt = layout;
    EXPECT_EQUAL(dt_rebuild(description.bytes, description.length, &rebuilt), TERN_OK);
    for (size_t at = 0; at < layout.size; at += layout.size / 1000)
        EXPECT_EQUAL(dt_locate(&rebuilt, at).offset, dt_locate(&layout, at).offset);
    dt_layout_release(&rebuilt);
    dt_layout_release(&layout);
}

static void nesting_is_allowed_as_deep_as_mpis_and_not_without_limit(void **state)
{
    (void)state;
    enum { LEVELS = 1100, MORE = 1000 };
    struct dt_layout layout = strided(dt_layout_block(1), 20, 2);
    for (int level = 0; level < LEVELS; level++)
        layout = wrapped(layout, 1);
    struct dt_description description = described(&layout);
    struct dt_layout rebuilt = layout;
    EXPECT_EQUAL(dt_rebuild(description.bytes, description.length, &rebuilt), TERN_OK);
    dt_layout_release(&rebuilt);

    /* Each word of a level's node grows by the same amount from one level to the next. */
    size_t before = described(&layout.node->entries[1]).length;
    size_t words = description.length / 8, each = words - before / 8;
    int64_t *deeper = calloc(words + MORE * each, sizeof *deeper);
    memcpy(deeper, description.bytes, description.length);
    for (size_t i = words; i < words + MORE * each; i++)
        deeper[i] = 2 * deeper[i - each] - deeper[i - 2 * each];
    for (size_t more = 1; more <= MORE; more += MORE - 1) {
        rebuilt = (struct dt_layout){.size = layout.size + more, .span = layout.span + 2 * more};
        EXPECT_EQUAL(dt_rebuild(deeper, 8 * (words + more * each), &rebuilt),
                     more == 1 ? TERN_OK : TERN_BAD_VALUE);
        dt_layout_release(&rebuilt);
    }
    free(deeper);
    dt_layout_release(&layout);
}

static void numbers_that_disagree_or_overflow_are_not_sound(void **state)
{
    (void)state;
    struct dt_layout good = strided(dt_layout_block(2), 20, 3);
    const struct dt_layout bad[] = {
        {0},
        {.size = 8, .span = 4, .extent = 8},
        {.size = 8, .span = 8, .extent = PTRDIFF_MAX / 2},
        {.size = 8, .span = 8, .offset = PTRDIFF_MAX - 8, .extent = 8},
        {good.size, good.span - 1, 0, good.extent, good.node},
        {good.size + 2, good.span, 0, good.extent, good.node},
    };
    EXPECT(dt_is_sound(&(struct dt_buffer){NULL, &good, 80}), "%zu bytes", good.size);
    for (size_t i = 0; i < LENGTH_OF(bad); i++)
        EXPECT(!dt_is_sound(&(struct dt_buffer){NULL, &bad[i], 80}), "layout %zu", i);
    dt_layout_release(&good);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rebuilt_layout_has_the_models_addresses),
        cmocka_unit_test(a_damaged_description_is_refused_or_stays_within_the_span),
        cmocka_unit_test(a_node_that_is_shared_is_described_once),
        cmocka_unit_test(nesting_is_allowed_as_deep_as_mpis_and_not_without_limit),
        cmocka_unit_test(numbers_that_disagree_or_overflow_are_not_sound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
