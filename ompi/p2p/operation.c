#include "ompi/p2p/operation.h"

#include <stdlib.h>

int operation_bad_rank(const struct comm *comm, const char *role, int rank)
{
    return error_fail(MPI_ERR_RANK, "the %s is rank %d, but the %s has ranks 0 to %d", role, rank,
                      comm->local ? "remote group" : "communicator", comm->peer_count - 1);
}

int operation_bad_tag(int tag)
{
    return error_fail(MPI_ERR_TAG, "the tag is %d, but tags run from 0 to %d%s", tag, INT_MAX,
                      tag == MPI_ANY_TAG ? ", and only a receive or probe takes MPI_ANY_TAG" : "");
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

int operation_free_state(struct request *request)
{
    free(request->state);
    return MPI_SUCCESS;
}
