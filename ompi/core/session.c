#include "ompi/core/session.h"

#include "ompi/core/info.h"

#include <stdlib.h>

struct session world_model;

struct session *session_new(void)
{
    struct session *session = calloc(1, sizeof *session);
    if (session) {
        object_init(&session->head.object, OBJECT_SESSION);
        session->head.errhandler = MPI_ERRORS_ARE_FATAL;
        session->references = 1;
    }
    return session;
}

struct session *session_retain(struct session *session)
{
    if (session != &world_model)
        session->references++;
    return session;
}

void session_release(struct session *session)
{
    if (session != &world_model && --session->references == 0)
        free(session);
}

void session_describe_invalid(MPI_Session handle)
{
    if (handle == MPI_SESSION_NULL)
        status_describe("the session is MPI_SESSION_NULL");
    else
        status_describe("%p is not a session, or was finalized", (void *)handle);
}

const char *session_memory_kinds(const struct session *session)
{
    return *session->memory_kinds ? session->memory_kinds : info_memory_kinds();
}

void session_begin_lingering(struct session *session)
{
    session_retain(session)->lingering++;
}

/* The count and `waiter` are sequentially consistent, so at least one of this and the waiter sees
 * the other. The exchange decides which of them ends the wait. */
static void wake_if_none_lingers(struct session *session)
{
    if (session->waiter && session->lingering == 0) {
        struct pml_request *waiter = atomic_exchange(&session->waiter, NULL);
        if (waiter)
            pml_finish(runtime.engine, waiter);
    }
}

void session_end_lingering(struct session *session)
{
    session->lingering--;
    wake_if_none_lingers(session);
    session_release(session);
}

void session_await_lingering(struct session *session)
{
    struct pml_request none_lingers = {0};
    pml_begin(&none_lingers);
    session->waiter = &none_lingers;
    wake_if_none_lingers(session);
    pml_wait(runtime.engine, &none_lingers);
}
