/* The constructors in which no process knows the new group beforehand: each makes an offer, and all
 * pick the new communicator's members from the gathered offers. */
#include "ompi/construct/split.h"

#include "ompi/coll/algorithms.h"
#include "ompi/comm/context.h"
#include "ompi/construct/agree.h"
#include "ompi/construct/tagged.h"
#include "ompi/core/api.h"
#include "ompi/core/argument.h"
#include "opal/sys/host.h"
#include "pml/jobs.h"

#include <stdlib.h>

struct offer {
    int colour, key;
    int rank;              /* in the parent: breaks ties between keys */
    struct comm_peer peer; /* between jobs, the receiver has to put its process right */
};

static int by_key(const void *left, const void *right)
{
    const struct offer *a = left, *b = right;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return (a->rank > b->rank) - (a->rank < b->rank);
}

/* Moves the offers of one colour to the front, in their new order. Returns how many they are. */
static int choose(struct offer *offers, int total, int colour)
{
    int count = 0;
    for (int rank = 0; rank < total && colour != MPI_UNDEFINED; rank++) {
        if (offers[rank].colour == colour)
            offers[count++] = offers[rank];
    }
    qsort(offers, (size_t)count, sizeof *offers, by_key);
    return count;
}

/* Without offers, `comm` stays without peers. */
static int set_peers(struct comm *comm, const struct offer *offers, int count)
{
    if (count == 0)
        return MPI_SUCCESS;
    struct comm_peer *peers = calloc((size_t)count, sizeof *peers);
    for (int rank = 0; peers && rank < count; rank++)
        peers[rank] = offers[rank].peer;
    int error = peers ? comm_set_peers(comm, peers, count) : error_no_memory();
    free(peers);
    return error;
}

/* `comm` is null after a failure. */
static struct offer offer_for(const struct comm *comm, int colour, int key, int rank)
{
    return (struct offer){colour, key, rank, comm ? comm_own_peer(comm) : (struct comm_peer){0}};
}

/* Gives `own` to the peers of `over`, and puts their items in `items`. */
static void gather_from(struct coll *coll, struct comm *over, const void *own, size_t each,
                        void *items)
{
    struct blocks all = blocks_packed(items, each, over->peer_count);
    coll_use(coll, over);
    allgather_blocks(coll, dt_contiguous(own, each), &all);
}

/* The items of the local group, and then of any remote one. Each group may be told another. */
static void *gather(struct coll *coll, struct comm *parent, const void *for_local,
                    const void *for_remote, size_t each)
{
    size_t count = (size_t)parent->size + (parent->local ? (size_t)parent->peer_count : 0);
    void *items = coll_scratch(coll, count * each);
    if (parent->local)
        gather_from(coll, parent, for_remote, each, packed_at(items, (size_t)parent->size * each));
    gather_from(coll, comm_local(parent), for_local, each, items);
    coll_use(coll, parent);
    return items;
}

/* Gathers the offers, with each process as this one knows it. */
static struct offer *gather_offers(struct coll *coll, struct comm *parent,
                                   const struct offer *for_local, const struct offer *for_remote)
{
    struct offer *offers = gather(coll, parent, for_local, for_remote, sizeof *offers);
    if (coll->error || !comm_is_mixed(parent))
        return offers;
    for (int rank = 0; rank < parent->size; rank++)
        offers[rank].peer.process = comm_process(comm_local(parent), rank);
    for (int rank = 0; parent->local && rank < parent->peer_count; rank++)
        offers[parent->size + rank].peer.process = comm_process(parent, rank);
    return offers;
}

const void *split_gather(struct coll *coll, struct comm *parent, const void *own, size_t each)
{
    return gather(coll, parent, own, own, each);
}

const uint64_t *split_gather_hosts(struct coll *coll, struct comm *parent, uint64_t *own)
{
    *own = host_identity();
    return split_gather(coll, parent, own, sizeof *own);
}

static uint32_t highest_context(const struct offer *offers, int count)
{
    uint32_t highest = 0;
    for (int rank = 0; rank < count; rank++)
        highest = offers[rank].peer.context > highest ? offers[rank].peer.context : highest;
    return highest;
}

void split_begin(struct coll *coll, const struct creation *creation, int error)
{
    coll_init(coll, creation->parent, creation->tag, NULL);
    coll_fail(coll, error);
}

