/* What the other ranks see when the last one dies, or is cut off. Each prints "survived" at the
 * end, as the launcher's status cannot tell. With TERN_TEST_CUT set, the last rank runs that
 * command and lingers instead of dying. */
#include "test/support/harness.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LARGE = 16 << 20 };
static char buffer[LARGE];

static int victim(void)
{
    return world_size - 1;
}

static void meet_fate(void)
{
    const char *cut = getenv("TERN_TEST_CUT");
    if (world_rank != victim())
        return;
    usleep(100000);
    if (!cut)
        raise(SIGKILL);
    CHECK_EQUAL(system(cut), 0); // NOLINT(cert-env33-c)
    for (;;)
        pause();
}

static void names_the_victim(int code)
{
    char text[MPI_MAX_ERROR_STRING], wanted[32];
    MPI_Error_string(code, text, &(int){0});
    snprintf(wanted, sizeof wanted, "rank %d on ", victim());
    CHECK(strstr(text, wanted), "the message is: %s", text);
}

#define CHECK_LOST(call) names_the_victim(CHECK_CLASS(call, MPI_ERR_PROC_ABORTED))

static void survive(void)
{
    int finalized;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK(MPI_Finalize() != MPI_SUCCESS, "MPI_Finalize missed the loss");
    MPI_Finalized(&finalized);
    CHECK_EQUAL(finalized, 1);
    puts("survived");
    fflush(stdout);
}

static void a_receive_fails(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    meet_fate();
    CHECK_LOST(MPI_Recv(buffer, 8, MPI_BYTE, victim(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    CHECK_LOST(MPI_Recv(buffer, 8, MPI_BYTE, victim(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    CHECK_LOST(MPI_Send(buffer, 8, MPI_BYTE, victim(), 0, MPI_COMM_WORLD));
    survive();
}

static void a_receive_from_a_stranger_fails(void)
{
    meet_fate();
    CHECK_LOST(MPI_Recv(buffer, 8, MPI_BYTE, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    survive();
}

static void a_probe_fails(void)
{
    meet_fate();
    CHECK_LOST(MPI_Probe(victim(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    survive();
}

static int poll_until_done(MPI_Request *request)
{
    int code = MPI_SUCCESS;
    for (int done = 0; !done && code == MPI_SUCCESS; usleep(1000))
        code = MPI_Test(request, &done, MPI_STATUS_IGNORE);
    return code;
}

static void a_polled_send_fails(void)
{
    MPI_Request request;
    MPI_Barrier(MPI_COMM_WORLD);
    meet_fate();
    MPI_Isend(buffer, LARGE, MPI_BYTE, victim(), 0, MPI_COMM_WORLD, &request);
    CHECK_LOST(poll_until_done(&request));
    survive();
}

static int flood(void)
{
    int code = MPI_SUCCESS;
    while (code == MPI_SUCCESS)
        code = MPI_Send(buffer, 1000, MPI_BYTE, victim(), 0, MPI_COMM_WORLD);
    return code;
}

static void a_flood_fails(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    meet_fate();
    CHECK_LOST(flood());
    survive();
}

/* The short message was delivered, but the long one only announced. */
static void only_what_arrived_whole_is_received(void)
{
    MPI_Request request;
    int value = world_rank;
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == victim()) {
        MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
        MPI_Isend(buffer, LARGE, MPI_BYTE, 0, 1, MPI_COMM_WORLD, &request);
    }
    meet_fate();
    usleep(500000);
    CHECK_LOST(MPI_Recv(buffer, LARGE, MPI_BYTE, victim(), 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    MPI_Recv(&value, 1, MPI_INT, victim(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK_EQUAL(value, victim());
    survive();
}

static void collectives_fail_everywhere_and_the_others_go_on(void)
{
    MPI_Comm others;
    int sum = 0, one = 1;
    MPI_Comm_split(MPI_COMM_WORLD, world_rank == victim(), 0, &others);
    meet_fate();
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK(MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD), "the sum is %d", sum);
    CHECK(MPI_Barrier(MPI_COMM_WORLD), "a barrier was passed without a member");
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, others);
    CHECK_EQUAL(sum, world_size - 1);
    MPI_Comm_free(&others);
    survive();
}

/* Run with a short btl_base_timeout. The flood fills every buffer, and shuts TCP's window. */
static void a_busy_peer_is_not_lost(void)
{
    enum { MESSAGES = 20000 };
    if (world_rank == 1)
        sleep(5);
    for (int i = 0; i < MESSAGES; i++)
        if (world_rank == 0)
            MPI_Send(buffer, 1000, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        else
            MPI_Recv(buffer, 1000, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

const struct test_case test_cases[] = {
    TEST(a_receive_fails, 2),
    TEST(a_receive_from_a_stranger_fails, 2),
    TEST(a_probe_fails, 2),
    TEST(a_polled_send_fails, 2),
    TEST(a_flood_fails, 2),
    TEST(only_what_arrived_whole_is_received, 2),
    TEST(collectives_fail_everywhere_and_the_others_go_on, 5),
    TEST(a_busy_peer_is_not_lost, 2),
    {0},
};
