/* The life of a communicator. */
#include "ompi/comm/assembly.h"
#include "ompi/comm/context.h"
#include "ompi/comm/errhandler.h"
#include "ompi/comm/topology.h"
#include "ompi/core/argument.h"
#include "opal/util/pool.h"
#include "pml/slots/slots.h"

#include <pthread.h>
#include <stdlib.h>

enum { COMMS_PER_SLAB = 16 };

struct comm comm_world, comm_self;
struct comm *_Atomic comm_parent;
MPI_Comm comm_world_handle = (MPI_Comm)&comm_world;

static struct {
    pthread_mutex_t mutex;
    struct pool pool; /* so that a freed handle can be recognised */
    struct link living;
    struct comm ending;
    atomic_bool forgets_sources;
} comms = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static void forget_messages(const struct comm *comm)
{
    if (context_is_none(comm->context))
        return;
    for (uint32_t channel = 0; channel < COMM_CHANNELS; channel++)
        pml_forget_context(runtime.engine, comm->context + channel);
}

static bool process_of(const struct pml_group *group, int32_t source, uint32_t *process)
{
    const struct comm *comm = CONTAINER_OF(group, struct comm, sources);
    if (source >= comm->peer_count || (comms.forgets_sources && comm != &comms.ending))
        return false;
    *process = comm_process(comm, source);
    return true;
}

static void initialise(struct comm *comm, struct session *session, MPI_Errhandler handler)
{
    *comm = (struct comm){.sources.process_of = process_of,
                          .session = session_retain(session),
                          .errhandler = handler};
    object_init(&comm->object, OBJECT_COMM);
}

static struct comm *allocate(const struct comm *parent)
{
    pthread_mutex_lock(&comms.mutex);
    struct comm *comm = pool_take(&comms.pool);
    if (comm) {
        initialise(comm, parent->session, errhandler_of_comm(parent));
        list_append(&comms.living, &comm->living);
    }
    pthread_mutex_unlock(&comms.mutex);
    return comm;
}

static void free_parts(struct comm *comm)
{
    attribute_discard_all(&comm->attributes);
    errhandler_release(comm->errhandler);
    session_release(comm->session);
    topology_release(comm->topology);
    group_release(comm->peers);
    free(comm->peer_contexts);
    object_end(&comm->object);
}

static void set_settled(struct comm *comm, bool settled)
{
    pthread_mutex_lock(&comms.mutex);
    comm->settled = settled;
    pthread_mutex_unlock(&comms.mutex);
}

void comm_each(void (*visit)(struct comm *comm, void *argument), void *argument)
{
    pthread_mutex_lock(&comms.mutex);
    visit(&comm_world, argument);
    visit(&comm_self, argument);
    for (struct link *link = comms.living.next; link != &comms.living; link = link->next)
        if (CONTAINER_OF(link, struct comm, living)->settled)
            visit(CONTAINER_OF(link, struct comm, living), argument);
    pthread_mutex_unlock(&comms.mutex);
}

static void deallocate(struct comm *comm)
{
    set_settled(comm, false);
    free_parts(comm);
    if (!comm->local)
        context_release(comm->context);
    pthread_mutex_lock(&comms.mutex);
    list_remove(&comm->living);
    pool_give(&comms.pool, comm);
    pthread_mutex_unlock(&comms.mutex);
}

static void set_context(struct comm *comm, uint32_t context)
{
    comm_local(comm)->context = context;
    if (comm->local)
        comm->context = context + COMM_CHANNELS;
    /* Contexts wrap around. Any message on this one is old, as no peer has been told of it yet. */
    forget_messages(comm);
    if (!context_is_none(context))
        pml_forget_posts(runtime.engine, context + CHANNEL_COLLECTIVE);
}

int comm_new(const struct comm *parent, bool is_inter, struct comm **comm)
{
    struct comm *local = allocate(parent);
    *comm = local && is_inter ? allocate(parent) : local;
    if (!*comm) {
        if (local)
            deallocate(local);
        return error_no_memory();
    }
    if (is_inter) {
        (*comm)->local = local;
        local->freed = true; /* the program has no handle of it */
    }
    set_context(*comm, context_claim());
    return MPI_SUCCESS;
}

void comm_trade_context(struct comm *comm, uint32_t context)
{
    if (context_trade(comm_local(comm)->context, context))
        set_context(comm, context);
}

void comm_destroy(struct comm *comm)
{
    struct comm *local = comm->local;
    void (*on_unused)(struct comm *) = comm->on_unused;
    if (on_unused) {
        comm->on_unused = NULL;
        comm_retain(comm);
        on_unused(comm);
        if (!object_release(&comm->object))
            return;
    }
    if (comm->on_destroy)
        comm->on_destroy(comm);
    forget_messages(comm);
    deallocate(comm);
    if (local)
        comm_release(local);
}

