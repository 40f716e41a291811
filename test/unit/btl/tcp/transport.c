/* The TCP transport against the contract in btl.h, with its ranks in one process, on loopback. */
#include "btl/components.h"
#include "btl/tcp/tcp.h"
#include "opal/sys/clock.h"
#include "test/unit/unit.h"

#include <linux/sockios.h>
#include <poll.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { RANKS = 4, PIECE = 56 << 10 };

static struct rank {
    struct btl_host host;
    struct exchange exchange;
    struct btl *btl;
    struct btl_endpoint *to[RANKS];
    size_t received, received_at_loss, losses;
    bool loss_had_reason, has_asked_for_a_poll;
    struct btl_sleep sleep; /* for serve_in_background */
    uint64_t slept_at;
    size_t address_bytes;
    unsigned char address[BTL_ADDRESS_MAX];
} ranks[RANKS];

static enum btl_verdict deliver(struct btl_host *host, uint32_t process, const void *packet,
                                size_t bytes)
{
    (void)process, (void)packet, (void)bytes;
    ((struct rank *)host)->received++;
    return BTL_TAKEN_LAST;
}

static void lost(struct btl_host *host, uint32_t process, const char *reason)
{
    (void)process;
    struct rank *rank = (struct rank *)host;
    rank->losses++;
    rank->received_at_loss = rank->received;
    rank->loss_had_reason = reason;
}

static PRINTF_LIKE(2, 3) void note(const struct btl_host *host, const char *format, ...)
{
    (void)host, (void)format;
}

static size_t address_of(struct btl *btl, uint32_t process, void *address)
{
    (void)btl;
    memcpy(address, ranks[process].address, ranks[process].address_bytes);
    return ranks[process].address_bytes;
}

static void poll_within(struct btl_host *host, uint64_t nanoseconds)
{
    (void)nanoseconds;
    ((struct rank *)host)->has_asked_for_a_poll = true;
}

static void watch_descriptor(struct btl_host *host, int descriptor, atomic_bool *readable)
{
    (void)host, (void)descriptor;
    *readable = true;
}

static bool poll_rank(uint32_t number)
{
    tcp_arm(ranks[number].btl); /* so that the poll looks at every socket */
    return tcp_poll(ranks[number].btl);
}

/* As the progress thread would: polls only if the last `arm` said so. */
static void serve_in_background(uint32_t number)
{
    struct rank *rank = &ranks[number];
    if (clock_nanoseconds() - rank->slept_at < rank->sleep.nanoseconds &&
        poll(&(struct pollfd){rank->sleep.descriptor, POLLIN, 0}, 1, 0) == 0)
        return;
    do
        rank->sleep = tcp_arm(rank->btl);
    while (tcp_poll(rank->btl));
    rank->slept_at = clock_nanoseconds();
}

static void connect_rank(uint32_t from, uint32_t to)
{
    struct rank *rank = &ranks[from];
    assert_int_equal(rank->btl->ops->connect(rank->btl, to, ranks[to].address,
                                             ranks[to].address_bytes, &rank->to[to]),
                     TERN_OK);
}

static bool has_all_rails(struct btl_endpoint *endpoint)
{
    return tcp_rail_of(endpoint)->state == TCP_OPEN && endpoint->next_rail;
}

/* Rank 0 is connected to each other one. */
static int open_ranks(void **state)
{
    (void)state;
    static const uint32_t all[RANKS] = {0, 1, 2, 3};
    alarm(60);
    param_override("btl_tcp_links", "2", "the test");
    for (uint32_t i = 0; i < RANKS; i++) {
        struct rank *rank = &ranks[i];
        *rank = (struct rank){
            .host = {&rank->exchange, deliver, lost, status_describe, note, .timeout = SECOND,
                     .poll_within = poll_within, .watch_descriptor = watch_descriptor},
            .exchange = {.rank = i, .size = RANKS, .local_count = RANKS, .local_ranks = all}};
        assert_int_equal(btl_tcp_component.open(&rank->host, &rank->btl), TERN_OK);
        rank->address_bytes = rank->btl->address_bytes;
        memcpy(rank->address, rank->btl->address, rank->address_bytes);
    }
    for (uint32_t i = 1; i < RANKS; i++) {
        connect_rank(0, i);
        connect_rank(i, 0);
        for (; !has_all_rails(ranks[0].to[i]) || !has_all_rails(ranks[i].to[0]); usleep(100))
            poll_rank(0), poll_rank(i);
    }
    return 0;
}

