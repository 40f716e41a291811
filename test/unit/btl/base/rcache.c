/* What the registration cache keeps, shares and gives up. */
#include "test/unit/btl/base/rcache_mock.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

static char *memory;
enum { PAGES = 64 };

static void a_region_serves_what_it_covers_and_allows(void **state)
{
    (void)state;
    struct mock mock;
    mock_open(&mock, 8, SIZE_MAX);
    assert_false(hits(&mock, memory + 10, 100, BTL_SOURCE));
    assert_true(hits(&mock, memory + 10, 100, BTL_SOURCE));
    assert_true(hits(&mock, memory + 20, 90, BTL_SOURCE));
    assert_false(hits(&mock, memory + 9, 100, BTL_SOURCE));
    assert_false(hits(&mock, memory + 11, 100, BTL_SOURCE));
    assert_false(hits(&mock, memory + 10, 100, BTL_TARGET));
    assert_false(hits(&mock, memory + 500, 100, BTL_TARGET));
    assert_true(hits(&mock, memory + 500, 100, BTL_SOURCE));
    mock_close(&mock);
}

static void the_least_recently_used_goes_first(void **state)
{
    (void)state;
    const struct rcache_limits limits[] = {{2, SIZE_MAX}, {SIZE_MAX, 200}};
    for (size_t i = 0; i < LENGTH_OF(limits); i++) {
        struct mock mock;
        mock_open(&mock, limits[i].regions, limits[i].bytes);
        hits(&mock, memory, 100, BTL_SOURCE);
        hits(&mock, memory + 100, 100, BTL_SOURCE);
        assert_true(hits(&mock, memory, 100, BTL_SOURCE));
        hits(&mock, memory + 200, 100, BTL_SOURCE);
        assert_int_equal(mock.regions, 2);
        assert_true(hits(&mock, memory, 100, BTL_SOURCE));
        assert_false(hits(&mock, memory + 100, 100, BTL_SOURCE));
        mock_close(&mock);
    }
}

static void what_cannot_be_kept_evicts_nothing(void **state)
{
    (void)state;
    struct mock mock;
    mock_open(&mock, 8, 200);
    hits(&mock, memory, 100, BTL_SOURCE);
    hits(&mock, memory, 201, BTL_SOURCE);
    hits(&mock, memory, 0, BTL_SOURCE);
    assert_int_equal(mock.bytes, 100);
    mock_close(&mock);

    mock_open(&mock, 0, 0);
    hits(&mock, memory, 100, BTL_SOURCE);
    assert_int_equal(mock.regions, 0);
    mock_close(&mock);
}

static void once_keys_are_ended_no_region_outlives_its_users_but_new_ones_are_kept(void **state)
{
    (void)state;
    struct mock mock;
    mock_open(&mock, 8, SIZE_MAX);
    hits(&mock, memory, 100, BTL_SOURCE);
    struct btl_region *in_use = rcache_acquire(mock.cache, memory + 100, 100, BTL_TARGET);
    rcache_end_keys(mock.cache);
    assert_int_equal(mock.regions, 1);
    rcache_release(mock.cache, in_use);
    assert_int_equal(mock.regions, 0);

    in_use = rcache_acquire(mock.cache, memory + 100, 100, BTL_TARGET);
    rcache_end_keys(mock.cache);
    assert_false(hits(&mock, memory + 100, 100, BTL_TARGET));
    rcache_release(mock.cache, in_use);
    assert_true(hits(&mock, memory + 100, 100, BTL_TARGET));
    assert_int_equal(mock.regions, 1);
    mock_close(&mock);
}

