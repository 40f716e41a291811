/* Sends in every mode. A ready send is a standard one. */
#include "contrib/openmpi/request.h"

#include <ompi/mca/pml/base/pml_base_bsend.h>

/* Fills in everything except the data. */
static ALWAYS_INLINE struct operation address(int dest, int tag, mca_pml_base_send_mode_t mode,
                                              const ompi_communicator_t *comm)
{
    return (struct operation){.envelope = adapter_envelope(comm, comm->c_my_rank, tag),
                              .process = comm->c_pml_comm->processes[dest],
                              .mode = mode};
}

static ALWAYS_INLINE void begin(const struct operation *send, struct pml_request *request,
                                unsigned flags)
{
    if (send->mode == MCA_PML_BASE_SEND_SYNCHRONOUS)
        flags |= PML_SYNCHRONOUS;
    pml_send(adapter.engine, request, send->process, send->envelope, &send->data, flags);
}

/* ---- Buffered mode ---- */

/* Tries twice: a failed allocation runs opal_progress, which may free some of the attached buffer.
 */
static void *allocate_copy(size_t bytes)
{
    void *copy = mca_pml_base_bsend_request_alloc_buf(bytes);
    return copy ? copy : mca_pml_base_bsend_request_alloc_buf(bytes);
}

/* Sends a copy of the data through a new carrier request, which the caller must drop. */
static int carry(struct operation send, ompi_communicator_t *comm, struct request **result)
{
    size_t bytes = send.data.bytes;
    void *copy = bytes ? allocate_copy(bytes) : NULL;
    if (bytes && !copy)
        return MPI_ERR_BUFFER;
    struct request *carrier = request_new(comm, NULL);
    if (!carrier) {
        request_free_copy(copy);
        return MPI_ERR_NO_MEM;
    }
    dt_pack(&send.data, 0, copy, bytes);
    send.data = dt_contiguous(copy, bytes);
    carrier->host.req_state = OMPI_REQUEST_INVALID; /* Open MPI never sees it */
    carrier->client = NULL;
    carrier->copy = copy;
    begin(&send, &carrier->engine, PML_CANCELLABLE);
    int error = OMPI_SUCCESS;
    if (!request_await(carrier)) {
        carrier->copy = NULL;
        request_free_copy(copy);
        error = request_read(&carrier->engine, MPI_STATUS_IGNORE);
    }
    if (error)
        request_drop(carrier);
    else
        *result = carrier;
    return error;
}

static NOINLINE int begin_buffered(const struct operation *send, struct request *request)
{
    static const struct pml_request sent;
    int error = carry(*send, request->host.req_mpi_object.comm, &request->carrier);
    if (!error)
        request_complete_early(request, &sent);
    return error;
}

/* ---- Blocking ---- */

static NOINLINE int send_and_wait(const void *buf, size_t count, ompi_datatype_t *type, int dest,
                                  int tag, mca_pml_base_send_mode_t mode, ompi_communicator_t *comm)
{
    struct operation send = address(dest, tag, mode, comm);
    int error = types_describe(&send.data, buf, count, type);
    if (error)
        return error;
    if (mode == MCA_PML_BASE_SEND_BUFFERED) {
        struct request *carrier;
        if (!(error = carry(send, comm, &carrier)))
            request_drop(carrier);
        return error;
    }
    struct request request;
    if (send.data.layout)
        OBJ_RETAIN(type);
    begin(&send, &request.engine, PML_STANDARD);
    request_wait(&request, comm);
    if (send.data.layout)
        OBJ_RELEASE(type);
    return request_read(&request.engine, MPI_STATUS_IGNORE);
}

FLATTEN int adapter_send(const void *buf, size_t count, ompi_datatype_t *type, int dest, int tag,
                         mca_pml_base_send_mode_t mode, ompi_communicator_t *comm)
{
    struct operation send = address(dest, tag, mode, comm);
    if (LIKELY(mode == MCA_PML_BASE_SEND_STANDARD &&
               types_describe_dense(&send.data, buf, count, type) &&
               pml_send_now(adapter.engine, send.process, send.envelope, &send.data)))
        return OMPI_SUCCESS;
    return send_and_wait(buf, count, type, dest, tag, mode, comm);
}

/* ---- Nonblocking and persistent ---- */

static ALWAYS_INLINE int begin_and_follow(const struct operation *send, struct request *request)
{
    request->sends = true;
    request->host.req_status = (ompi_status_public_t){.MPI_SOURCE = send->envelope.source,
                                                      .MPI_TAG = (int)send->envelope.tag,
                                                      ._ucount = send->data.bytes};
    if (UNLIKELY(send->mode == MCA_PML_BASE_SEND_BUFFERED))
        return begin_buffered(send, request);
    begin(send, &request->engine, PML_CANCELLABLE);
    request_follow(request);
    return OMPI_SUCCESS;
}

static ALWAYS_INLINE int begin_new(const struct operation *send, ompi_datatype_t *type,
                                   ompi_communicator_t *comm, ompi_request_t **handle)
{
    struct request *request = request_new(comm, send->data.layout ? type : NULL);
    if (UNLIKELY(!request))
        return MPI_ERR_NO_MEM;
    *handle = &request->host;
    int error = begin_and_follow(send, request);
    if (UNLIKELY(error))
        ompi_request_free(handle);
    return error;
}

static NOINLINE int describe_and_begin(const void *buf, size_t count, ompi_datatype_t *type,
                                       int dest, int tag, mca_pml_base_send_mode_t mode,
                                       ompi_communicator_t *comm, ompi_request_t **handle)
{
    struct operation send = address(dest, tag, mode, comm);
    int error = types_describe(&send.data, buf, count, type);
    return error ? error : begin_new(&send, type, comm, handle);
}

FLATTEN int adapter_isend(const void *buf, size_t count, ompi_datatype_t *type, int dest, int tag,
                          mca_pml_base_send_mode_t mode, ompi_communicator_t *comm,
                          ompi_request_t **handle)
{
    struct operation send = address(dest, tag, MCA_PML_BASE_SEND_STANDARD, comm);
    return LIKELY(mode == send.mode) && types_describe_dense(&send.data, buf, count, type)
               ? begin_new(&send, NULL, comm, handle)
               : describe_and_begin(buf, count, type, dest, tag, mode, comm, handle);
}

static int start(struct request *request)
{
    return begin_and_follow(&request->operation, request);
}

int adapter_isend_init(const void *buf, size_t count, ompi_datatype_t *type, int dest, int tag,
                       mca_pml_base_send_mode_t mode, ompi_communicator_t *comm,
                       ompi_request_t **handle)
{
    struct operation send = address(dest, tag, mode, comm);
    int error = types_describe(&send.data, buf, count, type);
    return error ? error : request_new_persistent(&send, comm, type, start, handle);
}
