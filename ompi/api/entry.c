#include "ompi/api/entry.h"

#include "ompi/core/argument.h"

int entry_not_offered(const char *call, MPI_Comm comm)
{
    return error_raise(
        call, comm, error_fail(MPI_ERR_UNSUPPORTED_OPERATION, "Tern does not offer this function"));
}

int entry_not_running(const char *call, MPI_Comm comm)
{
    const char *when = runtime.phase == RUNTIME_FINALIZED && runtime.world == RUNTIME_UNSTARTED
                           ? "after the last session was finalized"
                           : runtime_outside_world();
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
    error_blame_holder(window, OBJECT_WINDOW);
    return error_raise(call, MPI_COMM_NULL, code);
}

int entry_window_null(const char *call, MPI_Win window, const char *parameter)
{
    return entry_window_error(call, window, argument_check_pointer(parameter, NULL));
}

int entry_session_result(const char *call, MPI_Session session, int code)
{
    if (code != MPI_SUCCESS)
        error_blame_holder(session, OBJECT_SESSION);
    return entry_result(call, MPI_COMM_NULL, code);
}

int entry_session_null(const char *call, MPI_Session session, const char *parameter)
{
    return entry_session_result(call, session, argument_check_pointer(parameter, NULL));
}

MPI_Session entry_session_of_groups(MPI_Group first, MPI_Group second)
{
    struct session *session = group_session(first);
    return (MPI_Session)(session == &world_model ? group_session(second) : session);
}
