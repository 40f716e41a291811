/* The uct transport on the mock of hardware: packets, liveness and closing. */
#include "test/unit/btl/uct/hardware.h"

#include "opal/sys/clock.h"

#include <unistd.h>

int hardware_reset(void **state)
{
    mock_reset();
    choices[0] = choices[1] = 0;
    return setenv("TERN_MCA_btl_uct_transports", *state, true);
}

int hardware_open(void **state)
{
    return hardware_reset(state) || pair_open(state);
}

int hardware_close(void **state)
{
    pair_close(state);
    assert_int_equal(mock.pins, 0);
    assert_int_equal(mock.keys, 0);
    assert_int_equal(mock.printed, 0);
    return 0;
}

/* ---- Packets ---- */

static void a_packet_is_copied_at_neither_end(void **state)
{
    (void)state;
    for (size_t bytes = 100; bytes <= sender->btl->max_packet; bytes += 331) {
        assert_true(node_send(sender, bytes));
        poll_until_received();
        assert_ptr_equal(receiver->last_packet, address_add(mock.last_delivered, HEADER_BYTES));
    }
    assert_int_equal(mock.bytes_copied, 0);
}

static void packets_go_on_when_every_buffer_is_kept(void **state)
{
    (void)state;
    enum { LONG = 3000 };
    for (bool is_kept = true; is_kept;) {
        assert_in_range(sender->sent, 0, 2000);
        assert_non_null(node_fill(sender, LONG));
        is_kept = sender->btl->ops->keep(sender->endpoint);
        sender->endpoint->commit(sender->endpoint, LONG);
        poll_until_received();
    }
    assert_int_equal(mock.bytes_copied, HEADER_BYTES + LONG);
}

/* ---- Ranks that have closed, or are cut off ---- */

static struct btl_endpoint *others[JOB_SIZE];

/* Ranks from 2 up all get the address of an instance that has closed. */
static void open_beside_closed_ranks(void **state)
{
    assert_int_equal(node_open(1, true), TERN_OK);
    for (uint32_t rank = 2; rank < JOB_SIZE; rank++)
        node_publish(rank, receiver->btl->address, receiver->btl->address_bytes);
    node_close(receiver);
    pair_open(state);
    for (uint32_t rank = 2; rank < JOB_SIZE; rank++)
        assert_int_equal(sender->btl->ops->connect(sender->btl, rank, NULL, 0, &others[rank]),
                         TERN_OK);
}

static void watch_others(void)
{
    for (uint32_t rank = 2; rank < JOB_SIZE; rank++)
        sender->btl->ops->watch(others[rank]);
    pair_poll();
}

static void peers_are_dealt_out_among_the_paths(void **state)
{
    mock.paths = 2;
    open_beside_closed_ranks(state);
    assert_in_range(mock.endpoints_on_path[0], JOB_SIZE / 3, JOB_SIZE * 2 / 3);
    assert_int_equal(mock.endpoints_on_path[0] + mock.endpoints_on_path[1], JOB_SIZE);
}

/* With the timeout that it has, unlike node_close. */
static void close_within(struct node *node, uint64_t nanoseconds)
{
    uint64_t began = clock_nanoseconds();
    node->btl->ops->close(node->btl);
    node->btl = NULL;
    assert_in_range(clock_nanoseconds() - began, 0, nanoseconds);
}

static void peers_that_were_only_watched_do_not_hold_up_the_close(void **state)
{
    open_beside_closed_ranks(state);
    watch_others();
    close_within(sender, sender->host.timeout / 2);
    while (node_poll(receiver))
        continue;
    watch_for(receiver, 1);
    assert_string_equal(receiver->loss, "in order");
}

static void dc_sends_nothing_to_a_peer_whose_goodbye_has_come(void **state)
{
    (void)state;
    close_within(sender, SECOND);
    close_within(receiver, SECOND);
    assert_int_equal(mock.sent_to_closed, 0);
}

static void a_dead_link_loses_the_peer_and_does_not_hold_up_the_close(void **state)
{
    (void)state;
    mock.is_link_down = true;
    watch_for(sender, 2);
    assert_string_equal(sender->loss, "");
    mock_time_out();
    pair_poll();
    assert_non_null(strstr(sender->loss, "the link to it is down"));
    close_within(sender, SECOND);
}

static void a_peer_is_lost_while_its_queue_is_full(void **state)
{
    (void)state;
    mock.is_link_down = true;
    while (node_send(sender, 4000))
        continue;
    watch_for(sender, 1);
    mock_time_out();
    watch_for(sender, 2);
    assert_non_null(strstr(sender->loss, "the link to it is down"));
}

