#include "ompi/request/request.h"

#include "ompi/comm/comm.h"
#include "opal/sys/lock.h"
#include "opal/util/pool.h"

#include <stdlib.h>

enum { REQUESTS_PER_SLAB = 64 };

static struct pool pool;
static struct lock pool_lock;

void request_follow_thread_level(void)
{
    pool_lock.enabled = runtime.threaded;
}

void request_open(void)
{
    pool_init(&pool, sizeof(struct request), REQUESTS_PER_SLAB);
    request_follow_thread_level();
}

void request_close(void)
{
    pool_destroy(&pool);
}

static void drop_if_detached(void *item, void *unused)
{
    struct request *request = item;
    (void)unused;
    if (request->object.kind == OBJECT_REQUEST && request->detached && request->class->may_drop)
        request->class->destroy(request);
}

void request_drop_detached(void)
{
    pool_visit(&pool, drop_if_detached, NULL);
}

static void count_if_held(void *item, void *count)
{
    const struct request *request = item;
    *(size_t *)count += request->object.kind == OBJECT_REQUEST && !request->detached;
}

size_t request_count_held(void)
{
    size_t count = 0;
    pool_visit(&pool, count_if_held, &count);
    return count;
}

struct request *request_new(const struct request_class *class, struct comm *comm)
{
    lock_acquire(&pool_lock);
    struct request *request = pool_take(&pool);
    lock_release(&pool_lock);
    if (UNLIKELY(!request)) {
        status_describe("out of memory for a request");
        return NULL;
    }
    object_init(&request->object, OBJECT_REQUEST);
    request->active = request->plain = request->detached = false;
    request->class = class;
    request->comm = comm;
    request->type = NULL;
    if (comm)
        comm_retain(comm);
    return request;
}

void request_recycle(struct request *request)
{
    if (request->comm)
        comm_release(request->comm);
    object_end_as(&request->object, OBJECT_REQUEST);
    lock_acquire(&pool_lock);
    pool_give(&pool, request);
    lock_release(&pool_lock);
}

int request_destroy(struct request *request)
{
    int error = request->class->destroy ? request->class->destroy(request) : MPI_SUCCESS;
    if (request->type)
        type_release(request->type);
    request_recycle(request);
    return error;
}

int request_free_state(struct request *request)
{
    free(request->state);
    return MPI_SUCCESS;
}

void request_begin(struct request *request)
{
    request->active = true;
    request->error = MPI_SUCCESS;
    pml_begin(&request->pml);
}

void request_finish(struct request *request, int error)
{
    request->error = error;
    pml_finish(runtime.engine, &request->pml);
}

int request_report(struct request *request, MPI_Status *status)
{
    if (request->class->report)
        return request->class->report(request, status);
    status_fill(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0, request->pml.result.cancelled);
    return request->error ? error_fail(request->error, "the operation failed") : MPI_SUCCESS;
}

static void free_detached(struct pml_request *done)
{
    struct request *request = CONTAINER_OF(done, struct request, pml);
    void (*after)(void *, int) = request->after;
    void *argument = request->after_argument;
    int error = after ? request_report(request, MPI_STATUS_IGNORE) : MPI_SUCCESS;
    request_destroy(request);
    if (after)
        after(argument, error);
}

void request_detach(struct request *request, void (*after)(void *, int), void *argument)
{
    request->detached = true;
    request->plain = false;
    request->after = after;
    request->after_argument = argument;
    if (!pml_when_done(runtime.engine, &request->pml, free_detached))
        free_detached(&request->pml);
}

static void end_lingering(void *argument, int error)
{
    (void)error;
    struct comm *comm = argument;
    if (--comm->lingering == 0 && comm->has_said_farewell)
        pml_wake_waiters(runtime.engine);
    session_end_lingering(comm->session);
    comm_release(comm);
}

void request_let_linger(struct request *request)
{
    struct comm *comm = request->comm;
    if (!comm) {
        request_detach(request, NULL, NULL);
        return;
    }
    comm_retain(comm);
    comm->lingering++;
    session_begin_lingering(comm->session);
    request_detach(request, end_lingering, comm);
}

bool request_lingers_in(const struct pml_request *transfer, const struct session *session)
{
    const struct request *request = CONTAINER_OF(transfer, struct request, pml);
    return transfer->callback == free_detached && request->after == end_lingering &&
           request->comm->session == session;
}

static void run_after(struct pml_request *done)
{
    const struct request *request = CONTAINER_OF(done, struct request, pml);
    request->after(request->after_argument, request->error);
}

void request_follow(struct request *request, void (*after)(void *, int), void *argument)
{
    request->after = after;
    request->after_argument = argument;
    if (!pml_when_done_anywhere(runtime.engine, &request->pml, run_after))
        run_after(&request->pml);
}

/* ---- Sends and receives ---- */

int request_describe_failure(const struct pml_request *transfer, MPI_Status *status)
{
    if (status != MPI_STATUS_IGNORE)
        status_set_bytes(status, transfer->result.status == TERN_TRUNCATED
                                     ? (MPI_Count)transfer->data.bytes
                                     : 0);
    pml_describe_error(runtime.engine, transfer);
    return error_class_of(transfer->result.status);
}

int request_cancel_transfer(struct request *request)
{
    pml_cancel(runtime.engine, &request->pml);
    return MPI_SUCCESS;
}

int request_report_transfer(struct request *request, MPI_Status *status)
{
    return request_read_result(&request->pml, request->type, status);
}

const struct request_class request_transfer_class = {.cancel = request_cancel_transfer,
                                                     .report = request_report_transfer};
