/* MPI_Request: one structure for every kind of operation, whose completion is that of `pml`.
 * Other kinds than sends and receives drive it with request_begin and request_finish. */
#ifndef TERN_OMPI_REQUEST_REQUEST_H
#define TERN_OMPI_REQUEST_REQUEST_H

#include "ompi/core/argument.h"
#include "ompi/core/session.h"
#include "ompi/core/status.h"
#include "ompi/type/type.h"

struct request;

/* Any member may be null. */
struct request_class {
    /* Makes the class persistent. Starts the operation, or fails leaving the request inactive. */
    int (*start)(struct request *request);
    /* Without it, MPI_Cancel is an error. */
    int (*cancel)(struct request *request);
    /* Fills the status of a done request, unless it is MPI_STATUS_IGNORE, and returns the
     * operation's error, with its message set. Without it, the status is empty and the error is
     * `error`. */
    int (*report)(struct request *request, MPI_Status *status);
    /* Frees `state`. The request is done or inactive. */
    int (*destroy)(struct request *request);
    /* Replaces what MPI_Request_free does with an active request. */
    int (*abandon)(struct request *request);
    /* Replaces pml_wait where the caller cannot return before this pending request is done. */
    void (*wait)(struct request *request);
    /* `destroy` also works on a pending request, once the engine is closed. */
    bool may_drop;
};

struct request {
    struct object object;
    bool active;
    bool plain;    /* an active, contiguous send or receive that is not persistent */
    bool detached; /* its handle has been given up */
    int error;
    const struct request_class *class;
    struct comm *comm; /* referenced; may be null */
    struct type *type; /* referenced; may be null */
    struct pml_request pml;
    void *state;                              /* the class's own to set */
    void (*after)(void *argument, int error); /* see request_detach and request_follow */
    void *after_argument;
};

/* The class of nonblocking sends and receives, whose `pml` is the operation itself. */
extern const struct request_class request_transfer_class;
int request_cancel_transfer(struct request *request);
int request_report_transfer(struct request *request, MPI_Status *status);

/* The `destroy` of a class whose state is one block from malloc. */
int request_free_state(struct request *request);

/* Fills the status of a done request, and returns its error with the message set. */
int request_report(struct request *request, MPI_Status *status);

/* An inactive request that holds a reference to `comm`; without memory, null with the error's
 * message set. */
struct request *request_new(const struct request_class *class, struct comm *comm);

/* Frees a request that is inactive or done. */
int request_destroy(struct request *request);

/* The same for one that is `plain`. */
void request_recycle(struct request *request);

/* Makes the request active and pending. */
void request_begin(struct request *request);

/* Completes a pending request, from any thread or callback, after which its owner may free it at
 * any moment. */
void request_finish(struct request *request, int error);

/* Gives up an active request: it is freed once done, and then `after`, unless null, runs with its
 * error. That happens here or in a later progress of any thread, so `after` must not wait. */
void request_detach(struct request *request, void (*after)(void *, int), void *argument);

/* The same for MPI_Request_free: finalizing its communicator's session waits for it. */
void request_let_linger(struct request *request);

/* Under the engine's lock: whether a pending send or receive is that of such a request. */
bool request_lingers_in(const struct pml_request *transfer, const struct session *session);

/* Has `after` run with the error of an active request once that is done, here or as a callback of
 * pml_when_done_anywhere. It may start the request again. */
void request_follow(struct request *request, void (*after)(void *, int), void *argument);

static inline void request_wait(struct request *request)
{
    if (pml_is_done(&request->pml))
        return;
    if (UNLIKELY(request->class->wait))
        request->class->wait(request);
    else
        pml_wait(runtime.engine, &request->pml);
}

static inline MPI_Request request_handle(struct request *request)
{
    return (MPI_Request)request;
}

/* Null for MPI_REQUEST_NULL and for what is no request. */
static inline struct request *request_of(MPI_Request handle)
{
    return object_of(handle, OBJECT_REQUEST);
}

/* A request that the user still holds. */
static inline int request_check(MPI_Request handle, struct request **request)
{
    *request = request_of(handle);
    if (LIKELY(*request && !(*request)->detached))
        return MPI_SUCCESS;
    if (handle == MPI_REQUEST_NULL)
        return error_fail(MPI_ERR_REQUEST, "the request is MPI_REQUEST_NULL");
    return error_fail(MPI_ERR_REQUEST, "%p is no request, or has been freed", (void *)handle);
}

static inline int request_check_array(int count, const MPI_Request handles[])
{
    if (UNLIKELY(count < 0))
        return error_fail(MPI_ERR_COUNT, "the number of requests is negative: %d", count);
    return argument_check_array("array_of_requests", handles, count);
}

COLD int request_describe_failure(const struct pml_request *transfer, MPI_Status *status);

/* Fills a status from a send or receive that is done, and returns its error. `type` is that of a
 * non-contiguous receive, or null. */
static inline int request_read_result(const struct pml_request *transfer, const struct type *type,
                                      MPI_Status *status)
{
    const struct pml_result *result = &transfer->result;
    status_fill(status, result->source, result->tag, result->bytes, result->cancelled);
    if (UNLIKELY(result->status != TERN_OK))
        return request_describe_failure(transfer, status);
    return UNLIKELY(type) ? type_check_received(type, result->bytes) : MPI_SUCCESS;
}

/* The generalized requests that the program has yet to complete. It may do so outside MPI, so while
 * there are any, this rank is never taken for deadlocked. */
extern atomic_int request_generalized_pending;

/* For MPI_Finalize: how many the program has not freed. */
COLD size_t request_count_held(void);

/* For MPI_Finalize, once the engine is closed: frees the state of the detached requests that are
 * still pending. It cannot wait for them, as another process may have refused the call. */
void request_drop_detached(void);

void request_open(void);
void request_follow_thread_level(void);
void request_close(void);

#endif
