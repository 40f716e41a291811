/* What the default settings promise although a rank spends time outside MPI. */
#include "test/support/message.h"
#include "test/support/turns.h"

#include <sys/uio.h>

static void skip_without_single_copy(pid_t peer)
{
    char byte = 0, *own = &byte, *theirs;
    MPI_Sendrecv(&own, sizeof own, MPI_BYTE, 1 - world_rank, 0, &theirs, sizeof theirs, MPI_BYTE,
                 1 - world_rank, 0, WORLD, MPI_STATUS_IGNORE);
    int allowed =
        process_vm_readv(peer, &(struct iovec){own, 1}, 1, &(struct iovec){theirs, 1}, 1, 0) == 1;
    MPI_Allreduce(MPI_IN_PLACE, &allowed, 1, MPI_INT, MPI_LAND, WORLD);
    if (!allowed)
        test_skip("process_vm_readv is denied here");
}

/* There are enough rounds for the sender to move data by both methods: the ring, and puts. */
static void a_receive_ends_although_the_sender_helped_and_left(void)
{
    skip_without_single_copy(begin_turns());
    for (int round = 0; round < 16; round++) {
        test_context("round %d", round);
        struct message message = world_rank == 1 ? message_stamped(4 * MIB, CONTIGUOUS, round)
                                                 : message_blank(4 * MIB, CONTIGUOUS);
        MPI_Request request =
            world_rank == 1 ? start_send(&message, STANDARD, NONBLOCKING, 0, 1) : MPI_REQUEST_NULL;
        const pid_t peer = begin_turns();
        if (world_rank == 0) {
            request = start_receive(&message, NONBLOCKING, 1, 1);
            give_turn(peer);
            await_turn();
            finish(&request);
            give_turn(peer);
        } else {
            await_turn();
            for (int calls = 0, done; calls <= round % 3; calls++)
                MPI_Test(&request, &done, MPI_STATUS_IGNORE);
            give_turn(peer);
            await_turn();
            finish(&request);
        }
        message_check(&message, round, message.bytes);
        message_free(&message);
    }
}

/* The receiver asks for help and leaves. The sender then helps until the ring is full, and leaves
 * in turn. It must not keep a chunk that it has claimed and not sent. */
static void a_sender_that_fills_the_ring_and_leaves_strands_no_chunk(void)
{
    enum { MESSAGES = 16, BYTES = 90000, ROUNDS = 50, POLLS = 100 };
    skip_without_single_copy(begin_turns());
    struct message messages[MESSAGES];
    MPI_Request requests[MESSAGES];
    for (int round = 0, done; round < ROUNDS; round++) {
        test_context("round %d", round);
        const pid_t peer = begin_turns();
        for (int i = 0; i < MESSAGES; i++) {
            messages[i] = world_rank ? message_blank(BYTES, CONTIGUOUS)
                                     : message_stamped(BYTES, CONTIGUOUS, round + i);
            requests[i] = world_rank ? start_receive(&messages[i], NONBLOCKING, 0, 1)
                                     : start_send(&messages[i], STANDARD, NONBLOCKING, 1, 1);
        }
        if (world_rank == 0)
            give_turn(peer);
        await_turn();
        for (int polls = world_rank ? 1 : POLLS; polls > 0; polls--)
            MPI_Testall(MESSAGES, requests, &done, MPI_STATUSES_IGNORE);
        give_turn(peer);
        await_turn();
        MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
        if (world_rank == 1)
            give_turn(peer);
        for (int i = 0; i < MESSAGES; i++) {
            message_check(&messages[i], round + i, BYTES);
            message_free(&messages[i]);
        }
    }
}

/* Each rank has a long queue of its own sends when it first has to throttle the other. */
static void floods_in_both_directions_stay_within_the_budget(void)
{
    enum { BYTES = 32 * KIB, BUDGET = 64 * MIB, SLACK = 2 * MIB, SENDS = 2 * BUDGET / BYTES };
    static MPI_Request sends[SENDS];
    static int which[SENDS];
    struct message out = message_stamped(BYTES, CONTIGUOUS, 0);
    struct message in = message_blank(BYTES, CONTIGUOUS);
    const pid_t peer = begin_turns();
    if (world_rank == 1)
        await_turn();
    for (int i = 0; i < SENDS; i++)
        sends[i] = start_send(&out, STANDARD, NONBLOCKING, 1 - world_rank, 1);
    give_turn(peer);
    if (world_rank == 0)
        await_turn();

    int left;
    MPI_Barrier(WORLD);
    MPI_Testsome(SENDS, sends, &left, which, MPI_STATUSES_IGNORE);
    CHECK(left <= (BUDGET + SLACK) / BYTES, "the peer holds %d MiB", left / (MIB / BYTES));
    MPI_Barrier(WORLD);
    for (int i = 0; i < SENDS; i++)
        MPI_Recv(BUFFER(in), 1 - world_rank, 1, WORLD, MPI_STATUS_IGNORE);
    MPI_Waitall(SENDS, sends, MPI_STATUSES_IGNORE);
    message_check(&in, 0, BYTES);
    message_free(&in);
    message_free(&out);
}

const struct test_case test_cases[] = {
    TEST(a_receive_ends_although_the_sender_helped_and_left, 2),
    TEST(a_sender_that_fills_the_ring_and_leaves_strands_no_chunk, 2),
    TEST(floods_in_both_directions_stay_within_the_budget, 2),
    {0},
};
