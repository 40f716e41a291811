/* Generalized requests: operations that the user carries out and completes. */
#include "ompi/core/api.h"
#include "ompi/request/request.h"

#include <stdlib.h>

atomic_int request_generalized_pending;

struct generalized {
    MPI_Grequest_query_function *query;
    MPI_Grequest_free_function *free;
    MPI_Grequest_cancel_function *cancel;
    void *extra_state;
    atomic_bool halfway; /* one of MPI_Request_free and MPI_Grequest_complete has been called */
};

static int outcome(const char *callback, int code)
{
    return code ? error_fail(code, "the request's %s function returned %d", callback, code) : code;
}

static int cancel(struct request *request)
{
    const struct generalized *user = request->state;
    return user->cancel
               ? outcome("cancel", user->cancel(user->extra_state, pml_is_done(&request->pml)))
               : MPI_SUCCESS;
}

static int report(struct request *request, MPI_Status *status)
{
    const struct generalized *user = request->state;
    MPI_Status filled = {.MPI_SOURCE = MPI_ANY_SOURCE, .MPI_TAG = MPI_ANY_TAG};
    int code = user->query ? user->query(user->extra_state, &filled) : MPI_SUCCESS;
    if (status != MPI_STATUS_IGNORE) {
        filled.MPI_ERROR = status->MPI_ERROR;
        *status = filled;
    }
    return outcome("query", code);
}

static int destroy(struct request *request)
{
    struct generalized *user = request->state;
    int code = user->free ? user->free(user->extra_state) : MPI_SUCCESS;
    free(user);
    return outcome("free", code);
}

/* The later of the two calls runs the free function, and returns its error. */
static bool comes_second(struct request *request)
{
    return atomic_exchange(&((struct generalized *)request->state)->halfway, true);
}

static int abandon(struct request *request)
{
    request->detached = true;
    if (!comes_second(request))
        return MPI_SUCCESS;
    pml_wait(runtime.engine, &request->pml); /* another thread may still be completing it */
    return request_destroy(request);
}

static const struct request_class generalized_class = {
    .cancel = cancel, .report = report, .destroy = destroy, .abandon = abandon};

int api_grequest_start(MPI_Grequest_query_function *query_fn, MPI_Grequest_free_function *free_fn,
                       MPI_Grequest_cancel_function *cancel_fn, void *extra_state,
                       MPI_Request *request)
{
    struct generalized *user = malloc(sizeof *user);
    struct request *made = user ? request_new(&generalized_class, NULL) : NULL;
    if (!made) {
        free(user);
        return error_no_memory();
    }
    *user = (struct generalized){query_fn, free_fn, cancel_fn, extra_state, false};
    made->state = user;
    request_begin(made);
    request_generalized_pending++;
    *request = request_handle(made);
    return MPI_SUCCESS;
}

int api_grequest_complete(MPI_Request request)
{
    struct request *found = request_of(request);
    if (!found || found->class != &generalized_class || pml_is_done(&found->pml))
        return error_fail(MPI_ERR_REQUEST, "%p is no generalized request that is pending",
                          (void *)request);
    int error = MPI_SUCCESS;
    if (comes_second(found))
        error = request_destroy(found);
    else
        request_finish(found, MPI_SUCCESS);
    request_generalized_pending--;
    return error;
}
