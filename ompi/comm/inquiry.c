/* What a program can ask of a communicator and tell it: rank, size and name. */
#include "ompi/comm/comm.h"
#include "ompi/core/api.h"
#include "ompi/core/name.h"

int api_comm_rank(MPI_Comm comm, int *rank)
{
    struct comm *self;
    int error = comm_of(comm, &self);
    if (!error)
        *rank = self->rank;
    return error;
}

int api_comm_size(MPI_Comm comm, int *size)
{
    struct comm *self;
    int error = comm_of(comm, &self);
    if (!error)
        *size = self->size;
    return error;
}

int api_comm_remote_size(MPI_Comm comm, int *size)
{
    struct comm *self;
    int error = comm_of_inter(comm, &self);
    if (!error)
        *size = self->peer_count;
    return error;
}

int api_comm_test_inter(MPI_Comm comm, int *flag)
{
    struct comm *self;
    int error = comm_of(comm, &self);
    if (!error)
        *flag = self->local != NULL;
    return error;
}

int api_comm_get_parent(MPI_Comm *parent)
{
    *parent = comm_handle(comm_parent);
    return MPI_SUCCESS;
}

int api_comm_set_name(MPI_Comm comm, const char *comm_name)
{
    struct comm *self;
    int error = comm_of(comm, &self);
    if (!error)
        name_set(self->name, comm_name);
    return error;
}

int api_comm_get_name(MPI_Comm comm, char *comm_name, int *resultlen)
{
    struct comm *self = NULL;
    int error = comm == MPI_COMM_NULL ? MPI_SUCCESS : comm_of(comm, &self);
    if (!error)
        *resultlen = name_get(comm_name, self ? self->name : "MPI_COMM_NULL");
    return error;
}
