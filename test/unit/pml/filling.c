/* The clock is played here, and moves only while a fragment is packed. */
#include "pml/filling.h"
#include "datatype/layout.h"
#include "test/unit/unit.h"

#include <time.h>

enum { PACKING_WAYS = 1U << FILL_PLAIN | 1U << FILL_CLEARED | 1U << FILL_UNCACHED };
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
    long cost[FILLING_WAYS];
    int uses[FILLING_WAYS];
    char fragment[FILLING_LEAST_BYTES];
};

/* Stands in for the convertor. A buffer with this layout has a machine for its base. */
static const struct dt_layout simulated;

bool dt_pack_layout(const struct dt_buffer *from, size_t offset, void *to, size_t bytes)
{
    if (from->layout != &simulated) {
        memcpy(to, (const char *)from->base + offset, bytes);
        return true;
    }
    struct machine *machine = from->base;
    enum filling_way way = to != machine->fragment        ? FILL_UNCACHED
                           : machine->fragment[bytes - 1] ? FILL_PLAIN
                                                          : FILL_CLEARED;
    machine->uses[way]++;
    now += machine->cost[way];
    memset(to, 2, bytes);
    return true;
}

static int uses_of(enum filling_way way, struct filling *filling, struct machine machine)
{
    struct dt_buffer from = {&machine, &simulated, sizeof machine.fragment};
    for (int i = 0; i < FRAGMENTS; i++) {
        memset(machine.fragment, 1, from.bytes);
        assert_true(filling_pack(filling, &from, 0, machine.fragment, from.bytes));
        assert_null(memchr(machine.fragment, 0, from.bytes));
        assert_null(memchr(machine.fragment, 1, from.bytes));
    }
    return machine.uses[way];
}

static void the_cheapest_way_is_taken_also_after_the_costs_change(void **state)
{
    (void)state;
    const enum filling_way cheapest[] = {FILL_CLEARED, FILL_PLAIN,    FILL_UNCACHED,
                                         FILL_CLEARED, FILL_UNCACHED, FILL_PLAIN};
    struct filling filling = filling_among(PACKING_WAYS);
    for (size_t i = 0; i < LENGTH_OF(cheapest); i++) {
        struct machine machine = {.cost = {900, 900, 900, 900}};
        machine.cost[cheapest[i]] = 500;
        assert_in_range(uses_of(cheapest[i], &filling, machine), FRAGMENTS * 95 / 100,
                        FRAGMENTS - 1);
    }
}

static void a_way_that_is_ruled_out_is_never_tried(void **state)
{
    (void)state;
    const struct machine machine = {
        .cost = {[FILL_PLAIN] = 900, [FILL_CLEARED] = 700, [FILL_UNCACHED] = 100}};
    struct filling filling = filling_among(PACKING_WAYS & ~(1U << FILL_UNCACHED));
    assert_int_equal(uses_of(FILL_UNCACHED, &filling, machine), 0);
    filling = filling_among(1U << FILL_CLEARED);
    assert_int_equal(uses_of(FILL_CLEARED, &filling, machine), FRAGMENTS);
}

static void each_way_writes_just_the_range_at_any_alignment(void **state)
{
    (void)state;
    enum { ROOM = 9000, OFFSET = 3, KINDS = 2 * FILLING_WAYS };
    static const size_t lengths[] = {1, 63, 64, 65, 2048, 4095, 4096, 4097, 8192 + 77};
    static _Alignas(CACHE_LINE) char source[ROOM], got[ROOM], expected[ROOM];
    for (size_t i = 0; i < ROOM; i++)
        source[i] = (char)(1 + i % 251);
    struct dt_layout layout = dt_layout_block(1);
    for (size_t trial = 0; trial < LENGTH_OF(lengths) * CACHE_LINE * KINDS; trial++) {
        struct filling filling = filling_among(1U << trial % KINDS / 2);
        size_t at = trial / KINDS % CACHE_LINE, bytes = lengths[trial / KINDS / CACHE_LINE];
        struct dt_buffer from = {source, trial % 2 ? &layout : NULL, ROOM};
        memset(got, 0, ROOM);
        memset(expected, 0, ROOM);
        memcpy(expected + at, source + OFFSET, bytes);
        assert_true(filling_pack(&filling, &from, OFFSET, got + at, bytes));
        assert_memory_equal(got, expected, ROOM);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cheapest_way_is_taken_also_after_the_costs_change),
        cmocka_unit_test(a_way_that_is_ruled_out_is_never_tried),
        cmocka_unit_test(each_way_writes_just_the_range_at_any_alignment)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
