/* A session with a communicator of the whole job, which most cases start from. */
#ifndef TEST_MPI_SESSION_OPENED_H
#define TEST_MPI_SESSION_OPENED_H

#include <mpi.h>
#include <stddef.h>

struct opened {
    MPI_Session session;
    MPI_Comm comm;
    int rank, size;
};

static inline MPI_Comm comm_of_pset(MPI_Session session, const char *pset, const char *tag)
{
    MPI_Group group;
    MPI_Comm comm;
    MPI_Group_from_session_pset(session, pset, &group);
    MPI_Comm_create_from_group(group, tag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_free(&group);
    return comm;
}

/* A null `value` gives no hint. */
static inline MPI_Session session_with(const char *key, const char *value)
{
    MPI_Info info;
    MPI_Session session;
    MPI_Info_create(&info);
    if (value)
        MPI_Info_set(info, key, value);
    MPI_Session_init(info, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Info_free(&info);
    return session;
}

static inline struct opened open_at_level(const char *tag, const char *level)
{
    struct opened opened = {.session = session_with("thread_level", level)};
    opened.comm = comm_of_pset(opened.session, "mpi://WORLD", tag);
    MPI_Comm_rank(opened.comm, &opened.rank);
    MPI_Comm_size(opened.comm, &opened.size);
    return opened;
}

static inline struct opened open_session(const char *tag)
{
    return open_at_level(tag, NULL);
}

static inline void close_session(struct opened *opened)
{
    MPI_Comm_free(&opened->comm);
    MPI_Session_finalize(&opened->session);
}

static inline int sum_over(MPI_Comm comm, int value)
{
    int sum;
    MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, comm);
    return sum;
}

#endif
