#include "ompi/api/entry.h"

int entry_not_offered(const char *call, MPI_Comm comm)
{
    return error_raise(
        call, comm, error_fail(MPI_ERR_UNSUPPORTED_OPERATION, "Tern does not offer this function"));
}

int entry_not_running(const char *call, MPI_Comm comm)
{
    const char *when =
        runtime.phase == RUNTIME_UNSTARTED ? "before MPI_Init" : "after MPI_Finalize";
    return error_raise(call, comm, error_fail(MPI_ERR_OTHER, "called %s", when));
}

int entry_null(const char *call, MPI_Comm comm, const char *parameter)
{
    return error_raise(call, comm,
                       error_fail(MPI_ERR_ARG, "the argument '%s' is a null pointer", parameter));
}
