/* One test or probe handles all that is ready. Rank 1 does its part while rank 0 is outside MPI,
 * and rank 0 then gets a single call. */
#include "test/support/message.h"
#include "test/support/turns.h"

enum { MESSAGES = 200, LAST = MESSAGES - 1, TAGS = 100 };
static MPI_Request requests[MESSAGES];
static int values[MESSAGES];

static void post_sends(void)
{
    for (int i = 0; i < MESSAGES; i++)
        MPI_Issend(&values[i], 1, MPI_INT, 1, TAGS + i, WORLD, &requests[i]);
}

static void post_receives(void)
{
    for (int i = 0; i < MESSAGES; i++)
        MPI_Irecv(&values[i], 1, MPI_INT, 1, TAGS + i, WORLD, &requests[i]);
}

static void post_nothing(void)
{
    for (int i = 0; i < MESSAGES; i++)
        requests[i] = MPI_REQUEST_NULL;
}

static void receive_all(void)
{
    for (int i = 0; i < MESSAGES; i++)
        MPI_Recv(&values[i], 1, MPI_INT, 1 - world_rank, TAGS + i, WORLD, MPI_STATUS_IGNORE);
}

static void send_all(void)
{
    for (int i = 0; i < MESSAGES; i++)
        MPI_Send(&i, 1, MPI_INT, 0, TAGS + i, WORLD);
}

static void play(void (*post)(void), void (*answer)(void), void (*call_once)(void))
{
    if (world_rank == 0)
        post();
    const pid_t peer = begin_turns();
    if (world_rank == 0) {
        give_turn(peer);
        await_turn();
        call_once();
        MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
    } else {
        await_turn();
        answer();
        /* A transport may hold packets back for a moment, to send them together. */
        for (int i = 0, found; i < 10; i++, usleep(1000))
            MPI_Iprobe(0, TAGS + MESSAGES, WORLD, &found, MPI_STATUS_IGNORE);
        give_turn(peer);
    }
    MPI_Barrier(WORLD);
}

static void test_all(void)
{
    int done;
    MPI_Testall(MESSAGES, requests, &done, MPI_STATUSES_IGNORE);
    CHECK_EQUAL(done, 1);
}

static void test_some(void)
{
    int count, which[MESSAGES];
    MPI_Testsome(MESSAGES, requests, &count, which, MPI_STATUSES_IGNORE);
    CHECK_EQUAL(count, MESSAGES);
}

static void test_the_last(void)
{
    int done;
    MPI_Test(&requests[LAST], &done, MPI_STATUS_IGNORE);
    CHECK_EQUAL(done, 1);
}

static void test_any_of_the_last(void)
{
    int done, which;
    MPI_Testany(1, &requests[LAST], &which, &done, MPI_STATUS_IGNORE);
    CHECK_EQUAL(done, 1);
}

static void get_the_last_status(void)
{
    int done;
    MPI_Request_get_status(requests[LAST], &done, MPI_STATUS_IGNORE);
    CHECK_EQUAL(done, 1);
}

static void one_test_sees_all_that_has_finished(void)
{
    void (*const calls[])(void) = {test_all, test_some, test_the_last, test_any_of_the_last,
                                   get_the_last_status};
    for (int i = 0; i < LENGTH(calls); i++) {
        test_context("call %d on sends", i);
        play(post_sends, receive_all, calls[i]);
        test_context("call %d on receives", i);
        play(post_receives, send_all, calls[i]);
    }
}

static void probe_for_the_last(void)
{
    int found;
    MPI_Iprobe(1, TAGS + LAST, WORLD, &found, MPI_STATUS_IGNORE);
    CHECK_EQUAL(found, 1);
    receive_all();
}

/* The probe's message lies behind those of posted receives. */
static void post_all_but_the_last(void)
{
    post_nothing();
    for (int i = 0; i < LAST; i++)
        MPI_Irecv(&values[i], 1, MPI_INT, 1, TAGS + i, WORLD, &requests[i]);
}

static void take_the_last(void)
{
    int found;
    MPI_Message message;
    MPI_Improbe(MPI_ANY_SOURCE, TAGS + LAST, WORLD, &found, &message, MPI_STATUS_IGNORE);
    CHECK_EQUAL(found, 1);
    MPI_Mrecv(&values[LAST], 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    CHECK_EQUAL(values[LAST], LAST);
}

static void one_probe_sees_all_that_has_arrived(void)
{
    play(post_nothing, send_all, probe_for_the_last);
    play(post_all_but_the_last, send_all, take_the_last);
}

const struct test_case test_cases[] = {
    TEST(one_test_sees_all_that_has_finished, 2),
    TEST(one_probe_sees_all_that_has_arrived, 2),
    {0},
};
