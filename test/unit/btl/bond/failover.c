/* Bonds whose rails fail at random moments, and in the cases that chance would seldom find. */
#include "btl/bond/state.h"
#include "test/unit/btl/bond/wires.h"

#include <unistd.h>

enum { PACKETS = 600, SEEDS = 1500 };

/* By the receiving rank. */
static struct stream {
    uint64_t sent[2], next_ordered, unordered_count; /* the first by enum btl_order */
    bool has_come[PACKETS];
} streams[2];

static unsigned seed;
static uint64_t state;
static bool refuses;

static size_t roll(uint32_t bound)
{
    return draw(&state, bound);
}

static size_t length_of(uint64_t number)
{
    return number % 5 ? 3 * sizeof(uint64_t) : LONGEST_PACKET;
}

static enum btl_verdict take(struct rank *rank, const uint64_t *words, size_t bytes)
{
    struct stream *stream = &streams[rank - ranks];
    uint64_t number = words[1];
    if (refuses && roll(8) == 0)
        return BTL_REFUSED;
    bool is_right =
        number < PACKETS && bytes == length_of(number) &&
        words[bytes / sizeof *words - 1] == ~number &&
        (words[0] == BTL_ORDERED ? number == stream->next_ordered++ : !stream->has_come[number]);
    if (!is_right)
        fail_msg("seed %u: packet %llu of kind %d is wrong, early or doubled", seed,
                 (unsigned long long)number, (int)words[0]);
    stream->has_come[number] |= words[0] == BTL_UNORDERED;
    stream->unordered_count += words[0] == BTL_UNORDERED;
    return BTL_TAKEN;
}

static bool send(struct rank *rank, enum btl_order order, size_t lanes_on)
{
    uint64_t *number = &streams[1 - (rank - ranks)].sent[order];
    struct btl_endpoint *lane = wires_endpoint(rank);
    for (; lanes_on && lane->next_rail; lanes_on--)
        lane = lane->next_rail;
    size_t bytes = length_of(*number);
    uint64_t *words = *number < PACKETS ? lane->reserve(lane, bytes, order) : NULL;
    if (!words)
        return false;
    words[0] = order;
    words[1] = *number;
    words[bytes / sizeof *words - 1] = ~*number;
    ++*number;
    lane->commit(lane, bytes);
    return true;
}

static void begin(size_t adapters, size_t standbys, bool has_tcp)
{
    wires_open(adapters, standbys, has_tcp);
    memset(streams, 0, sizeof streams);
    ranks[0].take = ranks[1].take = take;
    refuses = false;
}

static bool all_have_come(void)
{
    bool have = true;
    for (const struct stream *stream = streams; stream < streams + 2; stream++)
        have &= stream->next_ordered == PACKETS && stream->unordered_count == PACKETS;
    return have;
}

/* Each cut is noticed at one end, or at both, a while later. */
static void run_with_cuts(const size_t wires[], const size_t steps[], size_t cuts)
{
    refuses = true;
    for (size_t step = 0; !all_have_come(); step++) {
        struct rank *rank = &ranks[roll(2)];
        struct port *port = &rank->ports[roll(WIRES)];
        for (size_t i = 0; i < cuts; i++)
            if (step == steps[i])
                wires_cut(wires[i]);
        size_t action = roll(10);
        if (action < 2)
            send(rank, BTL_ORDERED, 0);
        else if (action < 4)
            send(rank, BTL_UNORDERED, roll(WIRES));
        else if (action < 5)
            wires_poll(rank);
        else if (!wires_carry(port) && port->is_cut && port->is_connected && roll(100) == 0)
            wires_report(port);
        if (step > 1000000 || rank->losses)
            fail_msg("seed %u: stuck or lost (%s), with %llu and %llu in order", seed, rank->reason,
                     (unsigned long long)streams[0].next_ordered,
                     (unsigned long long)streams[1].next_ordered);
    }
    wires_close();
}

static void packets_come_once_and_in_order_while_one_rail_is_left(void **unused)
{
    (void)unused;
    for (seed = 0; seed < SEEDS; seed++) {
        state = seed;
        size_t adapters = 2 + roll(2), first = roll(adapters);
        begin(adapters, roll(adapters), roll(2));
        size_t wires[] = {first, (first + 1) % adapters}, steps[] = {roll(roll(2) ? 50 : 8000), 0};
        steps[1] = steps[0] + roll(roll(2) ? 3000 : 20); /* often while the first is replayed */
        run_with_cuts(wires, steps, adapters - 1);
    }
}

