/* Receives, probes and matched probes. */
#include "contrib/openmpi/request.h"

#include <ompi/message/message.h>

static ALWAYS_INLINE void post(struct request *request, const ompi_communicator_t *comm,
                               struct pml_envelope pattern, const struct dt_buffer *data)
{
    pml_start_receive(adapter.engine, &request->engine, &comm->c_pml_comm->sources, pattern, data);
}

/* Only the slow path takes the address of a buffer, so on the fast path the buffer stays in
 * registers. */
static ALWAYS_INLINE int describe(struct dt_buffer *data, void *buf, size_t count,
                                  ompi_datatype_t *type)
{
    if (types_describe_dense(data, buf, count, type))
        return OMPI_SUCCESS;
    struct dt_buffer described;
    int error = types_describe(&described, buf, count, type);
    *data = described;
    return error;
}

/* Another thread may free the communicator or the type meanwhile. */
FLATTEN int adapter_recv(void *buf, size_t count, ompi_datatype_t *type, int source, int tag,
                         ompi_communicator_t *comm, ompi_status_public_t *status)
{
    struct dt_buffer data;
    struct request request;
    int error = describe(&data, buf, count, type);
    if (UNLIKELY(error))
        return error;
    OBJ_RETAIN(comm);
    if (UNLIKELY(data.layout))
        OBJ_RETAIN(type);
    pml_receive(adapter.engine, &request.engine, &comm->c_pml_comm->sources,
                adapter_envelope(comm, source, tag), &data);
    if (!pml_is_done(&request.engine))
        request_wait(&request, comm);
    if (UNLIKELY(data.layout))
        OBJ_RELEASE(type);
    OBJ_RELEASE(comm);
    return request_read(&request.engine, status);
}

FLATTEN int adapter_irecv(void *buf, size_t count, ompi_datatype_t *type, int source, int tag,
                          ompi_communicator_t *comm, ompi_request_t **handle)
{
    struct dt_buffer data;
    int error = describe(&data, buf, count, type);
    if (UNLIKELY(error))
        return error;
    struct request *request = request_new(comm, data.layout ? type : NULL);
    if (UNLIKELY(!request))
        return MPI_ERR_NO_MEM;
    *handle = &request->host;
    post(request, comm, adapter_envelope(comm, source, tag), &data);
    request_follow(request);
    return OMPI_SUCCESS;
}

static int start(struct request *request)
{
    post(request, request->host.req_mpi_object.comm, request->operation.envelope,
         &request->operation.data);
    request_follow(request);
    return OMPI_SUCCESS;
}

int adapter_irecv_init(void *buf, size_t count, ompi_datatype_t *type, int source, int tag,
                       ompi_communicator_t *comm, ompi_request_t **handle)
{
    struct operation receive = {.envelope = adapter_envelope(comm, source, tag)};
    int error = types_describe(&receive.data, buf, count, type);
    return error ? error : request_new_persistent(&receive, comm, type, start, handle);
}

/* ---- Probes ---- */

/* Blocks if there is no `matched`. */
static int probe(int source, int tag, ompi_communicator_t *comm, int *matched,
                 struct pml_message **taken, ompi_status_public_t *status)
{
    struct pml_request found;
    enum tern_status outcome;
    OBJ_RETAIN(comm);
    do {
        outcome = pml_probe(adapter.engine, &comm->c_pml_comm->sources,
                            adapter_envelope(comm, source, tag), false, &found.result, taken);
        if (outcome == TERN_PENDING)
            opal_progress();
    } while (outcome == TERN_PENDING && !matched);
    OBJ_RELEASE(comm);
    if (matched)
        *matched = outcome == TERN_OK;
    if (outcome == TERN_OK)
        return request_read(&found, status);
    return outcome == TERN_PENDING ? OMPI_SUCCESS : adapter_report(outcome);
}

int adapter_iprobe(int source, int tag, ompi_communicator_t *comm, int *matched,
                   ompi_status_public_t *status)
{
    return probe(source, tag, comm, matched, NULL, status);
}

int adapter_probe(int source, int tag, ompi_communicator_t *comm, ompi_status_public_t *status)
{
    return probe(source, tag, comm, NULL, NULL, status);
}

/* ---- Matched probes ---- */

static void free_message(ompi_message_t **handle)
{
    ompi_message_t *message = *handle;
    if (message->m_f_to_c_index != MPI_UNDEFINED)
        opal_pointer_array_set_item(&ompi_message_f_to_c_table, message->m_f_to_c_index, NULL);
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it does not count references
    OBJ_RELEASE(message->comm);
    OBJ_RELEASE(message);
    *handle = MPI_MESSAGE_NULL;
}

/* The handle is made first, as a message that was taken cannot be put back. */
int adapter_improbe(int source, int tag, ompi_communicator_t *comm, int *matched,
                    ompi_message_t **handle, ompi_status_public_t *status)
{
    ompi_message_t *message = OBJ_NEW(ompi_message_t);
    if (!message)
        return MPI_ERR_NO_MEM;
    OBJ_RETAIN(comm);
    message->comm = comm;
    struct pml_message *taken = NULL;
    int error = probe(source, tag, comm, matched, &taken, status);
    message->req_ptr = taken;
    *handle = message;
    if (!taken)
        free_message(handle);
    return error;
}

int adapter_mprobe(int source, int tag, ompi_communicator_t *comm, ompi_message_t **handle,
                   ompi_status_public_t *status)
{
    return adapter_improbe(source, tag, comm, NULL, handle, status);
}

static int receive_message(void *buf, size_t count, ompi_datatype_t *type, ompi_message_t **message,
                           bool blocks, ompi_request_t **handle)
{
    struct dt_buffer data;
    int error = types_describe(&data, buf, count, type);
    if (error)
        return error;
    struct request *request = request_new((*message)->comm, data.layout ? type : NULL);
    if (!request)
        return MPI_ERR_NO_MEM;
    *handle = &request->host;
    pml_receive_message(adapter.engine, &request->engine, (*message)->req_ptr, &data);
    if (!blocks && !pml_is_done(&request->engine))
        pml_leave(adapter.engine, &request->engine);
    free_message(message);
    request_follow(request);
    return OMPI_SUCCESS;
}

int adapter_imrecv(void *buf, size_t count, ompi_datatype_t *type, ompi_message_t **message,
                   ompi_request_t **handle)
{
    return receive_message(buf, count, type, message, false, handle);
}

int adapter_mrecv(void *buf, size_t count, ompi_datatype_t *type, ompi_message_t **message,
                  ompi_status_public_t *status)
{
    ompi_request_t *handle;
    int error = receive_message(buf, count, type, message, true, &handle);
    /* Open MPI's wait frees only a request that succeeded. */
    if (!error && (error = ompi_request_wait(&handle, status)))
        ompi_request_free(&handle);
    return error;
}
