/* Packets on the ofi transport: their order, their buffers, and bad ones. */
#include "test/unit/btl/ofi/ranks.h"

static void packets_keep_their_order_through_shuffles_refusals_and_wrapping(void **state)
{
    (void)state;
    enum { PACKETS = 5000 };
    begin(MOCK_HARDWARE_MODES);
    for (size_t i = 0; i < 2; i++) {
        struct ofi_peer *peer = ofi_peer_of(ranks[i].to_peer);
        peer->out.next = peer->out.acknowledged = UINT32_MAX - PACKETS / 2;
        peer->in.next = peer->last_ack = peer->out.next;
        ranks[i].refusal_percent = 20;
    }
    for (size_t turn = 0; ranks[0].received + ranks[1].received < 2 * PACKETS; turn++) {
        assert_true(turn < 100 * PACKETS);
        struct rank *rank = &ranks[draw(&mock.dice, 2)];
        for (size_t burst = draw(&mock.dice, 9); burst && rank->sent < PACKETS; burst--)
            send_next(rank);
        rank->refuses_all = draw(&mock.dice, 4) == 0;
        poll_both(1);
    }
}

static void a_rank_that_takes_nothing_holds_one_window_and_is_never_lost(void **state)
{
    (void)state;
    begin(MOCK_HARDWARE_MODES);
    ranks[1].refuses_all = true;
    for (size_t tick = 0; tick < 5 * TIMEOUT_TICKS; tick++) {
        send_next(&ranks[0]);
        pass_ticks(1, true);
    }
    assert_int_equal(ranks[0].sent, OFI_WINDOW);
    ranks[1].refuses_all = false;
    poll_both(SETTLING_POLLS);
    assert_int_equal(ranks[1].received, OFI_WINDOW);
    assert_true(send_next(&ranks[0]) && !*ranks[0].lost);
}

/* Or a PING would wait behind them until its sender gave up. */
static void a_rank_that_seldom_polls_reads_all_that_came_at_each_tick(void **state)
{
    (void)state;
    begin(0);
    for (size_t i = 0; i < SETTLING_POLLS; i++)
        if (ranks[0].sent == MOCK_QUEUE || !send_next(&ranks[0]))
            ofi_poll(ranks[0].btl);
    ofi_of(ranks[1].btl)->ticks++;
    ofi_poll(ranks[1].btl);
    assert_int_equal(ranks[1].received, MOCK_QUEUE);
}

static void output_that_is_left_behind_asks_for_a_poll(void **state)
{
    (void)state;
    begin(0);
    mock.link_is_down = true;
    while (send_next(&ranks[0]))
        continue;
    assert_false(list_is_empty(&ofi_of(ranks[0].btl)->backlogged));
    assert_true(ranks[0].has_asked_for_a_poll);
}

static void a_suspension_counts_as_only_a_few_ticks(void **state)
{
    (void)state;
    begin(0);
    struct ofi *ofi = ofi_of(ranks[0].btl);
    ofi->next_tick = 0;
    assert_in_range(ofi_now(ofi), 1, 3);
}

static void long_packets_that_come_early_are_not_copied(void **state)
{
    (void)state;
    mock_reset_to(MOCK_EFA);
    open_pair();
    ranks[0].packet_words = ranks[1].packet_words = 1000;
    ranks[1].refusal_percent = 20;
    deliver_packets(500);
    assert_int_equal(ranks[1].copied_packets, 0);
    assert_int_equal(mock.copied_bytes, 0);
}

/* ---- Packets that the engine keeps ---- */

enum { LONG_WORDS = 300 };

/* Returns how many of that many long packets were kept. */
static size_t send_and_keep(void *kept[], size_t count)
{
    size_t taken = 0;
    ranks[0].packet_words = ranks[1].packet_words = LONG_WORDS;
    for (size_t i = 0; i < count; i++) {
        void *packet = write_next(&ranks[0]);
        assert_non_null(packet);
        kept[i] = ranks[0].btl->ops->keep(ranks[0].to_peer) ? packet : NULL;
        taken += kept[i] != NULL;
        commit_next(&ranks[0]);
        poll_both(SETTLING_POLLS / 10);
    }
    return taken;
}

static void a_kept_packet_stays_until_it_is_released_even_if_the_peer_is_lost(void **state)
{
    (void)state;
    begin(MOCK_HARDWARE_MODES);
    void *kept[OFI_WINDOW];
    assert_int_equal(send_and_keep(kept, OFI_WINDOW), OFI_WINDOW);
    deliver_packets(200);
    ofi_abandon(ranks[0].to_peer);
    pass_ticks(TIMEOUT_TICKS / 4, false);
    for (uint32_t i = 0; i < OFI_WINDOW; i++) {
        check_packet(&ranks[0], kept[i], i);
        ranks[0].btl->ops->release(ranks[0].btl, kept[i]);
    }
    assert_int_equal(ofi_of(ranks[0].btl)->parked, 0);
}

