/* Which receive gets which message, and what probes see. */
#include "test/support/message.h"

#include <limits.h>

enum { BATCH = 40 };

/* Messages of mixed sizes from rank 0 to the last rank, each stamped with its index. */
struct batch {
    struct message messages[BATCH];
    MPI_Request requests[BATCH];
};

static size_t size_at(int index)
{
    return typical_sizes[index * 3 % TYPICAL_SIZES];
}

static void start_batch(struct batch *batch, int tags)
{
    for (int i = 0; i < BATCH && world_rank == 0; i++) {
        batch->messages[i] = message_stamped(size_at(i), CONTIGUOUS, i);
        batch->requests[i] = start_send(&batch->messages[i], i % 3 ? STANDARD : SYNCHRONOUS,
                                        NONBLOCKING, world_size - 1, i % tags);
    }
}

static void finish_batch(struct batch *batch)
{
    for (int i = 0; i < BATCH && world_rank == 0; i++) {
        finish(&batch->requests[i]);
        message_free(&batch->messages[i]);
    }
    check_nothing_left();
}

static void check_order(bool posted_first)
{
    enum { TAGS = 3 };
    struct batch sent;
    struct batch received;
    const bool receiving = world_rank == world_size - 1;
    if (!posted_first) {
        start_batch(&sent, TAGS);
        MPI_Barrier(WORLD);
    }
    for (int i = 0; i < BATCH && receiving; i++) {
        const uint64_t wild = test_random();
        received.messages[i] = message_blank(size_at(i), CONTIGUOUS);
        received.requests[i] =
            start_receive(&received.messages[i], NONBLOCKING, wild & 1 ? MPI_ANY_SOURCE : 0,
                          wild & 2 ? MPI_ANY_TAG : i % TAGS);
    }
    if (posted_first) {
        MPI_Barrier(WORLD);
        start_batch(&sent, TAGS);
    }
    for (int i = 0; i < BATCH && receiving; i++) {
        test_context("message %d, posted first: %d", i, posted_first);
        const MPI_Status status = finish(&received.requests[i]);
        check_status(&status, 0, i % TAGS, size_at(i));
        message_check(&received.messages[i], i, size_at(i));
        message_free(&received.messages[i]);
    }
    finish_batch(&sent);
}

static void messages_match_in_order_under_every_wildcard(void)
{
    check_order(true);
    check_order(false);
}

static void a_later_message_can_be_received_first(void)
{
    struct batch batch;
    start_batch(&batch, BATCH);
    for (int i = BATCH - 1; i >= 0 && world_rank == world_size - 1; i--)
        receive_stamped(size_at(i), i, 0, i);
    finish_batch(&batch);
}

static void communicators_and_the_largest_tag_keep_messages_apart(void)
{
    MPI_Comm other;
    MPI_Comm_dup(WORLD, &other);
    const MPI_Comm comms[] = {WORLD, WORLD, other, other};
    const int tags[] = {INT_MAX, INT_MAX >> 1, INT_MAX, INT_MAX >> 1};
    const int values[] = {10, 11, 12, 13};
    MPI_Request sends[LENGTH(values)];
    for (int i = 0; i < LENGTH(values); i++)
        MPI_Isend(&values[i], 1, MPI_INT, 1 - world_rank, tags[i], comms[i], &sends[i]);
    for (int i = LENGTH(values) - 1; i >= 0; i--) {
        int value = 0;
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, tags[i], comms[i], MPI_STATUS_IGNORE);
        CHECK_EQUAL(value, values[i]);
    }
    MPI_Waitall(LENGTH(values), sends, MPI_STATUSES_IGNORE);
    MPI_Comm_free(&other);
}

/* Rank 2's one message has arrived, and rank 1 keeps sending until that message is received. */
static void any_source_starves_no_sender(void)
{
    enum { DATA, VERDICT, PATIENCE = 100 };
    int go_on = 1;
    if (world_rank == 2)
        send_stamped(0, 0, 0, DATA);
    if (world_rank == 0)
        MPI_Probe(2, DATA, WORLD, MPI_STATUS_IGNORE);
    for (int round = 0; world_rank == 0 && go_on; round++) {
        MPI_Status status;
        CHECK(round < PATIENCE, "rank 2 was passed over %d times", round);
        MPI_Send(&go_on, 1, MPI_INT, 1, VERDICT, WORLD);
        MPI_Probe(1, DATA, WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, DATA, WORLD, &status);
        if (status.MPI_SOURCE == 2) {
            go_on = 0;
            receive_stamped(0, 0, 1, DATA);
            MPI_Send(&go_on, 1, MPI_INT, 1, VERDICT, WORLD);
        }
    }
    while (world_rank == 1 && go_on) {
        MPI_Recv(&go_on, 1, MPI_INT, 0, VERDICT, WORLD, MPI_STATUS_IGNORE);
        if (go_on)
            send_stamped(0, 0, 0, DATA);
    }
}

static void a_probe_shows_the_next_message_and_leaves_it(void)
{
    struct batch batch;
    start_batch(&batch, BATCH);
    for (int i = 0; i < BATCH && world_rank == world_size - 1; i++) {
        MPI_Status status;
        int found = 0;
        while (!found)
            MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, &status);
        check_status(&status, 0, i, size_at(i));
        MPI_Probe(0, MPI_ANY_TAG, WORLD, &status);
        check_status(&status, 0, i, size_at(i));
        MPI_Iprobe(0, BATCH, WORLD, &found, &status);
        CHECK_EQUAL(found, 0);
        receive_stamped(size_at(i), i, 0, i);
    }
    finish_batch(&batch);
}

