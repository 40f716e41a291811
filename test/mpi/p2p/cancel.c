/* An operation is either cancelled or carried out, and a cancel needs no help from the peer. */
#include "test/support/message.h"
#include "test/support/turns.h"

#include <stdlib.h>
#include <string.h>

static bool cancel(MPI_Request *request)
{
    MPI_Cancel(request);
    const MPI_Status status = finish(request);
    return was_cancelled(&status);
}

/* Runs `work` on rank 0 while rank 1 waits for a signal, outside MPI. */
static void with_peer_outside_mpi(void (*work)(void))
{
    const pid_t peer = begin_turns();
    if (world_rank == 0) {
        work();
        give_turn(peer);
    } else {
        await_turn();
    }
}

static void a_cancelled_receive_takes_no_message(void)
{
    const int peer = 1 - world_rank;
    struct message in = message_blank(100, CONTIGUOUS);
    for (int i = 0; i < 8; i++) {
        MPI_Request receive = start_receive(&in, i & 1 ? PERSISTENT : NONBLOCKING,
                                            i & 2 ? MPI_ANY_SOURCE : peer, i & 4 ? MPI_ANY_TAG : 0);
        CHECK(cancel(&receive), "pattern %d wasn't cancelled", i);
    }
    check_nothing_left();
    message_check(&in, 0, 0);
    message_free(&in);
}

static void cancel_each_kind_of_send(void)
{
    attach_automatic_buffer();
    for (int i = 0; i < TYPICAL_SIZES; i++) {
        struct message out = message_stamped(typical_sizes[i], test_random() % SHAPES, i);
        for (enum mode mode = 0; mode < READY; mode++) {
            for (enum form form = NONBLOCKING; form < FORMS; form++) {
                MPI_Request send = start_send(&out, mode, form, world_size - 1, 0);
                CHECK(cancel(&send), "%zu bytes, mode %d, form %d", out.bytes, mode, form);
            }
        }
        message_free(&out);
    }
    detach_buffer();
}

static void any_send_to_oneself_can_be_cancelled(void)
{
    cancel_each_kind_of_send();
    check_nothing_left();
}

static void any_send_can_be_cancelled_while_the_peer_is_outside_mpi(void)
{
    with_peer_outside_mpi(cancel_each_kind_of_send);
    check_nothing_left();
}

static void cancel_thousands(void)
{
    enum { SENDS = 5000 };
    struct message out = message_stamped(200, CONTIGUOUS, 0);
    static MPI_Request sends[SENDS];
    for (int i = 0; i < SENDS; i++)
        sends[i] = start_send(&out, i % 2 ? STANDARD : SYNCHRONOUS, NONBLOCKING, 1, i);
    for (int i = 0; i < SENDS; i++) {
        const int scattered = i * 7 % SENDS;
        CHECK(cancel(&sends[scattered]), "send %d wasn't cancelled", scattered);
    }
    message_free(&out);
}

static void thousands_of_sends_can_be_cancelled_at_once(void)
{
    with_peer_outside_mpi(cancel_thousands);
    check_nothing_left();
}

enum { QUEUED_SENDS = 40 };
static struct message queued;
static MPI_Request queued_sends[QUEUED_SENDS];
static int half_written;

/* The first incomplete send found the ring full, most likely in the middle of its message. */
static void cancel_the_first_that_waits(void)
{
    half_written = -1;
    for (int i = 0, done; i < QUEUED_SENDS; i++) {
        queued_sends[i] = start_send(&queued, STANDARD, NONBLOCKING, 1, i);
        MPI_Request_get_status(queued_sends[i], &done, MPI_STATUS_IGNORE);
        if (!done && half_written < 0)
            half_written = i;
    }
    CHECK(half_written >= 0, "every send was done at once");
    CHECK(cancel(&queued_sends[half_written]), "send %d wasn't cancelled", half_written);
}

static void sends_queued_for_a_peer_outside_mpi_survive_the_cancel_of_the_first(void)
{
    const char *transports = getenv("TERN_MCA_btl");
    if (transports && strcmp(transports, "self,tcp") == 0)
        test_skip("over a network, a peer outside MPI still reads, so no send need be queued");
    for (size_t bytes = 32 * KIB; bytes > 20 * KIB; bytes -= 3001) {
        test_context("%zu bytes", bytes);
        queued = message_stamped(bytes, CONTIGUOUS, 0);
        with_peer_outside_mpi(cancel_the_first_that_waits);
        MPI_Bcast(&half_written, 1, MPI_INT, 0, WORLD);
        for (int i = 0; i < QUEUED_SENDS; i++)
            if (world_rank == 0)
                finish(&queued_sends[i]);
            else if (i != half_written)
                receive_stamped(bytes, 0, 0, i);
        check_nothing_left();
        message_free(&queued);
    }
}

