#include "ompi/comm/errhandler.h"

#include "ompi/core/api.h"
#include "ompi/core/fatal.h"

#include <pthread.h>
#include <stdlib.h>

struct errhandler {
    struct object object;
    enum object_kind serves;
    union {
        MPI_Comm_errhandler_function *for_comm;
        MPI_File_errhandler_function *for_file;
        MPI_Win_errhandler_function *for_window;
        MPI_Session_errhandler_function *for_session;
    };
};

/* Guards the `errhandler` of every object. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static struct errhandler_holder null_file = {.errhandler = MPI_ERRORS_RETURN};
static atomic_bool self_has_chosen_a_handler;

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

/* The count is always atomic, as any thread may use a handler before MPI has started. */
MPI_Errhandler errhandler_retain(MPI_Errhandler handle)
{
    struct errhandler *handler = object_of(handle, OBJECT_ERRHANDLER);
    if (handler)
        __atomic_add_fetch(&handler->object.references, 1, __ATOMIC_RELAXED);
    return handle;
}

void errhandler_release(MPI_Errhandler handle)
{
    struct errhandler *handler = object_of(handle, OBJECT_ERRHANDLER);
    if (handler && __atomic_sub_fetch(&handler->object.references, 1, __ATOMIC_ACQ_REL) == 0) {
        object_end(&handler->object);
        free(handler);
    }
}

static MPI_Errhandler held_in(const MPI_Errhandler *holder)
{
    pthread_mutex_lock(&mutex);
    MPI_Errhandler handle = errhandler_retain(*holder);
    pthread_mutex_unlock(&mutex);
    return handle;
}

int errhandler_check(MPI_Errhandler handle, enum object_kind kind)
{
    const struct errhandler *handler = object_of(handle, OBJECT_ERRHANDLER);
    if (handler && handler->serves != kind)
        return error_fail(MPI_ERR_ERRHANDLER, "the error handler was made for %s",
                          handler->serves == OBJECT_COMM     ? "communicators"
                          : handler->serves == OBJECT_FILE   ? "files"
                          : handler->serves == OBJECT_WINDOW ? "windows"
                                                             : "sessions");
    return check_errhandler(handle);
}

static int replace(MPI_Errhandler *holder, MPI_Errhandler handle, enum object_kind kind)
{
    int error = errhandler_check(handle, kind);
    if (error)
        return error;
    pthread_mutex_lock(&mutex);
    MPI_Errhandler old = *holder;
    *holder = errhandler_retain(handle);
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
    const struct errhandler_holder *head = object_of(file, OBJECT_FILE);
    return held_in(head ? &head->errhandler : &null_file.errhandler);
}

MPI_Errhandler errhandler_of_holder(void *holder, enum object_kind kind)
{
    const struct errhandler_holder *head = object_of(holder, kind);
    return head ? held_in(&head->errhandler) : NULL;
}

/* Until MPI 4, errors that concern no communicator went to MPI_COMM_WORLD, and many programs still
 * set only that. */
struct comm *errhandler_default_comm(void)
{
    return comm_find(self_has_chosen_a_handler ? MPI_COMM_SELF : MPI_COMM_WORLD);
}

void errhandler_invoke(const char *call, MPI_Errhandler handle, void *holder, int code)
{
    if (handle == MPI_ERRORS_RETURN)
        return;
    const struct errhandler *handler = object_of(handle, OBJECT_ERRHANDLER);
    if (!handler)
        fatal_end_job(call, code);
    if (handler->serves == OBJECT_COMM)
        handler->for_comm(&(MPI_Comm){holder}, &code);
    else if (handler->serves == OBJECT_FILE)
        handler->for_file(&(MPI_File){object_of(holder, OBJECT_FILE) ? holder : MPI_FILE_NULL},
                          &code);
    else if (handler->serves == OBJECT_WINDOW)
        handler->for_window(&(MPI_Win){holder}, &code);
    else
        handler->for_session(&(MPI_Session){holder}, &code);
    errhandler_release(handle);
}

static int create(struct errhandler model, MPI_Errhandler *errhandler)
{
    if (!model.for_comm)
        return error_fail(MPI_ERR_ARG, "the handler's function is a null pointer");
    struct errhandler *handler = malloc(sizeof *handler);
    if (!handler)
        return error_no_memory();
    *handler = model;
    object_init(&handler->object, OBJECT_ERRHANDLER);
    *errhandler = (MPI_Errhandler)handler;
    return MPI_SUCCESS;
}