static void close_rank(uint32_t number)
{
    if (ranks[number].btl)
        ranks[number].btl->ops->close(ranks[number].btl);
    ranks[number].btl = NULL;
}

static int close_ranks(void **state)
{
    (void)state;
    for (uint32_t i = 0; i < RANKS; i++)
        close_rank(i);
    return 0;
}

static void send_packets(struct btl_endpoint *endpoint, size_t count, size_t bytes)
{
    while (count--) {
        memset(endpoint->reserve(endpoint, bytes, BTL_UNORDERED), 0, bytes);
        endpoint->commit(endpoint, bytes);
    }
}

/* Until the other end's kernel has all of it, or the time is up. */
static bool await_arrival(struct btl_endpoint *endpoint, unsigned milliseconds)
{
    struct tcp_rail *rail = tcp_rail_of(endpoint);
    tcp_end_burst(tcp_of(endpoint->btl));
    for (int unacknowledged; milliseconds--; usleep(1000))
        if (ioctl(rail->socket, SIOCOUTQ, &unacknowledged) == 0 && !unacknowledged)
            return true;
    return false;
}

/* With a region in use, reads are short, and these packets make each end at a frame's end. */
static void polls_say_that_there_is_more_until_all_is_delivered(void **state)
{
    (void)state;
    enum { EACH = 8, BYTES = 1016 };
    struct btl_region *region = tcp_register(ranks[0].btl, ranks, 1, BTL_SOURCE);
    for (uint32_t i = 1; i < RANKS; i++) {
        send_packets(ranks[i].to[0], 1, 0);
        send_packets(ranks[i].to[0], EACH * i - 1, BYTES);
        assert_true(await_arrival(ranks[i].to[0], 30000));
    }
    tcp_arm(ranks[0].btl);
    while (tcp_poll(ranks[0].btl))
        continue;
    assert_int_equal(ranks[0].received, EACH * RANKS * (RANKS - 1) / 2);
    tcp_deregister(ranks[0].btl, region);
}

static void a_departure_has_no_reason_and_follows_the_packets_of_every_rail(void **state)
{
    (void)state;
    enum { PACKETS = 20 };
    send_packets(ranks[1].to[0]->next_rail, PACKETS, 8);
    close_rank(1);
    while (!ranks[0].losses) {
        tcp_watch(ranks[0].to[1]);
        poll_rank(0);
    }
    assert_int_equal(ranks[0].received_at_loss, PACKETS);
    assert_false(ranks[0].loss_had_reason);
}

/* Ranks 1 and 2 are not connected yet. */
static void first_packets_arrive_without_another_call_by_their_sender(void **state)
{
    (void)state;
    connect_rank(1, 2);
    send_packets(ranks[1].to[2], 3, 8);
    assert_true(ranks[1].to[2]->is_connecting);
    assert_true(ranks[1].has_asked_for_a_poll);
    while (ranks[2].received < 3)
        serve_in_background(1), serve_in_background(2);
    assert_false(ranks[1].to[2]->is_connecting);
    send_packets(ranks[1].to[2], 1, 8);
    while (ranks[2].received < 4)
        poll_rank(2);
    assert_int_equal(ranks[1].losses + ranks[2].losses, 0);
}

static void *close_rank_1(void *unused)
{
    close_rank(1);
    return unused;
}

