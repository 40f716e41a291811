/* Receives: blocking, nonblocking and persistent. */
#include "ompi/p2p/operation.h"

FLATTEN int api_recv(void *buf, MPI_Count count, MPI_Datatype datatype, int source, int tag,
                     MPI_Comm comm, MPI_Status *status)
{
    struct operation operation;
    struct pml_request request;
    int error = operation_check_receive(&operation, buf, count, datatype, source, tag, comm);
    if (UNLIKELY(error))
        return error;
    operation_hold(&operation);
    operation_start_receive(&operation, &request);
    pml_wait(runtime.engine, &request);
    error = request_read_result(&request, operation.type, status);
    operation_let_go(&operation);
    return error;
}

FLATTEN int api_irecv(void *buf, MPI_Count count, MPI_Datatype datatype, int source, int tag,
                      MPI_Comm comm, MPI_Request *request)
{
    struct operation operation;
    int error = operation_check_receive(&operation, buf, count, datatype, source, tag, comm);
    if (UNLIKELY(error))
        return error;
    struct request *made = operation_new_request(&operation, &request_transfer_class);
    if (UNLIKELY(!made))
        return MPI_ERR_NO_MEM;
    made->active = true;
    *request = request_handle(made);
    operation_start_receive(&operation, &made->pml);
    return MPI_SUCCESS;
}

static int start_receive(struct request *request)
{
    request->active = true;
    operation_start_receive(request->state, &request->pml);
    return MPI_SUCCESS;
}

static const struct request_class persistent_class = {
    start_receive, request_cancel_transfer, request_report_transfer, operation_free_state};

int api_recv_init(void *buf, MPI_Count count, MPI_Datatype datatype, int source, int tag,
                  MPI_Comm comm, MPI_Request *request)
{
    struct operation operation = {0};
    struct request *made;
    int error = operation_check_receive(&operation, buf, count, datatype, source, tag, comm);
    if (!error)
        error = operation_keep(&operation, &persistent_class, sizeof operation, &made);
    if (!error)
        *request = request_handle(made);
    return error;
}
