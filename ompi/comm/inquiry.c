/* What a program can ask of a communicator and tell it: rank, size and name. */
#include "ompi/api/api.h"
#include "ompi/comm/creation.h"
#include "ompi/core/argument.h"

#include <pthread.h>

/* Guards every communicator's name. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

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
    *parent = MPI_COMM_NULL;
    return MPI_SUCCESS;
}

int api_comm_set_name(MPI_Comm comm, const char *comm_name)
{
    struct comm *self;
    int error = comm_of(comm, &self);
    if (error)
        return error;
    pthread_mutex_lock(&mutex);
    int length = argument_copy_text(self->name, sizeof self->name, comm_name);
    while (length && self->name[length - 1] == ' ') /* the standard: not significant */
        self->name[--length] = '\0';
    pthread_mutex_unlock(&mutex);
    return MPI_SUCCESS;
}

int api_comm_get_name(MPI_Comm comm, char *comm_name, int *resultlen)
{
    struct comm *self = NULL;
    int error = comm == MPI_COMM_NULL ? MPI_SUCCESS : comm_of(comm, &self);
    if (error)
        return error;
    pthread_mutex_lock(&mutex);
    *resultlen =
        argument_copy_text(comm_name, MPI_MAX_OBJECT_NAME, self ? self->name : "MPI_COMM_NULL");
    pthread_mutex_unlock(&mutex);
    return MPI_SUCCESS;
}