int split_end(struct coll *coll, const struct creation *creation, int colour, int key)
{
    struct comm *parent = creation->parent, *comm = NULL;
    int error = coll->error ? MPI_SUCCESS : creation_new_comm(creation, NULL, &comm);
    coll_fail(coll, error);
    if (!agree_is_small(parent))
        agree_on_highest_context(coll, parent, comm);
    struct offer for_local = offer_for(comm ? comm_local(comm) : NULL, colour, key, parent->rank);
    struct offer for_remote = offer_for(comm, colour, key, parent->rank);
    struct offer *local = gather_offers(coll, parent, &for_local, &for_remote);
    if (comm && !coll->error) {
        struct offer *remote = local + parent->size;
        if (agree_is_small(parent))
            context_skip_past(highest_context(local, parent->size));
        error = set_peers(comm_local(comm), local, choose(local, parent->size, colour));
        if (!error && parent->local)
            error = set_peers(comm, remote, choose(remote, parent->peer_count, colour));
    }
    return creation_end(creation, coll_end(coll, error), comm);
}

static int split(const struct creation *creation, int colour, int key)
{
    struct coll coll;
    split_begin(&coll, creation, MPI_SUCCESS);
    return split_end(&coll, creation, colour, key);
}

int api_comm_split(MPI_Comm comm, int color, int key, MPI_Comm *newcomm)
{
    struct creation creation;
    int error = creation_begin(&creation, comm, MPI_INFO_NULL, newcomm);
    if (error)
        return error;
    if (color < 0 && color != MPI_UNDEFINED)
        return error_fail(MPI_ERR_ARG, "the color is %d, negative but not MPI_UNDEFINED", color);
    return split(&creation, color, key);
}

/* The remote offers have the contexts of their local communicators. */
static int set_remote_peers(struct comm *comm, struct mail list, int colour)
{
    struct offer *offers = list.data;
    int count = offers ? choose(offers, (int)(list.bytes / sizeof *offers), colour) : 0;
    for (int rank = 0; rank < count; rank++)
        offers[rank].peer.context += comm->context - comm->local->context;
    return set_peers(comm, offers, count);
}

int split_within_host(const struct creation *creation, int error, int colour, int key)
{
    struct comm *parent = creation->parent, *comm = NULL;
    if (!error)
        error = creation_new_comm(creation, NULL, &comm);
    struct members members = members_on_this_host(
        (struct mailbox_address){comm_local(parent), PURPOSE_COMMUNICATOR, creation->tag, ""});
    struct offer own = offer_for(comm ? comm_local(comm) : NULL, colour, key, parent->rank);
    struct mail local = {.bytes = (size_t)members.size * sizeof own}, remote = {0};
    error = members_allgather(&members, error, &own, sizeof own, &local.data);
    if (parent->local)
        error = members_swap_on_this_host(&members, parent, error, local, &remote);
    if (!error && comm) {
        error = set_peers(comm_local(comm), local.data, choose(local.data, members.size, colour));
        if (!error && parent->local)
            error = set_remote_peers(comm, remote, colour);
    }
    free(local.data);
    free(remote.data);
    return creation_end(creation, error, comm);
}

int api_comm_create(MPI_Comm comm, MPI_Group group, MPI_Comm *newcomm)
{
    struct creation creation;
    struct group *members;
    int error = creation_begin(&creation, comm, MPI_INFO_NULL, newcomm);
    if (error || (error = group_of(group, &members)) ||
        (error = creation_check_subset(members, comm_local(creation.parent))))
        return error;
    if (!creation.parent->local)
        return creation_from_group(&creation, MPI_SUCCESS, members);
    /* Only the remote processes know the new remote group. */
    int rank = group_rank(members, runtime_own_process());
    return split(&creation, rank == MPI_UNDEFINED ? MPI_UNDEFINED : 0, rank);
}

int api_intercomm_merge(MPI_Comm intercomm, int high, MPI_Comm *newintracomm)
{
    struct creation creation;
    struct comm *parent, *comm;
    int error = creation_begin(&creation, intercomm, MPI_INFO_NULL, newintracomm);
    if (error || (error = comm_of_inter(intercomm, &parent)))
        return error;
    error = comm_new(parent, false, &comm);
    struct coll coll;
    split_begin(&coll, &creation, error);
    struct offer own = offer_for(comm, 0, high != 0, parent->rank);
    struct offer *local = gather_offers(&coll, parent, &own, &own);
    if (!error && !coll.error) {
        const struct offer *remote = local + parent->size;
        bool is_upper =
            local->key != remote->key
                ? local->key
                : pml_precedes(runtime.engine, remote->peer.process, local->peer.process);
        int total = parent->size + parent->peer_count;
        for (int i = 0; i < total; i++)
            local[i].key = (i < parent->size) == is_upper;
        error = set_peers(comm, local, choose(local, total, 0));
    }
    return comm_publish(comm, coll_end(&coll, error), newintracomm);
}
