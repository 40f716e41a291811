/* A running job: its ranks, and how it ends. The first failure decides mpirun's exit status and is
 * the only one reported, as later ones are usually its consequences. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_LAUNCH_H
#define TERN_OMPI_TOOLS_LAUNCHER_LAUNCH_H

#include "ompi/tools/launcher/rank_socket.h"
#include "ompi/tools/launcher/streams.h"
#include "opal/util/list.h"

struct launch {
    struct options options;
    struct streams streams;
    struct rank *ranks;
    uint32_t running, fencing;
    /* The server's keys and values, for ranks that have joined an even and an odd number of times.
     */
    void *stores[2];
    const struct rank *first_exited; /* no fence can complete after a rank has exited */
    struct rank_name unfinalized;    /* the first that exited with 0 but without MPI_Finalize */
    struct link children;            /* the jobs that the ranks have spawned */
    uint32_t child_count;
    pid_t pid;            /* mpirun's own */
    sigset_t signal_mask; /* that mpirun began with */
    int uplink;           /* to the mpirun whose rank has spawned this job; else -1 */
    bool has_adopted;     /* the one rank is not mpirun's child, but started mpirun */
    int adopted_exit;     /* a pidfd of that rank; else -1 */
    bool failed, ending;
    bool interrupted; /* by a signal or the timeout, so mpirun should exit soon */
    int status;
    /* On the monotonic clock; 0 for never. */
    uint64_t time_out_at, give_up_at, kill_at;
};

struct rank_name launch_name(const struct launch *launch, const struct rank *rank);

/* Records a failure that lets the ranks go on. */
PRINTF_LIKE(3, 4) void launch_record(struct launch *launch, int status, const char *format, ...);

/* Asks all ranks and spawned jobs to end. Those that don't are soon killed. */
void launch_end(struct launch *launch);

/* Does both. */
PRINTF_LIKE(3, 4) void launch_fail(struct launch *launch, int status, const char *format, ...);

/* Notes that a rank has exited with 0 but without MPI_Finalize. Some programs never finalize, and
 * that is harmless if every rank is about to end. */
void launch_miss_finalize(struct launch *launch, struct rank_name name);

/* Forwards a signal to the ranks and to the spawned jobs. */
void launch_signal(const struct launch *launch, int signal);

/* `wait_status` is waitpid's. */
void launch_rank_exited(struct launch *launch, const struct rank *rank, pid_t pid, int wait_status);

/* Ends the job if some rank waits in a fence that another can never reach. */
void launch_check_fence(struct launch *launch);

/* Acts on the deadlines that have passed. Returns the milliseconds to the next, or -1. */
int launch_check_deadlines(struct launch *launch);

#endif