static void tcp_takes_over_from_a_fabric_that_never_works(void **unused)
{
    (void)unused;
    for (seed = 0; seed < SEEDS / 10; seed++) {
        state = seed;
        size_t adapters = 1 + roll(3);
        begin(adapters, roll(adapters), true);
        run_with_cuts((size_t[]){0, 1, 2}, (size_t[]){0, 0, 0}, adapters);
        assert_true(ranks[0].news[BOND_USES_TCP] + ranks[1].news[BOND_USES_TCP] > 0);
    }
}

static void adapters_that_time_out_one_by_one_give_only_the_news_of_tcp(void **unused)
{
    (void)unused;
    begin(2, 0, true);
    wires_cut(0);
    wires_cut(1);
    for (struct rank *rank = ranks; rank < ranks + 2; rank++) { /* as after a long silence */
        struct bond *bond = ((struct bond_lane *)wires_endpoint(rank))->bond;
        assert_true(bond_attach(bond, bond->by_slot[BOND_TCP]));
    }
    for (size_t wire = 0; wire < 2; wire++) {
        wires_report(&ranks[0].ports[wire]);
        wires_run();
    }
    assert_int_equal(ranks[0].news[BOND_LOST_RAIL], 0);
    assert_int_equal(ranks[0].news[BOND_USES_TCP], 1);
    wires_close();
}

static void greet(void)
{
    assert_true(send(&ranks[0], BTL_ORDERED, 0));
    wires_run();
}

static void a_fabric_that_works_leaves_tcp_alone_and_keeps_nothing(void **unused)
{
    (void)unused;
    begin(1, 0, true);
    greet();
    size_t statuses = ranks[1].ports[0].carried;
    while (send(&ranks[0], BTL_ORDERED, 0)) {
        wires_run();
        assert_int_equal(live_buffers, 0);
    }
    assert_int_equal(ranks[1].ports[0].carried, statuses);
    assert_false(ranks[0].ports[TCP_WIRE].is_connected || ranks[1].ports[TCP_WIRE].is_connected);
    assert_true(bonds_finish(ranks[0].bonds));

    wires_report(&ranks[0].ports[0]);
    wires_run();
    assert_int_equal(ranks[0].losses, 1);
    assert_string_equal(ranks[0].reason, "its wire is cut");
    wires_close();
}

static void kept_packets_are_bounded_and_finishing_waits_for_them(void **unused)
{
    (void)unused;
    begin(2, 0, false);
    while (send(&ranks[0], BTL_ORDERED, 0)) {
        wires_run();
        assert_true(live_buffers < PACKETS / 20);
    }
    assert_false(bonds_finish(ranks[0].bonds));
    wires_run();
    assert_true(bonds_finish(ranks[0].bonds));
    assert_int_equal(live_buffers, 0);
    wires_close();
}

/* As when each of thousands of peers has been sent too little to answer by itself. */
static void a_rank_that_keeps_much_in_all_asks_for_each_answer(void **unused)
{
    (void)unused;
    begin(2, 0, false);
    greet();
    ranks[0].bonds->kept_bytes += 1 << 30;
    assert_true(send(&ranks[0], BTL_ORDERED, 0));
    wires_run();
    assert_int_equal(ranks[0].bonds->kept_bytes, 1 << 30);
    wires_close();
}

static void a_rail_that_holds_its_packets_is_closed_only_if_the_peer_answers(void **unused)
{
    (void)unused;
    begin(2, 0, false);
    greet();
    wires_cut(0);
    assert_true(send(&ranks[0], BTL_ORDERED, 0));
    for (size_t tick = 0; tick < 100; tick++) {
        ranks[0].bonds->next_tick = 0;
        wires_poll(&ranks[0]);
    }
    assert_false(ranks[0].ports[0].is_abandoned);
    for (size_t tick = 0; tick < 35; tick++) {
        assert_true(tick > 30 || !ranks[0].ports[0].is_abandoned);
        ranks[0].bonds->next_tick = 0;
        wires_run();
    }
    assert_int_equal(streams[1].next_ordered, 2);
    assert_int_equal(ranks[0].news[BOND_LOST_RAIL], 1);
    wires_close();
}

static void a_peer_that_closes_is_not_waited_for(void **unused)
{
    (void)unused;
    begin(2, 0, false);
    greet();
    assert_true(send(&ranks[0], BTL_ORDERED, 0));
    struct btl *closing = bonds_transport(ranks[1].bonds);
    closing->ops->close(closing);
    assert_false(bonds_finish(ranks[0].bonds));
    wires_run();
    assert_true(bonds_finish(ranks[0].bonds));
    wires_close();
}

