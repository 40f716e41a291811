/* The constructors in which every process of the parent takes part: each makes an offer, and all
 * pick the new communicator's members from the gathered offers. */
#include "ompi/api/api.h"
#include "ompi/comm/creation.h"
#include "ompi/comm/group.h"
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

/* Gives the peers of `parent` an offer, and lists, in order, those who offered the same colour.
 * `*first_key` is the least of their keys. */
static int gather(struct comm *parent, struct offer own, struct comm_peer *chosen, int *count,
                  int *first_key)
{
    struct offer *offers = malloc((size_t)parent->peer_count * sizeof *offers);
    if (!offers)
        return error_no_memory();
    int error = api_allgather(&own, sizeof own, MPI_BYTE, offers, sizeof own, MPI_BYTE,
                              comm_handle(parent));
    *count = 0;
    for (int rank = 0; rank < parent->peer_count && !error; rank++) {
        if (offers[rank].colour == own.colour)
            offers[(*count)++] = offers[rank];
    }
    qsort(offers, (size_t)*count, sizeof *offers, by_key);
    for (int rank = 0; rank < *count; rank++)
        chosen[rank] = offers[rank].peer;
    *first_key = *count ? offers[0].key : 0;
    free(offers);
    return error;
}

static int gather_peers(struct comm *parent, int colour, int key, struct comm *comm)
{
    struct offer own = {colour, key, parent->rank, comm_own_peer(comm)};
    int first_key;
    return gather(parent, own, comm->peers, &comm->peer_count, &first_key);
}

int comm_split(struct comm *parent, int colour, int key, MPI_Info hints, MPI_Comm *made)
{
    struct comm *comm;
    unsigned assertions = 0;
    int error = comm_read_assertions(hints, &assertions);
    if (error ||
        (error = comm_new(parent, parent->size, parent->local ? parent->peer_count : 0, &comm)))
        return error;
    comm->assertions = assertions;
    error = gather_peers(parent, colour, key, comm);
    /* Even after an error, as others may not have had it. */
    int local_error =
        parent->local ? gather_peers(parent->local, colour, key, comm->local) : MPI_SUCCESS;
    error = local_error ? local_error : error;
    if (error || (colour != MPI_UNDEFINED && comm->peer_count))
        return comm_publish(comm, error, made);
    comm_release(comm);
    *made = MPI_COMM_NULL;
    return MPI_SUCCESS;
}

int api_comm_split(MPI_Comm comm, int color, int key, MPI_Comm *newcomm)
{
    *newcomm = MPI_COMM_NULL;
    struct comm *parent;
    int error = comm_of(comm, &parent);
    if (error)
        return error;
    if (color < 0 && color != MPI_UNDEFINED)
        return error_fail(MPI_ERR_ARG, "the color is %d, negative but not MPI_UNDEFINED", color);
    return comm_split(parent, color, key, MPI_INFO_NULL, newcomm);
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
    *newcomm = MPI_COMM_NULL;
    struct comm *parent;
    int error = comm_of(comm, &parent);
    if (error || (error = info_check(info)))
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
        by_host = spans_hosts(parent) || spans_hosts(comm_local(parent));
        if (by_host && !handle_is_predefined(info))
            error = api_info_set(info, resource_key, host);
        break;
    default:
        return error_fail(MPI_ERR_ARG, "%d is not a split type", split_type);
    }
    int colour = by_host ? (int)runtime.job->exchange.local_ranks[0] : MPI_UNDEFINED;
    return error ? error : comm_split(parent, colour, key, info, newcomm);
}

int api_comm_create(MPI_Comm comm, MPI_Group group, MPI_Comm *newcomm)
{
    *newcomm = MPI_COMM_NULL;
    struct comm *parent;
    const struct group *members;
    int *ranks, error = comm_of(comm, &parent);
    if (error || (error = group_of(group, &members)) ||
        (error = group_ranks_in(members, comm_local(parent), &ranks)))
        return error;
    /* The processes of an intracommunicator may name different groups, if disjoint. */
    int rank = group_find(members, runtime.job->exchange.rank);
    int colour = rank == MPI_UNDEFINED ? MPI_UNDEFINED : parent->local ? 0 : ranks[0];
    free(ranks);
    return comm_split(parent, colour, rank, MPI_INFO_NULL, newcomm);
}

static void reverse(struct comm_peer *peers, int count)
{
    for (int low = 0, high = count - 1; low < high; low++, high--) {
        struct comm_peer peer = peers[low];
        peers[low] = peers[high];
        peers[high] = peer;
    }
}

int api_intercomm_merge(MPI_Comm intercomm, int high, MPI_Comm *newintracomm)
{
    *newintracomm = MPI_COMM_NULL;
    struct comm *parent, *comm;
    int error = comm_of_inter(intercomm, &parent);
    if (error || (error = comm_new(parent, parent->size + parent->peer_count, 0, &comm)))
        return error;
    struct offer own = {.key = high != 0, .rank = parent->rank, .peer = comm_own_peer(comm)};
    struct comm_peer *local = comm->peers, *remote = local + parent->size;
    int count, local_high = 0, remote_high = 0;
    error = gather(parent, own, remote, &count, &remote_high);
    int local_error = gather(parent->local, own, local, &count, &local_high);
    if (error || local_error)
        return comm_publish(comm, local_error ? local_error : error, newintracomm);
    if (local_high != remote_high ? local_high : local->process > remote->process) {
        /* Three reversals swap the groups in place. */
        reverse(local, parent->size);
        reverse(remote, parent->peer_count);
        reverse(comm->peers, comm->peer_count);
    }
    return comm_publish(comm, MPI_SUCCESS, newintracomm);
}
