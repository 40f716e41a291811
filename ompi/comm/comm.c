/* The life of a communicator. */
#include "ompi/api/api.h"
#include "ompi/comm/context.h"
#include "ompi/comm/creation.h"
#include "ompi/comm/mailbox.h"
#include "ompi/comm/topology.h"
#include "ompi/core/errhandler.h"
#include "ompi/core/info.h"
#include "ompi/p2p/bsend.h"
#include "ompi/p2p/pairing.h"
#include "opal/util/pool.h"

#include <pthread.h>
#include <stdlib.h>

enum { COMMS_PER_SLAB = 16 };

struct comm comm_world, comm_self;

static struct {
    pthread_mutex_t mutex;
    struct pool pool; /* so that a freed handle can be recognised */
    struct link living;
    struct comm last; /* see comm_last */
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
    if (source >= comm->peer_count || (comms.last.peers && comm != &comms.last))
        return false;
    *process = comm->peers[source].process;
    return true;
}

static void initialise(struct comm *comm, struct comm_peer *peers, int size, MPI_Errhandler handler)
{
    *comm = (struct comm){.size = size,
                          .peer_count = size,
                          .peers = peers,
                          .sources = {process_of},
                          .errhandler = handler};
    object_init(&comm->object, OBJECT_COMM);
}

static struct comm *allocate(const struct comm *parent, int peer_count)
{
    struct comm_peer *peers = calloc((size_t)peer_count, sizeof *peers);
    pthread_mutex_lock(&comms.mutex);
    struct comm *comm = peers ? pool_take(&comms.pool) : NULL;
    if (comm) {
        initialise(comm, peers, peer_count, errhandler_of_comm(parent));
        list_append(&comms.living, &comm->living);
    } else {
        free(peers);
    }
    pthread_mutex_unlock(&comms.mutex);
    return comm;
}

static void free_parts(struct comm *comm)
{
    attribute_discard_all(&comm->attributes);
    errhandler_release(comm->errhandler);
    topology_release(comm->topology);
    free(comm->peers);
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

int comm_new(const struct comm *parent, int size, int remote_size, struct comm **comm)
{
    struct comm *local = allocate(parent, size);
    *comm = local && remote_size ? allocate(parent, remote_size) : local;
    if (!*comm) {
        if (local)
            deallocate(local);
        return error_no_memory();
    }
    local->context = context_claim();
    if (remote_size) {
        (*comm)->local = local;
        (*comm)->context = local->context + COMM_CHANNELS;
    }
    forget_messages(*comm); /* contexts do come round, and nobody has been told this one yet */
    return MPI_SUCCESS;
}

void comm_destroy(struct comm *comm)
{
    struct comm *local = comm->local;
    pairing_leave_comm(comm);
    forget_messages(comm);
    deallocate(comm);
    if (local)
        comm_release(local);
}

static int settle_peers(struct comm *comm)
{
    struct comm_peer *fitted = realloc(comm->peers, (size_t)comm->peer_count * sizeof *fitted);
    if (fitted)
        comm->peers = fitted;
    for (int rank = 0; rank < comm->peer_count; rank++) {
        struct comm_peer peer = comm->peers[rank];
        if (context_is_none(peer.context))
            return error_fail(MPI_ERR_OTHER,
                              "world rank %u has no context left: the limit is %d communicators",
                              peer.process, CONTEXT_SLOTS);
        if (peer.process == runtime.job->exchange.rank)
            comm->rank = rank;
    }
    return MPI_SUCCESS;
}

int comm_settle(struct comm *comm)
{
    struct comm *local = comm_local(comm);
    int error = settle_peers(local);
    if (!error && comm != local)
        error = settle_peers(comm);
    comm->rank = local->rank;
    comm->size = local->peer_count;
    local->size = local->peer_count;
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
    struct comm_peer *peers = calloc(size, sizeof *peers);
    if (!peers)
        return error_no_memory();
    initialise(comm, peers, (int)size, MPI_ERRORS_ARE_FATAL);
    comm->rank = (int)(runtime.job->exchange.rank - first);
    comm->context = context;
    for (uint32_t rank = 0; rank < size; rank++)
        peers[rank] = (struct comm_peer){first + rank, comm->context};
    return api_comm_set_name(comm_handle(comm), name);
}

int comm_open(void)
{
    const struct exchange *job = &runtime.job->exchange;
    pool_init(&comms.pool, sizeof(struct comm), COMMS_PER_SLAB);
    list_init(&comms.living);
    int error = open_predefined(&comm_world, "MPI_COMM_WORLD", CONTEXT_WORLD, 0, job->size);
    if (error || (error = open_predefined(&comm_self, "MPI_COMM_SELF", CONTEXT_SELF, job->rank, 1)))
        return error;
    comm_open_attributes();
    return info_open((int)job->size);
}

void comm_seclude_world(void)
{
    comm_world.context = CONTEXT_WORLD + COMM_CHANNELS;
    memset(comm_world.collectives, 0, sizeof comm_world.collectives);
    for (int rank = 0; rank < comm_world.size; rank++)
        comm_world.peers[rank].context = comm_world.context;
}

bool comm_is_secluded(uint32_t context)
{
    return context / COMM_CHANNELS == CONTEXT_WORLD / COMM_CHANNELS + 1;
}

MPI_Comm comm_last(void)
{
    comms.last = comm_world;
    return comm_handle(&comms.last);
}

void comm_close(void)
{
    while (!list_is_empty(&comms.living))
        deallocate(CONTAINER_OF(comms.living.next, struct comm, living));
    pool_destroy(&comms.pool);
    mailbox_close();
    free_parts(&comm_self);
    free_parts(&comm_world);
    attribute_close();
    info_close();
}

void comm_describe_invalid(MPI_Comm handle)
{
    if (handle == MPI_COMM_NULL)
        status_describe("the communicator is MPI_COMM_NULL");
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

static int freeable_comm_of(MPI_Comm handle, struct comm **comm)
{
    int error = comm_of(handle, comm);
    if (error)
        return error;
    if (!handle_is_predefined(handle) && !(*comm)->freed)
        return MPI_SUCCESS;
    error_blame(*comm);
    if ((*comm)->freed)
        return error_fail(MPI_ERR_COMM, "communicator %p was freed already", (void *)handle);
    return error_fail(MPI_ERR_COMM, "%s cannot be freed",
                      handle == MPI_COMM_WORLD ? "MPI_COMM_WORLD" : "MPI_COMM_SELF");
}

int api_comm_free(MPI_Comm *comm)
{
    struct comm *self;
    int error = freeable_comm_of(*comm, &self);
    if (error)
        return error;
    if ((error = attribute_delete_all(&self->attributes, *comm))) {
        error_blame(self);
        return error;
    }
    bsend_leave_comm(self);
    self->freed = true;
    *comm = MPI_COMM_NULL;
    comm_release(self);
    return MPI_SUCCESS;
}

/* All processes are of one job and stay connected, so only the synchronisation remains. */
int api_comm_disconnect(MPI_Comm *comm)
{
    struct comm *self;
    int error = freeable_comm_of(*comm, &self);
    if (error)
        return error;
    if ((error = api_barrier(*comm))) {
        error_blame(self);
        return error;
    }
    return api_comm_free(comm);
}
