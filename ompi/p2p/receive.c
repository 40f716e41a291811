/* Receives: blocking, nonblocking and persistent. */
#include "ompi/p2p/operation.h"

static ALWAYS_INLINE int receive_and_wait(const struct operation *operation, MPI_Status *status)
{
    struct pml_request request;
    operation_retain(operation);
    operation_start_receive(operation, &request);
    pml_wait(runtime.engine, &request);
    int error = request_read_result(&request, operation->type, status);
    operation_release(operation);
    return error;
}

static NOINLINE int check_and_receive(void *buf, MPI_Count count, MPI_Datatype datatype, int source,
                                      int tag, MPI_Comm comm, MPI_Status *status)
{
    struct operation operation;
    int error = operation_check_receive(&operation, buf, count, datatype, source, tag, comm);
    return error ? error : receive_and_wait(&operation, status);
}

int api_recv(void *buf, MPI_Count count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
             MPI_Status *status)
{
    struct operation operation;
    return operation_is_plain_receive(&operation, buf, count, datatype, source, tag, comm)
               ? receive_and_wait(&operation, status)
               : check_and_receive(buf, count, datatype, source, tag, comm, status);
}

static ALWAYS_INLINE int begin_receive(const struct operation *operation, MPI_Request *handle)
{
    struct request *request = operation_new_transfer(operation);
    if (UNLIKELY(!request))
        return MPI_ERR_NO_MEM;
    *handle = request_handle(request);
    operation_post_receive(operation, &request->pml);
    return MPI_SUCCESS;
}

static NOINLINE int check_and_begin(void *buf, MPI_Count count, MPI_Datatype datatype, int source,
                                    int tag, MPI_Comm comm, MPI_Request *handle)
{
    struct operation operation;
    int error = operation_check_receive(&operation, buf, count, datatype, source, tag, comm);
    return error ? error : begin_receive(&operation, handle);
}

int api_irecv(void *buf, MPI_Count count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    struct operation operation;
    return operation_is_plain_receive(&operation, buf, count, datatype, source, tag, comm)
               ? begin_receive(&operation, request)
               : check_and_begin(buf, count, datatype, source, tag, comm, request);
}

static int start_receive(struct request *request)
{
    request->active = true;
    operation_post_receive(request->state, &request->pml);
    return MPI_SUCCESS;
}

static const struct request_class persistent_class = {.start = start_receive,
                                                      .cancel = request_cancel_transfer,
                                                      .report = request_report_transfer,
                                                      .destroy = request_free_state};

int api_recv_init(void *buf, MPI_Count count, MPI_Datatype datatype, int source, int tag,
                  MPI_Comm comm, MPI_Request *request)
{
    struct operation operation;
    struct request *made;
    int error = operation_check_receive(&operation, buf, count, datatype, source, tag, comm);
    if (!error)
        error = operation_keep(&operation, &persistent_class, sizeof operation, &made);
    if (!error)
        *request = request_handle(made);
    return error;
}
