/* A communicator's peers: setting them while it is made, and what can be asked about them. */
#include "ompi/comm/assembly.h"
#include "ompi/core/api.h"

#include <stdlib.h>

void comm_set_group(struct comm *comm, struct group *peers)
{
    comm->peers = group_retain(peers);
    comm->peer_count = peers->size;
    comm->size = comm_local(comm)->peer_count;
    comm->rank = comm->local ? comm->local->rank : group_rank(peers, runtime_own_process());
}

void comm_set_contexts(struct comm *comm, uint32_t *contexts)
{
    int same = 1;
    while (same < comm->peer_count && contexts[same] == contexts[0])
        same++;
    comm->peer_context = contexts[0];
    if (same == comm->peer_count)
        free(contexts);
    else
        comm->peer_contexts = contexts;
}

int comm_set_peers(struct comm *comm, const struct comm_peer *peers, int count)
{
    if (!comm->peers) {
        struct group_builder builder = {0};
        for (int rank = 0; rank < count; rank++)
            group_append(&builder, peers[rank].process);
        struct group *group;
        int error = group_finish(&builder, &group);
        if (error)
            return error;
        comm_set_group(comm, group);
        group_release(group);
    }
    uint32_t *contexts = calloc((size_t)count, sizeof *contexts);
    if (!contexts)
        return error_no_memory();
    for (int rank = 0; rank < count; rank++)
        contexts[rank] = peers[rank].context;
    comm_set_contexts(comm, contexts);
    return MPI_SUCCESS;
}

/* ---- Inquiries ---- */

/* It looks at no more peers than this host has processes, and one. */
bool comm_spans_hosts(const struct comm *comm)
{
    for (int rank = 0; rank < comm->peer_count; rank++)
        if (!comm_is_on_this_host(comm, rank))
            return true;
    return false;
}

int api_comm_group(MPI_Comm comm, MPI_Group *group)
{
    struct comm *self;
    int error = comm_of(comm, &self);
    return error ? error
                 : group_publish(group_retain(comm_local(self)->peers), self->session, group);
}

int api_comm_remote_group(MPI_Comm comm, MPI_Group *group)
{
    struct comm *self;
    int error = comm_of_inter(comm, &self);
    return error ? error : group_publish(group_retain(self->peers), self->session, group);
}

/* The ABI's values rise from MPI_IDENT to MPI_UNEQUAL, so the larger is the less alike. */
static int less_alike(int a, int b)
{
    return a > b ? a : b;
}

int api_comm_compare(MPI_Comm comm1, MPI_Comm comm2, int *result)
{
    struct comm *a, *b;
    int error = comm_of(comm1, &a);
    if (error || (error = comm_of(comm2, &b)))
        return error;
    if (a == b || !a->local != !b->local) {
        *result = a == b ? MPI_IDENT : MPI_UNEQUAL;
        return MPI_SUCCESS;
    }
    *result = less_alike(MPI_CONGRUENT, group_compare(a->peers, b->peers));
    if (a->local && b->local)
        *result = less_alike(*result, group_compare(a->local->peers, b->local->peers));
    return MPI_SUCCESS;
}
