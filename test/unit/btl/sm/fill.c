/* The clock is played here, and moves only while a fragment is packed. */
#include "btl/sm/fill.h"
#include "test/unit/unit.h"

#include <time.h>

enum {
    PACKING_KINDS = 1U << SM_STORES_PLAIN | 1U << SM_STORES_AFTER_MEMSET | 1U << SM_STORES_UNCACHED
};
enum { FRAGMENTS = 50000 };

static long now;

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int clock_gettime(clockid_t clock, struct timespec *time)
{
    (void)clock;
    *time = (struct timespec){.tv_nsec = now};
    return 0;
}

struct machine {
    long cost[SM_STORE_KINDS];
    int uses[SM_STORE_KINDS];
    char fragment[BTL_FILL_MIN];
};

static bool simulate(const struct btl_source *from, size_t offset, void *to, size_t bytes)
{
    (void)offset;
    struct machine *machine = (struct machine *)from->bytes;
    enum sm_stores stores = to != machine->fragment        ? SM_STORES_UNCACHED
                            : machine->fragment[bytes - 1] ? SM_STORES_PLAIN
                                                           : SM_STORES_AFTER_MEMSET;
    machine->uses[stores]++;
    now += machine->cost[stores];
    memset(to, 2, bytes);
    return true;
}

static bool copy(const struct btl_source *from, size_t offset, void *to, size_t bytes)
{
    memcpy(to, from->bytes + offset, bytes);
    return true;
}

static int uses_of(enum sm_stores stores, struct estimator *filler, struct machine machine)
{
    struct btl_source from = {simulate, (const char *)&machine};
    for (int i = 0; i < FRAGMENTS; i++) {
        memset(machine.fragment, 1, sizeof machine.fragment);
        assert_true(sm_filler_fill(filler, &from, machine.fragment, sizeof machine.fragment));
        assert_null(memchr(machine.fragment, 0, sizeof machine.fragment));
        assert_null(memchr(machine.fragment, 1, sizeof machine.fragment));
    }
    return machine.uses[stores];
}

static void the_cheapest_kind_is_taken_also_after_the_costs_change(void **state)
{
    (void)state;
    const enum sm_stores cheapest[] = {SM_STORES_AFTER_MEMSET, SM_STORES_PLAIN,
                                       SM_STORES_UNCACHED,     SM_STORES_AFTER_MEMSET,
                                       SM_STORES_UNCACHED,     SM_STORES_PLAIN};
    struct estimator filler = sm_filler_among(PACKING_KINDS);
    for (size_t i = 0; i < LENGTH_OF(cheapest); i++) {
        struct machine machine = {.cost = {900, 900, 900, 900}};
        machine.cost[cheapest[i]] = 500;
        assert_in_range(uses_of(cheapest[i], &filler, machine), FRAGMENTS * 95 / 100,
                        FRAGMENTS - 1);
    }
}

static void a_kind_that_is_ruled_out_is_never_tried(void **state)
{
    (void)state;
    const struct machine machine = {
        .cost = {
            [SM_STORES_PLAIN] = 900, [SM_STORES_AFTER_MEMSET] = 700, [SM_STORES_UNCACHED] = 100}};
    struct estimator filler = sm_filler_among(PACKING_KINDS & ~(1U << SM_STORES_UNCACHED));
    assert_int_equal(uses_of(SM_STORES_UNCACHED, &filler, machine), 0);
    filler = sm_filler_among(1U << SM_STORES_AFTER_MEMSET);
    assert_int_equal(uses_of(SM_STORES_AFTER_MEMSET, &filler, machine), FRAGMENTS);
}

static void each_kind_writes_just_the_range_at_any_alignment(void **state)
{
    (void)state;
    enum { ROOM = 9000, OFFSET = 3, KINDS = 2 * SM_STORE_KINDS };
    static const size_t lengths[] = {1, 63, 64, 65, 2048, 4095, 4096, 4097, 8192 + 77};
    static _Alignas(CACHE_LINE) char source[ROOM], got[ROOM], expected[ROOM];
    for (size_t i = 0; i < ROOM; i++)
        source[i] = (char)(1 + i % 251);
    for (size_t trial = 0; trial < LENGTH_OF(lengths) * CACHE_LINE * KINDS; trial++) {
        struct estimator filler = sm_filler_among(1U << trial % KINDS / 2);
        size_t at = trial / KINDS % CACHE_LINE, bytes = lengths[trial / KINDS / CACHE_LINE];
        struct btl_source from = {trial % 2 ? copy : NULL, source + OFFSET};
        memset(got, 0, ROOM);
        memset(expected, 0, ROOM);
        memcpy(expected + at, source + OFFSET, bytes);
        assert_true(sm_filler_fill(&filler, &from, got + at, bytes));
        assert_memory_equal(got, expected, ROOM);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cheapest_kind_is_taken_also_after_the_costs_change),
        cmocka_unit_test(a_kind_that_is_ruled_out_is_never_tried),
        cmocka_unit_test(each_kind_writes_just_the_range_at_any_alignment)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
