/* opal_progress drives the engine, and a blocking call drives opal_progress.
 *
 * A blocking call first polls the engine directly, which is quicker, and then waits in
 * ompi_request_wait. So Open MPI decides when to yield, and no thread sleeps in the engine, where
 * Open MPI's collectives and one-sided calls could not wake it. */
#include "contrib/openmpi/request.h"

enum { POLLS_PER_HOST_TURN = 32, MOST_IDLE_POLLS = 1024 };

FLATTEN int adapter_progress(void)
{
    return LIKELY(adapter.engine) && pml_drain(adapter.engine, NULL, NULL);
}

static void wake_waiter(struct pml_request *done)
{
    request_complete(CONTAINER_OF(done, struct request, engine));
}

/* In ompi_request_wait one thread polls, and the others sleep. */
static NOINLINE void wait_in_host(struct request *request, ompi_communicator_t *comm)
{
    ompi_request_t *host = &request->host;
    /* Persistent, so that the wait does not free it. */
    *host = (ompi_request_t){.req_type = OMPI_REQUEST_PML,
                             .req_complete = REQUEST_PENDING,
                             .req_state = OMPI_REQUEST_ACTIVE,
                             .req_persistent = true,
                             .req_mpi_object.comm = comm};
    if (pml_when_done(adapter.engine, &request->engine, wake_waiter))
        ompi_request_wait(&host, MPI_STATUS_IGNORE);
}

/* The count carries over from call to call, so that many short waits also reach opal_progress.
 * Threads may lose updates to it, which is harmless. */
static bool is_hosts_turn(void)
{
    static atomic_uint polls;
    unsigned count = atomic_load_explicit(&polls, memory_order_relaxed) + 1;
    atomic_store_explicit(&polls, count, memory_order_relaxed);
    return count % POLLS_PER_HOST_TURN == 0;
}

FLATTEN void request_wait(struct request *request, ompi_communicator_t *comm)
{
    static atomic_int waiters;
    bool crowded = adapter_add(&waiters, 1) > 1 || opal_progress_yield_when_idle;
    for (unsigned idle = 0; !pml_is_done(&request->engine);) {
        if (UNLIKELY(is_hosts_turn()))
            opal_progress();
        else if (pml_progress(adapter.engine))
            idle = 0;
        else if (UNLIKELY(crowded || ++idle > MOST_IDLE_POLLS))
            wait_in_host(request, comm);
        else
            cpu_relax();
    }
    adapter_add(&waiters, -1);
}
