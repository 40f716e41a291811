/* What objects derive from: a session, or the world model. A communicator holds a reference to its
 * own, so its memory outlasts MPI_Session_finalize. */
#ifndef TERN_OMPI_CORE_SESSION_H
#define TERN_OMPI_CORE_SESSION_H

#include "ompi/core/error.h"
#include "ompi/core/object.h"

struct session {
    struct errhandler_holder head;
    atomic_int references;
    int thread_level;
    struct bsend_buffer *bsend_buffer; /* owned by ompi/p2p/bsend_buffer.c */
    atomic_int lingering;              /* see session_begin_lingering */
    struct pml_request *_Atomic waiter;
    char memory_kinds[MPI_MAX_INFO_VAL]; /* empty unless the program asked for some */
};

/* It has no handle, error handler or buffer. */
extern struct session world_model;

/* With one reference, and the default error handler. Null without memory. */
struct session *session_new(void);

struct session *session_retain(struct session *session);
void session_release(struct session *session);

COLD void session_describe_invalid(MPI_Session handle);

static inline int session_of(MPI_Session handle, struct session **session)
{
    *session = object_of(handle, OBJECT_SESSION);
    if (*session)
        return MPI_SUCCESS;
    session_describe_invalid(handle);
    return MPI_ERR_SESSION;
}

/* The value of "mpi_memory_alloc_kinds" for the session and what derives from it. */
const char *session_memory_kinds(const struct session *session);

/* These bracket an operation that the program can no longer wait for: a buffered send, or one whose
 * request it has freed. It may still use the program's memory, so finalizing awaits it. */
void session_begin_lingering(struct session *session);
void session_end_lingering(struct session *session);
void session_await_lingering(struct session *session);

#endif