static void receive_matched(MPI_Message *handle, int index)
{
    const size_t room = index % 7 == 0 ? size_at(index) / 2 : size_at(index);
    struct message in = message_blank(room, index % SHAPES);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Status status;
    test_context("message %d", index);
    if (index % 2)
        MPI_Imrecv(BUFFER(in), handle, &request);
    CHECK_CLASS(index % 2 ? MPI_Wait(&request, &status) : MPI_Mrecv(BUFFER(in), handle, &status),
                room < size_at(index) ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    CHECK_EQUAL(*handle, MPI_MESSAGE_NULL);
    check_status(&status, 0, 0, room);
    message_check(&in, index, room);
    message_free(&in);
}

static void a_matched_probe_takes_its_message_out_of_matching(void)
{
    struct batch batch;
    start_batch(&batch, 1);
    if (world_rank == world_size - 1) {
        MPI_Message handles[BATCH];
        for (int i = 0; i < BATCH; i++) {
            MPI_Status status;
            int found = i % 2;
            if (found)
                MPI_Mprobe(0, MPI_ANY_TAG, WORLD, &handles[i], &status);
            while (!found)
                MPI_Improbe(MPI_ANY_SOURCE, 0, WORLD, &found, &handles[i], &status);
            check_status(&status, 0, 0, size_at(i));
        }
        int found = 1;
        MPI_Iprobe(0, 0, WORLD, &found, MPI_STATUS_IGNORE);
        CHECK_EQUAL(found, 0);
        for (int i = BATCH - 1; i >= 0; i--)
            receive_matched(&handles[i], i);
    }
    finish_batch(&batch);
}

static void a_synchronous_send_waits_for_its_receive(void)
{
    for (enum form form = NONBLOCKING; form < FORMS; form++) {
        for (int i = 0; i < TYPICAL_SIZES; i++) {
            const int peer = world_size - 1 - world_rank;
            struct message out = message_stamped(typical_sizes[i], CONTIGUOUS, i);
            MPI_Request send = start_send(&out, SYNCHRONOUS, form, peer, i);
            MPI_Probe(peer, i, WORLD, MPI_STATUS_IGNORE);
            MPI_Barrier(WORLD);
            check_pending(send);
            MPI_Barrier(WORLD);
            receive_stamped(out.bytes, i, peer, i);
            finish(&send);
            message_free(&out);
        }
    }
}

static void the_null_process_completes_everything_at_once(void)
{
    struct message message = message_blank(100, CONTIGUOUS);
    MPI_Status statuses[7];
    for (enum form form = 0; form < FORMS; form++) {
        for (enum mode mode = 0; mode < MODES; mode++) {
            MPI_Request send = start_send(&message, mode, form, MPI_PROC_NULL, 1);
            finish(&send);
        }
        MPI_Request receive = start_receive(&message, form, MPI_PROC_NULL, 1);
        statuses[form] = finish(&receive);
    }
    MPI_Message handle;
    MPI_Recv(BUFFER(message), MPI_PROC_NULL, 1, WORLD, &statuses[3]);
    MPI_Probe(MPI_PROC_NULL, 1, WORLD, &statuses[4]);
    MPI_Mprobe(MPI_PROC_NULL, 1, WORLD, &handle, &statuses[5]);
    CHECK_EQUAL(handle, MPI_MESSAGE_NO_PROC);
    MPI_Mrecv(BUFFER(message), &handle, &statuses[6]);
    CHECK_EQUAL(handle, MPI_MESSAGE_NULL);
    for (int i = 0; i < LENGTH(statuses); i++) {
        test_context("status %d", i);
        check_status(&statuses[i], MPI_PROC_NULL, MPI_ANY_TAG, 0);
    }
    message_check(&message, 0, 0);
    message_free(&message);
}

/* With every assertion made, messages may overtake, but each still finds its own receive. */
static void assertions_about_matching_lose_nothing(void)
{
    static const char *const hints[] = {"mpi_assert_no_any_tag", "mpi_assert_no_any_source",
                                        "mpi_assert_exact_length", "mpi_assert_allow_overtaking"};
    MPI_Info info;
    MPI_Info_create(&info);
    for (int i = 0; i < LENGTH(hints); i++)
        MPI_Info_set(info, hints[i], "true");
    MPI_Comm_set_info(WORLD, info);
    MPI_Info_free(&info);
    for (int i = 0; i < TYPICAL_SIZES; i++) {
        if (world_rank == 0)
            send_stamped(typical_sizes[i], i, 1, i);
        else
            receive_stamped(typical_sizes[i], i, 0, i);
    }
}

const struct test_case test_cases[] = {
    TEST(messages_match_in_order_under_every_wildcard, 1),
    TEST(messages_match_in_order_under_every_wildcard, 2),
    TEST(a_later_message_can_be_received_first, 1),
    TEST(a_later_message_can_be_received_first, 2),
    TEST(communicators_and_the_largest_tag_keep_messages_apart, 2),
    TEST(any_source_starves_no_sender, 3),
    TEST(a_probe_shows_the_next_message_and_leaves_it, 2),
    TEST(a_matched_probe_takes_its_message_out_of_matching, 1),
    TEST(a_matched_probe_takes_its_message_out_of_matching, 2),
    TEST(a_synchronous_send_waits_for_its_receive, 1),
    TEST(a_synchronous_send_waits_for_its_receive, 2),
    TEST(the_null_process_completes_everything_at_once, 1),
    TEST(assertions_about_matching_lose_nothing, 2),
    {0},
};