static void once_kept_apart_only_like_uses_of_one_range_share_a_region(void **state)
{
    (void)state;
    for (enum btl_use use = BTL_SOURCE; use <= BTL_TARGET; use++) {
        struct mock mock;
        mock_open(&mock, 8, SIZE_MAX);
        rcache_keep_apart(mock.cache);
        hits(&mock, memory, 200, use);
        struct btl_region *first = rcache_acquire(mock.cache, memory, 100, use);
        assert_int_equal(mock.pins, 1);
        assert_true(hits(&mock, memory, 100, use));
        assert_int_equal(hits(&mock, memory, 100, BTL_SOURCE), use == BTL_SOURCE);
        assert_false(hits(&mock, memory + 100, 100, use));
        rcache_release(mock.cache, first);

        /* The next round of the same two registers only the first anew. */
        first = rcache_acquire(mock.cache, memory, 100, use);
        assert_true(hits(&mock, memory + 100, 100, use));
        rcache_release(mock.cache, first);
        assert_true(hits(&mock, memory, 100, use));
        mock_close(&mock);
    }
}

static void once_kept_apart_a_writer_does_not_join_a_reader(void **state)
{
    (void)state;
    struct mock mock;
    mock_open(&mock, 8, SIZE_MAX);
    rcache_keep_apart(mock.cache);
    hits(&mock, memory, 100, BTL_TARGET);
    assert_non_null(rcache_acquire(mock.cache, memory, 100, BTL_SOURCE));
    assert_int_equal(mock.pins, 1);
    assert_false(hits(&mock, memory, 100, BTL_TARGET));
    mock_close(&mock);
}

static void idle_regions_make_way_when_the_driver_is_full(void **state)
{
    (void)state;
    struct mock mock;
    mock_open(&mock, 8, SIZE_MAX);
    mock.capacity = 2;
    hits(&mock, memory, 1, BTL_SOURCE);
    hits(&mock, memory + 1, 1, BTL_SOURCE);
    assert_non_null(rcache_acquire(mock.cache, memory + 2, 1, BTL_SOURCE));
    assert_non_null(rcache_acquire(mock.cache, memory + 3, 1, BTL_SOURCE));
    assert_null(rcache_acquire(mock.cache, memory + 4, 1, BTL_SOURCE));
    mock_close(&mock);
}

static void a_source_that_is_refused_for_being_read_only_evicts_nothing(void **state)
{
    (void)state;
    struct mock mock;
    mock_open(&mock, 8, SIZE_MAX);
    hits(&mock, memory, 100, BTL_SOURCE);
    char *pages = map(NULL, 2 * PAGE);
    assert_int_equal(mprotect(pages + PAGE, PAGE, PROT_READ), 0);
    mock.refuses_all = true;
    assert_null(rcache_acquire(mock.cache, pages, 2 * PAGE, BTL_SOURCE));
    assert_int_equal(mock.regions, 1);
    assert_null(rcache_acquire(mock.cache, pages, PAGE, BTL_SOURCE));
    assert_int_equal(mock.regions, 0);
    munmap(pages, 2 * PAGE);
    mock_close(&mock);
}

/* In a thread, since the filter lasts as long as that does. */
static void *open_while_denied(void *mock)
{
    if (!deny(offsetof(struct seccomp_data, nr), SYS_userfaultfd))
        return NULL;
    mock_open(mock, 8, SIZE_MAX);
    return mock;
}

static void nothing_is_kept_without_userfaultfd(void **state)
{
    (void)state;
    struct mock mock;
    pthread_t thread;
    void *opened;
    assert_int_equal(pthread_create(&thread, NULL, open_while_denied, &mock), 0);
    pthread_join(thread, &opened);
    assert_non_null(opened);
    struct btl_region *held = rcache_acquire(mock.cache, memory, 100, BTL_TARGET);
    assert_false(hits(&mock, memory, 100, BTL_TARGET));
    rcache_release(mock.cache, held);
    assert_int_equal(mock.regions, 0);
    mock_close(&mock);
}

/* ---- Against a model, which knows how many pins had been made when each page last changed ---- */

enum { HELD = 6, KEPT_REGIONS = 12, KEPT_PAGES = 40, STEPS = 20000 };

struct model {
    struct mock mock;
    uint64_t random, changed[PAGES];
    struct mock_region *held[HELD];
};

