/* Ends of the shared-memory transport in one thread, so that any interleaving can be staged. */
#include <poll.h>

enum { RECEIVER, SENDER, ENDS = 4 };

#include "test/unit/btl/sm/ends.h"

static struct btl_endpoint *to_receiver[ENDS];

static enum btl_verdict take(struct btl_host *host, uint32_t process, const void *packet,
                             size_t bytes)
{
    (void)host, (void)process, (void)packet, (void)bytes;
    return BTL_TAKEN;
}

static int open_ends(void **state)
{
    (void)state;
    start_ends((struct btl_host){.deliver = take});
    for (uint32_t i = SENDER; i < ENDS; i++)
        assert_int_equal(ends[i]->ops->connect(ends[i], RECEIVER, ends[RECEIVER]->address,
                                               ends[RECEIVER]->address_bytes, &to_receiver[i]),
                         TERN_OK);
    return 0;
}

static bool send_from(uint32_t sender, size_t bytes)
{
    bool has_room = sm_reserve(to_receiver[sender], bytes, BTL_ORDERED) != NULL;
    if (has_room)
        sm_commit(to_receiver[sender], bytes);
    return has_room;
}

static bool send_packet(size_t bytes)
{
    return send_from(SENDER, bytes);
}

static bool poll_with_a_review(void)
{
    sm_of(ends[RECEIVER])->polls_until_review = 0;
    return sm_poll(ends[RECEIVER]);
}

static bool is_woken(struct btl_sleep sleep)
{
    return poll(&(struct pollfd){.fd = sleep.descriptor, .events = POLLIN}, 1, 0) == 1;
}

static void a_packet_wakes_a_receiver_that_answered_a_late_doorbell(void **state)
{
    (void)state;
    assert_true(send_packet(8));
    assert_true(sm_poll(ends[RECEIVER]));

    /* The sender was held up between its commit and its ringing. */
    struct sm_mailbox *mailbox = sm_of(ends[RECEIVER])->mailbox;
    mailbox->rung[0] = 1 << SENDER;
    mailbox->summary = 1;
    struct btl_sleep sleep = sm_arm(ends[RECEIVER]);
    assert_false(sm_poll(ends[RECEIVER]));
    assert_false(is_woken(sleep));
    assert_true(send_packet(8));
    assert_true(is_woken(sleep));
}

static void room_wakes_a_sender_that_found_the_ring_full(void **state)
{
    (void)state;
    size_t longest = ends[SENDER]->max_packet;
    while (send_packet(longest))
        continue;
    struct btl_sleep sleep = sm_arm(ends[SENDER]);
    assert_false(send_packet(longest));
    assert_false(is_woken(sleep));
    assert_true(sm_poll(ends[RECEIVER]));
    assert_true(is_woken(sleep));
}

static void room_wakes_a_sender_whose_last_packet_before_arming_fitted(void **state)
{
    (void)state;
    size_t longest = ends[SENDER]->max_packet;
    while (send_packet(longest))
        continue;
    ((struct sm_endpoint *)to_receiver[SENDER])->ring.writer.room =
        0; /* so that it looks for room */
    assert_true(send_packet(8));
    struct btl_sleep sleep = sm_arm(ends[SENDER]);
    assert_false(send_packet(longest));
    assert_true(sm_poll(ends[RECEIVER]));
    assert_true(is_woken(sleep));
}

static void the_poll_before_a_sleep_leaves_a_wake_up_unread(void **state)
{
    (void)state;
    assert_true(send_packet(8));
    assert_true(sm_poll(ends[RECEIVER]));
    struct btl_sleep sleep = sm_arm(ends[RECEIVER]);

    /* The sender was held up between its commit and its ringing. It will not ring again. */
    struct sm_mailbox *mailbox = sm_of(ends[RECEIVER])->mailbox;
    mailbox->rung[0] = 1 << SENDER;
    mailbox->summary = 1;
    sm_wake(sm_of(ends[SENDER]), mailbox);
    assert_false(poll_with_a_review());
    assert_true(send_packet(8));
    assert_true(is_woken(sleep));

    assert_true(poll_with_a_review());
    assert_false(is_woken(sleep));
}

static void the_first_sleep_after_a_review_stopped_watching_is_short(void **state)
{
    (void)state;
    for (uint32_t sender = SENDER; sender < ENDS; sender++)
        assert_true(send_from(sender, 8));
    assert_true(sm_poll(ends[RECEIVER]));
    while (sm_of(ends[RECEIVER])->fifos[SENDER].channel->watched)
        assert_false(poll_with_a_review());
    uint64_t first = sm_arm(ends[RECEIVER]).nanoseconds;
    assert_true(100 * first < sm_arm(ends[RECEIVER]).nanoseconds);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_packet_wakes_a_receiver_that_answered_a_late_doorbell,
                                        open_ends, close_ends),
        cmocka_unit_test_setup_teardown(room_wakes_a_sender_that_found_the_ring_full, open_ends,
                                        close_ends),
        cmocka_unit_test_setup_teardown(room_wakes_a_sender_whose_last_packet_before_arming_fitted,
                                        open_ends, close_ends),
        cmocka_unit_test_setup_teardown(the_poll_before_a_sleep_leaves_a_wake_up_unread, open_ends,
                                        close_ends),
        cmocka_unit_test_setup_teardown(the_first_sleep_after_a_review_stopped_watching_is_short,
                                        open_ends, close_ends)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
