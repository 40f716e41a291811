/* Raising errors, and the handlers that receive them. */
#include "ompi/core/error.h"

#include "ompi/api/api.h"
#include "ompi/core/errhandler.h"
#include "ompi/core/error_code.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

struct errhandler {
    struct object object;
    MPI_Comm_errhandler_function *function;
};

/* Guards every communicator's `errhandler`. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static atomic_bool self_has_chosen_a_handler;
static _Thread_local struct comm *blamed;
static _Thread_local bool raised_early;

static int check_errhandler(MPI_Errhandler handle)
{
    if (handle == MPI_ERRORS_ARE_FATAL || handle == MPI_ERRORS_ABORT ||
        handle == MPI_ERRORS_RETURN || object_of(handle, OBJECT_ERRHANDLER))
        return MPI_SUCCESS;
    if (handle == MPI_ERRHANDLER_NULL)
        return error_fail(MPI_ERR_ERRHANDLER, "the error handler is MPI_ERRHANDLER_NULL");
    return error_fail(MPI_ERR_ERRHANDLER, "%p is not an error handler, or was freed",
                      (void *)handle);
}

static MPI_Errhandler retained(MPI_Errhandler handle)
{
    struct errhandler *handler = object_of(handle, OBJECT_ERRHANDLER);
    if (handler)
        object_retain(&handler->object);
    return handle;
}

void errhandler_release(MPI_Errhandler handle)
{
    struct errhandler *handler = object_of(handle, OBJECT_ERRHANDLER);
    if (handler && object_release(&handler->object)) {
        object_end(&handler->object);
        free(handler);
    }
}

MPI_Errhandler errhandler_of_comm(const struct comm *comm)
{
    pthread_mutex_lock(&mutex);
    MPI_Errhandler handle = retained(comm->errhandler);
    pthread_mutex_unlock(&mutex);
    return handle;
}

static _Noreturn void end_job(const char *call, int code)
{
    char string[MPI_MAX_ERROR_STRING], host[MPI_MAX_PROCESSOR_NAME], who[32] = "a process";
    int length;
    api_get_processor_name(host, &length);
    if (!error_code_string(code, string) || !*string)
        snprintf(string, sizeof string, "error code %d", code);
    if (runtime.job)
        snprintf(who, sizeof who, "rank %u", runtime.job->exchange.rank);
    const char *remedy =
        runtime_is_running() ? " To handle errors instead, set MPI_ERRORS_RETURN." : "";

    /* One write, so that the lines of several ranks don't interleave. */
    char message[sizeof string + sizeof host + STATUS_TEXT_MAX + 256];
    snprintf(message, sizeof message,
             "tern: %s on %s: %s failed: %s\n      %s\n      The job ends here.%s\n", who, host,
             call, status_text(), string, remedy);
    fflush(stdout);
    fputs(message, stderr);
    fflush(stderr);
    job_abort(runtime.job, code > 0 && code <= MPI_ERR_ABI ? code : MPI_ERR_OTHER);
}

static void invoke_handler(const char *call, struct comm *comm, int code)
{
    MPI_Errhandler handle = errhandler_of_comm(comm);
    if (handle == MPI_ERRORS_RETURN)
        return;
    const struct errhandler *handler = object_of(handle, OBJECT_ERRHANDLER);
    if (!handler)
        end_job(call, code);
    handler->function(&(MPI_Comm){comm_handle(comm)}, &code);
    errhandler_release(handle);
}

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

void error_blame(struct comm *comm)
{
    if (comm && !blamed)
        comm_retain(blamed = comm);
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
        end_job(call, code);
    error_code_remember(code, call);
    struct comm *held = blamed, *comm = held ? held : comm_find(handle);
    blamed = NULL;
    /* Until MPI 4 such errors went to MPI_COMM_WORLD, and many programs still set only that. */
    if (!comm)
        comm = self_has_chosen_a_handler ? &comm_self : &comm_world;
    invoke_handler(call, comm, code);
    if (held)
        comm_release(held);
    return code;
}

int api_comm_create_errhandler(MPI_Comm_errhandler_function *comm_errhandler_fn,
                               MPI_Errhandler *errhandler)
{
    if (!comm_errhandler_fn)
        return error_fail(MPI_ERR_ARG, "the argument 'comm_errhandler_fn' is a null pointer");
    struct errhandler *handler = malloc(sizeof *handler);
    if (!handler)
        return error_no_memory();
    object_init(&handler->object, OBJECT_ERRHANDLER);
    handler->function = comm_errhandler_fn;
    *errhandler = (MPI_Errhandler)handler;
    return MPI_SUCCESS;
}

int api_errhandler_free(MPI_Errhandler *errhandler)
{
    int error = check_errhandler(*errhandler);
    if (error)
        return error;
    errhandler_release(*errhandler);
    *errhandler = MPI_ERRHANDLER_NULL;
    return MPI_SUCCESS;
}

int api_comm_set_errhandler(MPI_Comm comm, MPI_Errhandler errhandler)
{
    struct comm *self;
    int error = comm_of(comm, &self);
    if (error || (error = check_errhandler(errhandler)))
        return error;
    pthread_mutex_lock(&mutex);
    MPI_Errhandler old = self->errhandler;
    self->errhandler = retained(errhandler);
    pthread_mutex_unlock(&mutex);
    errhandler_release(old);
    if (self == &comm_self)
        self_has_chosen_a_handler = true;
    return MPI_SUCCESS;
}

int api_comm_get_errhandler(MPI_Comm comm, MPI_Errhandler *errhandler)
{
    struct comm *self;
    int error = comm_of(comm, &self);
    if (!error)
        *errhandler = errhandler_of_comm(self);
    return error;
}

int api_comm_call_errhandler(MPI_Comm comm, int errorcode)
{
    struct comm *self;
    int error = comm_of(comm, &self);
    if (error)
        return error;
    status_describe("the program raised error code %d", errorcode);
    invoke_handler("MPI_Comm_call_errhandler", self, errorcode);
    return MPI_SUCCESS;
}
