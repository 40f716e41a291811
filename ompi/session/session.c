/* Opening and ending a session, and its hints. */
#include "ompi/comm/errhandler.h"
#include "ompi/comm/raise.h"
#include "ompi/construct/farewell.h"
#include "ompi/core/api.h"
#include "ompi/core/argument.h"
#include "ompi/core/info.h"
#include "ompi/p2p/bsend.h"
#include "ompi/runtime/lifetime.h"

static const char thread_key[] = "thread_level", kinds_key[] = "mpi_memory_alloc_kinds";

static const struct {
    int value;
    const char *name;
} levels[] = {{MPI_THREAD_SINGLE, "MPI_THREAD_SINGLE"},
              {MPI_THREAD_FUNNELED, "MPI_THREAD_FUNNELED"},
              {MPI_THREAD_SERIALIZED, "MPI_THREAD_SERIALIZED"},
              {MPI_THREAD_MULTIPLE, "MPI_THREAD_MULTIPLE"}};

static int read_thread_level(MPI_Info info, int *level)
{
    char name[MPI_MAX_INFO_VAL];
    *level = MPI_THREAD_MULTIPLE;
    if (!info_find(info, thread_key, name))
        return MPI_SUCCESS;
    for (size_t i = 0; i < LENGTH_OF(levels); i++) {
        if (strcmp(name, levels[i].name) == 0) {
            *level = levels[i].value;
            return MPI_SUCCESS;
        }
    }
    return error_fail(MPI_ERR_INFO_VALUE, "%s is '%s', not the name of a level such as %s",
                      thread_key, name, "MPI_THREAD_MULTIPLE");
}

static void destroy(struct session *session)
{
    object_end(&session->head.object);
    errhandler_release(session->head.errhandler);
    session_release(session);
}

/* A level above MPI_THREAD_SINGLE says nothing of the threads that use other sessions. So the
 * engine then takes its locks, as for MPI_THREAD_MULTIPLE. */
static int begin(struct session *session, MPI_Info info)
{
    char kinds[MPI_MAX_INFO_VAL];
    int error = info_check(info);
    if (error || (error = read_thread_level(info, &session->thread_level)) ||
        (error = lifetime_begin_session(session->thread_level != MPI_THREAD_SINGLE)))
        return error;
    if (info_find(info, kinds_key, kinds))
        info_grant_memory_kinds(kinds, session->memory_kinds);
    return MPI_SUCCESS;
}

int api_session_init(MPI_Info info, MPI_Errhandler errhandler, MPI_Session *session)
{
    int error = errhandler_check(errhandler, OBJECT_SESSION);
    if (error)
        return error;
    struct session *made = NULL;
    if (!(error = argument_check_pointer("session", session))) {
        made = session_new();
        error = made ? begin(made, info) : error_no_memory();
        *session = error ? MPI_SESSION_NULL : (MPI_Session)made;
    }
    if (!error)
        return api_session_set_errhandler(*session, errhandler);
    if (made)
        destroy(made);
    error_blame_handler(errhandler, MPI_SESSION_NULL);
    return error;
}

/* No barrier is needed, as the engine outlives the session and goes on serving the peers. */
int api_session_finalize(MPI_Session *session)
{
    struct session *self;
    int error = session_of(*session, &self);
    if (error)
        return error;
    session_await_lingering(self);
    farewell_start_all(self);
    bsend_leave_session(self);
    destroy(self);
    *session = MPI_SESSION_NULL;
    lifetime_end_session();
    return MPI_SUCCESS;
}

int api_session_get_info(MPI_Session session, MPI_Info *info_used)
{
    struct session *self;
    int error = session_of(session, &self);
    if (error)
        return error;
    struct info_pair pairs[] = {{thread_key, NULL}, {kinds_key, session_memory_kinds(self)}};
    for (size_t i = 0; i < LENGTH_OF(levels); i++)
        if (levels[i].value == self->thread_level)
            pairs[0].value = levels[i].name;
    return info_from_pairs(pairs, LENGTH_OF(pairs), info_used);
}