static void closing_delivers_packets_that_wait_for_their_connection(void **state)
{
    (void)state;
    connect_rank(1, 2);
    send_packets(ranks[1].to[2], 3, 8);
    pthread_t closer;
    assert_int_equal(pthread_create(&closer, NULL, close_rank_1, NULL), 0);
    while (ranks[2].received < 3)
        poll_rank(2);
    pthread_join(closer, NULL);
    assert_int_equal(ranks[2].losses, 0);
}

/* From now on, that rank's address is a port where nobody accepts, as for a stopped process. */
static void publish_silent_ports(struct tcp_ports *silent, uint32_t number)
{
    struct tcp_settings settings;
    assert_int_equal(tcp_settings_read(&settings), TERN_OK);
    assert_int_equal(tcp_ports_open(silent, &settings, false, &ranks[number].host), TERN_OK);
    memcpy(ranks[number].address, &silent->address, ranks[number].address_bytes);
}

static void a_silent_peer_takes_a_bounded_queue_and_stays_connecting_when_lost(void **state)
{
    (void)state;
    struct tcp_ports silent = {0};
    publish_silent_ports(&silent, 2);
    connect_rank(1, 2);
    struct btl_endpoint *endpoint = ranks[1].to[2];
    size_t packets = 0;
    for (; packets < 10000 && endpoint->reserve(endpoint, 1024, BTL_ORDERED); packets++)
        send_packets(endpoint, 1, 1024);
    assert_in_range(packets, 4000, 4100);
    tcp_ports_close(&silent);
    while (!ranks[1].losses)
        poll_rank(1);
    assert_true(ranks[1].loss_had_reason && endpoint->is_connecting);
}

static void many_silent_peers_share_a_budget_and_return_it(void **state)
{
    (void)state;
    enum { PEERS = 32 };
    struct rank *rank = &ranks[1];
    struct tcp_ports silent = {0};
    publish_silent_ports(&silent, 2);
    close_rank(1);
    static uint32_t all[RANKS + PEERS];
    for (uint32_t i = 0; i < LENGTH_OF(all); i++)
        all[i] = i;
    rank->exchange.local_ranks = all;
    rank->exchange.size = rank->exchange.local_count = LENGTH_OF(all);
    assert_int_equal(btl_tcp_component.open(&rank->host, &rank->btl), TERN_OK);
    size_t queued = 0;
    for (uint32_t peer = RANKS; peer < RANKS + PEERS; peer++) {
        struct btl_endpoint *endpoint;
        assert_int_equal(rank->btl->ops->connect(rank->btl, peer, ranks[2].address,
                                                 ranks[2].address_bytes, &endpoint),
                         TERN_OK);
        size_t own = 0;
        for (; endpoint->reserve(endpoint, PIECE, BTL_ORDERED); own += PIECE)
            send_packets(endpoint, 1, PIECE);
        assert_in_range(own, 128 << 10, (4 << 20) + PIECE);
        queued += own;
    }
    assert_in_range(queued, 32 << 20, (32 << 20) + PEERS * 3 * PIECE);
    tcp_ports_close(&silent);
    while (rank->losses < PEERS)
        poll_rank(1);
    assert_int_equal(tcp_of(rank->btl)->queued, 0);
}

/* The sender is the higher rank of one pair and the lower of the other. Once connected, nobody
 * polls for several timeouts, while the packets fill the receivers' windows. */
