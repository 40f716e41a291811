/* Nonblocking operations go on while their rank is outside MPI. A rank that is away waits for a
 * signal, which comes only once the operation has ended elsewhere. */
#include "test/support/message.h"
#include "test/support/turns.h"

#include <stdlib.h>
#include <string.h>

enum { LONG = 400003, MOST_RANKS = 8 };

static const enum shape shapes[] = {CONTIGUOUS, BLOCKS_OF_13, BLOCKS_OF_40001};

static void a_receiver_does_not_wait_for_a_sender_that_is_away(void)
{
    static const size_t sizes[] = {8, 8000, 48000, LONG};
    enum { SENDS = LENGTH(sizes) * LENGTH(shapes) * READY };
    struct message messages[SENDS];
    MPI_Request sends[SENDS];
    need_background();
    attach_automatic_buffer();
    const pid_t peer = begin_turns();
    if (world_rank == 1)
        await_turn();
    for (int i = 0; i < SENDS; i++) {
        const size_t bytes = sizes[i % LENGTH(sizes)];
        const enum shape shape = shapes[(i / LENGTH(sizes) + world_rank * i) % LENGTH(shapes)];
        messages[i] = world_rank ? message_blank(bytes, shape) : message_stamped(bytes, shape, i);
        if (world_rank == 0)
            sends[i] = start_send(&messages[i], i / (SENDS / READY),
                                  i % 3 ? NONBLOCKING : PERSISTENT, 1, i);
        else
            MPI_Recv(BUFFER(messages[i]), 0, i, WORLD, MPI_STATUS_IGNORE);
    }
    give_turn(peer);
    if (world_rank == 0)
        await_turn();
    for (int i = 0; i < SENDS; i++) {
        if (world_rank == 0)
            finish(&sends[i]);
        message_check(&messages[i], i, messages[i].bytes);
        message_free(&messages[i]);
    }
    detach_buffer();
}

static void short_sends_behind_a_full_ring_leave_while_the_sender_is_away(void)
{
    enum { SENDS = 4000, BYTES = 500 };
    static MPI_Request sends[SENDS];
    need_background();
    struct message message = message_stamped(BYTES, CONTIGUOUS, world_rank);
    const pid_t peer = begin_turns();
    if (world_rank == 0) {
        for (int i = 0; i < SENDS; i++)
            MPI_Isend(BUFFER(message), 1, i, WORLD, &sends[i]);
        give_turn(peer);
        await_turn();
        MPI_Waitall(SENDS, sends, MPI_STATUSES_IGNORE);
    } else {
        await_turn();
        for (int i = 0; i < SENDS; i++)
            MPI_Recv(BUFFER(message), 0, i, WORLD, MPI_STATUS_IGNORE);
        give_turn(peer);
    }
    message_check(&message, 0, BYTES);
    message_free(&message);
}

enum receiving { BY_IRECV, BY_START, BY_ISENDRECV, BY_IMRECV, WAYS_OF_RECEIVING };

static MPI_Request receive_by(enum receiving way, const struct message *message, pid_t peer)
{
    MPI_Request request;
    MPI_Message matched;
    if (way == BY_ISENDRECV)
        MPI_Isendrecv(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, BUFFER(*message), 1, 1, WORLD, &request);
    else if (way != BY_IMRECV)
        request = start_receive(message, way == BY_START ? PERSISTENT : NONBLOCKING, 1, 1);
    give_turn(peer);
    if (way == BY_IMRECV) {
        MPI_Mprobe(1, 1, WORLD, &matched, MPI_STATUS_IGNORE);
        MPI_Imrecv(BUFFER(*message), &matched, &request);
    }
    return request;
}

static void a_sender_does_not_wait_for_a_receiver_that_is_away(void)
{
    need_background();
    for (int i = 0; i < WAYS_OF_RECEIVING * LENGTH(shapes); i++) {
        test_context("way %d, shape %d", i % WAYS_OF_RECEIVING, i / WAYS_OF_RECEIVING);
        const enum shape shape = shapes[i / WAYS_OF_RECEIVING];
        struct message message =
            world_rank ? message_stamped(LONG, shape, i) : message_blank(LONG, shape);
        const pid_t peer = begin_turns();
        if (world_rank == 0) {
            MPI_Request request = receive_by(i % WAYS_OF_RECEIVING, &message, peer);
            await_turn();
            finish(&request);
        } else {
            await_turn();
            start_send(&message, SYNCHRONOUS, BLOCKING, 0, 1);
            give_turn(peer);
        }
        message_check(&message, i, LONG);
        message_free(&message);
    }
}

static void watch_for(const struct message *message, int stamp)
{
    enum { LOOKS = 20000, PAUSE_MICROSECONDS = 1000 };
    for (int looks = 0; !message_has_arrived(message, stamp); looks++) {
        CHECK(looks < LOOKS, "the message needs an MPI call to arrive");
        usleep(PAUSE_MICROSECONDS);
    }
}

/* Both ranks call this when their data has come, and return when both have. */
static void meet(pid_t peer)
{
    if (world_rank == 1)
        await_turn();
    give_turn(peer);
    if (world_rank == 0)
        await_turn();
}

