#include "ompi/construct/farewell.h"

#include "ompi/core/api.h"
#include "ompi/request/request.h"

static atomic_int pending[2]; /* of sessions, and of the world model */

static void end_farewell(void *count, int error)
{
    (void)error;
    if (--*(atomic_int *)count == 0)
        pml_wake_waiters(runtime.engine);
}

/* Without memory for it, the others see this process end as they would a lost one. */
static void start(struct comm *comm)
{
    MPI_Request barrier;
    if (atomic_exchange(&comm->has_said_farewell, true) ||
        api_ibarrier((MPI_Comm)comm, &barrier) != MPI_SUCCESS)
        return;
    atomic_int *count = &pending[comm->session == &world_model];
    ++*count;
    request_detach(request_of(barrier), end_farewell, count);
}

void farewell_start_once_unused(struct comm *comm)
{
    if (comm_is_mixed(comm))
        comm->on_unused = start;
}

enum { BATCH = 64 };

struct search {
    const struct session *session;
    size_t count;
    struct comm *found[BATCH];
};

static void look_at(struct comm *comm, void *argument)
{
    struct search *search = argument;
    if (search->count < BATCH && (!comm->freed || comm->on_unused) && !comm->has_said_farewell &&
        comm_is_mixed(comm) && (!search->session || comm->session == search->session) &&
        object_try_retain(&comm->object))
        search->found[search->count++] = comm;
}

/* In batches, as the list of communicators is locked while it is searched. */
void farewell_start_all(const struct session *session)
{
    for (struct search search = {session, BATCH, {0}}; search.count == BATCH;) {
        search.count = 0;
        comm_each(look_at, &search);
        for (size_t i = 0; i < search.count; i++) {
            start(search.found[i]);
            comm_release(search.found[i]);
        }
    }
}

static bool is_zero(const void *count)
{
    return *(const atomic_int *)count == 0;
}

void farewell_await(bool of_world_model_only)
{
    for (size_t i = of_world_model_only; i < LENGTH_OF(pending); i++)
        if (pending[i])
            pml_wait_until(runtime.engine, is_zero, &pending[i]);
}
