/* Probes, matched probes, and the receives of matched messages. */
#include "ompi/comm/raise.h"
#include "ompi/p2p/operation.h"

#include <stdlib.h>

struct message {
    struct object object;
    struct comm *comm; /* referenced */
    struct pml_message *matched;
};

/* With `taken`, a matched probe. */
static int look(const struct operation *operation, bool block, int *flag, MPI_Status *status,
                struct pml_message **taken)
{
    struct comm *comm = operation->comm;
    struct pml_result found = {.source = MPI_PROC_NULL, .tag = MPI_ANY_TAG};
    comm_retain(comm);
    enum tern_status outcome =
        operation->is_null
            ? TERN_OK
            : pml_probe(runtime.engine, &comm->sources, operation->envelope, block, &found, taken);
    comm_release(comm);
    *flag = outcome == TERN_OK;
    if (*flag)
        status_fill(status, found.source, found.tag, found.bytes, false);
    return *flag || outcome == TERN_PENDING ? MPI_SUCCESS : error_class_of(outcome);
}

static int probe(int source, int tag, MPI_Comm comm, bool block, int *flag, MPI_Status *status)
{
    struct operation operation;
    int error = operation_check_source(&operation, source, tag, comm);
    return error ? error : look(&operation, block, flag, status, NULL);
}

int api_probe(int source, int tag, MPI_Comm comm, MPI_Status *status)
{
    return probe(source, tag, comm, true, &(int){0}, status);
}

int api_iprobe(int source, int tag, MPI_Comm comm, int *flag, MPI_Status *status)
{
    return probe(source, tag, comm, false, flag, status);
}

static void free_message(struct message *message)
{
    comm_release(message->comm);
    object_end(&message->object);
    free(message);
}

static int match(int source, int tag, MPI_Comm comm, bool block, int *flag, MPI_Message *handle,
                 MPI_Status *status)
{
    struct operation operation;
    int error = operation_check_source(&operation, source, tag, comm);
    if (error)
        return error;

    /* Made first, since a message that has been taken cannot be put back. */
    struct message *message = malloc(sizeof *message);
    if (!message)
        return error_no_memory();
    object_init(&message->object, OBJECT_MESSAGE);
    comm_retain(message->comm = operation.comm);
    error = look(&operation, block, flag, status, &message->matched);
    *handle = operation.is_null ? MPI_MESSAGE_NO_PROC
              : *flag           ? (MPI_Message)message
                                : MPI_MESSAGE_NULL;
    if (operation.is_null || !*flag)
        free_message(message);
    return error;
}

int api_mprobe(int source, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status)
{
    return match(source, tag, comm, true, &(int){0}, message, status);
}

int api_improbe(int source, int tag, MPI_Comm comm, int *flag, MPI_Message *message,
                MPI_Status *status)
{
    return match(source, tag, comm, false, flag, message, status);
}

static int begin_receive(void *buf, MPI_Count count, MPI_Datatype datatype, MPI_Message *message,
                         MPI_Request *request)
{
    struct message *found = object_of(*message, OBJECT_MESSAGE);
    if (!found && *message != MPI_MESSAGE_NO_PROC)
        return error_fail(MPI_ERR_REQUEST, "%s is no matched message",
                          *message == MPI_MESSAGE_NULL ? "MPI_MESSAGE_NULL" : "the handle");
    struct operation operation = {.comm = found ? found->comm : NULL};
    int error = type_buffer(buf, count, datatype, &operation.data, &operation.type);
    struct request *made = error ? NULL : operation_new_transfer(&operation);
    if (!made) {
        error_blame(operation.comm);
        return error ? error : MPI_ERR_NO_MEM;
    }

    if (found) {
        pml_receive_message(runtime.engine, &made->pml, found->matched, &operation.data);
        free_message(found);
    } else {
        operation_start_null(&made->pml);
    }
    *message = MPI_MESSAGE_NULL;
    *request = request_handle(made);
    return MPI_SUCCESS;
}

int api_imrecv(void *buf, MPI_Count count, MPI_Datatype datatype, MPI_Message *message,
               MPI_Request *request)
{
    int error = begin_receive(buf, count, datatype, message, request);
    if (!error && !pml_is_done(&request_of(*request)->pml))
        pml_leave(runtime.engine, &request_of(*request)->pml);
    return error;
}

int api_mrecv(void *buf, MPI_Count count, MPI_Datatype datatype, MPI_Message *message,
              MPI_Status *status)
{
    MPI_Request request;
    int error = begin_receive(buf, count, datatype, message, &request);
    return error ? error : api_wait(&request, status);
}
