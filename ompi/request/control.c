/* Starting, cancelling and freeing requests. */
#include "ompi/comm/raise.h"
#include "ompi/core/api.h"
#include "ompi/request/request.h"

static int blaming(const struct request *request, int error)
{
    if (error)
        error_blame(request->comm);
    return error;
}

static int check_startable(MPI_Request handle, struct request **request)
{
    int error = request_check(handle, request);
    if (error || ((*request)->class->start && !(*request)->active))
        return error;
    return blaming(*request,
                   error_fail(MPI_ERR_REQUEST, "the request is %s",
                              (*request)->class->start ? "active already" : "not persistent"));
}

int api_start(MPI_Request *request)
{
    struct request *found;
    int error = check_startable(*request, &found);
    return error ? error : blaming(found, found->class->start(found));
}

int api_startall(int count, MPI_Request array_of_requests[])
{
    int error = request_check_array(count, array_of_requests);
    for (int i = 0; !error && i < count; i++)
        error = check_startable(array_of_requests[i], &(struct request *){0});
    for (int i = 0; !error && i < count; i++)
        error = api_start(&array_of_requests[i]);
    return error;
}

int api_cancel(MPI_Request *request)
{
    struct request *found;
    int error = request_check(*request, &found);
    if (error)
        return error;
    if (!found->class->cancel)
        return blaming(found,
                       error_fail(MPI_ERR_REQUEST, "this kind of request cannot be cancelled"));
    return found->active ? blaming(found, found->class->cancel(found)) : MPI_SUCCESS;
}

int api_request_free(MPI_Request *request)
{
    struct request *found;
    int error = request_check(*request, &found);
    if (error)
        return error;
    *request = MPI_REQUEST_NULL;
    if (found->active && found->class->abandon)
        return found->class->abandon(found);
    if (!found->active || pml_is_done(&found->pml))
        return request_destroy(found);
    request_let_linger(found);
    return MPI_SUCCESS;
}
