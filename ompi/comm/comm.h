/* Communicators: a shared group, and the contexts that keep their messages apart.
 *
 * Each process claims the context on which it will receive before any other learns of it. So
 * creation is safe from any number of threads, and a message that arrives before its communicator
 * is ready simply waits as unexpected. The processes nearly always manage to claim the same one
 * (see ompi/construct/agree.h), and then a communicator takes constant memory. */
#ifndef TERN_OMPI_COMM_COMM_H
#define TERN_OMPI_COMM_COMM_H

#include "ompi/core/attribute.h"
#include "ompi/core/error.h"
#include "ompi/group/handle.h"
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
    uint32_t process;
    uint32_t context; /* the first of its contexts for this communicator */
};

/* Its *peers* are the processes that ranks name in sends and receives: the members, or an
 * intercommunicator's remote group. */
struct comm {
    struct object object;
    int rank, size; /* in the local group */
    int peer_count;
    uint32_t context;      /* the first of this process's contexts */
    uint32_t peer_context; /* the first of each peer's, unless there are `peer_contexts` */
    /* For the send path: a copy of the peers' stride if they have one and share a context. */
    struct {
        uint32_t count; /* `peer_count` if so, and otherwise 0 */
        uint32_t first, stride;
    } strided;
    struct group *peers;      /* referenced */
    uint32_t *peer_contexts;  /* by rank; null if they are all the same */
    struct pml_group sources; /* the peers, for the engine */
    struct comm *local;       /* an intercommunicator's local group as a communicator; else null */
    uint64_t collectives[COLLECTIVE_FORMS]; /* how many have been called: see ompi/coll/tag.h */
    struct bsend_buffer *bsend_buffer;      /* owned by ompi/p2p/bsend.c */

    struct session *session;   /* referenced */
    MPI_Errhandler errhandler; /* owned by ompi/comm/errhandler.c */
    struct topology *topology; /* referenced; may be null */
    struct attributes attributes;
    atomic_uint assertions;        /* a bit for each mpi_assert_ hint that is true */
    atomic_int lingering;          /* requests that the user has freed, and that are pending */
    atomic_bool has_said_farewell; /* see ompi/construct/farewell.h */
    bool freed;                    /* by the user; pending operations keep it alive */
    bool settled;                  /* its peers are final, and it is not being destroyed */
    /* May be null. It runs once, when the last reference goes, and may take new ones. */
    void (*on_unused)(struct comm *comm);
    void (*on_destroy)(const struct comm *comm); /* may be null */
    struct link living;
    char name[MPI_MAX_OBJECT_NAME];
};

/* They exist whenever the engine does, but only the world model can name them. */
extern struct comm comm_world, comm_self;

/* In a spawned job, until the program frees it; otherwise null. */
extern struct comm *_Atomic comm_parent;

/* MPI_COMM_WORLD while the world model is running, and otherwise a value that no program has. So
 * one comparison tests both. */
extern MPI_Comm comm_world_handle;

/* For ompi/runtime/, in this order. The third runs the delete callbacks of the predefined
 * communicators' attributes, while MPI still works. */
int comm_open(void);
void comm_show_world(bool is_shown);
int comm_delete_predefined_attributes(void);
void comm_close(void);

/* A copy of the world for the barriers at the end. It has contexts of its own, away from the
 * messages of collectives that only some processes carried out. */
struct comm *comm_for_ending(void);
bool comm_is_isolated_world(uint32_t context);

/* For the last barrier. From then on, receives that are left on other communicators have no
 * sources, so a process that exits first is not reported lost. */
void comm_forget_sources(void);

/* For reports: every settled communicator, none of which is destroyed meanwhile. */
COLD void comm_each(void (*visit)(struct comm *comm, void *argument), void *argument);

COLD void comm_destroy(struct comm *comm);
COLD void comm_describe_invalid(MPI_Comm handle);

/* Null for what is no communicator. */
static inline struct comm *comm_find(MPI_Comm handle)
{
    if (LIKELY(handle == comm_world_handle))
        return &comm_world;
    if (LIKELY(!handle_is_predefined(handle)))
        return object_of(handle, OBJECT_COMM);
    return handle == MPI_COMM_SELF && comm_world_handle == MPI_COMM_WORLD ? &comm_self : NULL;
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

/* As comm_of, for calls that need one kind of communicator. */
int comm_of_intra(MPI_Comm handle, struct comm **comm);
int comm_of_inter(MPI_Comm handle, struct comm **comm);

/* The intracommunicator of the local group. */
static inline struct comm *comm_local(struct comm *comm)
{
    return comm->local ? comm->local : comm;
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

/* It makes the same first test as comm_peer, so that the two together make only one. */
static ALWAYS_INLINE bool comm_has_peer(const struct comm *comm, int rank)
{
    return LIKELY((uint32_t)rank < comm->strided.count) ||
           (uint32_t)rank < (uint32_t)comm->peer_count;
}

static ALWAYS_INLINE struct comm_peer comm_peer(const struct comm *comm, int rank)
{
    if (LIKELY((uint32_t)rank < comm->strided.count))
        return (struct comm_peer){comm->strided.first + (uint32_t)rank * comm->strided.stride,
                                  comm->peer_context};
    return (struct comm_peer){group_process(comm->peers, rank),
                              comm->peer_contexts ? comm->peer_contexts[rank] : comm->peer_context};
}

static inline uint32_t comm_process(const struct comm *comm, int rank)
{
    return group_process(comm->peers, rank);
}

/* Whether its processes are of more than one job. All of them get the same answer. */
static inline bool comm_is_mixed(const struct comm *comm)
{
    return comm->peers->is_mixed || (comm->local && comm->local->peers->is_mixed);
}

/* A process of another job never counts as on this host. */
static inline bool comm_is_on_this_host(const struct comm *comm, int rank)
{
    return exchange_find_local(&runtime.job->exchange, comm_process(comm, rank), &(uint32_t){0});
}

/* Whether any peer is on another host than this process. */
bool comm_spans_hosts(const struct comm *comm);

/* Where a send goes, and the envelope that it carries. */
struct comm_address {
    uint32_t process;
    struct pml_envelope envelope;
};

static ALWAYS_INLINE struct comm_address comm_address(const struct comm *comm,
                                                      enum comm_channel channel, int rank, int tag)
{
    struct comm_peer peer = comm_peer(comm, rank);
    return (struct comm_address){peer.process, {peer.context + channel, comm->rank, tag}};
}

/* The match bits of a receive; `rank` and `tag` may be MATCH_ANY. */
static inline struct pml_envelope comm_match_bits(const struct comm *comm,
                                                  enum comm_channel channel, int rank, int tag)
{
    return (struct pml_envelope){comm->context + channel, rank, tag};
}

#endif
