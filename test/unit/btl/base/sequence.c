/* Ordering, credits and the backlog, with numbers that wrap around. */
#include "btl/base/sequence.h"
#include "test/unit/unit.h"

enum { WINDOW = 16, PACKETS = 2000 };
static const uint32_t first = UINT32_MAX - 5;

static void shuffled_packets_come_due_in_order_and_duplicates_have_no_place(void **state)
{
    (void)state;
    static struct sequence_item items[PACKETS + WINDOW];
    static bool has_come[PACKETS + WINDOW + 1];
    struct sequence_in in = {.next = first};
    list_init(&in.held);
    uint64_t seed = 1;
    for (uint32_t delivered = 0, missing = 0, come = 0; delivered < PACKETS;) {
        uint32_t index = delivered + draw(&seed, WINDOW);
        assert_int_equal(sequence_place(&in, first + index, WINDOW) == NULL, has_come[index]);
        if (!has_come[index]) {
            items[index].number = first + index;
            sequence_hold(&in, &items[index]);
            has_come[index] = true;
            come++;
        }
        while (has_come[missing])
            missing++;
        assert_int_equal(sequence_first_missing(&in), (uint32_t)(first + missing));
        assert_int_equal(in.held_count, come - delivered);
        assert_ptr_equal(sequence_due(&in), has_come[delivered] ? &items[delivered] : NULL);
        if (has_come[delivered] && draw(&seed, 2)) {
            sequence_advance(&in, true);
            delivered++;
        }
    }
}

static void a_packet_outside_the_window_has_no_place(void **state)
{
    (void)state;
    struct sequence_in in = {.next = first};
    list_init(&in.held);
    assert_null(sequence_place(&in, first - 1, WINDOW));
    assert_non_null(sequence_place(&in, first + WINDOW - 1, WINDOW));
    assert_null(sequence_place(&in, first + WINDOW, WINDOW));
}

static void a_packet_that_was_never_held_makes_its_successor_due(void **state)
{
    (void)state;
    struct sequence_in in = {.next = UINT32_MAX};
    struct sequence_item successor = {.number = 0};
    list_init(&in.held);
    sequence_hold(&in, &successor);
    assert_null(sequence_due(&in));
    sequence_advance(&in, false);
    assert_ptr_equal(sequence_due(&in), &successor);
    sequence_forget(&in);
    assert_true(!sequence_due(&in) && in.held_count == 0);
}

static void only_a_new_acknowledgement_of_what_was_sent_returns_credit(void **state)
{
    (void)state;
    struct sequence_out out = {.next = first + WINDOW, .acknowledged = first};
    assert_false(sequence_acknowledge(&out, first));
    assert_false(sequence_acknowledge(&out, first - 1));
    assert_false(sequence_acknowledge(&out, first + WINDOW + 1));
    assert_false(sequence_has_credit(&out, WINDOW));
    assert_true(sequence_acknowledge(&out, first + 1));
    assert_true(sequence_has_credit(&out, WINDOW));
    assert_true(sequence_acknowledge(&out, first + WINDOW));
    assert_false(sequence_acknowledge(&out, first + 2));
    assert_int_equal(out.acknowledged, out.next);
}

static struct link backlog[3];
static size_t room, transmitted;

static bool transmit(struct link *packet)
{
    assert_ptr_equal(packet, &backlog[transmitted]);
    if (transmitted == room)
        return false;
    transmitted++;
    return true;
}

static void a_refused_packet_stays_first_in_the_backlog(void **state)
{
    (void)state;
    struct sequence_out out;
    list_init(&out.backlog);
    for (size_t i = 0; i < LENGTH_OF(backlog); i++)
        list_append(&out.backlog, &backlog[i]);
    assert_false(sequence_flush(&out, transmit));
    room = 1;
    assert_true(sequence_flush(&out, transmit));
    room = LENGTH_OF(backlog);
    assert_true(sequence_flush(&out, transmit));
    assert_true(transmitted == room && list_is_empty(&out.backlog));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shuffled_packets_come_due_in_order_and_duplicates_have_no_place),
        cmocka_unit_test(a_packet_outside_the_window_has_no_place),
        cmocka_unit_test(a_packet_that_was_never_held_makes_its_successor_due),
        cmocka_unit_test(only_a_new_acknowledgement_of_what_was_sent_returns_credit),
        cmocka_unit_test(a_refused_packet_stays_first_in_the_backlog),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
