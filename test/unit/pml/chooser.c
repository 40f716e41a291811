/* The choice between copy methods, with simulated times. */
#include "opal/util/compiler.h"
#include "pml/chooser.h"
#include "test/unit/unit.h"

/* The time that windows of transfers take, over what the better way alone would take. Direct
 * transfers that follow each other are seen to finish `burst` at a time. */
static double regret(struct chooser *chooser, uint64_t copy, uint64_t direct, size_t window,
                     size_t burst)
{
    enum { TRANSFERS = 64000, BYTES = 1 << 20 };
    uint64_t began = chooser->last_finish, now = began;
    for (size_t done = 0; done < TRANSFERS; done += window) {
        enum way ways[64];
        uint64_t posted = now;
        for (size_t i = 0; i < window; i++)
            ways[i] = chooser_pick(chooser, BYTES);
        for (size_t first = 0, end; first < window; first = end) {
            end = first + 1;
            while (ways[first] == WAY_DIRECT && end < size_min(window, first + burst) &&
                   ways[end] == WAY_DIRECT)
                end++;
            now += (end - first) * (ways[first] == WAY_COPY ? copy : direct);
            for (size_t i = first; i < end; i++)
                chooser_record(chooser, ways[i], BYTES, posted, now);
        }
    }
    return (double)(now - began) / TRANSFERS / (double)size_min(copy, direct);
}

static void the_chooser_follows_the_faster_way_as_it_changes(void **state)
{
    (void)state;
    const struct {
        size_t window, burst;
    } loads[] = {{1, 1}, {8, 1}, {64, 1}, {8, 4}, {64, 4}, {64, 8}};
    for (size_t i = 0; i < LENGTH_OF(loads); i++) {
        struct chooser chooser = {0};
        for (int change = 0; change < 6; change++) {
            double ratio = regret(&chooser, change % 2 ? 200000 : 30000, 50000, loads[i].window,
                                  loads[i].burst);
            if (ratio > 1.05)
                fail_msg("window %zu, burst %zu, change %d: %g times the best", loads[i].window,
                         loads[i].burst, change, ratio);
        }
    }
}

static void advice_is_the_way_of_the_transfer_that_crosses(void **state)
{
    (void)state;
    enum { BYTES = 1 << 20 };
    struct chooser chooser = {0};
    enum way advice, picked;
    size_t used[WAYS] = {0};
    assert_false(chooser_advise(&chooser, BYTES, &advice));
    for (uint64_t round = 0; round < 100; round++) {
        bool sends_first = round % 2;
        assert_true(!sends_first || chooser_advise(&chooser, BYTES, &advice));
        used[picked = chooser_pick(&chooser, BYTES)]++;
        assert_true(sends_first || chooser_advise(&chooser, BYTES, &advice));
        assert_int_equal(advice, picked);
        chooser_record(&chooser, picked, BYTES, round * 1000, round * 1000 + 500);
    }
    assert_true(used[WAY_COPY] && used[WAY_DIRECT]);
    assert_true(chooser_advise(&chooser, BYTES, &advice));
    assert_false(chooser_advise(&chooser, BYTES, &advice));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_chooser_follows_the_faster_way_as_it_changes),
        cmocka_unit_test(advice_is_the_way_of_the_transfer_that_crosses)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
