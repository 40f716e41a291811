/* The kernel is played by the two functions below. */
#include "bml/backoff.h"
#include "opal/sys/clock.h"
#include "test/unit/unit.h"

#include <sched.h>
#include <sys/resource.h>

static bool is_shared;
static long switches;

/* Always slow, as under a kernel that guards each system call against speculation. */
int sched_yield(void)
{
    for (uint64_t end = clock_nanoseconds() + 5 * MICROSECOND; clock_nanoseconds() < end;)
        ;
    switches += is_shared;
    return 0;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int getrusage(__rusage_who_t who, struct rusage *usage)
{
    (void)who;
    *usage = (struct rusage){.ru_nivcsw = switches};
    return 0;
}

/* How many of so many waits, each as long as one yield, begin by spinning. */
static int waits_that_spin(struct backoff_policy *policy, int waits)
{
    int spinning = 0;
    for (int i = 0; i < waits; i++) {
        struct backoff backoff = {0};
        spinning += backoff_pause(policy, &backoff) == BACKOFF_SPIN;
        while (backoff.phase == BACKOFF_SPIN)
            backoff_pause(policy, &backoff);
    }
    return spinning;
}

static void spinning_stops_only_while_others_really_run(void **state)
{
    (void)state;
    struct backoff_policy policy;
    assert_int_equal(backoff_open(&policy, 1, false), TERN_OK);
    assert_int_equal(waits_that_spin(&policy, 100), 100);
    is_shared = true;
    assert_int_equal(waits_that_spin(&policy, 100), 1);
    is_shared = false;
    waits_that_spin(&policy, 100);
    assert_int_equal(waits_that_spin(&policy, 100), 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spinning_stops_only_while_others_really_run)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
