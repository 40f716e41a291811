/* What the other ranks see when the last one dies, or is cut off. Each prints "survived" at the
 * end, as the launcher's status cannot tell. With TERN_TEST_CUT set, the last rank runs that
 * command and lingers instead of dying. */
#include "test/support/harness.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LARGE = 16 << 20 };
static char buffer[LARGE];

static bool first_is_victim;

static int victim(void)
{
    return first_is_victim ? 0 : world_size - 1;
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

static void a_receive_from_an_unconnected_peer_fails(void)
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

/* The short message was delivered, but of the long one only its RTS. */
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
    CHECK_EQUAL(MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD),
                MPI_ERR_PROC_ABORTED);
    CHECK_EQUAL(MPI_Barrier(MPI_COMM_WORLD), MPI_ERR_PROC_ABORTED);
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, others);
    CHECK_EQUAL(sum, world_size - 1);
    MPI_Comm_free(&others);
    survive();
}

static void await_loss(void)
{
    meet_fate();
    CHECK_LOST(MPI_Recv(NULL, 0, MPI_BYTE, victim(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
}

/* With several rails, the end of an idle one is seen first. */
static void its_last_messages_are_all_received(void)
{
    enum { MESSAGES = 100 };
    for (int i = 0; i < 10; i++, usleep(10000))
        MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; world_rank == victim() && i < MESSAGES; i++)
        MPI_Send(&i, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    meet_fate();
    usleep(500000);
    for (int i = 0, value; i < MESSAGES; i++) {
        MPI_Recv(&value, 1, MPI_INT, victim(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_EQUAL(value, i);
    }
    survive();
}

static void any_source_still_finds_the_others(void)
{
    await_loss();
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    for (int tag = 0; tag < 2; tag++) {
        if (world_rank == 1) {
            MPI_Recv(NULL, 0, MPI_BYTE, 0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            MPI_Send(NULL, 0, MPI_BYTE, 0, tag, MPI_COMM_WORLD);
            continue;
        }
        MPI_Send(NULL, 0, MPI_BYTE, 1, tag, MPI_COMM_WORLD);
        while (tag ? MPI_Probe(MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
                   : MPI_Recv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, tag, MPI_COMM_WORLD,
                              MPI_STATUS_IGNORE))
            usleep(1000);
    }
    survive();
}

static void *probe_in_bursts(void *stop)
{
    for (int found; !atomic_load((atomic_bool *)stop); usleep(100))
        for (int i = 0; i < 100; i++)
            MPI_Iprobe(0, 0, MPI_COMM_SELF, &found, MPI_STATUS_IGNORE);
    return NULL;
}

static void a_probe_fails_while_another_thread_probes(void)
{
    pthread_t thread;
    atomic_bool stop = false;
    meet_fate();
    pthread_create(&thread, NULL, probe_in_bursts, &stop);
    const double began = MPI_Wtime();
    CHECK_LOST(MPI_Probe(victim(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    CHECK(MPI_Wtime() - began < 15, "it took %.0f s", MPI_Wtime() - began);
    stop = true;
    pthread_join(thread, NULL);
    survive();
}

static void a_shift_goes_on_between_the_others(void)
{
    enum { BYTES = 1 << 20 };
    await_loss();
    if (world_rank == 0) {
        usleep(300000);
        buffer[BYTES - 1] = 1;
        MPI_Send(buffer, BYTES, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    } else {
        CHECK_LOST(MPI_Sendrecv(NULL, 0, MPI_BYTE, victim(), 0, buffer, BYTES, MPI_BYTE, 0, 0,
                                MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        CHECK_EQUAL(buffer[BYTES - 1], 1);
    }
    survive();
}

static void a_lost_partition_has_not_arrived(void)
{
    MPI_Request greeted, ungreeted;
    int arrived;
    if (world_rank == victim()) {
        MPI_Psend_init(buffer, 2, 8, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &greeted);
    } else {
        MPI_Precv_init(buffer, 2, 8, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &greeted);
        MPI_Precv_init(buffer, 2, 8, MPI_BYTE, 1, 1, MPI_COMM_WORLD, MPI_INFO_NULL, &ungreeted);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    await_loss();
    MPI_Request *requests[] = {&greeted, &ungreeted};
    for (int i = 0; i < 2; i++) {
        MPI_Start(requests[i]);
        CHECK_LOST(MPI_Parrived(*requests[i], 1, &arrived));
        CHECK_EQUAL(arrived, 0);
        CHECK_LOST(MPI_Wait(requests[i], MPI_STATUS_IGNORE));
        MPI_Request_free(requests[i]);
    }
    survive();
}

static void constructors_fail_everywhere(void)
{
    MPI_Comm half, inter, made;
    MPI_Group all;
    const int upper = world_rank >= 2, other_leader = upper ? 0 : 2;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_group(MPI_COMM_WORLD, &all);
    MPI_Comm_split(MPI_COMM_WORLD, upper, 0, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, other_leader, 0, &inter);
    meet_fate();
    CHECK(MPI_Comm_create_group(MPI_COMM_WORLD, all, 0, &made), "it was made");
    CHECK(MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, other_leader, 1, &made), "it was made");
    CHECK(MPI_Comm_dup(inter, &made), "it was made");
    CHECK(MPI_Intercomm_merge(inter, upper, &made), "it was made");
    CHECK(MPI_Comm_dup(MPI_COMM_WORLD, &made), "it was made");
    MPI_Group_free(&all);
    survive();
}

/* In a barrier, the others hear of each other only through rank 0. */
static void finalize_waits_for_a_slow_rank(void)
{
    MPI_Comm others;
    first_is_victim = true;
    MPI_Comm_split(MPI_COMM_WORLD, world_rank == victim(), 0, &others);
    await_loss();
    if (world_rank == 1) {
        MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
        MPI_Bsend(buffer, 1 << 20, MPI_BYTE, 2, 0, MPI_COMM_WORLD);
    } else if (world_rank == 2) {
        for (int i = 0, found; i < 250; i++, usleep(10000))
            MPI_Iprobe(MPI_ANY_SOURCE, 0, others, &found, MPI_STATUS_IGNORE);
        MPI_Recv(buffer, 1 << 20, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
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
    TEST(a_receive_from_an_unconnected_peer_fails, 2),
    TEST(a_probe_fails, 2),
    TEST(a_polled_send_fails, 2),
    TEST(a_flood_fails, 2),
    TEST(only_what_arrived_whole_is_received, 2),
    TEST(collectives_fail_everywhere_and_the_others_go_on, 5),
    TEST(its_last_messages_are_all_received, 2),
    TEST(any_source_still_finds_the_others, 3),
    TEST_THREADED(a_probe_fails_while_another_thread_probes, 2),
    TEST(a_shift_goes_on_between_the_others, 3),
    TEST(a_lost_partition_has_not_arrived, 2),
    TEST(constructors_fail_everywhere, 6),
    TEST(finalize_waits_for_a_slow_rank, 4),
    TEST(a_busy_peer_is_not_lost, 2),
    {0},
};
