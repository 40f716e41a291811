/* Duplication. The blocking form is a split into one part; the nonblocking form gathers contexts
 * straight into the new communicator. */
#include "ompi/api/api.h"
#include "ompi/comm/creation.h"
#include "ompi/comm/topology.h"
#include "ompi/core/request.h"
#include "ompi/core/status.h"

#include <stdlib.h>

struct duplication {
    struct request *request;
    struct comm *copy; /* referenced */
    struct comm_peer own, own_local;
    atomic_int unfinished; /* the allgathers, and the call that starts them */
    atomic_int error;
};

static int report(struct request *request, MPI_Status *status)
{
    status_fill(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0, false);
    if (request->error)
        return error_fail(request->error, "the processes could not exchange contexts for the "
                                          "duplicate, or one of them has none left");
    return MPI_SUCCESS;
}

static const struct request_class duplication_class = {.report = report};

static void finish_part(void *argument, int error)
{
    struct duplication *duplication = argument;
    if (error)
        duplication->error = error;
    if (atomic_fetch_sub(&duplication->unfinished, 1) > 1)
        return;
    struct request *request = duplication->request;
    error = duplication->error ? duplication->error : comm_settle(duplication->copy);
    comm_release(duplication->copy);
    free(duplication);
    request_finish(request, error);
}

static int start_gather(struct duplication *duplication, struct comm *parent,
                        const struct comm_peer *own, struct comm_peer *all)
{
    MPI_Request gather;
    int error = api_iallgather(own, sizeof *own, MPI_BYTE, all, sizeof *own, MPI_BYTE,
                               comm_handle(parent), &gather);
    if (error)
        return error;
    duplication->unfinished++;
    request_detach(request_of(gather), finish_part, duplication);
    return MPI_SUCCESS;
}

/* Runs the exchange for `copy`, with an active `request`. */
static int start(struct comm *parent, struct comm *copy, struct request *request)
{
    struct duplication *duplication = malloc(sizeof *duplication);
    if (!duplication) {
        request_finish(request, MPI_ERR_NO_MEM);
        return error_no_memory();
    }
    comm_retain(copy);
    *duplication = (struct duplication){.request = request,
                                        .copy = copy,
                                        .own = comm_own_peer(copy),
                                        .own_local = comm_own_peer(comm_local(copy)),
                                        .unfinished = 1};
    int error = start_gather(duplication, parent, &duplication->own, copy->peers);
    if (!error && parent->local)
        error =
            start_gather(duplication, parent->local, &duplication->own_local, copy->local->peers);
    finish_part(duplication, error);
    return error;
}

int api_comm_idup_with_info(MPI_Comm comm, MPI_Info info, MPI_Comm *newcomm, MPI_Request *request)
{
    *newcomm = MPI_COMM_NULL;
    *request = MPI_REQUEST_NULL;
    struct comm *parent, *copy;
    unsigned assertions = 0;
    int error = comm_of(comm, &parent);
    if (error || (error = comm_read_assertions(info, &assertions)) ||
        (error = comm_new(parent, parent->size, parent->local ? parent->peer_count : 0, &copy)))
        return error;
    copy->assertions = assertions;
    copy->topology = topology_retain(parent->topology);
    struct request *pending = request_new(&duplication_class, parent);
    if (!pending) {
        comm_release(copy);
        return MPI_ERR_NO_MEM;
    }
    request_begin(pending);
    /* The exchange goes first, so that a callback that fails here leaves no peer waiting. */
    if ((error = start(parent, copy, pending)) ||
        (error = attribute_copy_all(&parent->attributes, comm, &copy->attributes, copy))) {
        request_detach(pending, NULL, NULL);
        comm_release(copy);
        return error;
    }
    *newcomm = comm_handle(copy);
    *request = request_handle(pending);
    return MPI_SUCCESS;
}

int api_comm_idup(MPI_Comm comm, MPI_Comm *newcomm, MPI_Request *request)
{
    return api_comm_idup_with_info(comm, MPI_INFO_NULL, newcomm, request);
}

int api_comm_dup_with_info(MPI_Comm comm, MPI_Info info, MPI_Comm *newcomm)
{
    *newcomm = MPI_COMM_NULL;
    struct comm *parent, *copy;
    int error = comm_of(comm, &parent);
    if (error || (error = comm_split(parent, 0, 0, info, newcomm)) ||
        (error = comm_of(*newcomm, &copy)))
        return error;
    copy->topology = topology_retain(parent->topology);
    error = attribute_copy_all(&parent->attributes, comm, &copy->attributes, copy);
    if (error)
        api_comm_free(newcomm);
    return error;
}

int api_comm_dup(MPI_Comm comm, MPI_Comm *newcomm)
{
    return api_comm_dup_with_info(comm, MPI_INFO_NULL, newcomm);
}
