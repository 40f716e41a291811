/* MPI_Comm_dup and MPI_Comm_idup. A duplicate shares its groups and topology with the original. */
#include "ompi/coll/schedule.h"
#include "ompi/comm/topology.h"
#include "ompi/construct/agree.h"
#include "ompi/construct/creation.h"
#include "ompi/core/api.h"
#include "ompi/core/status.h"
#include "ompi/request/request.h"

#include <stdlib.h>

struct duplication {
    struct context_agreement agreement; /* holds a reference to the copy until it ends */
    char error_text[STATUS_TEXT_MAX];
};

static int report(struct request *request, MPI_Status *status)
{
    const struct duplication *duplication = request->state;
    status_fill(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0, false);
    return request->error ? error_fail(request->error, "%s", duplication->error_text) : MPI_SUCCESS;
}

static const struct request_class duplication_class = {
    .report = report, .destroy = request_free_state, .may_drop = true};

static void finish(void *argument, int error)
{
    struct request *request = argument;
    struct duplication *duplication = request->state;
    if (error || (error = comm_settle(duplication->agreement.comm)))
        argument_copy_text(duplication->error_text, STATUS_TEXT_MAX, status_text());
    comm_release(duplication->agreement.comm);
    request_finish(request, error);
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
    duplication->agreement = (struct context_agreement){.parent = parent, .comm = copy};
    agree_on_context(coll, &duplication->agreement);
    return MPI_SUCCESS;
}

static int new_copy(struct comm *parent, MPI_Info info, struct comm **copy)
{
    struct creation creation = {.parent = parent};
    int error = comm_read_assertions(info, &creation.assertions);
    if (error || (error = creation_new_comm(&creation, comm_local(parent)->peers, copy)))
        return error;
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
    int error = schedule_begin_own(&coll, comm);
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

static int duplicate(MPI_Comm parent, MPI_Info info, MPI_Comm *made)
{
    struct creation creation;
    int error = creation_begin(&creation, parent, info, made);
    return error ? error
                 : creation_from_group(&creation, MPI_SUCCESS, comm_local(creation.parent)->peers);
}

int comm_private_copy(struct comm *parent, MPI_Comm *made)
{
    return duplicate(comm_handle(parent), MPI_INFO_NULL, made);
}

int api_comm_dup_with_info(MPI_Comm comm, MPI_Info info, MPI_Comm *newcomm)
{
    struct comm *parent = comm_find(comm);
    int error = duplicate(comm, info, newcomm);
    if (error)
        return error;
    struct comm *copy = comm_find(*newcomm);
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
