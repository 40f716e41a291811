/* The clock is played here, and moves only while a fragment is packed. */
#include "datatype/layout.h"
#include "pml/clearing.h"
#include "test/engine/unit.h"

#include <time.h>

static long now;

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int clock_gettime(clockid_t clock, struct timespec *time)
{
    (void)clock;
    *time = (struct timespec){.tv_nsec = now};
    return 0;
}

struct machine {
    long plain_cost, cleared_cost;
    int cleared;
};

static void pack(void *context, const void *base, size_t offset, void *to, size_t bytes)
{
    (void)base, (void)offset;
    struct machine *machine = context;
    bool is_clear = ((const char *)to)[bytes - 1] == 0;
    machine->cleared += is_clear;
    now += is_clear ? machine->cleared_cost : machine->plain_cost;
    memset(to, 1, bytes);
}

static int cleared_of_1000(struct clearing *clearing, long plain_cost, long cleared_cost)
{
    struct machine machine = {.plain_cost = plain_cost, .cleared_cost = cleared_cost};
    struct dt_layout layout;
    assert_int_equal(
        dt_layout_callbacks((struct dt_callbacks){.pack = pack, .context = &machine}, &layout),
        TERN_OK);
    char fragment[CLEARING_LEAST_BYTES];
    memset(fragment, 1, sizeof fragment);
    struct dt_buffer from = {.layout = &layout, .bytes = sizeof fragment};
    for (int i = 0; i < 1000; i++) {
        assert_true(clearing_pack(clearing, &from, 0, fragment, sizeof fragment));
        assert_null(memchr(fragment, 0, sizeof fragment));
    }
    dt_layout_release(&layout);
    return machine.cleared;
}

static void the_cheaper_way_is_taken_also_after_the_costs_change(void **state)
{
    (void)state;
    struct clearing clearing = {0};
    assert_in_range(cleared_of_1000(&clearing, 900, 500), 950, 999);
    assert_in_range(cleared_of_1000(&clearing, 500, 900), 1, 100);
    assert_in_range(cleared_of_1000(&clearing, 900, 500), 900, 999);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cheaper_way_is_taken_also_after_the_costs_change)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