static void copy_stride(struct comm *comm)
{
    const struct group *peers = comm->peers;
    comm->strided.count = peers->table || comm->peer_contexts ? 0 : (uint32_t)peers->size;
    comm->strided.first = (uint32_t)peers->first;
    comm->strided.stride = (uint32_t)peers->stride;
}

static int settle_peers(struct comm *comm)
{
    copy_stride(comm);
    for (int rank = 0; rank < (comm->peer_contexts ? comm->peer_count : 1); rank++) {
        struct comm_peer peer = comm_peer(comm, rank);
        if (context_is_none(peer.context))
            return error_fail(MPI_ERR_OTHER,
                              "%s has no context left: the limit is %d communicators",
                              runtime_name_of(peer.process).text, CONTEXT_SLOTS);
    }
    return MPI_SUCCESS;
}

int comm_settle(struct comm *comm)
{
    struct comm *local = comm_local(comm);
    int error = settle_peers(local);
    if (!error && comm != local)
        error = settle_peers(comm);
    set_settled(local, !error);
    set_settled(comm, !error);
    return error;
}

int comm_publish(struct comm *comm, int error, MPI_Comm *handle)
{
    if (!error)
        error = comm_settle(comm);
    *handle = error ? MPI_COMM_NULL : comm_handle(comm);
    if (error && comm)
        comm_release(comm);
    return error;
}

static int open_predefined(struct comm *comm, const char *name, uint32_t context, uint32_t first,
                           uint32_t size)
{
    struct group_builder builder = {0};
    struct group *group;
    group_append_processes(&builder, first, 1, (int)size);
    int error = group_finish(&builder, &group);
    if (error)
        return error;
    initialise(comm, &world_model, MPI_ERRORS_ARE_FATAL);
    comm->context = comm->peer_context = context;
    comm_set_group(comm, group);
    group_release(group);
    copy_stride(comm);
    argument_copy_text(comm->name, sizeof comm->name, name);
    return MPI_SUCCESS;
}

int comm_open(void)
{
    const struct exchange *job = &runtime.job->exchange;
    pool_init(&comms.pool, sizeof(struct comm), COMMS_PER_SLAB);
    list_init(&comms.living);
    int error = open_predefined(&comm_world, "MPI_COMM_WORLD", CONTEXT_WORLD, 0, job->size);
    if (error ||
        (error = open_predefined(&comm_self, "MPI_COMM_SELF", CONTEXT_SELF, job->rank, 1)) ||
        (error = open_predefined(&comms.ending, "MPI_COMM_WORLD", CONTEXT_WORLD + COMM_CHANNELS, 0,
                                 job->size)))
        return error;
    comms.forgets_sources = false;
    comm_open_attributes();
    return MPI_SUCCESS;
}

/* A session's thread may be reading the word. It is not atomic, since each call would then pay an
 * instruction to load it, and either value is right for that thread. */
__attribute__((no_sanitize("thread"))) NOINLINE void comm_show_world(bool is_shown)
{
    comm_world_handle = is_shown ? MPI_COMM_WORLD : (MPI_Comm)&comm_world;
}

struct comm *comm_for_ending(void)
{
    return &comms.ending;
}

bool comm_is_isolated_world(uint32_t context)
{
    return context / COMM_CHANNELS == CONTEXT_WORLD / COMM_CHANNELS + 1;
}

void comm_forget_sources(void)
{
    comms.forgets_sources = true;
}

void comm_close(void)
{
    while (!list_is_empty(&comms.living))
        deallocate(CONTAINER_OF(comms.living.next, struct comm, living));
    pool_destroy(&comms.pool);
    comm_parent = NULL;
    free_parts(&comms.ending);
    free_parts(&comm_self);
    free_parts(&comm_world);
}

void comm_describe_invalid(MPI_Comm handle)
{
    if (handle == MPI_COMM_NULL)
        status_describe("the communicator is MPI_COMM_NULL");
    else if (handle == MPI_COMM_WORLD || handle == MPI_COMM_SELF)
        status_describe("%s does not exist %s; a session makes its communicators with "
                        "MPI_Comm_create_from_group",
                        handle == MPI_COMM_WORLD ? "MPI_COMM_WORLD" : "MPI_COMM_SELF",
                        runtime_outside_world());
    else
        status_describe("%p is not a communicator, or was freed", (void *)handle);
}

int comm_of_intra(MPI_Comm handle, struct comm **comm)
{
    int error = comm_of(handle, comm);
    if (!error && (*comm)->local)
        return error_fail(MPI_ERR_COMM, "this call cannot take an intercommunicator");
    return error;
}

int comm_of_inter(MPI_Comm handle, struct comm **comm)
{
    int error = comm_of(handle, comm);
    if (!error && !(*comm)->local)
        return error_fail(MPI_ERR_COMM, "this call needs an intercommunicator");
    return error;
}
