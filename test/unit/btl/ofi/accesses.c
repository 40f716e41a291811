/* Gets and puts on the ofi transport, and the keys to the program's memory. */
#include "test/unit/btl/ofi/ranks.h"

static void accesses_obey_every_mix_of_registration_modes(void **state)
{
    for (int mode = MOCK_HARDWARE_MODES, last = -1; last != 0;
         last = mode, mode = (mode - 1) & MOCK_HARDWARE_MODES) {
        for (size_t gets = 0; gets < 2; gets++) {
            begin(mode);
            struct result result;
            assert_int_equal(start_access(gets, AREA - 100, &result), TERN_PENDING);
            poll_both(SETTLING_POLLS);
            assert_true(result.calls == 1 && result.status == TERN_OK);
            const size_t second = gets ? 500 : AREA - 100;
            for (size_t i = 0; i < AREA; i++) {
                bool moved = (i >= 10 && i < 15) || (i >= second && i < second + 100);
                assert_int_equal(areas[!gets][i], moved == gets ? 2 : 1);
            }
            assert_int_equal(end(state), 0);
        }
    }
}

static void short_keys_are_drawn_until_one_is_free(void **state)
{
    (void)state;
    mock_reset(0);
    mock.key_bytes = 1;
    assert_int_equal(open_rank(0, true), TERN_OK);
    for (size_t i = 0; i < 64; i++)
        assert_non_null(ofi_register_memory(ranks[0].btl, &areas[0][i], 1, BTL_TARGET));
}

static void an_access_outside_its_region_never_starts(void **state)
{
    (void)state;
    begin(0);
    struct result result;
    assert_int_equal(start_access(false, AREA - 99, &result), TERN_FAILED);
    assert_int_equal(start_access(false, SIZE_MAX, &result), TERN_FAILED);
}

static void a_failed_access_is_reported_and_not_offered_again(void **state)
{
    (void)state;
    begin(0);
    struct result result;
    mock.access_error = FI_EPERM;
    assert_int_equal(start_access(true, 500, &result), TERN_PENDING);
    poll_both(SETTLING_POLLS);
    assert_true(result.calls == 1 && result.status == TERN_FAILED);
    assert_true(!ranks[0].to_peer->can_get && ranks[0].to_peer->can_put && !*ranks[0].lost);
}

static void an_access_that_the_provider_fails_twice_is_reported_once(void **state)
{
    (void)state;
    begin(0);
    struct result result;
    mock.access_error = FI_ECANCELED;
    mock.fails_twice = true;
    assert_int_equal(start_access(true, 500, &result), TERN_PENDING);
    poll_both(SETTLING_POLLS);
    assert_true(result.calls == 1 && result.status == TERN_FAILED);
    assert_int_equal(ofi_of(ranks[0].btl)->outstanding, 0);
}

static void only_accesses_that_can_be_stopped_are_offered(void **state)
{
    static const struct {
        char *provider;
        int mr_mode;
        bool gets, puts;
    } trials[] = {{"verbs;ofi_rxm", 0, true, true}, {"efa", FI_MR_LOCAL, true, true},
                  {"cxi", 0, false, true},          {"psm3", 0, false, false},
                  {"shm", 0, false, false},         {"tcp", FI_MR_LOCAL, false, false}};
    (void)state;
    for (size_t i = 0; i < LENGTH_OF(trials); i++) {
        const struct fi_info info = {
            .fabric_attr = &(struct fi_fabric_attr){.name = "", .prov_name = trials[i].provider},
            .domain_attr = &(struct fi_domain_attr){.mr_mode = trials[i].mr_mode}};
        assert_int_equal(ofi_may_read(&info), trials[i].gets);
        assert_int_equal(ofi_may_write(&info), trials[i].puts);
    }
}

static void no_key_outlives_its_use_once_a_peer_is_lost(void **state)
{
    (void)state;
    begin(0);
    const size_t before = mock.open_objects;
    struct btl_region *region = ofi_register_memory(ranks[0].btl, areas[0], AREA, BTL_TARGET);
    ofi_deregister_memory(ranks[0].btl,
                          ofi_register_memory(ranks[0].btl, areas[1], AREA, BTL_TARGET));
    ofi_abandon(ranks[0].to_peer);
    assert_int_equal(mock.open_objects, before + 1);
    ofi_deregister_memory(ranks[0].btl, region);
    assert_int_equal(mock.open_objects, before);
}

static void a_put_completes_only_when_its_bytes_are_in_memory(void **state)
{
    (void)state;
    mock_reset_to(MOCK_VERBS);
    open_pair();
    for (size_t round = 0; round < 20; round++) {
        struct result result;
        struct btl_region *source = register_area(0, BTL_SOURCE);
        struct btl_region *target = register_area(1, BTL_TARGET);
        assert_int_equal(move_area(0, false, source, target, &result), TERN_PENDING);
        for (size_t polls = 0; !result.calls && polls < SETTLING_POLLS; polls++)
            ofi_poll(ranks[0].btl);
        assert_true(result.calls == 1 && result.status == TERN_OK);
        assert_memory_equal(areas[0], areas[1], AREA);
    }
}

static void a_put_fails_once_if_it_cannot_be_confirmed(void **state)
{
    /* The loss comes after ever more polls, and so at each stage of the put. */
    size_t failures = 0, unconfirmed = 0;
    for (size_t polls = 0; polls < 40; polls++) {
        mock_reset_to(MOCK_VERBS);
        mock.dice = polls / 2;
        open_pair();
        struct result result;
        struct btl_region *source = register_area(0, BTL_SOURCE);
        assert_int_equal(move_area(0, false, source, register_area(1, BTL_TARGET), &result),
                         TERN_PENDING);
        poll_both(polls % 2 + 1);
        unconfirmed += !list_is_empty(&ofi_of(ranks[0].btl)->unconfirmed);
        ofi_abandon(ranks[0].to_peer);
        pass_ticks(TIMEOUT_TICKS / 4, false);
        assert_int_equal(result.calls, 1);
        failures += result.status != TERN_OK;
        assert_true(result.status != TERN_OK || areas[1][AREA - 1] == 1);
        assert_int_equal(end(state), 0);
    }
    assert_true(failures > 0 && unconfirmed > 0);
}

int test_accesses(void)
{
    const struct CMUnitTest tests[] = {
        TEST(accesses_obey_every_mix_of_registration_modes),
        TEST(short_keys_are_drawn_until_one_is_free),
        TEST(an_access_outside_its_region_never_starts),
        TEST(a_failed_access_is_reported_and_not_offered_again),
        TEST(an_access_that_the_provider_fails_twice_is_reported_once),
        TEST(only_accesses_that_can_be_stopped_are_offered),
        TEST(no_key_outlives_its_use_once_a_peer_is_lost),
        TEST(a_put_completes_only_when_its_bytes_are_in_memory),
        TEST(a_put_fails_once_if_it_cannot_be_confirmed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
