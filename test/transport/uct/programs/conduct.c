/* How a job on the transport behaves as a process, and when its peer or its link is gone. The
 * cases are for test_uct.py, which gives them their transports and hosts. */
#include "test/support/harness.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { CLASSIC_SIGNALS = 32, PROLOGUE = 16, LARGE = 1 << 20, FLOOD = 4000, SMALL = 8000 };

static const char *const memory_calls[] = {"mmap", "munmap", "mremap", "madvise", "brk",
                                           "sbrk", "shmat",  "shmdt",  "malloc",  "free"};

struct snapshot {
    void (*handlers[CLASSIC_SIGNALS])(int);
    sigset_t mask;
    char prologues[sizeof memory_calls / sizeof *memory_calls][PROLOGUE];
    char ucx_variables[1024];
};

static void take_snapshot(struct snapshot *snapshot)
{
    memset(snapshot, 0, sizeof *snapshot);
    for (int signal = 1; signal < CLASSIC_SIGNALS; signal++) {
        struct sigaction action;
        sigaction(signal, NULL, &action);
        snapshot->handlers[signal] = action.sa_handler;
    }
    pthread_sigmask(SIG_BLOCK, NULL, &snapshot->mask);
    for (size_t i = 0; i < sizeof memory_calls / sizeof *memory_calls; i++)
        memcpy(snapshot->prologues[i], dlsym(RTLD_DEFAULT, memory_calls[i]), PROLOGUE);
    for (char **variable = environ; *variable; variable++) {
        size_t used = strlen(snapshot->ucx_variables);
        if (strncmp(*variable, "UCX_", 4) == 0)
            snprintf(snapshot->ucx_variables + used, sizeof snapshot->ucx_variables - used, "%s ",
                     *variable);
    }
}

static void swap(size_t bytes)
{
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    char *data = test_alloc(2 * bytes);
    MPI_Sendrecv(data, (int)bytes, MPI_BYTE, !rank, 0, data + bytes, (int)bytes, MPI_BYTE, !rank, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    free(data);
}

static void on_signal(int signal)
{
    (void)signal;
}

static void check_unchanged(const struct snapshot *before)
{
    struct snapshot now;
    take_snapshot(&now);
    CHECK(!memcmp(now.handlers, before->handlers, sizeof now.handlers), "a handler has changed");
    CHECK(!memcmp(&now.mask, &before->mask, sizeof now.mask), "the signal mask has changed");
    CHECK(!memcmp(now.prologues, before->prologues, sizeof now.prologues), "a call was patched");
    CHECK(!strcmp(now.ucx_variables, before->ucx_variables), "the environment has %s",
          now.ucx_variables);
}

static void the_process_is_left_as_it_was(void)
{
    signal(SIGHUP, on_signal);
    signal(SIGFPE, on_signal);
    setenv("UCX_MEM_EVENTS", "yes", 1);
    struct snapshot before;
    take_snapshot(&before);
    MPI_Init(NULL, NULL);
    swap(LARGE);
    CHECK(dlopen("libuct.so.0", RTLD_NOW | RTLD_NOLOAD), "UCX is not loaded");
    check_unchanged(&before);
    MPI_Finalize();
    check_unchanged(&before);
}

static double seconds_of(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* The sender first waits for a connection or for room, and then for an answer. */
static void wait_for_an_absent_peer(unsigned seconds)
{
    static char data[SMALL];
    double began = seconds_of(CLOCK_PROCESS_CPUTIME_ID);
    if (world_rank == 1)
        usleep(seconds * 500000);
    for (int i = 0; i < FLOOD; i++) {
        if (world_rank == 0)
            MPI_Send(data, SMALL, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        else
            MPI_Recv(data, SMALL, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (world_rank == 1 && i == 0)
            usleep(seconds * 1000000);
    }
    if (world_rank == 1)
        usleep(seconds * 500000);
    swap(1);
    double used = seconds_of(CLOCK_PROCESS_CPUTIME_ID) - began;
    CHECK(used < seconds * 0.25, "%.2f s of processor time while blocked", used);
}

static void a_peer_outside_mpi_is_awaited_asleep(void)
{
    wait_for_an_absent_peer(3);
}

/* Prints a line when it is ready for the fault, and another when its send has failed. */
static void a_fault_fails_the_send(void)
{
    swap(LARGE);
    if (world_rank == 1)
        pause();
    printf("ready\n");
    fflush(stdout);
    char *data = test_alloc(LARGE);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    /* Data that nobody acknowledges keeps the kernel from probing its connection. */
    MPI_Request request;
    MPI_Isend(data, LARGE, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
    int error = MPI_SUCCESS;
    for (int done = 0; !done && error == MPI_SUCCESS; usleep(10000)) {
        MPI_Send(data, 1, MPI_BYTE, 1, 1, MPI_COMM_WORLD);
        error = MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    }
    printf("%s\n", error == MPI_SUCCESS ? "succeeded" : "failed");
    fflush(stdout);
    pause();
}

const struct test_case test_cases[] = {
    TEST_BARE(the_process_is_left_as_it_was, 2),
    TEST(a_peer_outside_mpi_is_awaited_asleep, 2),
    TEST(a_fault_fails_the_send, 2),
    {0},
};