/* More sends than there are cancel slots. */
enum { MANY = 10000 };
static MPI_Request received_send, unreceived_send;

static void cancel_old_sends(void)
{
    CHECK(!cancel(&received_send), "a send that was received was cancelled");
    CHECK(cancel(&unreceived_send), "a send that was not received wasn't cancelled");
}

static void a_send_can_be_cancelled_long_after_it_left_while_the_peer_is_outside_mpi(void)
{
    need_background();
    if (world_rank == 0) {
        MPI_Isend(NULL, 0, MPI_BYTE, 1, 1, WORLD, &unreceived_send);
        MPI_Isend(NULL, 0, MPI_BYTE, 1, 2, WORLD, &received_send);
    }
    for (int i = world_rank ? 0 : 1; i < MANY; i++) {
        MPI_Request request;
        if (world_rank == 0)
            MPI_Isend(NULL, 0, MPI_BYTE, 1, 2, WORLD, &request);
        else
            MPI_Irecv(NULL, 0, MPI_BYTE, 0, 2, WORLD, &request);
        finish(&request);
    }
    with_peer_outside_mpi(cancel_old_sends);
    check_nothing_left();
}

static MPI_Request many_sends[MANY];

static void cancel_many(void)
{
    for (int i = 0; i < MANY; i++)
        CHECK(cancel(&many_sends[i]), "send %d wasn't cancelled", i);
}

static void any_number_of_sends_can_be_cancelled_while_the_peer_is_outside_mpi(void)
{
    need_background();
    for (int i = 0; world_rank == 0 && i < MANY; i++)
        MPI_Isend(NULL, 0, MPI_BYTE, 1, 1, WORLD, &many_sends[i]);
    with_peer_outside_mpi(cancel_many);
    check_nothing_left();
}

