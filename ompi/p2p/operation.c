#include "ompi/p2p/operation.h"

#include <stdlib.h>

static COLD int bad_rank(const struct comm *comm, const char *role, int rank)
{
    return error_fail(MPI_ERR_RANK, "the %s is rank %d, but the %s has ranks 0 to %d", role, rank,
                      comm->local ? "remote group" : "communicator", comm->peer_count - 1);
}

static COLD int bad_tag(int tag)
{
    return error_fail(MPI_ERR_TAG, "the tag is %d, but tags run from 0 to %d%s", tag, INT_MAX,
                      tag == MPI_ANY_TAG ? ", and only a receive or probe takes MPI_ANY_TAG" : "");
}

int operation_check_send(struct operation *operation, const void *buf, MPI_Count count,
                         MPI_Datatype datatype, int dest, int tag, MPI_Comm comm)
{
    *operation = (struct operation){.is_null = dest == MPI_PROC_NULL};
    int error = comm_of(comm, &operation->comm);
    if (error)
        return error;
    if (tag < 0)
        return bad_tag(tag);
    if (comm_has_peer(operation->comm, dest))
        operation_address(operation, dest, tag);
    else if (!operation->is_null)
        return bad_rank(operation->comm, "destination", dest);
    return type_buffer(buf, count, datatype, &operation->data, &operation->type);
}

int operation_check_source(struct operation *operation, int source, int tag, MPI_Comm comm)
{
    *operation = (struct operation){.is_null = source == MPI_PROC_NULL};
    int error = comm_of(comm, &operation->comm);
    if (error)
        return error;
    if (tag < 0 && tag != MPI_ANY_TAG)
        return bad_tag(tag);
    if (!operation->is_null && (source < MPI_ANY_SOURCE || source >= operation->comm->peer_count))
        return bad_rank(operation->comm, "source", source);
    operation_expect(operation, source, tag);
    return MPI_SUCCESS;
}

int operation_check_receive(struct operation *operation, void *buf, MPI_Count count,
                            MPI_Datatype datatype, int source, int tag, MPI_Comm comm)
{
    int error = operation_check_source(operation, source, tag, comm);
    return error ? error : type_buffer(buf, count, datatype, &operation->data, &operation->type);
}

void operation_start_null(struct pml_request *request)
{
    pml_begin(request);
    request->result.source = MPI_PROC_NULL;
    request->result.tag = MPI_ANY_TAG;
    pml_finish(runtime.engine, request);
}

int operation_keep(const struct operation *operation, const struct request_class *class,
                   size_t bytes, struct request **request)
{
    struct operation *state = calloc(1, bytes);
    *request = state ? operation_new_request(operation, class) : NULL;
    if (!*request) {
        free(state);
        return error_no_memory();
    }
    *state = *operation;
    (*request)->state = state;
    return MPI_SUCCESS;
}