static void long_messages_cross_while_both_ranks_are_away(void)
{
    need_background();
    for (int i = 0; i < LENGTH(shapes); i++) {
        test_context("shape %d", i);
        struct message out = message_stamped(4 * LONG, shapes[i], world_rank);
        struct message in = message_blank(4 * LONG, shapes[i]);
        const pid_t peer = begin_turns();
        MPI_Request requests[] = {start_receive(&in, NONBLOCKING, 1 - world_rank, 1),
                                  start_send(&out, STANDARD, NONBLOCKING, 1 - world_rank, 1)};
        watch_for(&in, 1 - world_rank);
        meet(peer);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        message_check(&in, 1 - world_rank, in.bytes);
        message_free(&in);
        message_free(&out);
    }
}

static void partitions_arrive_while_both_ranks_are_away(void)
{
    enum { PARTITIONS = 4 };
    static const int lengths[] = {1, 100000};
    need_background();
    for (int i = 0; i < LENGTH(lengths); i++) {
        const size_t bytes = (size_t)lengths[i] * PARTITIONS;
        struct message message =
            world_rank ? message_stamped(bytes, CONTIGUOUS, i) : message_blank(bytes, CONTIGUOUS);
        MPI_Request request;
        const pid_t peer = begin_turns();
        if (world_rank == 0) {
            MPI_Precv_init(message.data, PARTITIONS, lengths[i], MPI_BYTE, 1, 1, WORLD,
                           MPI_INFO_NULL, &request);
            MPI_Start(&request);
            give_turn(peer);
            watch_for(&message, i);
            await_turn();
            give_turn(peer);
        } else {
            await_turn(); /* so that even the two requests have to be paired in the background */
            MPI_Psend_init(message.data, PARTITIONS, lengths[i], MPI_BYTE, 0, 1, WORLD,
                           MPI_INFO_NULL, &request);
            MPI_Start(&request);
            MPI_Pready_range(0, PARTITIONS - 1, request);
            give_turn(peer);
            await_turn();
        }
        finish(&request);
        message_check(&message, i, bytes);
        message_free(&message);
    }
}

/* ---- Collectives ---- */

enum collective { BARRIER, BCAST, SHORT_SUM, LONG_SUM, KEPT_SUM, ALLTOALL, SCAN, DUP, COLLECTIVES };
enum { ITEMS = 20000 };

static int given[MOST_RANKS * ITEMS], got[MOST_RANKS * ITEMS];
static MPI_Comm copy;

static MPI_Request start_collective(enum collective which, MPI_Request kept)
{
    MPI_Request request = kept;
    for (int i = 0; i < world_size * ITEMS; i++)
        got[i] = given[i] = i + world_rank;
    if (which == BARRIER)
        MPI_Ibarrier(WORLD, &request);
    else if (which == BCAST)
        MPI_Ibcast(got, ITEMS, MPI_INT, 1, WORLD, &request);
    else if (which == SHORT_SUM || which == LONG_SUM)
        MPI_Iallreduce(given, got, which == LONG_SUM ? ITEMS : 1, MPI_INT, MPI_SUM, WORLD,
                       &request);
    else if (which == KEPT_SUM)
        MPI_Start(&request);
    else if (which == ALLTOALL)
        MPI_Ialltoall(given, ITEMS, MPI_INT, got, ITEMS, MPI_INT, WORLD, &request);
    else if (which == SCAN)
        MPI_Iscan(given, got, ITEMS, MPI_INT, MPI_MAX, WORLD, &request);
    else
        MPI_Comm_idup(WORLD, &copy, &request);
    return request;
}

static int expected(enum collective which, int i)
{
    if (which == LONG_SUM || which == KEPT_SUM || (which == SHORT_SUM && i == 0))
        return world_size * i + world_size * (world_size - 1) / 2;
    return which == BCAST ? i + 1 : which == ALLTOALL ? world_rank * ITEMS + i : i + world_rank;
}

/* Each rank starts and leaves before the next starts, so all rounds but the first need the threads.
 */
static void collectives_end_while_all_ranks_but_one_are_away(void)
{
    need_background();
    int processes[MOST_RANKS];
    MPI_Request kept;
    gather_processes(processes);
    MPI_Allreduce_init(given, got, ITEMS, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &kept);
    const bool is_last = world_rank == world_size - 1;
    for (enum collective which = 0; which < COLLECTIVES; which++) {
        test_context("collective %d", which);
        MPI_Barrier(WORLD);
        if (world_rank > 0)
            await_turn();
        MPI_Request request = start_collective(which, kept);
        if (!is_last) {
            give_turn(processes[world_rank + 1]);
            await_turn();
        }
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        for (int rank = 0; is_last && rank < world_rank; rank++)
            give_turn(processes[rank]);
        for (int i = 0; i < ITEMS; i++)
            CHECK_EQUAL(got[i], expected(which, i));
    }
    MPI_Barrier(copy);
    MPI_Comm_free(&copy);
    MPI_Request_free(&kept);
}

const struct test_case test_cases[] = {
    TEST_BACKGROUND(a_receiver_does_not_wait_for_a_sender_that_is_away, 2),
    TEST_BACKGROUND(short_sends_behind_a_full_ring_leave_while_the_sender_is_away, 2),
    TEST_BACKGROUND(a_sender_does_not_wait_for_a_receiver_that_is_away, 2),
    TEST_BACKGROUND(long_messages_cross_while_both_ranks_are_away, 2),
    TEST_BACKGROUND(partitions_arrive_while_both_ranks_are_away, 2),
    TEST_BACKGROUND(collectives_end_while_all_ranks_but_one_are_away, 5),
    {0},
};
