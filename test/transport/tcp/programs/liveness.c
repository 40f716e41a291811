/* What every network transport owes to a rank that is stopped, forks, or is short of descriptors.
 * Run with a btl_base_timeout of 2. Rank 0 prints "passed", as the launcher's status cannot tell
 * where a rank dies. */
#include "test/support/turns.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum { TIMEOUT = 2, LARGE = 4 << 20, DESCRIPTORS = 256 };
static char buffer[LARGE];

static void pass(void)
{
    if (world_rank == 0)
        puts("passed");
    fflush(stdout);
}

static void swap(int bytes)
{
    MPI_Sendrecv_replace(buffer, bytes, MPI_BYTE, !world_rank, 0, !world_rank, 0, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
}

static void stop_as_at_a_breakpoint(void)
{
    const pid_t rank = getpid(), debugger = fork();
    if (debugger == 0) {
        kill(rank, SIGSTOP);
        sleep(2 * TIMEOUT + 1);
        _exit(kill(rank, SIGCONT));
    }
    waitpid(debugger, NULL, 0);
}

static void be_stopped_before_first_contact(int stopped)
{
    if (world_rank == stopped)
        stop_as_at_a_breakpoint();
    swap(1);
    MPI_Finalize();
    pass();
}

/* The lower rank of a pair decides which of their connections count. */
static void the_lower_rank_is_stopped_before_first_contact(void)
{
    be_stopped_before_first_contact(0);
}

static void the_higher_rank_is_stopped_before_first_contact(void)
{
    be_stopped_before_first_contact(1);
}

static void a_rank_is_stopped_with_messages_under_way(void)
{
    enum { MESSAGES = 1000 };
    swap(LARGE);
    if (world_rank == 1)
        stop_as_at_a_breakpoint();
    for (int i = 0; i < MESSAGES; i++)
        if (world_rank == 0)
            MPI_Send(buffer, 8000, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        else
            MPI_Recv(buffer, 8000, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    swap(LARGE);
    MPI_Finalize();
    pass();
}

static void die_and_leave_a_child(void)
{
    const pid_t shell = getppid();
    if (world_rank == 1 && fork() == 0) {
        while (kill(shell, 0) == 0)
            usleep(100000);
        _exit(0);
    }
    if (world_rank == 1)
        raise(SIGKILL);
    CHECK_CLASS(MPI_Recv(NULL, 0, MPI_BYTE, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE),
                MPI_ERR_PROC_ABORTED);
    pass();
    _exit(0);
}

static void a_child_does_not_hide_the_death_of_an_unconnected_rank(void)
{
    die_and_leave_a_child();
}

static void a_child_does_not_hide_the_death_of_a_connected_rank(void)
{
    if (world_rank == 0)
        usleep(100000);
    swap(1);
    if (world_rank == 0)
        MPI_Ssend(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    else
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    die_and_leave_a_child();
}

static int find_inheritable(const bool was_open[DESCRIPTORS])
{
    for (int descriptor = 0; descriptor < DESCRIPTORS; descriptor++)
        if (!was_open[descriptor] && fcntl(descriptor, F_GETFD) == 0)
            return descriptor;
    return -1;
}

static void no_descriptor_is_left_to_other_programs(void)
{
    bool was_open[DESCRIPTORS];
    for (int descriptor = 0; descriptor < DESCRIPTORS; descriptor++)
        was_open[descriptor] = fcntl(descriptor, F_GETFD) >= 0;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    swap(LARGE);
    /* A library's new sockets are found a little later. */
    for (int i = 0, found; i < 1000 && find_inheritable(was_open) >= 0; i++, usleep(10000))
        MPI_Iprobe(!world_rank, 1, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    CHECK_EQUAL(find_inheritable(was_open), -1);
    MPI_Finalize();
    pass();
}

static void use_up_descriptors(bool for_good)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit = (struct rlimit){DESCRIPTORS, for_good ? DESCRIPTORS : limit.rlim_max};
    CHECK_EQUAL(setrlimit(RLIMIT_NOFILE, &limit), 0);
    while (dup(STDIN_FILENO) >= 0)
        continue;
}

static void the_soft_limit_on_descriptors_is_raised(void)
{
    use_up_descriptors(false);
    swap(LARGE);
    pass();
}

static void the_hard_limit_on_descriptors_is_named(void)
{
    if (world_rank == 1)
        pause();
    use_up_descriptors(true);
    CHECK_CLASS(MPI_Ssend(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD), MPI_ERR_PROC_ABORTED);
    pass();
    _exit(0);
}

/* tcp takes the message before it has a connection, which it then cannot make. */
static void a_first_send_fails_at_the_hard_limit_on_descriptors(void)
{
    if (world_rank == 1)
        pause();
    use_up_descriptors(true);
    CHECK_CLASS(MPI_Send(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD), MPI_ERR_PROC_ABORTED);
    pass();
    _exit(0);
}

/* Rank 1 has sent every acknowledgement before rank 0 looks. */
static void a_few_tests_see_all_that_has_come(void)
{
    enum { MESSAGES = 25 };
    MPI_Request requests[MESSAGES];
    const pid_t peer = begin_turns();
    if (world_rank == 1) {
        await_turn();
        for (int i = 0; i < MESSAGES; i++)
            MPI_Recv(NULL, 0, MPI_BYTE, 0, i, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        give_turn(peer);
        return;
    }
    for (int i = 0; i < MESSAGES; i++)
        MPI_Issend(NULL, 0, MPI_BYTE, 1, i, MPI_COMM_WORLD, &requests[i]);
    give_turn(peer);
    await_turn();
    int calls = 0;
    for (int done = 0; !done; calls++, usleep(100000))
        MPI_Testall(MESSAGES, requests, &done, MPI_STATUSES_IGNORE);
    CHECK(calls < MESSAGES / 3, "it took %d calls", calls);
    pass();
}

const struct test_case test_cases[] = {
    TEST(the_lower_rank_is_stopped_before_first_contact, 2),
    TEST(the_higher_rank_is_stopped_before_first_contact, 2),
    TEST(a_rank_is_stopped_with_messages_under_way, 2),
    TEST(a_child_does_not_hide_the_death_of_an_unconnected_rank, 2),
    TEST(a_child_does_not_hide_the_death_of_a_connected_rank, 2),
    TEST_BARE(no_descriptor_is_left_to_other_programs, 2),
    TEST(the_soft_limit_on_descriptors_is_raised, 2),
    TEST(the_hard_limit_on_descriptors_is_named, 2),
    TEST(a_first_send_fails_at_the_hard_limit_on_descriptors, 2),
    TEST(a_few_tests_see_all_that_has_come, 2),
    {0},
};
