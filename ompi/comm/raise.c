#include "ompi/comm/raise.h"

#include "ompi/comm/errhandler.h"
#include "ompi/core/error_code.h"
#include "ompi/core/fatal.h"

static _Thread_local struct comm *blamed;
static _Thread_local struct {
    void *handle;
    MPI_Errhandler handler; /* referenced; null while no such object is blamed */
} blamed_holder;
static _Thread_local bool raised_early;

void error_blame(struct comm *comm)
{
    if (comm && !blamed && !blamed_holder.handler)
        comm_retain(blamed = comm);
}

/* Takes over the reference to the handler, which may be null. */
static void blame_holder(void *handle, MPI_Errhandler handler)
{
    if (blamed || blamed_holder.handler) {
        errhandler_release(handler);
        return;
    }
    blamed_holder.handle = handle;
    blamed_holder.handler = handler;
}

void error_blame_file(MPI_File file)
{
    blame_holder(file, errhandler_of_file(file));
}

void error_blame_holder(void *holder, enum object_kind kind)
{
    blame_holder(holder, errhandler_of_holder(holder, kind));
}

void error_blame_handler(MPI_Errhandler handler, void *holder)
{
    blame_holder(holder, errhandler_retain(handler));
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
        blamed = NULL; /* at most the communicator of the last barriers, which is never freed */
        return code;
    }
    error_code_remember(code, call);
    if (blamed_holder.handler) {
        MPI_Errhandler handler = blamed_holder.handler;
        blamed_holder.handler = NULL;
        errhandler_invoke(call, handler, blamed_holder.handle, code);
        return code;
    }
    if (!runtime_is_running())
        fatal_end_job(call, code);
    struct comm *held = blamed, *comm = held ? held : comm_find(handle);
    blamed = NULL;
    if (!comm && !(comm = errhandler_default_comm()))
        fatal_end_job(call, code);
    errhandler_invoke(call, errhandler_of_comm(comm), comm_handle(comm), code);
    if (held)
        comm_release(held);
    return code;
}
