#include "contrib/openmpi/request.h"

#include <ompi/mca/pml/base/pml_base_bsend.h>
#include <sched.h>

static struct request *request_of(ompi_request_t *host)
{
    return CONTAINER_OF(host, struct request, host);
}

int request_read_failure(const struct pml_request *done, ompi_status_public_t *status)
{
    if (done->result.status == TERN_TRUNCATED) {
        if (status != MPI_STATUS_IGNORE)
            status->_ucount = done->data.bytes;
        return MPI_ERR_TRUNCATE;
    }
    if (adapter.has_left_jobs && done->result.status == TERN_UNREACHABLE)
        return MPI_ERR_OTHER; /* the program has abandoned the request */
    pml_describe_error(adapter.engine, done);
    return adapter_report(done->result.status);
}

/* ---- Reference counting ---- */

static NOINLINE void drop_carrier(struct request *request)
{
    request_drop(request->carrier);
    request->carrier = NULL;
}

static ALWAYS_INLINE void drop(struct request *request)
{
    if (adapter_add(&request->holders, -1))
        return;
    if (UNLIKELY(request->carrier))
        drop_carrier(request);
    ompi_communicator_t *comm = request->host.req_mpi_object.comm;
    ompi_datatype_t *type = request->type;
    lock_acquire(&adapter.lock);
    request->next_idle = adapter.idle_requests;
    adapter.idle_requests = request;
    lock_release(&adapter.lock);
    if (UNLIKELY(adapter.ending))
        return;
    OBJ_RELEASE(comm);
    if (UNLIKELY(type))
        OBJ_RELEASE(type);
}

void request_drop(struct request *request)
{
    drop(request);
}

static int free_request(ompi_request_t **handle)
{
    ompi_request_t *host = *handle;
    OMPI_REQUEST_FINI(host)
    *handle = MPI_REQUEST_NULL;
    drop(request_of(host));
    return OMPI_SUCCESS;
}

/* ---- Completion and cancellation ---- */

void request_free_copy(void *copy)
{
    if (copy)
        mca_pml_base_bsend_request_free(copy);
}

void request_on_done(struct pml_request *done)
{
    struct request *request = CONTAINER_OF(done, struct request, engine);
    lock_acquire(&adapter.lock);
    /* Another thread's cancel may have made it pending again. */
    if (UNLIKELY(!pml_is_done(done)) && pml_when_done(adapter.engine, done, request_on_done)) {
        lock_release(&adapter.lock);
        return;
    }
    struct request *client = request->client;
    bool is_carrier = client != request;
    void *copy = NULL;
    if (UNLIKELY(is_carrier)) {
        copy = request->copy;
        request->copy = request->client = NULL;
    }
    request->awaited = false;
    if (LIKELY(client))
        request_fill_status(client, done);
    else
        request_read(done, MPI_STATUS_IGNORE); /* no call is left to return an error */
    lock_release(&adapter.lock);

    request_free_copy(copy);
    if (LIKELY(client))
        request_complete(client);
    if (UNLIKELY(is_carrier) && client)
        request_drop(client);
    drop(request);
}

/* A send that is complete can still be cancelled. If the engine has to ask the destination, the
 * request is pending again until the answer comes. */
static int cancel_request(ompi_request_t *host, int flag)
{
    (void)flag;
    struct request *request = request_of(host);
    struct request *transfer = request->carrier ? request->carrier : request;
    if (host->req_state != OMPI_REQUEST_ACTIVE)
        return OMPI_SUCCESS;
    lock_acquire(&adapter.lock);
    bool will_complete = transfer->awaited && transfer->client == request;
    if (pml_cancel(adapter.engine, &transfer->engine) && !will_complete) {
        /* Another thread may be between the callback's lock and Open MPI's completion. */
        while (!REQUEST_COMPLETE(host))
            sched_yield();
        if (transfer->awaited || request_await(transfer)) {
            host->req_complete = REQUEST_PENDING;
            transfer->client = request;
            if (transfer != request)
                request_hold(request);
        } else {
            request_fill_status(request, &transfer->engine);
        }
    }
    lock_release(&adapter.lock);
    return OMPI_SUCCESS;
}

/* ---- Persistent requests ---- */

int request_new_persistent(const struct operation *operation, ompi_communicator_t *comm,
                           ompi_datatype_t *type, int (*start)(struct request *),
                           ompi_request_t **handle)
{
    struct request *request = request_new(comm, operation->data.layout ? type : NULL);
    if (!request)
        return MPI_ERR_NO_MEM;
    OMPI_REQUEST_INIT(&request->host, true)
    request->host.req_status = ompi_status_empty;
    request->start = start;
    request->operation = *operation;
    *handle = &request->host;
    return OMPI_SUCCESS;
}

/* Open MPI's callback, which may free the request or start it again, stays as Open MPI set it. */
static int start_request(struct request *request)
{
    if (UNLIKELY(request->awaited))
        return MPI_ERR_REQUEST;
    if (UNLIKELY(request->carrier))
        drop_carrier(request);
    request->host.req_state = OMPI_REQUEST_ACTIVE;
    request->host.req_complete = REQUEST_PENDING;
    request_hold(request);
    int error = request->start(request);
    if (UNLIKELY(error)) {
        request->host.req_state = OMPI_REQUEST_INACTIVE;
        request->host.req_complete = REQUEST_COMPLETED;
    }
    drop(request);
    return error;
}

int request_start_all(size_t count, ompi_request_t **handles)
{
    int error = OMPI_SUCCESS;
    for (size_t i = 0; i < count && !error; i++)
        if (handles[i] && handles[i]->req_type == OMPI_REQUEST_PML)
            error = handles[i]->req_persistent ? start_request(request_of(handles[i]))
                                               : MPI_ERR_REQUEST;
    return error;
}

/* ---- Memory ---- */

struct request *request_allocate(void)
{
    struct request *request = aligned_alloc(CACHE_LINE, size_round_up(sizeof *request, CACHE_LINE));
    if (!request)
        return NULL;
    memset(request, 0, sizeof *request);
    OBJ_CONSTRUCT(&request->host, ompi_request_t);
    request->host.req_type = OMPI_REQUEST_PML;
    request->host.req_start = request_start_all;
    request->host.req_free = free_request;
    request->host.req_cancel = cancel_request;
    return request;
}

void request_close(void)
{
    for (struct request *request; (request = adapter.idle_requests); free(request)) {
        OBJ_DESTRUCT(&request->host);
        adapter.idle_requests = request->next_idle;
    }
}