static void many_first_packets_outlast_a_busy_receiver_and_need_no_later_call(void **state)
{
    (void)state;
    enum { PACKETS = 64 };
    for (uint32_t to = 1; to <= 3; to += 2) {
        connect_rank(2, to);
        send_packets(ranks[2].to[to], PACKETS, PIECE);
    }
    while (ranks[2].to[1]->is_connecting || ranks[2].to[3]->is_connecting) {
        serve_in_background(2);
        tcp_connector_serve(tcp_of(ranks[1].btl));
        tcp_connector_serve(tcp_of(ranks[3].btl));
    }
    sleep(3);
    for (uint32_t to = 1; to <= 3; to += 2) {
        for (int waited = 0; ranks[to].received < PACKETS && waited < 10000; serve_in_background(2))
            if (!poll_rank(to))
                usleep(1000), waited++;
        assert_int_equal(ranks[to].received, PACKETS);
        assert_int_equal(ranks[to].losses, 0);
    }
}

static void make_a_favourite(void)
{
    while (!tcp_of(ranks[0].btl)->favourite) {
        size_t before = ranks[0].received;
        send_packets(ranks[1].to[0], 1, 8);
        while (ranks[0].received == before)
            tcp_poll(ranks[0].btl);
    }
}

static void a_favourite_hides_no_other_rail_and_still_wakes_a_sleeper(void **state)
{
    (void)state;
    for (uint32_t sender = 1; sender <= 2; sender++) {
        make_a_favourite();
        size_t before = ranks[0].received;
        send_packets(ranks[sender].to[0], 1, 8);
        while (ranks[0].received == before)
            tcp_poll(ranks[0].btl);

        make_a_favourite();
        before = ranks[0].received;
        ranks[0].sleep.nanoseconds = 0;
        serve_in_background(0);
        send_packets(ranks[sender].to[0], 1, 8);
        while (ranks[0].received == before)
            serve_in_background(0);
    }
}

static void a_favourite_is_watched_again_when_polls_go_idle(void **state)
{
    (void)state;
    make_a_favourite();
    while (tcp_of(ranks[0].btl)->active_polls)
        tcp_poll(ranks[0].btl);
    send_packets(ranks[1].to[0], 1, 8);
    assert_int_equal(poll(&(struct pollfd){tcp_of(ranks[0].btl)->epoll, POLLIN, 0}, 1, 30000), 1);
}

static void the_held_end_of_a_stream_arrives_without_another_call_by_its_sender(void **state)
{
    (void)state;
    struct tcp *sender = tcp_of(ranks[1].btl);
    size_t sent = 0;
    for (; !sender->stream.polls_left || !list_is_empty(&sender->sending); sent++) {
        while (!list_is_empty(&sender->sending))
            poll_rank(0), poll_rank(1);
        memset(ranks[1].to[0]->reserve(ranks[1].to[0], TCP_MAX_PACKET, BTL_ORDERED), 0,
               TCP_MAX_PACKET);
        sender->stream.sent_at = clock_nanoseconds(); /* however slow this build is */
        ranks[1].to[0]->commit(ranks[1].to[0], TCP_MAX_PACKET);
    }
    while (ranks[0].received < sent)
        serve_in_background(0);
}

static void an_idle_rank_sleeps_without_limit(void **state)
{
    (void)state;
    /* Connections that were one too many may still be closing. */
    for (uint32_t i = 0; i < RANKS; i++)
        while (!list_is_empty(&tcp_of(ranks[i].btl)->connector.handshakes))
            for (uint32_t other = 0; other < RANKS; other++)
                serve_in_background(other);
    serve_in_background(1);
    assert_int_equal(ranks[1].sleep.nanoseconds, UINT64_MAX);
    assert_int_equal(poll(&(struct pollfd){ranks[1].sleep.descriptor, POLLIN, 0}, 1, 1200), 0);
}

static void a_process_past_the_table_is_unreachable(void **state)
{
    (void)state;
    struct btl *btl = ranks[0].btl;
    struct btl_endpoint *endpoint;
    const uint32_t processes[] = {RANKS, UINT32_MAX - 1};
    for (size_t i = 0; i < LENGTH_OF(processes); i++) {
        assert_int_equal(btl->ops->connect(btl, processes[i], ranks[1].address,
                                           ranks[1].address_bytes, &endpoint),
                         TERN_UNREACHABLE);
        assert_true(btl->ops->rules_out_stop(btl, processes[i], 0, address_of));
    }
}