static void the_end_sends_nothing_by_an_adapter_that_was_never_used(void **unused)
{
    (void)unused;
    begin(2, 0, false);
    greet();
    greet();
    assert_false(bonds_finish(ranks[0].bonds));
    wires_run();
    assert_true(bonds_finish(ranks[0].bonds));
    struct btl *closing = bonds_transport(ranks[0].bonds);
    closing->ops->close(closing);
    assert_int_equal(ranks[0].ports[0].queued, 1);
    assert_int_equal(ranks[0].ports[1].queued + ranks[0].ports[1].carried, 0);
    wires_close();
}

static void a_lone_tcp_rail_keeps_packets_only_while_another_may_come(void **unused)
{
    (void)unused;
    begin(0, 0, true);
    for (struct rank *rank = ranks; rank < ranks + 2; rank++)
        rank->ports[TCP_WIRE].endpoint.may_gain_rails = true;
    greet();
    size_t sent = 0;
    for (bool is_kept = true; is_kept; sent++) {
        assert_true(send(&ranks[0], BTL_ORDERED, 0));
        is_kept = !bonds_finish(ranks[0].bonds);
        wires_run();
        usleep(20000);
    }
    assert_true(sent > 1);
    wires_close();
}

static void an_adapter_that_one_end_cannot_connect_is_closed_at_both(void **unused)
{
    (void)unused;
    begin(1, 0, true);
    ranks[1].ports[0].is_unreachable = true;
    greet();
    assert_int_equal(streams[1].next_ordered, 1);
    assert_true(ranks[0].ports[0].is_abandoned);
    assert_int_equal(ranks[1].news[BOND_USES_TCP], 1);
    assert_string_equal(ranks[0].endpoint->btl->component->name, "tcp");
    wires_close();
}

static void a_later_peer_on_a_node_that_failed_starts_on_tcp(void **unused)
{
    (void)unused;
    for (uint32_t node = 0; node < 2; node++) {
        begin(1, 0, true);
        ranks[0].ports[0].member.failed_nodes = 1;
        ranks[0].plan.node = node;
        greet();
        assert_int_equal(streams[1].next_ordered, 1);
        assert_int_equal(ranks[0].ports[0].is_connected, node != 0);
        wires_close();
    }
}

static void giving_up_abandons_every_rail_and_one_that_comes_later(void **unused)
{
    (void)unused;
    begin(2, 0, true);
    struct btl_endpoint *endpoint = wires_endpoint(&ranks[0]);
    endpoint->btl->ops->abandon(endpoint);
    assert_true(ranks[0].ports[0].is_abandoned && ranks[0].ports[1].is_abandoned);
    wires_endpoint(&ranks[1]);
    wires_report(&ranks[1].ports[0]);
    wires_report(&ranks[1].ports[1]);
    wires_run();
    assert_true(ranks[0].ports[TCP_WIRE].is_abandoned);
    assert_int_equal(ranks[0].losses, 0);
    wires_close();
}

static void a_status_of_the_wrong_length_or_count_loses_the_peer(void **unused)
{
    (void)unused;
    const uint32_t too_many[] = {UINT32_MAX & ~(uint32_t)0x00ffff00, 1, 7};
    const size_t lengths[] = {4, sizeof too_many};
    for (size_t i = 0; i < LENGTH_OF(lengths); i++) {
        begin(2, 0, false);
        greet();
        struct btl_host *host = &ranks[0].ports[1].member.host;
        assert_int_equal(host->deliver(host, 1, too_many, lengths[i]), BTL_TAKEN);
        wires_poll(&ranks[0]);
        assert_int_equal(ranks[0].losses, 1);
        wires_close();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(packets_come_once_and_in_order_while_one_rail_is_left),
        cmocka_unit_test(tcp_takes_over_from_a_fabric_that_never_works),
        cmocka_unit_test(adapters_that_time_out_one_by_one_give_only_the_news_of_tcp),
        cmocka_unit_test(a_fabric_that_works_leaves_tcp_alone_and_keeps_nothing),
        cmocka_unit_test(kept_packets_are_bounded_and_finishing_waits_for_them),
        cmocka_unit_test(a_rank_that_keeps_much_in_all_asks_for_each_answer),
        cmocka_unit_test(a_rail_that_holds_its_packets_is_closed_only_if_the_peer_answers),
        cmocka_unit_test(a_peer_that_closes_is_not_waited_for),
        cmocka_unit_test(the_end_sends_nothing_by_an_adapter_that_was_never_used),
        cmocka_unit_test(a_lone_tcp_rail_keeps_packets_only_while_another_may_come),
        cmocka_unit_test(an_adapter_that_one_end_cannot_connect_is_closed_at_both),
        cmocka_unit_test(a_later_peer_on_a_node_that_failed_starts_on_tcp),
        cmocka_unit_test(giving_up_abandons_every_rail_and_one_that_comes_later),
        cmocka_unit_test(a_status_of_the_wrong_length_or_count_loses_the_peer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
