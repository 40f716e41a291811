/* A running job: its ranks, and how it ends. The first failure decides mpirun's exit status and is
 * the only one reported, as later ones are usually its consequences. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_LAUNCH_H
#define TERN_OMPI_TOOLS_LAUNCHER_LAUNCH_H

#include "ompi/tools/launcher/streams.h"
#include "opal/job/wire.h"
#include "opal/util/compiler.h"

#include <sys/types.h>

enum rank_phase {
    RANK_STARTED, /* not in MPI yet, and perhaps no MPI program */
    RANK_JOINED,
    RANK_FENCING,
    RANK_FINALIZED, /* a script may now start another MPI program */
};

struct rank {
    uint32_t number, program;
    pid_t pid; /* 0 unless running */
    enum rank_phase phase;
    uint32_t joins;
    int socket;     /* -1 once closed */
    size_t pending; /* bytes of a request that is not yet whole */
    char request[WIRE_LINE_MAX];
};

struct launch {
    struct options options;
    struct streams streams;
    struct rank *ranks;
    uint32_t running, fencing;
    void *store;                     /* the server's keys and values */
    const struct rank *first_exited; /* no fence can complete after a rank has exited */
    const struct rank *unfinalized;  /* the first that exited with 0 but without MPI_Finalize */
    bool failed, ending;
    bool interrupted; /* by a signal or the timeout, so mpirun should exit soon */
    int status;
    /* On the monotonic clock; 0 for never. */
    uint64_t time_out_at, give_up_at, kill_at;
};

/* Records a failure and asks all ranks to end. Those that don't are soon killed. */
PRINTF_LIKE(3, 4) void launch_fail(struct launch *launch, int status, const char *format, ...);

void launch_signal(const struct launch *launch, int signal);

/* `wait_status` is waitpid's. */
void launch_rank_exited(struct launch *launch, const struct rank *rank, pid_t pid, int wait_status);

/* Ends the job if some rank waits in a fence that another can never reach. */
void launch_check_fence(struct launch *launch);

/* Acts on the deadlines that have passed. Returns the milliseconds to the next, or -1. */
int launch_check_deadlines(struct launch *launch);

#endif