static enum tern_status outcome;

static void on_done(struct btl_completion *completion, enum tern_status status)
{
    (void)completion;
    outcome = status;
}

/* The whole answer lies in the receiver's socket, as pages of the sender's buffer. */
static void a_get_never_succeeds_with_bytes_written_after_its_source_gave_up(void **state)
{
    (void)state;
    static _Alignas(4096) char source[2 << 20], target[PIECE]; /* a short source would be copied */
    memset(source, 'a', PIECE);
    struct btl_region *from = tcp_register(ranks[1].btl, source, sizeof source, BTL_SOURCE);
    struct btl_region *to = tcp_register(ranks[0].btl, target, PIECE, BTL_TARGET);
    struct btl_completion completion = {on_done};
    const struct btl_access access = {&(struct iovec){target, PIECE},
                                      1,
                                      to,
                                      &(struct btl_segment){(uintptr_t)source, PIECE},
                                      1,
                                      from->key,
                                      from->key_bytes,
                                      &completion};
    assert_int_equal(outcome = tcp_get(ranks[0].to[1], &access), TERN_PENDING);
    assert_true(await_arrival(ranks[0].to[1], 30000));
    poll_rank(1);
    await_arrival(ranks[1].to[0], 500);
    assert_true(tcp_rail_of(ranks[1].to[0])->has_piped ||
                tcp_of(ranks[1].btl)->pipe.state == TCP_PIPE_REFUSED);

    tcp_abandon(ranks[1].to[0]);
    tcp_deregister(ranks[1].btl, from);
    memset(source, 'b', PIECE);
    while (outcome == TERN_PENDING)
        poll_rank(0);
    assert_true(outcome != TERN_OK || !memchr(target, 'b', PIECE));
    tcp_deregister(ranks[0].btl, to);
}

static bool rules_out_stop_within(uint32_t process, unsigned milliseconds)
{
    uint64_t since = clock_nanoseconds();
    for (; milliseconds--; usleep(1000)) {
        if (ranks[0].btl->ops->rules_out_stop(ranks[0].btl, process, since, address_of))
            return true;
        serve_in_background(1);
    }
    return false;
}

static void the_witness_rules_out_a_stop_for_the_running_and_the_dead_only(void **state)
{
    (void)state;
    assert_true(rules_out_stop_within(1, 30000));
    close_rank(2);
    assert_true(rules_out_stop_within(2, 30000));

    struct tcp_ports silent = {0};
    publish_silent_ports(&silent, 3);
    assert_false(rules_out_stop_within(3, 1200));
    tcp_ports_close(&silent);
    assert_true(rules_out_stop_within(3, 30000));
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, open_ranks, close_ranks)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(polls_say_that_there_is_more_until_all_is_delivered),
        TEST(a_departure_has_no_reason_and_follows_the_packets_of_every_rail),
        TEST(first_packets_arrive_without_another_call_by_their_sender),
        TEST(closing_delivers_packets_that_wait_for_their_connection),
        TEST(a_silent_peer_takes_a_bounded_queue_and_stays_connecting_when_lost),
        TEST(many_silent_peers_share_a_budget_and_return_it),
        TEST(many_first_packets_outlast_a_busy_receiver_and_need_no_later_call),
        TEST(a_favourite_hides_no_other_rail_and_still_wakes_a_sleeper),
        TEST(a_favourite_is_watched_again_when_polls_go_idle),
        TEST(the_held_end_of_a_stream_arrives_without_another_call_by_its_sender),
        TEST(an_idle_rank_sleeps_without_limit),
        TEST(a_process_past_the_table_is_unreachable),
        TEST(a_get_never_succeeds_with_bytes_written_after_its_source_gave_up),
        TEST(the_witness_rules_out_a_stop_for_the_running_and_the_dead_only),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
