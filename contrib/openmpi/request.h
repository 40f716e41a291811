/* An ompi_request_t that wraps a request of the engine.
 *
 * Open MPI holds a reference until it frees the request, and the engine's callback holds one while
 * it is due, so either may come first. The callback fills in the status, and then completes the
 * ompi_request_t with no lock held, because Open MPI's own callbacks start new operations. */
#ifndef TERN_OPENMPI_REQUEST_H
#define TERN_OPENMPI_REQUEST_H

#include "contrib/openmpi/types.h"

/* The arguments of a send or receive, translated. */
struct operation {
    struct dt_buffer data;
    struct pml_envelope envelope; /* a receive's match bits */
    uint32_t process;             /* a send's destination */
    mca_pml_base_send_mode_t mode;
};

struct request {
    ompi_request_t host;
    atomic_int holders;
    bool awaited; /* the callback is due; under the lock */
    bool sends;   /* its status has its own envelope and length, which Open MPI's callbacks read */
    union {
        ompi_datatype_t *type; /* held for its layout; or null */
        struct request *next_idle;
    };

    /* A buffered send completes at once, and a second, internal request, its `carrier`, sends the
     * copy. `client` is the request that the callback completes. A carrier has one only while a
     * cancellation of its send is undecided; any other request is its own client. */
    struct request *carrier, *client;
    struct pml_request engine;
    void *copy; /* a carrier's part of the attached buffer */

    /* Of a persistent request. */
    int (*start)(struct request *request);
    struct operation operation;
};

COLD struct request *request_allocate(void);
void request_drop(struct request *request);
void request_close(void);
int request_start_all(size_t count, ompi_request_t **handles);
pml_callback request_on_done;

/* Fills a status, all but its error, which this returns. */
COLD int request_read_failure(const struct pml_request *done, ompi_status_public_t *status);

static ALWAYS_INLINE int request_read(const struct pml_request *done, ompi_status_public_t *status)
{
    if (status != MPI_STATUS_IGNORE) {
        status->MPI_SOURCE = done->result.source;
        status->MPI_TAG = done->result.tag;
        status->_cancelled = done->result.cancelled;
        status->_ucount = done->result.bytes;
    }
    return LIKELY(done->result.status == TERN_OK) ? MPI_SUCCESS
                                                  : request_read_failure(done, status);
}

/* An active, pending request that holds the communicator and the type, which may be null. Null
 * without memory. */
static ALWAYS_INLINE struct request *request_new(ompi_communicator_t *comm, ompi_datatype_t *type)
{
    lock_acquire(&adapter.lock);
    struct request *request = adapter.idle_requests;
    if (LIKELY(request))
        adapter.idle_requests = request->next_idle;
    lock_release(&adapter.lock);
    if (UNLIKELY(!request) && !(request = request_allocate()))
        return NULL;
    OMPI_REQUEST_INIT(&request->host, false)
    request->host.req_state = OMPI_REQUEST_ACTIVE;
    request->host.req_mpi_object.comm = comm;
    atomic_init(&request->holders, 1);
    request->sends = false;
    request->type = type;
    request->client = request;
    OBJ_RETAIN(comm);
    if (UNLIKELY(type))
        OBJ_RETAIN(type);
    return request;
}

/* Creates an inactive persistent request. Each MPI_Start calls `start`. */
int request_new_persistent(const struct operation *operation, ompi_communicator_t *comm,
                           ompi_datatype_t *type, int (*start)(struct request *),
                           ompi_request_t **handle);

static ALWAYS_INLINE void request_hold(struct request *request)
{
    adapter_add(&request->holders, 1);
}

static ALWAYS_INLINE void request_fill_status(struct request *request,
                                              const struct pml_request *done)
{
    ompi_status_public_t *status = &request->host.req_status;
    status->_cancelled = done->result.cancelled;
    status->MPI_ERROR = request_read(done, request->sends ? MPI_STATUS_IGNORE : status);
}

/* Completes a request for which nobody can be waiting yet. */
static ALWAYS_INLINE void request_complete_early(struct request *request,
                                                 const struct pml_request *done)
{
    request_fill_status(request, done);
    ompi_request_complete(&request->host, false);
}

/* Open MPI's atomics order nothing, and a waiter must see the data and the status. */
static ALWAYS_INLINE void request_complete(struct request *request)
{
    opal_atomic_wmb();
    ompi_request_complete(&request->host, true);
}

/* Arranges for the callback to run when the engine's request completes. False if it already has. */
static ALWAYS_INLINE bool request_await(struct request *request)
{
    if (pml_is_done(&request->engine))
        return false;
    request_hold(request);
    request->awaited = true;
    if (LIKELY(pml_when_done(adapter.engine, &request->engine, request_on_done)))
        return true;
    request->awaited = false;
    adapter_add(&request->holders, -1);
    return false;
}

/* For a request just started in the engine: completes it now, or has the callback do so. */
static ALWAYS_INLINE void request_follow(struct request *request)
{
    if (!request_await(request))
        request_complete_early(request, &request->engine);
}

/* Gives a carrier's copy back to the attached buffer. */
void request_free_copy(void *copy);

/* For a blocking call: waits for `request->engine`, the only member that is set. */
void request_wait(struct request *request, ompi_communicator_t *comm);

#endif
