/* The state of MPI in this process. Only ompi/runtime/ writes it. */
#ifndef TERN_OMPI_CORE_STATE_H
#define TERN_OMPI_CORE_STATE_H

#include "ompi/core/params.h"
#include "opal/job/job.h"
#include "pml/pml.h"

enum runtime_phase { RUNTIME_UNSTARTED, RUNTIME_RUNNING, RUNTIME_FINALIZED };

struct runtime {
    _Atomic enum runtime_phase phase; /* running while the world model or any session is */
    _Atomic enum runtime_phase world; /* of the world model alone */
    bool threaded; /* threads may call at once: locks and atomic counts are needed */
    struct pml *engine;
    struct job *job;
    struct library_settings settings;
};

extern struct runtime runtime;

/* For MPI_T: parses and installs the user's rules for a collective. ompi/coll/ sets it while MPI is
 * running, unless several threads may be in collectives, which read the rules without a lock. */
extern enum tern_status (*replace_coll_rules)(enum collective_kind collective, const char *text);

static inline bool runtime_is_running(void)
{
    return atomic_load_explicit(&runtime.phase, memory_order_relaxed) == RUNTIME_RUNNING;
}

/* For a message, while the world model is not running. */
static inline const char *runtime_outside_world(void)
{
    return runtime.world == RUNTIME_UNSTARTED ? "before MPI_Init" : "after MPI_Finalize";
}

/* This process's index in the engine's process table. */
static inline uint32_t runtime_own_process(void)
{
    return runtime.job->exchange.rank;
}

/* Whether a process is of another job. */
static inline bool runtime_is_foreign(uint32_t process)
{
    return process >= runtime.job->exchange.size;
}

/* "world rank 3", for a message. */
struct process_name {
    char text[32];
};
COLD struct process_name runtime_name_of(uint32_t process);

#endif
