/* Two ranks that take turns by signals, so that one works while the other is outside MPI. */
#ifndef TEST_SUPPORT_TURNS_H
#define TEST_SUPPORT_TURNS_H

#include "test/support/harness.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* For a case in which the rank that is outside MPI has something to do. */
static inline void need_background(void)
{
    const char *setting = getenv("TERN_MCA_mpi_background_progress");
    if (setting && strcmp(setting, "false") == 0)
        test_skip("background progress is off");
}

static inline bool turn_has_come(struct timespec patience)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return sigtimedwait(&signals, NULL, &patience) == SIGUSR1;
}

static inline void await_turn(void)
{
    CHECK(turn_has_come((struct timespec){.tv_sec = 20}),
          "rank %d is stuck without this rank's help", 1 - world_rank);
}

static inline void give_turn(pid_t peer)
{
    kill(peer, SIGUSR1);
}

/* Gives every rank's process id, once each is ready to be given a turn. */
static inline void gather_processes(int processes[])
{
    CHECK(!turn_has_come((struct timespec){0}), "a turn was left over");
    const int self = getpid();
    MPI_Allgather(&self, 1, MPI_INT, processes, 1, MPI_INT, MPI_COMM_WORLD);
}

/* Both ranks call this, and return with no packets pending between them. Rank 0 has the first turn,
 * and rank 1 must wait for its own. Returns the other's process id. */
static inline pid_t begin_turns(void)
{
    int processes[2];
    gather_processes(processes);
    if (world_rank == 1) {
        MPI_Ssend(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
        give_turn(processes[0]);
    } else {
        MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (int found; !turn_has_come((struct timespec){.tv_nsec = 100000});)
            MPI_Iprobe(1, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    }
    return processes[1 - world_rank];
}

#endif
