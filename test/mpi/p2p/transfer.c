/* Whole messages arrive, and nothing else is written. A case on one rank sends to itself. */
#include "test/support/deny.h"
#include "test/support/message.h"

enum arrival { EXPECTED, UNEXPECTED, ARRIVALS };

struct transfer {
    size_t sent, room;
    enum shape from, to;
    enum arrival arrival;
    enum mode mode;
    enum form form;
};

static void check_transfer(struct transfer plan)
{
    static int stamp;
    stamp++;
    test_context("%zu bytes into %zu, shape %d to %d, arrival %d, mode %d, form %d", plan.sent,
                 plan.room, plan.from, plan.to, plan.arrival, plan.mode, plan.form);
    const int receiver = world_size - 1;
    const bool receiving = world_rank == receiver;
    struct message out = message_stamped(world_rank == 0 ? plan.sent : 0, plan.from, stamp);
    struct message in = message_blank(receiving ? plan.room : 0, plan.to);
    MPI_Request send = MPI_REQUEST_NULL;
    MPI_Request receive = MPI_REQUEST_NULL;

    if (plan.arrival == EXPECTED) {
        if (receiving)
            receive = start_receive(&in, plan.form, 0, stamp);
        MPI_Barrier(WORLD);
    }
    if (world_rank == 0)
        send = start_send(&out, plan.mode, plan.form, receiver, stamp);
    if (receiving) {
        const bool truncated = plan.sent > plan.room;
        MPI_Status status;
        if (plan.arrival == UNEXPECTED) {
            MPI_Probe(0, stamp, WORLD, &status);
            check_status(&status, 0, stamp, plan.sent);
            if (plan.form != BLOCKING)
                receive = start_receive(&in, plan.form, 0, stamp);
        }
        CHECK_CLASS(receive == MPI_REQUEST_NULL ? MPI_Recv(BUFFER(in), 0, stamp, WORLD, &status)
                                                : MPI_Wait(&receive, &status),
                    truncated ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
        check_status(&status, 0, stamp, truncated ? plan.room : plan.sent);
        message_check(&in, stamp, truncated ? plan.room : plan.sent);
        finish(&receive);
    }
    finish(&send);
    message_check(&out, stamp, out.bytes);
    message_free(&out);
    message_free(&in);
}

static void check_both_arrivals(size_t sent, size_t room, enum shape from, enum shape to)
{
    for (enum arrival arrival = 0; arrival < ARRIVALS; arrival++)
        check_transfer((struct transfer){sent, room, from, to, arrival, STANDARD, NONBLOCKING});
}

static void every_small_size_arrives(void)
{
    for (size_t bytes = 0; bytes <= 130; bytes++)
        check_both_arrivals(bytes, bytes, CONTIGUOUS, CONTIGUOUS);
}

/* Every limit is a power of two, perhaps less a header. */
static void sizes_around_each_limit_arrive(void)
{
    static const int nearby[] = {-65, -64, -41, -40, -33, -32, -25, -24, -17, -16, -1, 0, 1};
    for (int limit = 256; limit <= 2 * MIB; limit *= 2)
        for (int i = limit <= 64 * KIB ? 0 : LENGTH(nearby) - 3; i < LENGTH(nearby); i++)
            check_both_arrivals(limit + nearby[i], limit + nearby[i], CONTIGUOUS, CONTIGUOUS);
}

static void layouts_may_differ_at_the_two_ends(void)
{
    static const size_t sizes[] = {0, 41, 4097, 32 * KIB + 1, 300007};
    for (int i = 0; i < LENGTH(sizes); i++)
        for (enum shape from = 0; from < SHAPES; from++)
            for (enum shape to = 0; to < SHAPES; to++)
                check_both_arrivals(sizes[i], sizes[i], from, to);
}

static void a_short_message_leaves_the_rest_untouched(void)
{
    for (int i = 0; i < TYPICAL_SIZES; i++)
        for (enum shape to = 0; to < SHAPES; to++)
            check_both_arrivals(typical_sizes[i], typical_sizes[i] + 50001, CONTIGUOUS, to);
}

static void truncation_fills_the_buffer_and_no_more(void)
{
    for (int i = 1; i < TYPICAL_SIZES; i++) {
        const size_t sent = typical_sizes[i];
        const size_t rooms[] = {0, 1, sent / 2, sent - 1};
        for (int j = 0; j < LENGTH(rooms); j++) {
            for (enum shape to = 0; to < SHAPES; to++)
                check_both_arrivals(sent, rooms[j], (to + j) % SHAPES, to);
            for (enum form form = 0; form < FORMS && world_size > 1; form++)
                check_transfer((struct transfer){sent, rooms[j], CONTIGUOUS, CONTIGUOUS, UNEXPECTED,
                                                 SYNCHRONOUS, form});
        }
    }
    check_nothing_left();
}

static void every_mode_works_in_every_form(void)
{
    attach_automatic_buffer();
    for (int i = 0; i < TYPICAL_SIZES; i++) {
        struct transfer plan = {.sent = typical_sizes[i], .room = typical_sizes[i]};
        for (plan.mode = 0; plan.mode < MODES; plan.mode++) {
            for (plan.form = 0; plan.form < FORMS; plan.form++) {
                plan.from = test_random() % SHAPES;
                plan.to = test_random() % SHAPES;
                plan.arrival = EXPECTED;
                check_transfer(plan);
                const bool would_wait_for_itself =
                    world_size == 1 && plan.form == BLOCKING && plan.mode != BUFFERED;
                plan.arrival = UNEXPECTED;
                if (plan.mode != READY && !would_wait_for_itself)
                    check_transfer(plan);
            }
        }
    }
    detach_buffer();
}

/* The seccomp filter is installed after single copy has worked, and with one RTS already sent. */
static void deny_in_mid_run(int rank, enum denied_calls calls)
{
    check_both_arrivals(MIB, MIB, CONTIGUOUS, CONTIGUOUS);
    struct message out = message_stamped(3 * MIB, CONTIGUOUS, world_rank);
    MPI_Request send = start_send(&out, STANDARD, NONBLOCKING, 1 - world_rank, 0);
    MPI_Probe(1 - world_rank, 0, WORLD, MPI_STATUS_IGNORE);
    if (world_rank == rank)
        CHECK(deny_single_copy(calls), "the filter didn't take");
    MPI_Barrier(WORLD);
    receive_stamped(out.bytes, 1 - world_rank, 1 - world_rank, 0);
    finish(&send);
    message_free(&out);
    check_both_arrivals(MIB, MIB, BLOCKS_OF_32K, BLOCKS_OF_40001);
}

static void reads_then_writes_may_be_denied_in_mid_run(void)
{
    deny_in_mid_run(1, DENY_READS);
    deny_in_mid_run(0, DENY_WRITES);
}

static void writes_then_reads_may_be_denied_in_mid_run(void)
{
    deny_in_mid_run(0, DENY_WRITES);
    deny_in_mid_run(1, DENY_READS);
}

const struct test_case test_cases[] = {
    TEST(every_small_size_arrives, 1),
    TEST(every_small_size_arrives, 2),
    TEST(sizes_around_each_limit_arrive, 1),
    TEST(sizes_around_each_limit_arrive, 2),
    TEST(layouts_may_differ_at_the_two_ends, 1),
    TEST(layouts_may_differ_at_the_two_ends, 2),
    TEST(a_short_message_leaves_the_rest_untouched, 1),
    TEST(a_short_message_leaves_the_rest_untouched, 2),
    TEST(truncation_fills_the_buffer_and_no_more, 1),
    TEST(truncation_fills_the_buffer_and_no_more, 2),
    TEST(every_mode_works_in_every_form, 1),
    TEST(every_mode_works_in_every_form, 2),
    TEST(reads_then_writes_may_be_denied_in_mid_run, 2),
    TEST(writes_then_reads_may_be_denied_in_mid_run, 2),
    {0},
};
