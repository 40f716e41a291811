#include "ompi/comm/raise.h"

#include "ompi/comm/errhandler.h"
#include "ompi/core/error_code.h"
#include "ompi/core/fatal.h"

static _Thread_local struct comm *blamed;
static _Thread_local struct {
    void *handle;
    MPI_Errhandler handler; /* referenced; null while no file or window is blamed */
} blamed_holder;
static _Thread_local bool raised_early;

void error_blame(struct comm *comm)
{
    if (comm && !blamed && !blamed_holder.handler)
        comm_retain(blamed = comm);
}

void error_blame_file(MPI_File file)
{
    if (blamed || blamed_holder.handler)
        return;
    blamed_holder.handle = file;
    blamed_holder.handler = errhandler_of_file(file);
}

void error_blame_window(MPI_Win window)
{
    if (blamed || blamed_holder.handler)
        return;
    blamed_holder.handle = window;
    blamed_holder.handler = errhandler_of_window(window);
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
    if (blamed_holder.handler) {
        MPI_Errhandler handler = blamed_holder.handler;
        blamed_holder.handler = NULL;
        errhandler_invoke(call, handler, blamed_holder.handle, code);
        return code;
    }
    struct comm *held = blamed, *comm = held ? held : comm_find(handle);
    blamed = NULL;
    if (!comm)
        comm = errhandler_default_comm();
    errhandler_invoke(call, errhandler_of_comm(comm), comm_handle(comm), code);
    if (held)
        comm_release(held);
    return code;
}
