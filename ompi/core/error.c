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
    MPI_Comm_errhandler_function *for_comm; /* one of these is null */
    MPI_File_errhandler_function *for_file;
};

/* Guards every communicator's and file's `errhandler`. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static struct file_head null_file = {.errhandler = MPI_ERRORS_RETURN};
static atomic_bool self_has_chosen_a_handler;
static _Thread_local struct comm *blamed;
static _Thread_local struct {
    MPI_File file;
    MPI_Errhandler handler; /* referenced; null while no file is blamed */
} blamed_file;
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

static MPI_Errhandler held_in(const MPI_Errhandler *holder)
{
    pthread_mutex_lock(&mutex);
    MPI_Errhandler handle = retained(*holder);
    pthread_mutex_unlock(&mutex);
    return handle;
}

static int replace(MPI_Errhandler *holder, MPI_Errhandler handle, bool in_file)
{
    int error = check_errhandler(handle);
    if (error)
        return error;
    const struct errhandler *handler = object_of(handle, OBJECT_ERRHANDLER);
    if (handler && in_file != (handler->for_file != NULL))
        return error_fail(MPI_ERR_ERRHANDLER, "the error handler was made for %s",
                          in_file ? "communicators" : "files");
    pthread_mutex_lock(&mutex);
    MPI_Errhandler old = *holder;
    *holder = retained(handle);
    pthread_mutex_unlock(&mutex);
    errhandler_release(old);
    return MPI_SUCCESS;
}

MPI_Errhandler errhandler_of_comm(const struct comm *comm)
{
    return held_in(&comm->errhandler);
}

MPI_Errhandler errhandler_of_file(MPI_File file)
{
    const struct file_head *head = object_of(file, OBJECT_FILE);
    return held_in(head ? &head->errhandler : &null_file.errhandler);
}

/* For the errors whose words say what is wrong, but not what to do. */
static const char *remedy_for(int code)
{
    switch (code) {
    case MPI_ERR_TRUNCATE:
        return "Make the receiving buffer as large as the data; MPI_Probe gives a message's size.";
    case MPI_ERR_NO_MEM:
        return "Run fewer ranks on this host, or raise its limits on memory.";
    case MPI_ERR_PROC_ABORTED:
        return "Look for the cause in that rank's output, or in the network.";
    case MPI_ERR_NO_SPACE:
    case MPI_ERR_QUOTA:
        return "Free some space, or write to another file system.";
    case MPI_ERR_NO_SUCH_FILE:
    case MPI_ERR_ACCESS:
        return "Check the file's path and permissions on every host.";
    case MPI_ERR_BUFFER:
    case MPI_ERR_COUNT:
    case MPI_ERR_TYPE:
    case MPI_ERR_TAG:
    case MPI_ERR_COMM:
    case MPI_ERR_RANK:
    case MPI_ERR_ROOT:
    case MPI_ERR_ARG:
        return "Correct that argument of the call.";
    default:
        return NULL;
    }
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
    const char *remedy = remedy_for(code);
    const char *escape =
        runtime_is_running() ? " To handle errors instead, set MPI_ERRORS_RETURN." : "";

    /* One write, so that the lines of several ranks don't interleave. */
    char message[sizeof string + sizeof host + STATUS_TEXT_MAX + 384];
    snprintf(message, sizeof message,
             "tern: %s on %s: %s failed: %s\n      %s%s%s\n      The job ends here.%s\n", who, host,
             call, status_text(), string, remedy ? ". " : "", remedy ? remedy : "", escape);
    fflush(stdout);
    fputs(message, stderr);
    fflush(stderr);
    job_abort(runtime.job, code > 0 && code <= MPI_ERR_ABI ? code : MPI_ERR_OTHER);
}

/* Takes over the reference to the handler, which is that of `comm` or else of `file`. */
static void invoke(const char *call, MPI_Errhandler handle, struct comm *comm, MPI_File file,
                   int code)
{
    if (handle == MPI_ERRORS_RETURN)
        return;
    const struct errhandler *handler = object_of(handle, OBJECT_ERRHANDLER);
    if (!handler)
        end_job(call, code);
    if (comm)
        handler->for_comm(&(MPI_Comm){comm_handle(comm)}, &code);
    else
        handler->for_file(&(MPI_File){object_of(file, OBJECT_FILE) ? file : MPI_FILE_NULL}, &code);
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
        end_job(call, code);
    error_code_remember(code, call);
    if (blamed_file.handler) {
        MPI_Errhandler handler = blamed_file.handler;
        blamed_file.handler = NULL;
        invoke(call, handler, NULL, blamed_file.file, code);
        return code;
    }
    struct comm *held = blamed, *comm = held ? held : comm_find(handle);
    blamed = NULL;
    /* Until MPI 4 such errors went to MPI_COMM_WORLD, and many programs still set only that. */
    if (!comm)
        comm = self_has_chosen_a_handler ? &comm_self : &comm_world;
    invoke(call, errhandler_of_comm(comm), comm, MPI_FILE_NULL, code);
    if (held)
        comm_release(held);
    return code;
}

static int create(MPI_Comm_errhandler_function *for_comm, MPI_File_errhandler_function *for_file,
                  MPI_Errhandler *errhandler)
{
    if (!for_comm && !for_file)
        return error_fail(MPI_ERR_ARG, "the handler's function is a null pointer");
    struct errhandler *handler = malloc(sizeof *handler);
    if (!handler)
        return error_no_memory();
    object_init(&handler->object, OBJECT_ERRHANDLER);
    handler->for_comm = for_comm;
    handler->for_file = for_file;
    *errhandler = (MPI_Errhandler)handler;
    return MPI_SUCCESS;
}

int api_comm_create_errhandler(MPI_Comm_errhandler_function *comm_errhandler_fn,
                               MPI_Errhandler *errhandler)
{
    return create(comm_errhandler_fn, NULL, errhandler);
}

int api_file_create_errhandler(MPI_File_errhandler_function *file_errhandler_fn,
                               MPI_Errhandler *errhandler)
{
    return create(NULL, file_errhandler_fn, errhandler);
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
    if (error || (error = replace(&self->errhandler, errhandler, false)))
        return error;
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
    invoke("MPI_Comm_call_errhandler", errhandler_of_comm(self), self, MPI_FILE_NULL, errorcode);
    return MPI_SUCCESS;
}

static int file_or_null(MPI_File file, struct file_head **head)
{
    *head = file == MPI_FILE_NULL ? &null_file : object_of(file, OBJECT_FILE);
    return *head ? MPI_SUCCESS : error_no_file(file);
}

int api_file_set_errhandler(MPI_File file, MPI_Errhandler errhandler)
{
    struct file_head *head;
    int error = file_or_null(file, &head);
    return error ? error : replace(&head->errhandler, errhandler, true);
}

int api_file_get_errhandler(MPI_File file, MPI_Errhandler *errhandler)
{
    int error = file_or_null(file, &(struct file_head *){0});
    if (!error)
        *errhandler = errhandler_of_file(file);
    return error;
}

int api_file_call_errhandler(MPI_File fh, int errorcode)
{
    int error = file_or_null(fh, &(struct file_head *){0});
    if (error)
        return error;
    status_describe("the program raised error code %d", errorcode);
    invoke("MPI_File_call_errhandler", errhandler_of_file(fh), NULL, fh, errorcode);
    return MPI_SUCCESS;
}
