#include "ompi/comm/raise.h"

#include "ompi/comm/errhandler.h"
#include "ompi/core/error_code.h"
#include "ompi/core/fatal.h"

static _Thread_local struct comm *blamed;
static _Thread_local struct {
    MPI_File file;
    MPI_Errhandler handler; /* referenced; null while no file is blamed */
} blamed_file;
static _Thread_local bool raised_early;

void error_blame(struct comm *comm)
{
    if (comm && !blamed && !blamed_file.handler)
        comm_retain(blamed = comm);
}

void error_blame_file(MPI_File file)
{
    if (blamed || blamed_file.handler)
        return;
    blamed_file.file = file;
    blamed_file.handler = errhandler_of_file(file);
}

void error_raise_early(const char *call, int code)
{
    error_raise(call, MPI_COMM_WORLD, code);
    raised_early = true;
}

int error_raise(const char *call, MPI_Comm handle, int code)
{
    if (raised_early) {
        raised_early = false;
        return code;
    }
    if (!runtime_is_running())
        fatal_end_job(call, code);
    error_code_remember(code, call);
    if (blamed_file.handler) {
        MPI_Errhandler handler = blamed_file.handler;
        blamed_file.handler = NULL;
        errhandler_invoke(call, handler, NULL, blamed_file.file, code);
        return code;
    }
    struct comm *held = blamed, *comm = held ? held : comm_find(handle);
    blamed = NULL;
    if (!comm)
        comm = errhandler_default_comm();
    errhandler_invoke(call, errhandler_of_comm(comm), comm, MPI_FILE_NULL, code);
    if (held)
        comm_release(held);
    return code;
}
