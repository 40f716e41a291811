/* A send and a receive in one call. */
#include "ompi/p2p/operation.h"

#include <stdlib.h>

struct half {
    struct pml_request pml;
    struct exchange_state *whole;
};

struct exchange_state {
    struct operation send, receive;
    struct half sending, receiving;
    void *copy;              /* the outgoing data, if the receive will overwrite it */
    struct request *request; /* of a nonblocking call */
    atomic_int unfinished;
};

static ALWAYS_INLINE int check(struct exchange_state *state, const void *sendbuf,
                               MPI_Count sendcount, MPI_Datatype sendtype, int dest, int sendtag,
                               void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype,
                               int source, int recvtag, MPI_Comm comm)
{
    int error =
        operation_check_send(&state->send, sendbuf, sendcount, sendtype, dest, sendtag, comm);
    return error ? error
                 : operation_check_receive(&state->receive, recvbuf, recvcount, recvtype, source,
                                           recvtag, comm);
}

/* Either starts both halves or fails having started none. */
static int start(struct exchange_state *state, bool replaces, unsigned mode)
{
    struct operation *send = &state->send;
    state->copy = NULL;
    bool sent = operation_send_now(send);
    if (!sent && replaces && !state->receive.is_null && send->data.bytes) {
        state->copy = malloc(send->data.bytes);
        if (!state->copy)
            return error_fail(MPI_ERR_NO_MEM,
                              "no memory for a copy of the %zu bytes to be replaced",
                              send->data.bytes);
        if (!dt_pack(&send->data, 0, state->copy, send->data.bytes)) {
            free(state->copy);
            return error_class_of(TERN_DEVICE);
        }
        send->data = dt_contiguous(state->copy, send->data.bytes);
    }
    operation_retain(send);
    operation_retain(&state->receive);
    operation_start_receive(&state->receive, &state->receiving.pml);
    send->is_null = sent;
    if (!sent)
        operation_start_send(send, &state->sending.pml, mode);
    return MPI_SUCCESS;
}

static int report(const struct exchange_state *state, MPI_Status *status)
{
    int error = request_read_result(&state->receiving.pml, state->receive.type, status);
    return error || state->send.is_null
               ? error
               : request_read_result(&state->sending.pml, NULL, MPI_STATUS_IGNORE);
}

static void end(struct exchange_state *state)
{
    operation_release(&state->send);
    operation_release(&state->receive);
    free(state->copy);
}

/* If the send found no memory, the receive is cancelled, as its message may depend on that send. It
 * is kept if the destination was lost, as the source may be alive and waiting for it. */
static void after_send(struct exchange_state *state)
{
    if (UNLIKELY(state->sending.pml.result.status == TERN_NO_MEMORY))
        pml_cancel(runtime.engine, &state->receiving.pml);
}

static int run_blocking(struct exchange_state *state, bool replaces, MPI_Status *status)
{
    int error = start(state, replaces, PML_STANDARD);
    if (error)
        return error;
    if (!state->send.is_null) {
        pml_wait(runtime.engine, &state->sending.pml);
        after_send(state);
    }
    pml_wait(runtime.engine, &state->receiving.pml);
    error = report(state, status);
    end(state);
    return error;
}

int api_sendrecv(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, int dest,
                 int sendtag, void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, int source,
                 int recvtag, MPI_Comm comm, MPI_Status *status)
{
    struct exchange_state state;
    int error = check(&state, sendbuf, sendcount, sendtype, dest, sendtag, recvbuf, recvcount,
                      recvtype, source, recvtag, comm);
    return error ? error : run_blocking(&state, false, status);
}

int api_sendrecv_replace(void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int sendtag,
                         int source, int recvtag, MPI_Comm comm, MPI_Status *status)
{
    struct exchange_state state;
    int error = check(&state, buf, count, datatype, dest, sendtag, buf, count, datatype, source,
                      recvtag, comm);
    return error ? error : run_blocking(&state, true, status);
}

/* ---- Nonblocking ---- */

static void half_done(struct pml_request *done)
{
    struct exchange_state *state = CONTAINER_OF(done, struct half, pml)->whole;
    if (done == &state->sending.pml && !state->send.is_null)
        after_send(state);
    if (atomic_fetch_sub(&state->unfinished, 1) == 1)
        request_finish(state->request, MPI_SUCCESS);
}

static int report_request(struct request *request, MPI_Status *status)
{
    return report(request->state, status);
}

static int destroy(struct request *request)
{
    if (request->active)
        end(request->state);
    return request_free_state(request);
}

static const struct request_class exchange_class = {.report = report_request, .destroy = destroy};

static int run_nonblocking(const struct exchange_state *checked, bool replaces, MPI_Request *handle)
{
    struct request *request;
    int error = operation_keep(&checked->send, &exchange_class, sizeof *checked, &request);
    if (error)
        return error;
    struct exchange_state *state = request->state;
    state->receive = checked->receive;
    state->request = request;
    state->sending.whole = state->receiving.whole = state;
    atomic_init(&state->unfinished, 2);
    /* The request may be freed, and MPI_Finalize settles only cancellable sends. */
    if ((error = start(state, replaces, PML_CANCELLABLE))) {
        request_destroy(request);
        return error;
    }
    request_begin(request);
    *handle = request_handle(request);
    if (state->send.is_null ||
        !pml_when_done_anywhere(runtime.engine, &state->sending.pml, half_done))
        half_done(&state->sending.pml);
    if (!pml_when_done_anywhere(runtime.engine, &state->receiving.pml, half_done))
        half_done(&state->receiving.pml);
    return MPI_SUCCESS;
}

int api_isendrecv(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, int dest,
                  int sendtag, void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype,
                  int source, int recvtag, MPI_Comm comm, MPI_Request *request)
{
    struct exchange_state state = {0};
    int error = check(&state, sendbuf, sendcount, sendtype, dest, sendtag, recvbuf, recvcount,
                      recvtype, source, recvtag, comm);
    return error ? error : run_nonblocking(&state, false, request);
}

int api_isendrecv_replace(void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int sendtag,
                          int source, int recvtag, MPI_Comm comm, MPI_Request *request)
{
    struct exchange_state state = {0};
    int error = check(&state, buf, count, datatype, dest, sendtag, buf, count, datatype, source,
                      recvtag, comm);
    return error ? error : run_nonblocking(&state, true, request);
}
