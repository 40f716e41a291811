/* The choice between copy methods, with simulated times. */
#include "btl/sm/method.h"
#include "opal/util/compiler.h"
#include "test/unit/unit.h"

/* The time that windows of transfers take, over what the better method alone would take. Direct
 * transfers that follow each other are seen to finish `burst` at a time. */
static double regret(struct sm_methods *methods, uint64_t copy, uint64_t direct, size_t window,
                     size_t burst)
{
    enum { TRANSFERS = 64000, BYTES = 1 << 20 };
    uint64_t began = methods->last_finish, now = began;
    for (size_t done = 0; done < TRANSFERS; done += window) {
        enum btl_method chosen[64];
        uint64_t posted = now;
        for (size_t i = 0; i < window; i++)
            chosen[i] = sm_methods_choose(methods, BYTES);
        for (size_t first = 0, end; first < window; first = end) {
            end = first + 1;
            while (chosen[first] == BTL_BY_RDMA && end < size_min(window, first + burst) &&
                   chosen[end] == BTL_BY_RDMA)
                end++;
            now += (end - first) * (chosen[first] == BTL_BY_COPY ? copy : direct);
            for (size_t i = first; i < end; i++)
                sm_methods_record(methods, chosen[i], BYTES, posted, now);
        }
    }
    return (double)(now - began) / TRANSFERS / (double)size_min(copy, direct);
}

static void the_choice_follows_the_faster_method_as_it_changes(void **state)
{
    (void)state;
    const struct {
        size_t window, burst;
    } loads[] = {{1, 1}, {8, 1}, {64, 1}, {8, 4}, {64, 4}, {64, 8}};
    for (size_t i = 0; i < LENGTH_OF(loads); i++) {
        struct sm_methods methods;
        sm_methods_init(&methods);
        for (int change = 0; change < 6; change++) {
            double ratio = regret(&methods, change % 2 ? 200000 : 30000, 50000, loads[i].window,
                                  loads[i].burst);
            if (ratio > 1.05)
                fail_msg("window %zu, burst %zu, change %d: %g times the best", loads[i].window,
                         loads[i].burst, change, ratio);
        }
    }
}

static void advice_is_the_method_of_the_transfer_that_crosses(void **state)
{
    (void)state;
    enum { BYTES = 1 << 20 };
    struct sm_methods methods;
    sm_methods_init(&methods);
    enum btl_method advice = BTL_ANY_METHOD, picked;
    size_t used[BTL_ANY_METHOD] = {0};
    assert_int_equal(sm_methods_advise(&methods, BYTES), BTL_ANY_METHOD);
    for (uint64_t round = 0; round < 100; round++) {
        bool sends_first = round % 2;
        assert_true(!sends_first ||
                    (advice = sm_methods_advise(&methods, BYTES)) != BTL_ANY_METHOD);
        used[picked = sm_methods_choose(&methods, BYTES)]++;
        assert_true(sends_first || (advice = sm_methods_advise(&methods, BYTES)) != BTL_ANY_METHOD);
        assert_int_equal(advice, picked);
        sm_methods_record(&methods, picked, BYTES, round * 1000, round * 1000 + 500);
    }
    assert_true(used[BTL_BY_COPY] && used[BTL_BY_RDMA]);
    assert_true((advice = sm_methods_advise(&methods, BYTES)) != BTL_ANY_METHOD);
    assert_int_equal(sm_methods_advise(&methods, BYTES), BTL_ANY_METHOD);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_choice_follows_the_faster_method_as_it_changes),
        cmocka_unit_test(advice_is_the_method_of_the_transfer_that_crosses)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
