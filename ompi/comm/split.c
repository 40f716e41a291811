/* The constructors in which every process of the parent takes part: each makes an offer, and all
 * pick the new communicator's members from the gathered offers. */
#include "ompi/api/api.h"
#include "ompi/coll/algorithms.h"
#include "ompi/comm/creation.h"
#include "ompi/comm/group.h"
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

/* Gives the peers of `group` an offer, and lists, in order, those who offered the same colour.
 * Returns how many they are. */
static int gather(struct coll *coll, struct comm *group, const struct offer *own,
                  struct offer **chosen)
{
    struct offer *offers = *chosen = coll_scratch(coll, (size_t)group->peer_count * sizeof *offers);
    struct blocks all = blocks_packed(offers, sizeof *offers, group->peer_count);
    coll->comm = group;
    allgather_blocks(coll, dt_contiguous(own, sizeof *own), &all);
    if (!offers || coll->error)
        return 0;
    int count = 0;
    for (int rank = 0; rank < group->peer_count; rank++) {
        if (offers[rank].colour == own->colour)
            offers[count++] = offers[rank];
    }
    qsort(offers, (size_t)count, sizeof *offers, by_key);
    return count;
}

static void take_peers(struct comm_peer *peers, const struct offer *offers, int count)
{
    for (int rank = 0; rank < count; rank++)
        peers[rank] = offers[rank].peer;
}

/* `comm` is null after a failure. */
static void gather_peers(struct coll *coll, struct comm *group, int colour, int key,
                         struct comm *comm)
{
    struct offer own = {.colour = colour, .key = key, .rank = group->rank}, *chosen;
    if (comm)
        own.peer = comm_own_peer(comm);
    int count = gather(coll, group, &own, &chosen);
    if (comm)
        take_peers(comm->peers, chosen, comm->peer_count = count);
}

int creation_begin(struct creation *creation, MPI_Comm parent, MPI_Info hints, MPI_Comm *made)
{
    *creation = (struct creation){.made = made};
    if (made)
        *made = MPI_COMM_NULL;
    int error = comm_of(parent, &creation->parent);
    if (error)
        return error;
    creation->tag = coll_next_tag(creation->parent, COLLECTIVE_BLOCKING);
    error = argument_check_pointer("newcomm", made);
    return error ? error : comm_read_assertions(hints, &creation->assertions);
}

int creation_begin_intra(struct creation *creation, MPI_Comm parent, MPI_Info hints, MPI_Comm *made)
{
    int error = creation_begin(creation, parent, hints, made);
    return error ? error : comm_of_intra(parent, &creation->parent);
}

int creation_split(const struct creation *creation, int error, int colour, int key)
{
    struct comm *parent = creation->parent, *comm = NULL;
    if (!error &&
        !(error = comm_new(parent, parent->size, parent->local ? parent->peer_count : 0, &comm)))
        comm->assertions = creation->assertions;
    struct coll coll;
    coll_init(&coll, parent, creation->tag, NULL);
    coll_fail(&coll, error);
    gather_peers(&coll, parent, colour, key, comm);
    if (parent->local)
        gather_peers(&coll, parent->local, colour, key, comm ? comm->local : NULL);
    error = coll_end(&coll, error);
    if (error || (colour != MPI_UNDEFINED && comm->peer_count))
        return comm_publish(comm, error, creation->made);
    comm_release(comm);
    return MPI_SUCCESS;
}

int comm_split(struct comm *parent, int colour, int key, MPI_Info hints, MPI_Comm *made)
{
    struct creation creation;
    int error = creation_begin(&creation, comm_handle(parent), hints, made);
    return error ? error : creation_split(&creation, MPI_SUCCESS, colour, key);
}

int api_comm_split(MPI_Comm comm, int color, int key, MPI_Comm *newcomm)
{
    struct creation creation;
    int error = creation_begin(&creation, comm, MPI_INFO_NULL, newcomm);
    if (error)
        return error;
    if (color < 0 && color != MPI_UNDEFINED)
        return error_fail(MPI_ERR_ARG, "the color is %d, negative but not MPI_UNDEFINED", color);
    return creation_split(&creation, MPI_SUCCESS, color, key);
}

static int by_value(const void *left, const void *right)
{
    const uint32_t *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

static bool spans_hosts(const struct comm *comm)
{
    const struct exchange *job = &runtime.job->exchange;
    for (int rank = 0; rank < comm->peer_count; rank++) {
        if (!bsearch(&comm->peers[rank].process, job->local_ranks, job->local_count,
                     sizeof *job->local_ranks, by_value))
            return true;
    }
    return false;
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
        by_host = spans_hosts(creation.parent) || spans_hosts(comm_local(creation.parent));
        if (by_host && !handle_is_predefined(info))
            error = api_info_set(info, resource_key, host);
        break;
    default:
        return error_fail(MPI_ERR_ARG, "%d is not a split type", split_type);
    }
    int colour = by_host ? (int)runtime.job->exchange.local_ranks[0] : MPI_UNDEFINED;
    return creation_split(&creation, error, colour, key);
}

int api_comm_create(MPI_Comm comm, MPI_Group group, MPI_Comm *newcomm)
{
    struct creation creation;
    const struct group *members;
    int *ranks, error = creation_begin(&creation, comm, MPI_INFO_NULL, newcomm);
    if (error || (error = group_of(group, &members)))
        return error;
    if ((error = group_ranks_in(members, comm_local(creation.parent), &ranks)))
        return error == MPI_ERR_NO_MEM ? creation_split(&creation, error, 0, 0) : error;
    /* The processes of an intracommunicator may name different groups, if disjoint. */
    int rank = group_find(members, runtime.job->exchange.rank);
    int colour = rank == MPI_UNDEFINED ? MPI_UNDEFINED : creation.parent->local ? 0 : ranks[0];
    free(ranks);
    return creation_split(&creation, MPI_SUCCESS, colour, rank);
}

int api_intercomm_merge(MPI_Comm intercomm, int high, MPI_Comm *newintracomm)
{
    struct creation creation;
    struct comm *parent, *comm;
    int error = creation_begin(&creation, intercomm, MPI_INFO_NULL, newintracomm);
    if (error || (error = comm_of_inter(intercomm, &parent)))
        return error;
    struct offer own = {.key = high != 0, .rank = parent->rank}, *local, *remote;
    if (!(error = comm_new(parent, parent->size + parent->peer_count, 0, &comm)))
        own.peer = comm_own_peer(comm);
    struct coll coll;
    coll_init(&coll, parent, creation.tag, NULL);
    coll_fail(&coll, error);
    gather(&coll, parent, &own, &remote);
    gather(&coll, parent->local, &own, &local);
    if (!error && !coll.error) {
        bool is_upper =
            local->key != remote->key ? local->key : local->peer.process > remote->peer.process;
        take_peers(comm->peers + (is_upper ? parent->peer_count : 0), local, parent->size);
        take_peers(comm->peers + (is_upper ? 0 : parent->size), remote, parent->peer_count);
    }
    return comm_publish(comm, coll_end(&coll, error), newintracomm);
}
