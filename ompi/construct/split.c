/* The constructors in which no process knows the new group beforehand: each makes an offer, and all
 * pick the new communicator's members from the gathered offers. */
#include "ompi/coll/algorithms.h"
#include "ompi/comm/context.h"
#include "ompi/construct/agree.h"
#include "ompi/construct/creation.h"
#include "ompi/construct/tagged.h"
#include "ompi/core/api.h"
#include "ompi/core/argument.h"
#include "ompi/core/info.h"

#include <stdlib.h>

struct offer {
    int colour, key;
    int rank; /* in the parent: breaks ties between keys */
    struct comm_peer peer;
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

/* Gives `own` to the peers of `over`, and puts their offers in `offers`. */
static void gather_offers(struct coll *coll, struct comm *over, struct offer own,
                          struct offer *offers)
{
    struct blocks all = blocks_packed(offers, sizeof *offers, over->peer_count);
    coll->comm = over;
    allgather_blocks(coll, dt_contiguous(&own, sizeof own), &all);
}

/* Room for the offers of the local group, and then of any remote one. */
static struct offer *room_for_offers(struct coll *coll, const struct comm *parent)
{
    size_t count = (size_t)parent->size + (parent->local ? (size_t)parent->peer_count : 0);
    return coll_scratch(coll, count * sizeof(struct offer));
}

static uint32_t highest_context(const struct offer *offers, int count)
{
    uint32_t highest = 0;
    for (int rank = 0; rank < count; rank++)
        highest = offers[rank].peer.context > highest ? offers[rank].peer.context : highest;
    return highest;
}

/* An `error` of an earlier step fails the call in all processes. */
static int split(const struct creation *creation, int error, int colour, int key)
{
    struct comm *parent = creation->parent, *comm = NULL;
    if (!error)
        error = creation_new_comm(creation, NULL, &comm);
    struct coll coll;
    coll_init(&coll, parent, creation->tag, NULL);
    coll_fail(&coll, error);
    struct offer *local = room_for_offers(&coll, parent);
    struct offer *remote = packed_at(local, (size_t)parent->size * sizeof *local);
    if (!agree_is_small(parent))
        agree_on_highest_context(&coll, parent, comm);
    if (parent->local)
        gather_offers(&coll, parent, offer_for(comm, colour, key, parent->rank), remote);
    gather_offers(&coll, comm_local(parent),
                  offer_for(comm ? comm_local(comm) : NULL, colour, key, parent->rank), local);
    if (comm && !coll.error) {
        if (agree_is_small(parent))
            context_skip_past(highest_context(local, parent->size));
        error = set_peers(comm_local(comm), local, choose(local, parent->size, colour));
        if (!error && parent->local)
            error = set_peers(comm, remote, choose(remote, parent->peer_count, colour));
    }
    return creation_end(creation, coll_end(&coll, error), comm);
}

int api_comm_split(MPI_Comm comm, int color, int key, MPI_Comm *newcomm)
{
    struct creation creation;
    int error = creation_begin(&creation, comm, MPI_INFO_NULL, newcomm);
    if (error)
        return error;
    if (color < 0 && color != MPI_UNDEFINED)
        return error_fail(MPI_ERR_ARG, "the color is %d, negative but not MPI_UNDEFINED", color);
    return split(&creation, MPI_SUCCESS, color, key);
}

/* Every process knows who shares its host, so only those exchange offers, whatever the job's size.
 */
static int split_within_host(const struct creation *creation, int error, int colour, int key)
{
    struct comm *parent = creation->parent, *comm = NULL;
    if (!error)
        error = creation_new_comm(creation, NULL, &comm);
    struct members members = members_on_this_host(
        (struct mailbox_address){parent, PURPOSE_COMMUNICATOR, creation->tag, ""});
    struct offer own = offer_for(comm, colour, key, parent->rank);
    void *offers;
    if (!(error = members_allgather(&members, error, &own, sizeof own, &offers)))
        error = set_peers(comm, offers, choose(offers, members.size, colour));
    free(offers);
    return creation_end(creation, error, comm);
}

/* The host is the only hardware resource that Tern knows. For any other, the standard's answer is
 * MPI_COMM_NULL. */
int api_comm_split_type(MPI_Comm comm, int split_type, int key, MPI_Info info, MPI_Comm *newcomm)
{
    static const char resource_key[] = "mpi_hw_resource_type", host[] = "mpi_shared_memory";
    struct creation creation;
    int error = creation_begin(&creation, comm, info, newcomm);
    if (error)
        return error;
    char resource[MPI_MAX_INFO_VAL];
    bool by_host;
    switch (split_type) {
    case MPI_UNDEFINED:
    case MPI_COMM_TYPE_SHARED:
        by_host = split_type == MPI_COMM_TYPE_SHARED;
        break;
    case MPI_COMM_TYPE_HW_GUIDED:
    case MPI_COMM_TYPE_RESOURCE_GUIDED:
        by_host = info_find(info, resource_key, resource) && strcmp(resource, host) == 0;
        break;
    case MPI_COMM_TYPE_HW_UNGUIDED: /* must give a strict subset, and say of what */
        by_host =
            comm_spans_hosts(creation.parent) || comm_spans_hosts(comm_local(creation.parent));
        if (by_host && !handle_is_predefined(info))
            error = api_info_set(info, resource_key, host);
        break;
    default:
        return error_fail(MPI_ERR_ARG, "%d is not a split type", split_type);
    }
    int colour = by_host ? (int)runtime.job->exchange.local_ranks[0] : MPI_UNDEFINED;
    if (!creation.parent->local && comm_spans_hosts(creation.parent))
        return split_within_host(&creation, error, colour, key);
    return split(&creation, error, colour, key);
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
    return split(&creation, MPI_SUCCESS, rank == MPI_UNDEFINED ? MPI_UNDEFINED : 0, rank);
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
    coll_init(&coll, parent, creation.tag, NULL);
    coll_fail(&coll, error);
    struct offer own = offer_for(comm, 0, high != 0, parent->rank);
    struct offer *local = room_for_offers(&coll, parent);
    struct offer *remote = packed_at(local, (size_t)parent->size * sizeof *local);
    gather_offers(&coll, parent, own, remote);
    gather_offers(&coll, parent->local, own, local);
    if (!error && !coll.error) {
        bool is_upper =
            local->key != remote->key ? local->key : local->peer.process > remote->peer.process;
        int total = parent->size + parent->peer_count;
        for (int i = 0; i < total; i++)
            local[i].key = (i < parent->size) == is_upper;
        error = set_peers(comm, local, choose(local, total, 0));
    }
    return comm_publish(comm, coll_end(&coll, error), newintracomm);
}
