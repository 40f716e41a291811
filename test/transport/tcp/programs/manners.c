/* How the TCP transport behaves towards the program and the host. */
#include "test/support/turns.h"

#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>

static int internet_sockets(bool listening)
{
    int count = 0;
    for (int descriptor = 3; descriptor < 1024; descriptor++) {
        int family = 0, accepts = 0;
        getsockopt(descriptor, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof family});
        getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &accepts, &(socklen_t){sizeof accepts});
        count += (family == AF_INET || family == AF_INET6) && accepts == listening;
    }
    return count;
}

static void no_port_is_open(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQUAL(internet_sockets(true) + internet_sockets(false), 0);
}

static void connections_are_made_on_first_use_and_closed_at_the_end(void)
{
    CHECK_EQUAL(internet_sockets(true), 1);
    if (world_rank == 0) {
        CHECK_EQUAL(internet_sockets(false), 0);
        MPI_Ssend(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        CHECK_EQUAL(internet_sockets(false), 1);
        MPI_Send(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        MPI_Send(NULL, 0, MPI_BYTE, 2, 0, MPI_COMM_WORLD);
    } else {
        for (int i = world_rank; i < 3; i++)
            MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
    CHECK_EQUAL(internet_sockets(true) + internet_sockets(false), 0);
}

static void all_may_call_each_other_at_once(void)
{
    MPI_Request requests[8];
    for (int peer = 0; peer < world_size; peer++)
        MPI_Isend(&world_rank, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, &requests[peer]);
    for (int peer = 0, value; peer < world_size; peer++) {
        MPI_Recv(&value, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_EQUAL(value, peer);
    }
    MPI_Waitall(world_size, requests, MPI_STATUSES_IGNORE);
}

/* Run with small socket buffers, so that some of it is left behind when the sender goes. */
static void what_was_sent_needs_no_later_call(void)
{
    enum { MESSAGES = 60, BYTES = 2000 };
    static char data[BYTES];
    const pid_t peer = begin_turns();
    if (world_rank == 0) {
        for (int i = 0; i < MESSAGES; i++)
            MPI_Send(data, BYTES, MPI_BYTE, 1, i, MPI_COMM_WORLD);
        give_turn(peer);
        await_turn();
    } else {
        await_turn();
        for (int i = 0; i < MESSAGES; i++)
            MPI_Recv(data, BYTES, MPI_BYTE, 0, i, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        give_turn(peer);
    }
}

static long sleeps(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw;
}

static void a_blocked_rank_sleeps(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    const long before = sleeps();
    if (world_rank == 0)
        sleep(1);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(sleeps() > before && sleeps() - before < 100, "it slept %ld times", sleeps() - before);
}

static pid_t rank_1_by_way_of_rank_2(void)
{
    int process = getpid();
    if (world_rank != 1)
        MPI_Recv(&process, 1, MPI_INT, world_rank ? 1 : 2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (world_rank != 0)
        MPI_Send(&process, 1, MPI_INT, world_rank == 1 ? 2 : 0, 0, MPI_COMM_WORLD);
    return process;
}

/* Run with a btl_base_timeout of 2. The connection is made while rank 0 is outside MPI. */
static void a_slow_connection_survives_a_long_absence(void)
{
    const pid_t slow = rank_1_by_way_of_rank_2();
    if (world_rank == 0) {
        MPI_Request request;
        kill(slow, SIGSTOP);
        usleep(100000);
        MPI_Isend(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
        kill(slow, SIGCONT);
        usleep(3100000);
        for (int done = 0; !done;)
            MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    } else if (world_rank == 1) {
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

static void stop_process(pid_t process)
{
    char path[64], state = 0;
    snprintf(path, sizeof path, "/proc/%d/stat", (int)process);
    for (kill(process, SIGSTOP); state != 'T'; usleep(10000)) {
        FILE *file = fopen(path, "re");
        CHECK(file && fscanf(file, "%*s %*s %c", &state) == 1, "cannot read %s", path);
        fclose(file);
    }
}

enum { STOPPED = 4, EARLY = 3 };

/* Load may delay any one call, so only the quickest first send is judged. */
static void send_to_stopped_ranks(const int processes[STOPPED])
{
    const int self = getpid();
    MPI_Request requests[STOPPED * EARLY];
    double quickest = 1000;
    for (int peer = 0; peer < STOPPED; peer++) {
        stop_process(processes[peer]);
        const double began = MPI_Wtime();
        for (int i = 0; i < EARLY; i++)
            MPI_Isend(&self, 1, MPI_INT, peer + 1, i, MPI_COMM_WORLD, &requests[peer * EARLY + i]);
        const double took = MPI_Wtime() - began;
        quickest = took < quickest ? took : quickest;
    }
    for (int peer = 0; peer < STOPPED; peer++) {
        kill(processes[peer], SIGCONT);
        await_turn();
    }
    CHECK(quickest < 0.2, "the quickest took %.3f s", quickest);
    MPI_Waitall(STOPPED * EARLY, requests, MPI_STATUSES_IGNORE);
}

/* The last rank passes the process ids on, so that rank 0 is connected to no other. */
static void first_sends_neither_wait_for_a_connection_nor_need_a_later_call(void)
{
    int processes[STOPPED], process = getpid();
    const int last = STOPPED + 1;
    CHECK(!turn_has_come((struct timespec){0}), "a turn was left over");
    if (world_rank == 0) {
        MPI_Recv(processes, STOPPED, MPI_INT, last, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        send_to_stopped_ranks(processes);
    } else if (world_rank == last) {
        for (int i = 0; i < STOPPED; i++)
            MPI_Recv(&processes[i], 1, MPI_INT, i + 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Send(processes, STOPPED, MPI_INT, 0, 0, MPI_COMM_WORLD);
    } else {
        MPI_Send(&process, 1, MPI_INT, last, 0, MPI_COMM_WORLD);
        for (int i = 0; i < EARLY; i++)
            MPI_Recv(&process, 1, MPI_INT, MPI_ANY_SOURCE, i, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        give_turn(process);
    }
}

static void a_rank_sleeps_while_its_gets_wait(void)
{
    static char data[16 << 20];
    MPI_Request request;
    MPI_Barrier(MPI_COMM_WORLD);
    const long before = sleeps();
    if (world_rank == 0) {
        MPI_Isend(data, sizeof data, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
        sleep(1);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        MPI_Recv(data, sizeof data, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK(sleeps() - before < 500, "it slept %ld times", sleeps() - before);
    }
}

/* The test connects to the ports meanwhile, and then gives rank 0 a line. */
static void a_job_waits_for_its_input(void)
{
    int value = world_rank == 0 ? getchar() : 0;
    MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
    CHECK_EQUAL(value, '\n');
}

/* Under twohost only. Rank 1 takes its host off the network, which the launcher uses too. */
static int wait_across_a_dead_link(MPI_Errhandler handler)
{
    CHECK(getenv("TERN_TEST_CUT"), "there is no command that cuts the link");
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 1)
        CHECK_EQUAL(system(getenv("TERN_TEST_CUT")), 0); // NOLINT(cert-env33-c)
    return MPI_Recv(NULL, 0, MPI_BYTE, !world_rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void a_dead_link_is_fatal(void)
{
    wait_across_a_dead_link(MPI_ERRORS_ARE_FATAL);
}

static void a_dead_link_makes_the_ranks_exit(void)
{
    _exit(wait_across_a_dead_link(MPI_ERRORS_RETURN) != MPI_SUCCESS);
}

const struct test_case test_cases[] = {
    TEST(no_port_is_open, 2),
    TEST(connections_are_made_on_first_use_and_closed_at_the_end, 3),
    TEST(all_may_call_each_other_at_once, 8),
    TEST(what_was_sent_needs_no_later_call, 2),
    TEST(a_blocked_rank_sleeps, 2),
    TEST(a_slow_connection_survives_a_long_absence, 3),
    TEST(first_sends_neither_wait_for_a_connection_nor_need_a_later_call, STOPPED + 2),
    TEST(a_rank_sleeps_while_its_gets_wait, 2),
    TEST(a_job_waits_for_its_input, 2),
    TEST(a_dead_link_is_fatal, 2),
    TEST(a_dead_link_makes_the_ranks_exit, 2),
    {0},
};