static void a_packet_that_is_released_early_is_still_sent(void **state)
{
    (void)state;
    begin(MOCK_HARDWARE_MODES);
    mock.link_is_down = true;
    void *kept[MOCK_QUEUE];
    for (size_t i = 0; i < MOCK_QUEUE; i++) {
        assert_int_equal(send_and_keep(&kept[i], 1), 1);
        ranks[0].btl->ops->release(ranks[0].btl, kept[i]);
    }
    mock.link_is_down = false;
    deliver_packets(1);
}

static void keeping_never_takes_the_last_buffers(void **state)
{
    (void)state;
    mock_reset(MOCK_HARDWARE_MODES);
    open_pair();
    void *kept[200];
    send_and_keep(kept, 1);
    mock.refuses_memory = true;
    assert_in_range(send_and_keep(kept, LENGTH_OF(kept)), 1, 64);
    assert_int_equal(ranks[1].received, ranks[0].sent);
}

/* ---- Bad packets ---- */

static void packets_from_outside_the_job_are_dropped(void **state)
{
    (void)state;
    begin(0);
    const uint64_t secret = ofi_of(ranks[0].btl)->secret;
    const struct ofi_header wrong_secret = {secret ^ 1, 1, OFI_RESET, 0, 0};
    const struct ofi_header wrong_rank = {secret, 2, OFI_RESET, 0, 0};
    mock_send(0, &wrong_secret, sizeof wrong_secret);
    mock_send(0, &wrong_rank, sizeof wrong_rank);
    mock_send(0, &(struct ofi_header){secret, 1, OFI_RESET, 0, 0}, sizeof wrong_rank - 1);
    send_next(&ranks[1]);
    pass_ticks(TIMEOUT_TICKS, true);
    assert_string_equal(ranks[0].lost, "");
    assert_int_equal(ranks[0].received, 1);
}

static void a_peer_that_breaks_the_protocol_is_lost(void **state)
{
    static const struct {
        uint32_t kind, sequence, taken, payload, times;
        const char *reason;
    } faults[] = {
        {OFI_RESET + 1, 0, 0, 0, 1, "no known kind"}, {OFI_ACK, 0, 0, 8, 1, "wrong length"},
        {OFI_ACK, 0, 1, 0, 1, "never sent"},          {OFI_DATA, OFI_WINDOW, 0, 8, 1, "window"},
        {OFI_DATA, UINT32_MAX, 0, 8, 1, "window"},    {OFI_DATA, 5, 0, 8, 2, "twice"},
    };
    for (size_t i = 0; i < LENGTH_OF(faults); i++) {
        begin(0);
        const struct ofi_header packet[2] = {
            {ofi_of(ranks[0].btl)->secret, 1, faults[i].kind, faults[i].sequence, faults[i].taken}};
        for (size_t time = 0; time < faults[i].times; time++)
            mock_send(0, packet, sizeof *packet + faults[i].payload);
        pass_ticks(TIMEOUT_TICKS / 4, false);
        assert_non_null(strstr(ranks[0].lost, faults[i].reason));
        assert_non_null(strstr(ranks[1].lost, "given up"));
        assert_int_equal(end(state), 0);
    }
}

static void a_process_past_the_table_is_unreachable(void **state)
{
    (void)state;
    begin(0);
    struct btl *btl = ranks[0].btl, *peer = ranks[1].btl;
    struct btl_endpoint *endpoint;
    const uint32_t processes[] = {btl->host->exchange->size, UINT32_MAX - 1};
    for (size_t i = 0; i < LENGTH_OF(processes); i++)
        assert_int_equal(
            btl->ops->connect(btl, processes[i], peer->address, peer->address_bytes, &endpoint),
            TERN_UNREACHABLE);
}

int test_packets(void)
{
    const struct CMUnitTest tests[] = {
        TEST(packets_keep_their_order_through_shuffles_refusals_and_wrapping),
        TEST(a_rank_that_takes_nothing_holds_one_window_and_is_never_lost),
        TEST(a_rank_that_seldom_polls_reads_all_that_came_at_each_tick),
        TEST(output_that_is_left_behind_asks_for_a_poll),
        TEST(a_suspension_counts_as_only_a_few_ticks),
        TEST(long_packets_that_come_early_are_not_copied),
        TEST(a_kept_packet_stays_until_it_is_released_even_if_the_peer_is_lost),
        TEST(a_packet_that_is_released_early_is_still_sent),
        TEST(keeping_never_takes_the_last_buffers),
        TEST(packets_from_outside_the_job_are_dropped),
        TEST(a_peer_that_breaks_the_protocol_is_lost),
        TEST(a_process_past_the_table_is_unreachable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
