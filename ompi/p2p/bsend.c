/* Buffered sends. The message is packed into a slot and sent from there; the user's request, if
 * there is one, is complete at once but keeps hold of the message, so that it can be cancelled. */
#include "ompi/p2p/bsend.h"

#include "ompi/p2p/operation.h"

#include <stdlib.h>

struct buffered {
    struct pml_request pml;
    struct bsend_slot slot;
    struct session *session;   /* it lingers there while it has the slot */
    bool in_flight;            /* on_done is still to run */
    bool held;                 /* by a user's request */
    struct request *canceller; /* that request, while it waits to hear of a cancellation */
};

struct buffered_request {
    struct operation operation;
    struct buffered *message; /* the last one started; or null */
};

static void on_done(struct pml_request *done);

/* With the lock held. A cancellation may have made the send pending again. */
static void review(struct buffered *message)
{
    message->in_flight = pml_when_done(runtime.engine, &message->pml, on_done);
    if (message->in_flight)
        return;
    if (message->slot.buffer) {
        bsend_release_slot(&message->slot);
        session_end_lingering(message->session);
    }
    if (message->canceller) {
        message->canceller->pml.result.cancelled = message->pml.result.cancelled;
        request_finish(message->canceller, MPI_SUCCESS);
        message->canceller = NULL;
    }
    if (!message->held)
        free(message);
}

static void on_done(struct pml_request *done)
{
    lock_acquire(&bsend_lock);
    review(CONTAINER_OF(done, struct buffered, pml));
    lock_release(&bsend_lock);
}

bool bsend_lingers_in(const struct pml_request *send, const struct session *session)
{
    return send->callback == on_done &&
           CONTAINER_OF(send, struct buffered, pml)->session == session;
}

static int take_slot(const struct operation *operation, struct bsend_slot *slot)
{
    lock_acquire(&bsend_lock);
    int error = bsend_take_slot(operation->comm, operation->data.bytes, slot);
    lock_release(&bsend_lock);
    return error;
}

/* With `held`, the caller must let go of the message later. */
static int send_buffered(const struct operation *operation, struct buffered **held)
{
    if (operation->is_null)
        return MPI_SUCCESS;
    struct buffered *message = calloc(1, sizeof *message);
    if (!message)
        return error_no_memory();

    /* Earlier messages may have been sent without their slots being released yet. */
    int error;
    for (bool moved = true; (error = take_slot(operation, &message->slot)) && moved;)
        moved = pml_progress(runtime.engine);
    if (!error) {
        session_begin_lingering(message->session = operation->comm->session);
        struct dt_buffer packed = dt_contiguous(message->slot.data, message->slot.bytes);
        if (!dt_pack(&operation->data, 0, packed.base, packed.bytes)) {
            operation_start_null(&message->pml);
            error = error_class_of(TERN_DEVICE);
        } else {
            pml_send(runtime.engine, &message->pml, operation->process, operation->envelope,
                     &packed, PML_CANCELLABLE);
            if (pml_is_done(&message->pml))
                error = request_read_result(&message->pml, NULL, MPI_STATUS_IGNORE);
        }
    }
    message->held = held && !error;
    if (message->held)
        *held = message;
    lock_acquire(&bsend_lock);
    if (message->slot.buffer)
        review(message);
    else
        free(message);
    lock_release(&bsend_lock);
    return error;
}

int api_bsend(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
              MPI_Comm comm)
{
    struct operation operation;
    int error = operation_check_send(&operation, buf, count, datatype, dest, tag, comm);
    return error ? error : send_buffered(&operation, NULL);
}

/* ---- With a request ---- */

static void let_go(struct buffered_request *state)
{
    lock_acquire(&bsend_lock);
    if (state->message && state->message->in_flight)
        state->message->held = false;
    else
        free(state->message);
    lock_release(&bsend_lock);
    state->message = NULL;
}

static int start(struct request *request)
{
    struct buffered_request *state = request->state;
    let_go(state);
    int error = send_buffered(&state->operation, &state->message);
    if (!error) {
        request_begin(request);
        request_finish(request, MPI_SUCCESS);
    }
    return error;
}

static int cancel(struct request *request)
{
    struct buffered *message = ((struct buffered_request *)request->state)->message;
    lock_acquire(&bsend_lock);
    if (message && pml_cancel(runtime.engine, &message->pml)) {
        request_begin(request);
        message->canceller = request;
        if (!message->in_flight)
            review(message);
    }
    lock_release(&bsend_lock);
    return MPI_SUCCESS;
}

static int destroy(struct request *request)
{
    let_go(request->state);
    return request_free_state(request);
}

static const struct request_class nonblocking_class = {.cancel = cancel, .destroy = destroy};
static const struct request_class persistent_class = {
    .start = start, .cancel = cancel, .destroy = destroy};

static int make_request(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                        MPI_Comm comm, MPI_Request *handle, const struct request_class *class)
{
    struct operation operation;
    struct request *request;
    int error = operation_check_send(&operation, buf, count, datatype, dest, tag, comm);
    if (!error)
        error = operation_keep(&operation, class, sizeof(struct buffered_request), &request);
    if (error)
        return error;
    if (!class->start && (error = start(request)))
        request_destroy(request);
    else
        *handle = request_handle(request);
    return error;
}

int api_ibsend(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
               MPI_Comm comm, MPI_Request *request)
{
    return make_request(buf, count, datatype, dest, tag, comm, request, &nonblocking_class);
}

int api_bsend_init(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                   MPI_Comm comm, MPI_Request *request)
{
    return make_request(buf, count, datatype, dest, tag, comm, request, &persistent_class);
}
