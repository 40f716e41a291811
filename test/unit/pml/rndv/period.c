/* The choice between mapped memory and the ring, with simulated times. */
#include "pml/rndv/period.h"
#include "test/unit/unit.h"

enum { BYTES = 1 << 20, BATCH = 12, MESSAGES = 64000, LONGEST_WINDOW = 64 };

static uint64_t now;

static uint64_t read_clock(void)
{
    return now;
}

struct load {
    uint64_t costs[2]; /* of a message, by option, with the program's use of it */
    size_t window;
    uint64_t pause; /* after each window, at most */
};

/* The share of messages that go through the ring. */
static double run(struct period *period, struct load load)
{
    size_t by_ring = 0;
    for (uint64_t done = 0, random = 1; done < MESSAGES; done += load.window) {
        enum period_option chosen[LONGEST_WINDOW];
        for (size_t i = 0; i < load.window; i++)
            by_ring += (chosen[i] = period_choose(period)) == PERIOD_RING;
        for (size_t i = 0; i < load.window; i++) {
            now += load.costs[chosen[i]];
            period_count(period, chosen[i], BYTES, read_clock);
        }
        random = random * 6364136223846793005U + 1;
        now += (random >> 33) % (load.pause + 1);
    }
    return (double)by_ring / MESSAGES;
}

static void check_share(struct period *period, struct load load, double least, double most)
{
    double share = run(period, load);
    if (share < least || share > most)
        fail_msg("window %zu: the ring had %g, not %g to %g", load.window, share, least, most);
}

static void the_choice_follows_the_program_as_it_changes(void **state)
{
    (void)state;
    for (size_t window = 1; window <= LONGEST_WINDOW; window *= 4) {
        struct period period = period_make(BATCH);
        for (int change = 0; change < 3; change++) {
            check_share(&period, (struct load){{12000, 45000}, window, 0}, 0, 0.02);
            check_share(&period, (struct load){{120000, 65000}, window, 0}, 0.9, 1);
        }
    }
}

static void a_program_that_mostly_computes_never_tries_the_ring(void **state)
{
    (void)state;
    struct period period = period_make(BATCH);
    check_share(&period, (struct load){{5000000, 4000000}, 1, 0}, 0, 0);
}

static void uneven_work_seldom_passes_for_a_gain(void **state)
{
    (void)state;
    for (size_t window = 1; window <= 7; window += 2) {
        struct period period = period_make(BATCH);
        check_share(&period, (struct load){{30000, 50000}, window, 1000000}, 0, 0.25);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_choice_follows_the_program_as_it_changes),
        cmocka_unit_test(a_program_that_mostly_computes_never_tries_the_ring),
        cmocka_unit_test(uneven_work_seldom_passes_for_a_gain)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
