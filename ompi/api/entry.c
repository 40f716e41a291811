#include "ompi/api/entry.h"

#include "ompi/core/argument.h"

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
    return error_raise(call, comm, argument_check_pointer(parameter, NULL));
}

int entry_file_result(const char *call, MPI_File file, int code)
{
    if (code != MPI_SUCCESS)
        error_blame_file(file);
    return entry_result(call, MPI_COMM_NULL, code);
}

int entry_file_null(const char *call, MPI_File file, const char *parameter)
{
    return entry_file_result(call, file, argument_check_pointer(parameter, NULL));
}

int entry_window_error(const char *call, MPI_Win window, int code)
{
    error_blame_window(window);
    return error_raise(call, MPI_COMM_NULL, code);
}

int entry_window_null(const char *call, MPI_Win window, const char *parameter)
{
    return entry_window_error(call, window, argument_check_pointer(parameter, NULL));
}
