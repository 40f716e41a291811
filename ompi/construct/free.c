/* MPI_Comm_free and MPI_Comm_disconnect. Pending operations keep a freed communicator alive. */
#include "ompi/comm/raise.h"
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

int api_comm_free(MPI_Comm *comm)
{
    struct comm *self;
    int error = freeable_comm_of(*comm, &self);
    if (error)
        return error;
    if ((error = attribute_delete_all(&self->attributes, *comm))) {
        error_blame(self);
        return error;
    }
    bsend_leave_comm(self);
    self->freed = true;
    *comm = MPI_COMM_NULL;
    comm_release(self);
    return MPI_SUCCESS;
}

/* All processes are of one job and stay connected, so only the synchronisation remains. */
int api_comm_disconnect(MPI_Comm *comm)
{
    struct comm *self;
    int error = freeable_comm_of(*comm, &self);
    if (error)
        return error;
    if ((error = api_barrier(*comm))) {
        error_blame(self);
        return error;
    }
    return api_comm_free(comm);
}
