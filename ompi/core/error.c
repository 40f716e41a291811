#include "ompi/core/error.h"

int error_class_of(enum tern_status status)
{
    switch (status) {
    case TERN_NO_MEMORY:
        return MPI_ERR_NO_MEM;
    case TERN_BAD_VALUE:
        return MPI_ERR_ARG;
    case TERN_OVERFLOW:
        return MPI_ERR_VALUE_TOO_LARGE;
    case TERN_TRUNCATED:
        return MPI_ERR_TRUNCATE;
    case TERN_UNAVAILABLE:
        return MPI_ERR_UNSUPPORTED_OPERATION;
    case TERN_UNREACHABLE:
        return MPI_ERR_PROC_ABORTED;
    default:
        return MPI_ERR_OTHER;
    }
}