static void on_dc_more_dead_peers_than_initiators_are_lost_within_one_timeout(void **state)
{
    open_beside_closed_ranks(state);
    sender->host.timeout = 20 * MILLISECOND;
    watch_others();
    watch_others();
    usleep(20000);
    watch_others();
    mock_time_out();
    while (node_poll(sender))
        continue;
    watch_others();
    assert_int_equal(sender->others_lost, JOB_SIZE - 2);
    assert_true(node_send(sender, 8));
    poll_until_received();
}

/* An adapter retries for good while the target has no buffer, as when its rank is stopped. Here the
 * others' retries never run out. */
static void on_dc_a_peer_is_not_lost_because_stopped_ones_hold_the_initiators(void **state)
{
    open_beside_closed_ranks(state);
    sender->host.timeout = 20 * MILLISECOND;
    watch_others();
    assert_false(node_send(sender, 8));
    watch_for(sender, 10);
    assert_string_equal(sender->loss, "");
}

static void on_dc_an_earlier_loss_does_not_count_against_a_waiting_peer(void **state)
{
    open_beside_closed_ranks(state);
    sender->host.timeout = 20 * MILLISECOND;
    watch_others();
    mock_time_out();
    while (node_poll(sender))
        continue;
    assert_int_equal(sender->others_lost, MOCK_INITIATORS);
    assert_false(node_send(sender, 8));
    watch_for(sender, 10);
    assert_string_equal(sender->loss, "");
}

static void on_dc_a_check_that_finds_no_initiator_is_made_when_one_is_free(void **state)
{
    open_beside_closed_ranks(state);
    watch_others();
    watch_for(sender, 1);
    for (int round = 0; round <= JOB_SIZE / MOCK_INITIATORS; round++) {
        mock_time_out();
        while (node_poll(sender))
            continue;
    }
    assert_int_equal(sender->others_lost, JOB_SIZE - 2);
    assert_string_equal(sender->loss, "");
}

static void a_reset_that_finds_no_room_lets_the_rank_sleep(void **state)
{
    (void)state;
    mock.is_link_down = true;
    while (node_send(sender, 8))
        continue;
    sender->btl->ops->abandon(sender->endpoint);
    pair_poll();
    assert_int_equal(sender->btl->ops->arm(sender->btl).nanoseconds, UINT64_MAX);
    mock.is_link_down = false;
    while (!*receiver->loss)
        pair_poll();
}

static void a_silent_peer_is_lost_only_if_it_is_not_stopped(void **state)
{
    (void)state;
    sender->host.timeout = 20 * MILLISECOND;
    watch_for(sender, 10);
    mock.is_link_down = receiver->is_stopped = true;
    watch_for(sender, 10);
    assert_string_equal(sender->loss, "");
    receiver->is_stopped = false;
    watch_for(sender, 2);
    assert_non_null(strstr(sender->loss, "does not answer over"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_ALL(packets_of_any_length_keep_their_order_through_refusals_and_a_wrap),
        ON_ALL(a_sleeper_is_woken_by_a_packet),
        ON_ALL(a_packet_is_copied_at_neither_end),
        ON_ALL(a_kept_packet_stays_until_it_is_released),
        ON("dc", packets_go_on_when_every_buffer_is_kept),
        ON_ALL(a_peer_that_closes_is_lost_only_to_who_waits_for_it),
        ON_ALL(an_abandoned_peer_finds_out_even_if_it_had_no_room),
        BEFORE("dc", peers_are_dealt_out_among_the_paths),
        BEFORE("rc,ud", peers_are_dealt_out_among_the_paths),
        BEFORE("dc", peers_that_were_only_watched_do_not_hold_up_the_close),
        BEFORE("rc,ud", peers_that_were_only_watched_do_not_hold_up_the_close),
        BEFORE("ud", peers_that_were_only_watched_do_not_hold_up_the_close),
        ON("dc", dc_sends_nothing_to_a_peer_whose_goodbye_has_come),
        ON_DC_AND_RC(a_dead_link_loses_the_peer_and_does_not_hold_up_the_close),
        ON_DC_AND_RC(a_peer_is_lost_while_its_queue_is_full),
        BEFORE("dc", on_dc_more_dead_peers_than_initiators_are_lost_within_one_timeout),
        BEFORE("dc", on_dc_a_peer_is_not_lost_because_stopped_ones_hold_the_initiators),
        BEFORE("dc", on_dc_an_earlier_loss_does_not_count_against_a_waiting_peer),
        ON("ud", a_reset_that_finds_no_room_lets_the_rank_sleep),
        ON("ud", a_silent_peer_is_lost_only_if_it_is_not_stopped),
        BEFORE("dc", on_dc_a_check_that_finds_no_initiator_is_made_when_one_is_free),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) + test_memory() + test_choosing();
}
