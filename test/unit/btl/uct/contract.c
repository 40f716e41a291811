/* The contract in btl.h, as it holds on UCX's software transports and on the mock of hardware. */
#include "test/unit/btl/uct/move.h"

#include "opal/sys/clock.h"

#include <poll.h>

void packets_of_any_length_keep_their_order_through_refusals_and_a_wrap(void **state)
{
    (void)state;
    uint64_t seed = 1;
    poll_until_received();
    peer_of(sender->endpoint)->out.next = peer_of(receiver->endpoint)->in.next = UINT32_MAX - 500;
    while (sender->sent < 1000) {
        size_t most = draw(&seed, 4) ? 200 : sender->btl->max_packet;
        if (!node_send(sender, most - draw(&seed, (uint32_t)most - 4)) || !draw(&seed, 30)) {
            receiver->refusals = draw(&seed, 4);
            pair_poll();
        }
    }
    while (!node_send(sender, sender->btl->max_packet))
        pair_poll();
    poll_until_received();
}

void a_sleeper_is_woken_by_a_packet(void **state)
{
    (void)state;
    struct btl_sleep sleep;
    do
        pair_poll();
    while ((sleep = receiver->btl->ops->arm(receiver->btl)).nanoseconds != UINT64_MAX);
    struct pollfd descriptor = {sleep.descriptor, POLLIN, 0};
    assert_int_equal(poll(&descriptor, 1, 0), 0);
    assert_true(node_send(sender, 8));
    node_poll(sender);
    assert_int_equal(poll(&descriptor, 1, 10000), 1);
    poll_until_received();
}

void a_peer_that_closes_is_lost_only_to_who_waits_for_it(void **state)
{
    (void)state;
    assert_true(node_send(sender, 8));
    uint64_t began = clock_nanoseconds();
    node_close(sender);
    assert_true(clock_nanoseconds() - began < 5 * (uint64_t)SECOND);
    poll_until_received();
    while (node_poll(receiver))
        continue;
    assert_string_equal(receiver->loss, "");
    watch_for(receiver, 1);
    assert_string_equal(receiver->loss, "in order");
}

void an_abandoned_peer_finds_out_even_if_it_had_no_room(void **state)
{
    (void)state;
    while (node_send(sender, 4000))
        continue;
    sender->btl->ops->abandon(sender->endpoint);
    while (!*receiver->loss)
        pair_poll();
    assert_string_equal(sender->loss, "");
}

void a_kept_packet_stays_until_it_is_released(void **state)
{
    (void)state;
    enum { LONG = 3000 };
    const struct btl_ops *ops = sender->btl->ops;
    char *packet = node_fill(sender, LONG), copy[LONG];
    assert_true(ops->keep(sender->endpoint));
    memcpy(copy, packet, LONG);
    sender->endpoint->commit(sender->endpoint, LONG);
    while (sender->sent < 100) {
        node_send(sender, LONG);
        pair_poll();
    }
    ops->abandon(sender->endpoint);
    while (!*receiver->loss)
        pair_poll();
    assert_memory_equal(packet, copy, LONG);
    ops->release(sender->btl, packet);
    assert_ptr_equal(((struct transport *)sender->btl)->buffers.free->data, packet);
}

void bytes_are_in_place_when_an_access_completes(void **state)
{
    (void)state;
    assert_true(nodes[0].endpoint->can_put);
    for (int put = !nodes[0].endpoint->can_get; put < 2; put++) {
        char *local = map_filled(BYTES, 'l'), *remote = map_filled(BYTES, 'r');
        struct move move;
        move_begin(&move, put, local, remote, BYTES, 0);
        for (int i = 0; i < 100; i++)
            node_poll(&nodes[0]);
        if (move.status != TERN_PENDING) /* without the target's help */
            assert_memory_equal(local, remote, BYTES);
        assert_int_equal(move_finish(&move), TERN_OK);
        assert_int_equal(*local, put ? 'l' : 'r');
        assert_memory_equal(local, remote, BYTES);
        munmap(local, BYTES);
        munmap(remote, BYTES);
    }
}

void a_get_fails_if_its_source_has_given_up(void **state)
{
    (void)state;
    char *local = map_filled(BYTES, 'l'), *remote = map_filled(BYTES, 'r');
    struct move move;
    move_begin(&move, false, local, remote, BYTES, 0);
    nodes[1].btl->ops->abandon(nodes[1].endpoint);
    node_poll(&nodes[1]);
    memset(remote, 'x', BYTES);
    assert_int_not_equal(move_finish(&move), TERN_OK);
    munmap(local, BYTES);
    munmap(remote, BYTES);
}
