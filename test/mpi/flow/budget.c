/* Tiny messages to a rank that is past its budget for unexpected messages. */
#include "test/support/message.h"
#include "test/support/turns.h"

#include <stdlib.h>

enum { CREDITS = 256, HELD = 1, TINY = 2, BACKLOG = 3 };

/* Rank 1 holds a message that it does not receive until the end. Rank 0 is then throttled, and
 * has all its credits: in a barrier it might have spent one. */
static void start_past_the_budget(void)
{
    setenv("TERN_MCA_pml_ob1_unexpected_budget", "1k", 1);
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &world_rank);
    if (world_rank == 0) {
        send_stamped(4 * KIB, 0, 1, HELD);
        MPI_Recv(NULL, 0, MPI_BYTE, 1, HELD, WORLD, MPI_STATUS_IGNORE);
    } else {
        MPI_Probe(0, HELD, WORLD, MPI_STATUS_IGNORE);
        MPI_Send(NULL, 0, MPI_BYTE, 0, HELD, WORLD);
    }
}

static void end(void)
{
    if (world_rank == 1)
        receive_stamped(4 * KIB, 0, 0, HELD);
    MPI_Finalize();
}

/* The receiver is outside MPI during each burst, so no send can have waited for an ack. The bursts
 * add up to many times the sender's credits. */
static void send_bursts(int burst)
{
    enum { BURSTS = 20 };
    for (int first = 0; first < BURSTS * burst; first += burst) {
        const pid_t peer = begin_turns();
        if (world_rank == 0) {
            for (int i = first; i < first + burst; i++)
                send_stamped(8, i, 1, TINY);
            give_turn(peer);
        } else {
            await_turn();
            for (int i = first; i < first + burst; i++)
                receive_stamped(8, i, 0, TINY);
        }
    }
}

static void tiny_messages_need_no_ack_each(void)
{
    start_past_the_budget();
    send_bursts(CREDITS / 2);
    end();
}

static void tiny_messages_that_nobody_receives_stop_their_sender(void)
{
    enum { SENDS = 4 * CREDITS };
    static MPI_Request sends[SENDS];
    static int values[SENDS], which[SENDS];
    start_past_the_budget();
    for (int i = 0; world_rank == 0 && i < SENDS; i++) {
        values[i] = i;
        MPI_Isend(&values[i], 1, MPI_INT, 1, TINY, WORLD, &sends[i]);
    }
    MPI_Barrier(WORLD);
    if (world_rank == 0) {
        int done;
        MPI_Testsome(SENDS, sends, &done, which, MPI_STATUSES_IGNORE);
        CHECK(done <= CREDITS, "%d sends were let go", done);
    }
    MPI_Barrier(WORLD);
    for (int i = 0, value; world_rank == 1 && i < SENDS; i++) {
        MPI_Recv(&value, 1, MPI_INT, 0, TINY, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQUAL(value, i);
    }
    if (world_rank == 0)
        MPI_Waitall(SENDS, sends, MPI_STATUSES_IGNORE);
    end();
}

/* The unreceived backlog holds all the credits. Each later message earns one by a round trip. */
static void tiny_messages_are_cheap_behind_a_backlog_of_tiny_ones(void)
{
    start_past_the_budget();
    for (int i = 0; i < 2 * CREDITS; i++)
        if (world_rank == 0)
            send_stamped(8, i, 1, i < CREDITS ? BACKLOG : TINY);
        else if (i >= CREDITS)
            receive_stamped(8, i, 0, TINY);
    send_bursts(CREDITS / 4);
    for (int i = 0; world_rank == 1 && i < CREDITS; i++)
        receive_stamped(8, i, 0, BACKLOG);
    end();
}

static void earned_credits_do_not_let_a_backlog_grow_for_ever(void)
{
    enum { SENDS = 16 * CREDITS };
    static MPI_Request sends[SENDS];
    static int which[SENDS];
    start_past_the_budget();
    for (int i = 0; i < SENDS; i++)
        if (world_rank == 0) {
            MPI_Isend(NULL, 0, MPI_BYTE, 1, BACKLOG, WORLD, &sends[i]);
            MPI_Ssend(NULL, 0, MPI_BYTE, 1, TINY, WORLD);
        } else {
            MPI_Recv(NULL, 0, MPI_BYTE, 0, TINY, WORLD, MPI_STATUS_IGNORE);
        }
    int done = 0;
    if (world_rank == 0)
        MPI_Testsome(SENDS, sends, &done, which, MPI_STATUSES_IGNORE);
    CHECK(done <= 6 * CREDITS, "%d sends were let go", done);
    MPI_Barrier(WORLD);
    for (int i = 0; world_rank == 1 && i < SENDS; i++)
        MPI_Recv(NULL, 0, MPI_BYTE, 0, BACKLOG, WORLD, MPI_STATUS_IGNORE);
    if (world_rank == 0)
        MPI_Waitall(SENDS, sends, MPI_STATUSES_IGNORE);
    end();
}

const struct test_case test_cases[] = {
    TEST_BARE(earned_credits_do_not_let_a_backlog_grow_for_ever, 2),
    TEST_BARE(tiny_messages_are_cheap_behind_a_backlog_of_tiny_ones, 2),
    TEST_BARE(tiny_messages_need_no_ack_each, 2),
    TEST_BARE(tiny_messages_that_nobody_receives_stop_their_sender, 2),
    {0},
};
