/* Peers of the ofi transport that close, fall silent or are abandoned. */
#include "test/unit/btl/ofi/ranks.h"

static void poll_rank_1(void)
{
    ofi_poll(ranks[1].btl);
}

static void closing_delivers_what_was_committed(void **state)
{
    (void)state;
    begin(MOCK_HARDWARE_MODES);
    while (send_next(&ranks[0]))
        continue;
    mock.meanwhile = poll_rank_1;
    close_rank(&ranks[0]);
    assert_int_equal(ranks[1].received, ranks[0].sent);
    assert_int_equal(ofi_peer_of(ranks[1].to_peer)->state, OFI_DEPARTED);
}

static void poll_rank_0(void)
{
    ofi_poll(ranks[0].btl);
}

static void a_departure_is_reported_soon_to_who_waits_and_without_a_reason(void **state)
{
    (void)state;
    begin(0);
    send_next(&ranks[1]);
    mock.meanwhile = poll_rank_0;
    close_rank(&ranks[1]);
    mock.meanwhile = NULL;
    pass_ticks(TIMEOUT_TICKS / 3, false);
    assert_string_equal(ranks[0].lost, "");
    pass_ticks(TIMEOUT_TICKS / 3, true);
    assert_string_equal(ranks[0].lost, "in order");
    assert_int_equal(ranks[0].received, 1);
}

static void closing_gives_up_at_the_timeout(void **state)
{
    (void)state;
    begin(0);
    send_next(&ranks[0]);
    mock.link_is_down = true;
    ranks[0].host.timeout = 20 * MILLISECOND;
    close_rank(&ranks[0]);
}

static void a_lost_link_fails_accesses_once_and_in_time(void **state)
{
    (void)state;
    begin(MOCK_HARDWARE_MODES);
    struct result result;
    mock.link_is_down = true;
    assert_int_equal(start_access(true, 500, &result), TERN_PENDING);
    pass_ticks(TIMEOUT_TICKS, false);
    assert_non_null(strstr(ranks[0].lost, "does not answer"));
    assert_true(result.calls == 1 && result.status == TERN_FAILED && mock.removed_addresses == 1);
    mock.link_is_down = false;
    mock.access_error = FI_ECANCELED;
    poll_both(SETTLING_POLLS);
    assert_int_equal(result.calls, 1);
}

static void one_lost_packet_is_noticed_although_the_link_works(void **state)
{
    (void)state;
    begin(0);
    mock.packets_to_lose = 1;
    send_next(&ranks[0]);
    poll_both(SETTLING_POLLS);
    send_next(&ranks[0]);
    pass_ticks(TIMEOUT_TICKS, true);
    assert_true(*ranks[0].lost && *ranks[1].lost && ranks[1].received == 0);
}

static void an_abandoned_peer_finds_out(void **state)
{
    (void)state;
    begin(0);
    struct result result;
    assert_int_equal(start_access(false, 500, &result), TERN_PENDING);
    ofi_abandon(ranks[0].to_peer);
    assert_false(send_next(&ranks[0]));
    pass_ticks(TIMEOUT_TICKS / 4, false);
    assert_true(result.calls == 1 && result.status == TERN_FAILED);
    assert_non_null(strstr(ranks[1].lost, "given up"));
}

static void abandoning_closes_the_connection_at_once_if_memory_is_exposed(void **state)
{
    (void)state;
    begin(0);
    assert_non_null(ofi_register_memory(ranks[0].btl, areas[0], AREA, BTL_TARGET));
    ofi_abandon(ranks[0].to_peer);
    assert_int_equal(mock.removed_addresses, 1);
}

static void a_stopped_rank_is_never_lost(void **state)
{
    (void)state;
    begin(0);
    ranks[1].is_stopped = true;
    send_next(&ranks[0]);
    pass_ticks(3 * TIMEOUT_TICKS, true);
    ranks[1].is_stopped = false;
    poll_both(SETTLING_POLLS);
    pass_ticks(TIMEOUT_TICKS, true);
    assert_true(!*ranks[0].lost && !*ranks[1].lost && ranks[1].received == 1);
}

static void abandoning_drops_accesses_before_their_registrations_end(void **state)
{
    (void)state;
    mock_reset_to(MOCK_EFA);
    open_pair();
    register_area(0, BTL_TARGET);
    ofi_abandon(ranks[0].to_peer);
    assert_int_equal(mock.removed_addresses, 1);
}

/* As when a loaded host is slow to accept the connection. */
static void unsent_output_is_given_nearly_the_whole_timeout(void **state)
{
    (void)state;
    begin(0);
    mock.link_is_down = true;
    while (send_next(&ranks[0]))
        continue;
    pass_ticks(TIMEOUT_TICKS * 5 / 6, true);
    assert_string_equal(ranks[0].lost, "");
    pass_ticks(TIMEOUT_TICKS / 6, true);
    assert_non_null(strstr(ranks[0].lost, "does not answer"));
}

static void a_failed_send_is_reported_soon_and_with_its_reason(void **state)
{
    (void)state;
    mock_reset_to(MOCK_VERBS);
    open_pair();
    mock.send_error = FI_EHOSTUNREACH;
    send_next(&ranks[0]);
    pass_ticks(TIMEOUT_TICKS / 4, true);
    assert_non_null(strstr(ranks[0].lost, strerror(FI_EHOSTUNREACH)));
}

static void a_peer_to_which_there_is_no_route_is_lost_without_a_crash(void **state)
{
    (void)state;
    mock_reset_to(MOCK_VERBS);
    open_pair();
    mock.has_no_route = true;
    send_next(&ranks[0]);
    pass_ticks(TIMEOUT_TICKS / 4, false);
    assert_non_null(strstr(ranks[0].lost, strerror(FI_ENETUNREACH)));
}

int test_faults(void)
{
    const struct CMUnitTest tests[] = {
        TEST(closing_delivers_what_was_committed),
        TEST(a_departure_is_reported_soon_to_who_waits_and_without_a_reason),
        TEST(closing_gives_up_at_the_timeout),
        TEST(a_lost_link_fails_accesses_once_and_in_time),
        TEST(one_lost_packet_is_noticed_although_the_link_works),
        TEST(an_abandoned_peer_finds_out),
        TEST(abandoning_closes_the_connection_at_once_if_memory_is_exposed),
        TEST(a_stopped_rank_is_never_lost),
        TEST(abandoning_drops_accesses_before_their_registrations_end),
        TEST(unsent_output_is_given_nearly_the_whole_timeout),
        TEST(a_failed_send_is_reported_soon_and_with_its_reason),
        TEST(a_peer_to_which_there_is_no_route_is_lost_without_a_crash),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