int api_comm_create_errhandler(MPI_Comm_errhandler_function *comm_errhandler_fn,
                               MPI_Errhandler *errhandler)
{
    return create((struct errhandler){.serves = OBJECT_COMM, .for_comm = comm_errhandler_fn},
                  errhandler);
}

int api_file_create_errhandler(MPI_File_errhandler_function *file_errhandler_fn,
                               MPI_Errhandler *errhandler)
{
    return create((struct errhandler){.serves = OBJECT_FILE, .for_file = file_errhandler_fn},
                  errhandler);
}

int api_win_create_errhandler(MPI_Win_errhandler_function *win_errhandler_fn,
                              MPI_Errhandler *errhandler)
{
    return create((struct errhandler){.serves = OBJECT_WINDOW, .for_window = win_errhandler_fn},
                  errhandler);
}

int api_session_create_errhandler(MPI_Session_errhandler_function *session_errhandler_fn,
                                  MPI_Errhandler *errhandler)
{
    return create(
        (struct errhandler){.serves = OBJECT_SESSION, .for_session = session_errhandler_fn},
        errhandler);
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
    if (error || (error = replace(&self->errhandler, errhandler, OBJECT_COMM)))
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
    errhandler_invoke("MPI_Comm_call_errhandler", errhandler_of_comm(self), comm, errorcode);
    return MPI_SUCCESS;
}

static int file_or_null(MPI_File file, struct errhandler_holder **head)
{
    *head = file == MPI_FILE_NULL ? &null_file : object_of(file, OBJECT_FILE);
    return *head ? MPI_SUCCESS : error_no_file(file);
}

int api_file_set_errhandler(MPI_File file, MPI_Errhandler errhandler)
{
    struct errhandler_holder *head;
    int error = file_or_null(file, &head);
    return error ? error : replace(&head->errhandler, errhandler, OBJECT_FILE);
}

int api_file_get_errhandler(MPI_File file, MPI_Errhandler *errhandler)
{
    int error = file_or_null(file, &(struct errhandler_holder *){0});
    if (!error)
        *errhandler = errhandler_of_file(file);
    return error;
}

int api_file_call_errhandler(MPI_File fh, int errorcode)
{
    int error = file_or_null(fh, &(struct errhandler_holder *){0});
    if (error)
        return error;
    status_describe("the program raised error code %d", errorcode);
    errhandler_invoke("MPI_File_call_errhandler", errhandler_of_file(fh), fh, errorcode);
    return MPI_SUCCESS;
}

int api_win_set_errhandler(MPI_Win win, MPI_Errhandler errhandler)
{
    struct errhandler_holder *head = object_of(win, OBJECT_WINDOW);
    return head ? replace(&head->errhandler, errhandler, OBJECT_WINDOW) : error_no_window(win);
}

int api_win_get_errhandler(MPI_Win win, MPI_Errhandler *errhandler)
{
    if (!object_of(win, OBJECT_WINDOW))
        return error_no_window(win);
    *errhandler = errhandler_of_holder(win, OBJECT_WINDOW);
    return MPI_SUCCESS;
}

int api_win_call_errhandler(MPI_Win win, int errorcode)
{
    if (!object_of(win, OBJECT_WINDOW))
        return error_no_window(win);
    status_describe("the program raised error code %d", errorcode);
    errhandler_invoke("MPI_Win_call_errhandler", errhandler_of_holder(win, OBJECT_WINDOW), win,
                      errorcode);
    return MPI_SUCCESS;
}

int api_session_set_errhandler(MPI_Session session, MPI_Errhandler errhandler)
{
    struct session *self;
    int error = session_of(session, &self);
    return error ? error : replace(&self->head.errhandler, errhandler, OBJECT_SESSION);
}

int api_session_get_errhandler(MPI_Session session, MPI_Errhandler *errhandler)
{
    struct session *self;
    int error = session_of(session, &self);
    if (!error)
        *errhandler = held_in(&self->head.errhandler);
    return error;
}

int api_session_call_errhandler(MPI_Session session, int errorcode)
{
    struct session *self;
    int error = session_of(session, &self);
    if (error)
        return error;
    status_describe("the program raised error code %d", errorcode);
    errhandler_invoke("MPI_Session_call_errhandler", held_in(&self->head.errhandler), session,
                      errorcode);
    return MPI_SUCCESS;
}
