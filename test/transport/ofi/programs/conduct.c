/* How the transport treats its process, and peers that are absent, silent or cut off. The cases
 * on faults need btl_base_timeout=3. */
#include "test/support/message.h"
#include "test/support/turns.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { TIMEOUT = 3, SLACK = 2, CLASSIC_SIGNALS = 32, CODE_BYTES = 16 };

/* ---- The process ---- */

static const char *const hookable[] = {"mmap", "munmap", "mremap", "madvise", "brk", "shmdt"};

struct snapshot {
    void (*handlers[CLASSIC_SIGNALS])(int);
    int blocked[CLASSIC_SIGNALS];
    unsigned char code[LENGTH(hookable)][CODE_BYTES];
};

static void take_snapshot(struct snapshot *snapshot)
{
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    for (int signal = 1; signal < CLASSIC_SIGNALS; signal++) {
        struct sigaction action;
        sigaction(signal, NULL, &action);
        snapshot->handlers[signal] = action.sa_handler;
        snapshot->blocked[signal] = sigismember(&blocked, signal);
    }
    for (int i = 0; i < LENGTH(hookable); i++)
        memcpy(snapshot->code[i], dlsym(RTLD_DEFAULT, hookable[i]), CODE_BYTES);
}

static void check_unchanged(const struct snapshot *before)
{
    struct snapshot now;
    take_snapshot(&now);
    for (int signal = 1; signal < CLASSIC_SIGNALS; signal++) {
        CHECK(now.handlers[signal] == before->handlers[signal], "signal %d", signal);
        CHECK(now.blocked[signal] == before->blocked[signal], "signal %d", signal);
    }
    for (int i = 0; i < LENGTH(hookable); i++)
        CHECK(memcmp(now.code[i], before->code[i], CODE_BYTES) == 0, "%s is patched", hookable[i]);
}

static size_t count_variables(void)
{
    size_t count = 0;
    for (char **variable = environ; *variable; variable++)
        count += strncmp(*variable, "FI_", 3) == 0 || strstr(*variable, "_NO_");
    return count;
}

static void the_process_is_left_as_it_was(void)
{
    struct snapshot before;
    signal(SIGTERM, _exit);
    take_snapshot(&before);
    const size_t variables = count_variables();

    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &world_rank);
    if (world_rank == 0)
        send_stamped(MIB, 0, 1, 0);
    else
        receive_stamped(MIB, 0, 0, 0);
    check_unchanged(&before);
    CHECK_EQUAL(count_variables(), variables);
    MPI_Finalize();
    check_unchanged(&before);
}

/* ---- Absence ---- */

static double processor_seconds(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

/* The first message needs a connection, which has to be made with its sender outside MPI. */
static void an_absent_rank_is_awaited_asleep(void)
{
    int process = getpid();
    const double began = processor_seconds();
    if (world_rank == 1) {
        turn_has_come((struct timespec){0});
        MPI_Send(&process, 1, MPI_INT, 0, 0, WORLD);
        await_turn();
        sleep(TIMEOUT + 1);
        receive_stamped(MIB, 0, 0, 1);
    } else {
        MPI_Recv(&process, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
        give_turn(process);
        send_stamped(MIB, 0, 1, 1);
    }
    const double used = processor_seconds() - began;
    CHECK(used < TIMEOUT / 4.0, "waiting took %.2f s of a processor", used);
}

/* ---- Faults ---- */

static void check_fails_in_time(MPI_Request *request)
{
    const double began = MPI_Wtime();
    test_expect_error();
    CHECK(MPI_Wait(request, MPI_STATUS_IGNORE) != MPI_SUCCESS, "the operation succeeded");
    CHECK(MPI_Wtime() - began < TIMEOUT + SLACK, "it took %.1f s", MPI_Wtime() - began);
}

/* MPI_Finalize cannot succeed, and the launcher ends the job when the first rank goes. */
static _Noreturn void end_together(pid_t peer)
{
    char left_by_shm[64];
    snprintf(left_by_shm, sizeof left_by_shm, "/dev/shm/%d:%d:0", (int)getpid(), (int)getuid());
    unlink(left_by_shm);
    puts("as expected");
    fflush(stdout);
    give_turn(peer);
    await_turn();
    _exit(EXIT_SUCCESS);
}

static pid_t meet(void)
{
    int self = getpid(), peer;
    turn_has_come((struct timespec){0});
    MPI_Sendrecv(&self, 1, MPI_INT, 1 - world_rank, 0, &peer, 1, MPI_INT, 1 - world_rank, 0, WORLD,
                 MPI_STATUS_IGNORE);
    return peer;
}

/* A stopped process is as silent as a dead one, and the launcher lets the job go on. */
static void a_silent_rank_is_lost(void)
{
    const pid_t peer = meet();
    MPI_Request request;
    MPI_Irecv(NULL, 0, MPI_BYTE, 1 - world_rank, 1, WORLD, &request);
    if (world_rank == 1) {
        await_turn();
        raise(SIGSTOP);
    } else {
        give_turn(peer);
    }
    check_fails_in_time(&request);
    if (world_rank == 0)
        kill(peer, SIGCONT);
    end_together(peer);
}

static void shell(const char *command)
{
    CHECK(system(command) == 0, "%s failed", command);
}

/* Under twohost only. The link is slow, so that it goes with reads or writes under way. When it
 * returns, they must not resume in a buffer that the program has got back. */
static void a_lost_link_ends_a_transfer(void)
{
    enum { BYTES = 32 * MIB, PATTERN = 0x5a };
    CHECK(getenv("TWOHOST_B"), "this changes the network, so it runs only under twohost");
    shell("tc qdisc add dev eth0 root tbf rate 20mbit burst 32k latency 50ms");
    const pid_t peer = meet();
    unsigned char *data = test_alloc(BYTES);
    MPI_Request request;
    if (world_rank == 1) {
        memset(data, 1, BYTES);
        MPI_Isend(data, BYTES, MPI_BYTE, 0, 1, WORLD, &request);
    } else {
        MPI_Irecv(data, BYTES, MPI_BYTE, 1, 1, WORLD, &request);
        for (int done; !*(volatile unsigned char *)data;)
            MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        shell("tc qdisc replace dev eth0 root pfifo limit 0");
    }
    check_fails_in_time(&request);
    if (world_rank == 0) {
        memset(data, PATTERN, BYTES);
        shell("tc qdisc del dev eth0 root");
        sleep(TIMEOUT + 1);
        for (size_t i = 0; i < BYTES; i++)
            CHECK(data[i] == PATTERN, "byte %zu was written after the receive had failed", i);
    }
    end_together(peer);
}

const struct test_case test_cases[] = {
    TEST_BARE(the_process_is_left_as_it_was, 2),
    TEST(an_absent_rank_is_awaited_asleep, 2),
    TEST(a_silent_rank_is_lost, 2),
    TEST(a_lost_link_ends_a_transfer, 2),
    {0},
};
