/* MPI_Comm_free and MPI_Comm_disconnect. Pending operations keep a freed communicator alive. */
#include "ompi/comm/raise.h"
#include "ompi/construct/farewell.h"
#include "ompi/core/api.h"
#include "ompi/p2p/bsend.h"

static int freeable_comm_of(MPI_Comm handle, struct comm **comm)
{
    int error = comm_of(handle, comm);
    if (error)
        return error;
    if (!handle_is_predefined(handle) && !(*comm)->freed)
        return MPI_SUCCESS;
    error_blame(*comm);
    if ((*comm)->freed)
        return error_fail(MPI_ERR_COMM, "communicator %p was freed already", (void *)handle);
    return error_fail(MPI_ERR_COMM, "%s cannot be freed",
                      handle == MPI_COMM_WORLD ? "MPI_COMM_WORLD" : "MPI_COMM_SELF");
}

/* The attributes' callbacks may still use the communicator, so this comes before its farewell. */
static int begin_freeing(MPI_Comm handle, struct comm **comm)
{
    int error = freeable_comm_of(handle, comm);
    if (!error && (error = attribute_delete_all(&(*comm)->attributes, handle)))
        error_blame(*comm);
    return error;
}

static void end_freeing(struct comm *self, MPI_Comm *handle)
{
    atomic_compare_exchange_strong(&comm_parent, &(struct comm *){self}, NULL);
    self->freed = true;
    *handle = MPI_COMM_NULL;
    comm_release(self);
}

int api_comm_free(MPI_Comm *comm)
{
    struct comm *self;
    int error = begin_freeing(*comm, &self);
    if (error)
        return error;
    bsend_leave_comm(self);
    farewell_start_once_unused(self);
    end_freeing(self, comm);
    return MPI_SUCCESS;
}

static bool none_lingers(const void *comm)
{
    return ((const struct comm *)comm)->lingering == 0;
}

/* The communicator is freed even if a process has been lost, as it has no other use then. */
int api_comm_disconnect(MPI_Comm *comm)
{
    struct comm *self;
    MPI_Request farewell;
    int error = begin_freeing(*comm, &self);
    if (error)
        return error;
    self->has_said_farewell = true;
    if ((error = api_ibarrier(*comm, &farewell)) ||
        (error = api_wait(&farewell, MPI_STATUS_IGNORE)))
        error_blame(self);
    else if (self->lingering)
        pml_wait_until(runtime.engine, none_lingers, self);
    bsend_leave_comm(self);
    end_freeing(self, comm);
    return error;
}