static void change_pages(struct model *model)
{
    size_t first = draw(&model->random, PAGES);
    size_t count = size_min(1 + draw(&model->random, 3), PAGES - first), bytes = count * PAGE;
    char *start = memory + first * PAGE;
    switch (draw(&model->random, 3)) {
    case 0:
        map(start, bytes);
        break;
    case 1:
        assert_int_equal(madvise(start, bytes, MADV_DONTNEED), 0);
        break;
    default:
        assert_ptr_equal(
            mremap(map(NULL, bytes), bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, start), start);
    }
    while (count--)
        model->changed[first + count] = model->mock.pins;
}

/* Returns the rule that was broken, or null. */
static const char *acquire(struct model *model, struct mock_region **slot)
{
    size_t unit = PAGE / 2, offset = draw(&model->random, 2 * (PAGES - 4)) * unit;
    size_t bytes = (1 + draw(&model->random, 8)) * unit - draw(&model->random, 2);
    enum btl_use use = draw(&model->random, 2);
    char *start = memory + offset;
    const struct mock_region *got = *slot =
        (struct mock_region *)rcache_acquire(model->mock.cache, start, bytes, use);
    if (got->address > start || got->address + got->bytes < start + bytes)
        return "the region does not cover the range";
    if (use == BTL_TARGET && got->use != BTL_TARGET)
        return "a source serves as a target";
    for (size_t at = (size_t)(got->address - memory), page = at / PAGE;
         page * PAGE < at + got->bytes; page++)
        if (got->serial < model->changed[page])
            return "the region is stale";
    return hits_after_grace(&model->mock, start, bytes, use) ? NULL : "the region was not kept";
}

static const char *take_step(struct model *model)
{
    struct mock_region **slot = &model->held[draw(&model->random, HELD)];
    if (draw(&model->random, 8) == 0) {
        change_pages(model);
        return NULL;
    }
    if (!*slot)
        return acquire(model, slot);
    rcache_release(model->mock.cache, &(*slot)->region);
    *slot = NULL;

    size_t regions = model->mock.regions, bytes = model->mock.bytes;
    for (size_t i = 0; i < HELD; i++) {
        size_t first = 0;
        while (model->held[first] != model->held[i])
            first++;
        if (model->held[i] && first == i) {
            regions--;
            bytes -= model->held[i]->bytes;
        }
    }
    return regions > KEPT_REGIONS || bytes > KEPT_PAGES * PAGE ? "too much is kept" : NULL;
}

static void random_use_agrees_with_a_model(void **state)
{
    (void)state;
    const char *text = getenv("TERN_TEST_SEED");
    uint64_t seed = text ? strtoull(text, NULL, 0) : 1;
    struct model model = {.random = seed};
    mock_open(&model.mock, KEPT_REGIONS, KEPT_PAGES * PAGE);
    for (int step = 0; step < STEPS; step++) {
        const char *broken = take_step(&model);
        if (broken)
            fail_msg("seed %" PRIu64 ", step %d: %s", seed, step, broken);
    }
    mock_close(&model.mock);
}

int main(void)
{
    if (!kernel_can_watch()) {
        puts("userfaultfd is denied, or the kernel is older than 5.15");
        return 77;
    }
    memory = map(NULL, PAGES * PAGE);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_is_kept_without_userfaultfd),
        cmocka_unit_test(a_region_serves_what_it_covers_and_allows),
        cmocka_unit_test(the_least_recently_used_goes_first),
        cmocka_unit_test(what_cannot_be_kept_evicts_nothing),
        cmocka_unit_test(once_keys_are_ended_no_region_outlives_its_users_but_new_ones_are_kept),
        cmocka_unit_test(once_kept_apart_only_like_uses_of_one_range_share_a_region),
        cmocka_unit_test(once_kept_apart_a_writer_does_not_join_a_reader),
        cmocka_unit_test(idle_regions_make_way_when_the_driver_is_full),
        cmocka_unit_test(a_source_that_is_refused_for_being_read_only_evicts_nothing),
        cmocka_unit_test(random_use_agrees_with_a_model)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
