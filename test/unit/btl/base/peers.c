/* A transport's table of peers: failures, the liveness check and the goodbye. */
#include "btl/base/peers.h"
#include "opal/sys/clock.h"
#include "test/unit/unit.h"

#include <stdio.h>
#include <unistd.h>

static struct trial {
    struct exchange exchange;
    struct btl_host host;
    struct btl btl;
    struct btl_peers peers;
    struct btl_peer *peer;
    size_t failures, losses, releases, deliveries, questions, polls;
    size_t polls_until_goodbye, polls_while_stopped;
    char reason[64];
} trial;

static enum btl_verdict refuse(struct btl_host *host, uint32_t process, const void *packet,
                               size_t bytes)
{
    (void)host, (void)process, (void)packet, (void)bytes;
    trial.deliveries++;
    return BTL_REFUSED;
}

static void lost(struct btl_host *host, uint32_t process, const char *reason)
{
    (void)host;
    assert_int_equal(process, 2);
    trial.losses++;
    snprintf(trial.reason, sizeof trial.reason, "%s", reason ? reason : "in order");
}

static bool rules_out_stop(struct btl_host *host, uint32_t process, uint64_t silent_since)
{
    (void)host, (void)process, (void)silent_since;
    trial.questions++;
    return trial.polls >= trial.polls_while_stopped;
}

static bool count_poll(struct btl *btl)
{
    (void)btl;
    trial.polls++;
    return true;
}

static void on_failure(struct btl_peer *peer)
{
    trial.failures++;
    btl_peer_mark_busy(peer);
}

static void release(struct btl_peer *peer)
{
    (void)peer;
    trial.releases++;
}

static bool say_goodbye(struct btl_peer *peer, bool check_liveness)
{
    (void)check_liveness;
    return peer != trial.peer || trial.polls >= trial.polls_until_goodbye;
}

static int begin(void **state)
{
    (void)state;
    static const struct btl_ops ops = {.poll = count_poll};
    alarm(60);
    trial =
        (struct trial){.exchange.size = 3,
                       .host = {&trial.exchange, refuse, lost, .rules_out_stop = rules_out_stop},
                       .btl = {.ops = &ops, .host = &trial.host}};
    assert_true(btl_peers_init(&trial.peers, &trial.host, on_failure));
    btl_peers_add(&trial.peers, 1, sizeof *trial.peer);
    trial.peer = btl_peers_add(&trial.peers, 2, sizeof *trial.peer);
    return trial.peers.by_process[0] || trial.peers.by_process[2] != trial.peer;
}

static int end(void **state)
{
    (void)state;
    btl_peers_destroy(&trial.peers, release);
    return trial.releases != 2;
}

static void a_loss_is_reported_once_with_its_first_reason(void **state)
{
    (void)state;
    btl_peer_fail(trial.peer, "fault %d", 1);
    btl_peer_fail(trial.peer, "fault %d", 2);
    assert_true(trial.failures == 1 && trial.losses == 0);
    assert_true(btl_peer_report_loss(trial.peer));
    assert_false(btl_peer_report_loss(trial.peer));
    assert_int_equal(trial.losses, 1);
    assert_string_equal(trial.reason, "fault 1");
}

static void a_peer_that_left_in_order_is_lost_without_a_reason(void **state)
{
    (void)state;
    btl_peer_fail(trial.peer, "a send failed");
    trial.peer->has_left = true;
    btl_peer_report_loss(trial.peer);
    assert_string_equal(trial.reason, "in order");
}

static void the_engine_hears_nothing_once_closing_has_begun(void **state)
{
    (void)state;
    assert_false(btl_peer_deliver(trial.peer, "", 0));
    assert_true(btl_peers_close(&trial.peers, &trial.btl, say_goodbye));
    assert_true(btl_peer_deliver(trial.peer, "", 0));
    assert_false(btl_peer_report_loss(trial.peer));
    assert_true(trial.deliveries == 1 && trial.losses == 0);
}

static void a_silent_peer_is_checked_early_and_overdue_only_if_not_stopped(void **state)
{
    (void)state;
    assert_true(!btl_peer_is_overdue(trial.peer, 0, 24, 100) && trial.questions == 0);
    assert_true(!btl_peer_is_overdue(trial.peer, 0, 99, 100) && trial.questions == 1);
    assert_true(btl_peer_is_overdue(trial.peer, 0, 100, 100));
    trial.polls_while_stopped = 1;
    assert_false(btl_peer_is_overdue(trial.peer, 0, 1000, 100));
}

static void closing_polls_until_every_goodbye_is_complete(void **state)
{
    (void)state;
    trial.host.timeout = 1000 * (uint64_t)SECOND;
    trial.polls_until_goodbye = 5;
    assert_true(btl_peers_close(&trial.peers, &trial.btl, say_goodbye));
    assert_int_equal(trial.polls, 5);
}

static void past_the_timeout_closing_waits_only_for_a_stopped_peer(void **state)
{
    (void)state;
    trial.polls_until_goodbye = SIZE_MAX;
    trial.polls_while_stopped = 7;
    assert_false(btl_peers_close(&trial.peers, &trial.btl, say_goodbye));
    assert_int_equal(trial.polls, 7);
}

static void only_the_progress_thread_naps_longer_while_nothing_moves(void **state)
{
    (void)state;
    unsigned idle_naps = 0;
    trial.host.in_background = true;
    assert_int_equal(btl_next_nap(&trial.host, &idle_naps), MILLISECOND);
    for (int i = 0; i < 1000; i++)
        assert_in_range(btl_next_nap(&trial.host, &idle_naps), MILLISECOND, 50 * MILLISECOND);
    assert_int_equal(btl_next_nap(&trial.host, &idle_naps), 50 * MILLISECOND);
    trial.host.in_background = false;
    assert_int_equal(btl_next_nap(&trial.host, &idle_naps), MILLISECOND);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, begin, end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_loss_is_reported_once_with_its_first_reason),
        TEST(a_peer_that_left_in_order_is_lost_without_a_reason),
        TEST(the_engine_hears_nothing_once_closing_has_begun),
        TEST(a_silent_peer_is_checked_early_and_overdue_only_if_not_stopped),
        TEST(closing_polls_until_every_goodbye_is_complete),
        TEST(only_the_progress_thread_naps_longer_while_nothing_moves),
        TEST(past_the_timeout_closing_waits_only_for_a_stopped_peer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