/* One send is cancelled by its owner, and the other by MPI_Finalize. */
static void a_send_can_be_cancelled_after_the_peer_freed_the_communicator(void)
{
    MPI_Comm comm;
    MPI_Request sends[2];
    MPI_Comm_dup(WORLD, &comm);
    for (int i = 0; i < 2 && world_rank == 0; i++)
        MPI_Issend(NULL, 0, MPI_BYTE, 1, i, comm, &sends[i]);
    if (world_rank == 1)
        MPI_Probe(0, 1, comm, MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
    MPI_Barrier(WORLD);
    if (world_rank == 0) {
        CHECK(cancel(&sends[0]), "it wasn't cancelled");
        MPI_Request_free(&sends[1]);
    }
}

static void a_send_that_has_arrived_can_be_cancelled_between_its_neighbours(void)
{
    const int peer = 1 - world_rank;
    for (int i = 0; i < TYPICAL_SIZES; i++) {
        struct message out[3];
        MPI_Request sends[3];
        test_context("%zu bytes", typical_sizes[i]);
        for (int j = 0; j < 3; j++) {
            out[j] = message_stamped(typical_sizes[i], CONTIGUOUS, j);
            sends[j] = start_send(&out[j], STANDARD, NONBLOCKING, peer, j / 2);
        }
        MPI_Probe(peer, 1, WORLD, MPI_STATUS_IGNORE);
        MPI_Barrier(WORLD);
        CHECK(cancel(&sends[1]), "it wasn't cancelled");
        MPI_Barrier(WORLD);
        receive_stamped(typical_sizes[i], 0, peer, 0);
        receive_stamped(typical_sizes[i], 2, peer, 1);
        for (int j = 0; j < 3; j++) {
            finish(&sends[j]);
            message_free(&out[j]);
        }
        check_nothing_left();
    }
}

static void a_send_that_was_received_is_not_cancelled(void)
{
    const int peer = 1 - world_rank;
    attach_automatic_buffer();
    for (int i = 0; i < TYPICAL_SIZES * MODES; i++) {
        struct message out = message_stamped(typical_sizes[i / MODES], CONTIGUOUS, i);
        struct message in = message_blank(out.bytes, CONTIGUOUS);
        MPI_Request receive = start_receive(&in, NONBLOCKING, peer, 0);
        MPI_Barrier(WORLD);
        MPI_Request send = start_send(&out, i % MODES, NONBLOCKING, peer, 0);
        finish(&receive);
        MPI_Barrier(WORLD);
        CHECK(!cancel(&send), "%zu bytes, mode %d", out.bytes, i % MODES);
        message_check(&in, i, in.bytes);
        message_free(&out);
        message_free(&in);
    }
    detach_buffer();
}

static void a_persistent_request_starts_again_after_a_cancel(void)
{
    struct message message = message_stamped(70001, BLOCKS_OF_13, world_rank);
    MPI_Request request =
        world_rank == 0 ? start_send(&message, STANDARD, PERSISTENT, 1, 1) : MPI_REQUEST_NULL;
    MPI_Status status;
    for (int rank = 0; rank < 2; rank++) {
        if (world_rank == rank) {
            if (rank == 1)
                request = start_receive(&message, PERSISTENT, 0, 1);
            MPI_Cancel(&request);
            MPI_Wait(&request, &status);
            CHECK(was_cancelled(&status), "it wasn't cancelled");
        }
        MPI_Barrier(WORLD);
    }
    MPI_Start(&request);
    status = finish(&request);
    CHECK(!was_cancelled(&status), "the second start counts as cancelled");
    message_check(&message, 0, message.bytes);
    message_free(&message);
}

static void dawdle(uint64_t polls)
{
    for (int found; polls > 0; polls--)
        MPI_Iprobe(MPI_ANY_SOURCE, 1, WORLD, &found, MPI_STATUS_IGNORE);
}

/* The sender always cancels, and sometimes the receiver does too. */
static void a_cancel_that_races_with_the_match_has_one_winner(void)
{
    for (int round = 0; round < 400; round++) {
        const size_t bytes = typical_sizes[test_random() % (TYPICAL_SIZES - 1)];
        const enum mode mode = test_random() % 2 ? STANDARD : SYNCHRONOUS;
        const uint64_t polls[] = {test_random() % 8, test_random() % 8};
        const bool receiver_cancels = test_random() % 4 == 0;
        test_context("round %d, %zu bytes, mode %d", round, bytes, mode);
        struct message message = message_blank(bytes, CONTIGUOUS);
        int cancelled_send = 0;
        MPI_Barrier(WORLD);
        if (world_rank == 0) {
            message_stamp(&message, round);
            MPI_Request send = start_send(&message, mode, NONBLOCKING, 1, 0);
            dawdle(polls[0]);
            cancelled_send = cancel(&send);
            MPI_Bcast(&cancelled_send, 1, MPI_INT, 0, WORLD);
        } else {
            dawdle(polls[1]);
            MPI_Request receive = start_receive(&message, NONBLOCKING, 0, 0);
            bool received = receiver_cancels && !cancel(&receive);
            MPI_Bcast(&cancelled_send, 1, MPI_INT, 0, WORLD);
            if (!receiver_cancels)
                received = cancelled_send ? !cancel(&receive) : finish(&receive).MPI_TAG == 0;
            CHECK(received != cancelled_send, "received %d, cancelled %d", received,
                  cancelled_send);
            message_check(&message, round, received ? bytes : 0);
        }
        message_free(&message);
    }
    check_nothing_left();
}

const struct test_case test_cases[] = {
    TEST(a_cancelled_receive_takes_no_message, 2),
    TEST(any_send_to_oneself_can_be_cancelled, 1),
    TEST_BACKGROUND(any_send_can_be_cancelled_while_the_peer_is_outside_mpi, 2),
    TEST(thousands_of_sends_can_be_cancelled_at_once, 2),
    TEST_BACKGROUND(a_send_can_be_cancelled_long_after_it_left_while_the_peer_is_outside_mpi, 2),
    TEST_BACKGROUND(any_number_of_sends_can_be_cancelled_while_the_peer_is_outside_mpi, 2),
    TEST(sends_queued_for_a_peer_outside_mpi_survive_the_cancel_of_the_first, 2),
    TEST(a_send_can_be_cancelled_after_the_peer_freed_the_communicator, 2),
    TEST(a_send_that_has_arrived_can_be_cancelled_between_its_neighbours, 2),
    TEST(a_send_that_was_received_is_not_cancelled, 2),
    TEST(a_persistent_request_starts_again_after_a_cancel, 2),
    TEST(a_cancel_that_races_with_the_match_has_one_winner, 2),
    {0},
};
