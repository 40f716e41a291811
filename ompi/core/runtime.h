/* The state of MPI in this process. Written only by MPI_Init and MPI_Finalize. */
#ifndef TERN_OMPI_CORE_RUNTIME_H
#define TERN_OMPI_CORE_RUNTIME_H

#include "opal/job/job.h"
#include "pml/pml.h"

enum runtime_phase { RUNTIME_UNSTARTED, RUNTIME_RUNNING, RUNTIME_FINALIZED };

struct runtime {
    _Atomic enum runtime_phase phase;
    bool threaded; /* MPI_THREAD_MULTIPLE: locks and atomic counts are needed */
    struct pml *engine;
    struct job *job;
};

extern struct runtime runtime;

static inline bool runtime_is_running(void)
{
    return atomic_load_explicit(&runtime.phase, memory_order_relaxed) == RUNTIME_RUNNING;
}

#endif
