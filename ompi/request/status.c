/* Reading and writing the fields of a status. */
#include "ompi/core/status.h"

#include "ompi/core/api.h"
#include "ompi/core/argument.h"

static int get(const MPI_Status *status, size_t offset, int *value)
{
    if (status)
        memcpy(value, (const char *)status + offset, sizeof *value);
    return argument_check_pointer("status", status);
}

static int set(MPI_Status *status, size_t offset, int value)
{
    if (status)
        memcpy((char *)status + offset, &value, sizeof value);
    return argument_check_pointer("status", status);
}

int api_status_get_source(const MPI_Status *status, int *source)
{
    return get(status, offsetof(MPI_Status, MPI_SOURCE), source);
}

int api_status_get_tag(const MPI_Status *status, int *tag)
{
    return get(status, offsetof(MPI_Status, MPI_TAG), tag);
}

int api_status_get_error(const MPI_Status *status, int *error)
{
    return get(status, offsetof(MPI_Status, MPI_ERROR), error);
}

int api_test_cancelled(const MPI_Status *status, int *flag)
{
    return get(status, offsetof(MPI_Status, MPI_internal[STATUS_CANCELLED_AT]), flag);
}

int api_status_set_source(MPI_Status *status, int source)
{
    return set(status, offsetof(MPI_Status, MPI_SOURCE), source);
}

int api_status_set_tag(MPI_Status *status, int tag)
{
    return set(status, offsetof(MPI_Status, MPI_TAG), tag);
}

int api_status_set_error(MPI_Status *status, int error)
{
    return set(status, offsetof(MPI_Status, MPI_ERROR), error);
}

int api_status_set_cancelled(MPI_Status *status, int flag)
{
    return set(status, offsetof(MPI_Status, MPI_internal[STATUS_CANCELLED_AT]), flag != 0);
}
