/* Communicators.
 *
 * Each process picks the context on which it will receive, and tells the others. Nothing has to
 * be agreed, so creation is one exchange, is safe from any number of threads, and a message that
 * arrives before its communicator is ready simply waits as unexpected. */
#ifndef TERN_OMPI_COMM_COMM_H
#define TERN_OMPI_COMM_COMM_H

#include "ompi/core/attribute.h"
#include "ompi/core/error.h"
#include "ompi/core/object.h"
#include "opal/util/list.h"

/* A communicator has a context for each kind of traffic, so that no wildcard crosses kinds. */
enum comm_channel {
    CHANNEL_USER,
    CHANNEL_COLLECTIVE,
    CHANNEL_CREATION, /* the tagged exchanges that make communicators from this one */
    CHANNEL_PARTITIONED,
    COMM_CHANNELS
};

enum collective_form {
    COLLECTIVE_BLOCKING,
    COLLECTIVE_NONBLOCKING,
    COLLECTIVE_PERSISTENT,
    COLLECTIVE_FORMS
};

struct comm_peer {
    uint32_t process; /* its rank in the job */
    uint32_t context; /* the first of its contexts for this communicator */
};

struct comm {
    struct object object;
    int rank, size;           /* in the local group */
    int peer_count;           /* `size`, or the remote group's for an intercommunicator */
    uint32_t context;         /* the first of this process's contexts */
    struct comm_peer *peers;  /* what ranks in sends and receives name */
    struct pml_group sources; /* the same, for the engine */
    struct comm *local;       /* an intercommunicator's local group as a communicator; else null */
    uint32_t collectives[COLLECTIVE_FORMS]; /* how many have been called: see ompi/coll/tag.h */
    struct bsend_buffer *bsend_buffer;      /* owned by ompi/p2p/bsend.c */

    MPI_Errhandler errhandler; /* owned by ompi/core/errhandler.c */
    struct topology *topology; /* referenced; may be null */
    struct attributes attributes;
    atomic_uint assertions; /* a bit for each mpi_assert_ hint that is true */
    bool freed;             /* by the user; pending operations keep it alive */
    bool settled;           /* its peers are final, and it is not being destroyed */
    struct link living;
    char name[MPI_MAX_OBJECT_NAME];
};

extern struct comm comm_world, comm_self;

/* For MPI_Init and MPI_Finalize, in this order. The second runs the delete callbacks of the
 * predefined communicators' attributes, while MPI still works. The third moves MPI_COMM_WORLD to
 * unused contexts, away from the messages of collectives that only some processes carried out. */
int comm_open(void);
int comm_delete_predefined_attributes(void);
void comm_seclude_world(void);
bool comm_is_secluded(uint32_t context);
void comm_close(void);

/* A copy of the secluded world for the last barrier. Receives that are left on the others then
 * watch nobody, so that a process that leaves first is not reported lost. */
MPI_Comm comm_last(void);

/* For reports: every settled communicator, none of which is destroyed meanwhile. */
COLD void comm_each(void (*visit)(struct comm *comm, void *argument), void *argument);

COLD void comm_destroy(struct comm *comm);
COLD void comm_describe_invalid(MPI_Comm handle);

/* Null for what is no communicator. */
static inline struct comm *comm_find(MPI_Comm handle)
{
    if (LIKELY(handle == MPI_COMM_WORLD))
        return &comm_world;
    if (LIKELY(!handle_is_predefined(handle)))
        return object_of(handle, OBJECT_COMM);
    return handle == MPI_COMM_SELF ? &comm_self : NULL;
}

static inline MPI_Comm comm_handle(struct comm *comm)
{
    return comm == &comm_world  ? MPI_COMM_WORLD
           : comm == &comm_self ? MPI_COMM_SELF
           : comm               ? (MPI_Comm)comm
                                : MPI_COMM_NULL;
}

static inline int comm_of(MPI_Comm handle, struct comm **comm)
{
    *comm = comm_find(handle);
    if (LIKELY(*comm))
        return MPI_SUCCESS;
    comm_describe_invalid(handle);
    return MPI_ERR_COMM;
}

static inline void comm_retain(struct comm *comm)
{
    if (comm != &comm_world)
        object_retain(&comm->object);
}

static inline void comm_release(struct comm *comm)
{
    if (comm != &comm_world && object_release(&comm->object))
        comm_destroy(comm);
}

/* The label of a message to `peer`. */
static inline struct match_label comm_label(const struct comm *comm, enum comm_channel channel,
                                            int peer, int tag)
{
    return (struct match_label){comm->peers[peer].context + channel, comm->rank, tag};
}

/* The pattern of a receive; `peer` and `tag` may be MATCH_ANY. */
static inline struct match_label comm_pattern(const struct comm *comm, enum comm_channel channel,
                                              int peer, int tag)
{
    return (struct match_label){comm->context + channel, peer, tag};
}

#endif
