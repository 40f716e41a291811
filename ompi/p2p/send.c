/* Standard, synchronous and ready sends. A ready send is a standard one. */
#include "ompi/p2p/operation.h"

static NOINLINE int send_and_wait(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest,
                                  int tag, MPI_Comm comm, unsigned mode)
{
    struct operation operation;
    struct pml_request request;
    int error = operation_check_send(&operation, buf, count, datatype, dest, tag, comm);
    if (error)
        return error;
    operation_retain(&operation);
    operation_start_send(&operation, &request, mode);
    pml_wait(runtime.engine, &request);
    operation_release(&operation);
    return request_read_result(&request, NULL, MPI_STATUS_IGNORE);
}

int api_send(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
             MPI_Comm comm)
{
    struct operation operation;
    if (LIKELY(operation_is_plain_send(&operation, buf, count, datatype, dest, tag, comm) &&
               operation_send_now(&operation)))
        return MPI_SUCCESS;
    return send_and_wait(buf, count, datatype, dest, tag, comm, PML_STANDARD);
}

int api_rsend(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
              MPI_Comm comm)
{
    return api_send(buf, count, datatype, dest, tag, comm);
}

int api_ssend(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
              MPI_Comm comm)
{
    return send_and_wait(buf, count, datatype, dest, tag, comm, PML_SYNCHRONOUS);
}

/* ---- Nonblocking ---- */

static ALWAYS_INLINE int begin_send(const struct operation *operation, MPI_Request *handle,
                                    unsigned mode)
{
    struct request *request = operation_new_transfer(operation);
    if (UNLIKELY(!request))
        return MPI_ERR_NO_MEM;
    *handle = request_handle(request);
    operation_start_send(operation, &request->pml, mode | PML_CANCELLABLE);
    return MPI_SUCCESS;
}

static NOINLINE int check_and_begin(const void *buf, MPI_Count count, MPI_Datatype datatype,
                                    int dest, int tag, MPI_Comm comm, MPI_Request *handle,
                                    unsigned mode)
{
    struct operation operation;
    int error = operation_check_send(&operation, buf, count, datatype, dest, tag, comm);
    return error ? error : begin_send(&operation, handle, mode);
}

int api_isend(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
              MPI_Comm comm, MPI_Request *request)
{
    struct operation operation;
    return operation_is_plain_send(&operation, buf, count, datatype, dest, tag, comm)
               ? begin_send(&operation, request, PML_STANDARD)
               : check_and_begin(buf, count, datatype, dest, tag, comm, request, PML_STANDARD);
}

int api_irsend(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
               MPI_Comm comm, MPI_Request *request)
{
    return api_isend(buf, count, datatype, dest, tag, comm, request);
}

int api_issend(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
               MPI_Comm comm, MPI_Request *request)
{
    return check_and_begin(buf, count, datatype, dest, tag, comm, request, PML_SYNCHRONOUS);
}

/* ---- Persistent ---- */

struct persistent_send {
    struct operation operation;
    unsigned mode;
};

static int start_send(struct request *request)
{
    const struct persistent_send *send = request->state;
    request->active = true;
    operation_start_send(&send->operation, &request->pml, send->mode | PML_CANCELLABLE);
    return MPI_SUCCESS;
}

static const struct request_class persistent_class = {.start = start_send,
                                                      .cancel = request_cancel_transfer,
                                                      .report = request_report_transfer,
                                                      .destroy = request_free_state};

static int prepare_send(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                        MPI_Comm comm, MPI_Request *handle, unsigned mode)
{
    struct operation operation;
    struct request *request;
    int error = operation_check_send(&operation, buf, count, datatype, dest, tag, comm);
    if (!error)
        error =
            operation_keep(&operation, &persistent_class, sizeof(struct persistent_send), &request);
    if (error)
        return error;
    ((struct persistent_send *)request->state)->mode = mode;
    *handle = request_handle(request);
    return MPI_SUCCESS;
}

int api_send_init(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                  MPI_Comm comm, MPI_Request *request)
{
    return prepare_send(buf, count, datatype, dest, tag, comm, request, PML_STANDARD);
}

int api_rsend_init(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                   MPI_Comm comm, MPI_Request *request)
{
    return api_send_init(buf, count, datatype, dest, tag, comm, request);
}

int api_ssend_init(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                   MPI_Comm comm, MPI_Request *request)
{
    return prepare_send(buf, count, datatype, dest, tag, comm, request, PML_SYNCHRONOUS);
}
