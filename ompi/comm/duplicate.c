/* Duplication. The blocking form is a split into one part; the nonblocking form gathers contexts
 * straight into the new communicator. */
#include "ompi/api/api.h"
#include "ompi/coll/algorithms.h"
#include "ompi/coll/schedule.h"
#include "ompi/comm/creation.h"
#include "ompi/comm/topology.h"
#include "ompi/core/request.h"
#include "ompi/core/status.h"

#include <stdlib.h>

struct duplication {
    struct comm *copy;       /* referenced until the exchange ends */
    struct comm_peer own[2]; /* for the peers, and for an intercommunicator's local group */
    char error_text[STATUS_TEXT_MAX];
};

static int report(struct request *request, MPI_Status *status)
{
    const struct duplication *duplication = request->state;
    status_fill(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0, false);
    return request->error ? error_fail(request->error, "%s", duplication->error_text) : MPI_SUCCESS;
}

static const struct request_class duplication_class = {.report = report,
                                                       .destroy = request_free_state};

static void finish(void *argument, int error)
{
    struct request *request = argument;
    struct duplication *duplication = request->state;
    if (error || (error = comm_settle(duplication->copy)))
        argument_copy_text(duplication->error_text, STATUS_TEXT_MAX, status_text());
    comm_release(duplication->copy);
    request_finish(request, error);
}

static void gather(struct coll *coll, struct comm *group, struct comm_peer *own, struct comm *copy)
{
    struct blocks all = blocks_packed(copy->peers, sizeof *own, group->peer_count);
    *own = comm_own_peer(copy);
    coll->comm = group;
    allgather_blocks(coll, dt_contiguous(own, sizeof *own), &all);
}

/* Records the exchange for `copy`, and makes the request that is to follow it. */
static int record(struct coll *coll, struct comm *copy, struct request **request)
{
    struct comm *parent = coll->comm;
    struct duplication *duplication = malloc(sizeof *duplication);
    if (!duplication || !(*request = request_new(&duplication_class, parent))) {
        free(duplication);
        return error_no_memory();
    }
    (*request)->state = duplication;
    duplication->copy = copy;
    gather(coll, parent, &duplication->own[0], copy);
    if (parent->local)
        gather(coll, parent->local, &duplication->own[1], copy->local);
    return MPI_SUCCESS;
}

static int new_copy(const struct comm *parent, MPI_Info info, struct comm **copy)
{
    unsigned assertions = 0;
    int error = comm_read_assertions(info, &assertions);
    if (error ||
        (error = comm_new(parent, parent->size, parent->local ? parent->peer_count : 0, copy)))
        return error;
    (*copy)->assertions = assertions;
    (*copy)->topology = topology_retain(parent->topology);
    return MPI_SUCCESS;
}

int api_comm_idup_with_info(MPI_Comm comm, MPI_Info info, MPI_Comm *newcomm, MPI_Request *request)
{
    if (newcomm)
        *newcomm = MPI_COMM_NULL;
    if (request)
        *request = MPI_REQUEST_NULL;
    struct coll *coll;
    int error = schedule_begin(&coll, comm);
    if (error)
        return error;
    struct comm *parent = coll->comm, *copy = NULL;
    struct request *pending = NULL;
    MPI_Request exchange;
    if ((error = argument_check_pointer("newcomm", newcomm)) ||
        (error = argument_check_pointer("request", request)) ||
        (error = new_copy(parent, info, &copy)) || (error = record(coll, copy, &pending)))
        schedule_end(coll, error, NULL);
    if (error || (error = schedule_end(coll, MPI_SUCCESS, &exchange))) {
        if (pending)
            request_destroy(pending);
        if (copy)
            comm_release(copy);
        return error;
    }
    comm_retain(copy);
    request_begin(pending);
    request_detach(request_of(exchange), finish, pending);
    /* The exchange goes first, so that a callback that fails here leaves no peer waiting. */
    if ((error = attribute_copy_all(&parent->attributes, comm, &copy->attributes, copy))) {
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
    struct creation creation;
    int error = creation_begin(&creation, comm, info, newcomm);
    if (error || (error = creation_split(&creation, MPI_SUCCESS, 0, 0)))
        return error;
    struct comm *parent = creation.parent, *copy = comm_find(*newcomm);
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
