#include "ompi/comm/tagged.h"

#include "ompi/api/api.h"
#include "ompi/comm/creation.h"
#include "ompi/comm/group.h"

#include <stdlib.h>

static int check_tag(int tag)
{
    return tag < 0 ? error_fail(MPI_ERR_TAG, "the tag is negative: %d", tag) : MPI_SUCCESS;
}

int members_of_group(struct members *members, struct mailbox_address address, MPI_Group handle)
{
    const struct group *group;
    int error = group_of(handle, &group);
    if (error)
        return error;
    *members =
        (struct members){address, NULL, group->size, group_find(group, runtime.job->exchange.rank)};
    return group_ranks_in(group, address.comm, &members->ranks);
}

/* The member `distance` after this one on a circle, as a rank of the address's communicator. */
static int rank_at(const struct members *members, int64_t distance)
{
    int member = (int)((members->rank + members->size + distance) % members->size);
    return members->ranks ? members->ranks[member] : member;
}

static int different_groups(void)
{
    return error_fail(MPI_ERR_GROUP, "the processes passed different groups with one tag");
}

/* Bruck's allgather into `comm->peers`: after each round, a member knows twice as many of those
 * that follow it. `comm` may be null after an `error`. */
static int gather_members(const struct members *members, int error, struct comm *comm)
{
    int64_t size = members->size;
    struct comm_peer *known = calloc((size_t)size, sizeof *known);
    if (!error && !known)
        error = error_no_memory();
    if (!error && comm)
        known[0] = comm_own_peer(comm);
    for (int64_t have = 1; have < size; have *= 2) {
        int count = (int)(have < size - have ? have : size - have);
        struct peer_list out = {rank_at(members, -have), known, count};
        struct peer_list in = {rank_at(members, have), known ? known + have : NULL, count};
        int failed = mailbox_exchange(&members->address, error, out, &in);
        error = error              ? error
                : failed           ? failed
                : in.count < count ? different_groups()
                                   : MPI_SUCCESS;
    }
    for (int64_t i = 0; i < size && !error && comm; i++) {
        comm->peers[(members->rank + i) % size] = known[i];
        if (known[i].process != members->address.comm->peers[rank_at(members, i)].process)
            error = different_groups();
    }
    free(known);
    return error;
}

int tagged_create(struct mailbox_address address, MPI_Group group, MPI_Comm *made)
{
    struct members members;
    int error = members_of_group(&members, address, group);
    if (error)
        return error;
    if (members.rank != MPI_UNDEFINED) {
        struct comm *comm;
        error = comm_new(address.comm, members.size, 0, &comm);
        error = comm_publish(comm, gather_members(&members, error, comm), made);
    }
    free(members.ranks);
    return error;
}

int api_comm_create_group(MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *newcomm)
{
    *newcomm = MPI_COMM_NULL;
    struct comm *parent;
    int error = comm_of_intra(comm, &parent);
    if (error || (error = check_tag(tag)))
        return error;
    return tagged_create((struct mailbox_address){parent, PURPOSE_GROUP, tag, ""}, group, newcomm);
}

/* ---- Intercommunicators ---- */

int tagged_check_leader(const char *which, int leader, int size)
{
    if (leader < 0 || leader >= size)
        return error_fail(MPI_ERR_RANK, "the %s leader %d is not in a group of %d", which, leader,
                          size);
    return MPI_SUCCESS;
}

static int in_both_groups(uint32_t process)
{
    return error_fail(MPI_ERR_COMM, "world rank %u would be in both groups", process);
}

static int check_disjoint(const struct comm *comm)
{
    struct group *local;
    int error = group_of_peers(comm->local, &local);
    for (int rank = 0; rank < comm->peer_count && !error; rank++) {
        if (group_find(local, comm->peers[rank].process) != MPI_UNDEFINED)
            error = in_both_groups(comm->peers[rank].process);
    }
    group_free(local);
    return error;
}

/* A remote leader that is a member would never answer. */
static int check_outside(const struct members *members, struct bridge bridge)
{
    uint32_t process = bridge.address.comm->peers[bridge.remote_leader].process;
    for (int i = 0; i < members->size; i++)
        if (members->address.comm->peers[rank_at(members, i)].process == process)
            return in_both_groups(process);
    return MPI_SUCCESS;
}

static struct peer_list peers_of(const struct comm *comm, int rank)
{
    return comm ? (struct peer_list){rank, comm->peers, comm->peer_count}
                : (struct peer_list){.rank = rank};
}

/* The leaders' part: swaps the two groups' members, with the contexts of their local groups. */
static int meet(struct bridge bridge, int error, struct comm *comm)
{
    struct peer_list remote = peers_of(comm, bridge.remote_leader);
    int failed = mailbox_exchange(
        &bridge.address, error, peers_of(comm ? comm->local : NULL, bridge.remote_leader), &remote);
    if (error || failed)
        return error ? error : failed;
    comm->peer_count = remote.count;
    for (int rank = 0; rank < comm->peer_count; rank++)
        comm->peers[rank].context += comm->context - comm->local->context;
    return check_disjoint(comm);
}

/* Tells the members what their leader learnt, be it an error, along a binomial tree. */
static int spread(const struct members *members, int leader, int error, struct comm *comm)
{
    const struct mailbox_address *address = &members->address;
    struct peer_list nobody = {.rank = MPI_PROC_NULL};
    int64_t size = members->size, place = (members->rank - leader + size) % size, span = 1;
    while (span < size && !(place & span))
        span *= 2;
    if (place) {
        struct peer_list remote = peers_of(comm, rank_at(members, -span));
        if (!(error = mailbox_exchange(address, error, nobody, &remote)) && comm)
            comm->peer_count = remote.count;
    }
    for (int64_t child = span / 2; child > 0; child /= 2)
        if (place + child < size)
            error =
                mailbox_exchange(address, error, peers_of(comm, rank_at(members, child)), &nobody);
    return error;
}

int tagged_create_inter(const struct members *members, int leader, struct bridge bridge, int error,
                        MPI_Comm *made)
{
    bool meets = members->rank == leader && !error && !(error = check_outside(members, bridge));
    struct comm *comm = NULL;
    if (!error)
        error = comm_new(members->address.comm, members->size, comm_world.size, &comm);
    error = gather_members(members, error, comm ? comm->local : NULL);
    if (meets)
        error = meet(bridge, error, comm);
    return comm_publish(comm, spread(members, leader, error, comm), made);
}

int api_intercomm_create(MPI_Comm local_comm, int local_leader, MPI_Comm peer_comm,
                         int remote_leader, int tag, MPI_Comm *newintercomm)
{
    struct creation creation;
    int error = creation_begin_intra(&creation, local_comm, MPI_INFO_NULL, newintercomm);
    if (error || (error = tagged_check_leader("local", local_leader, creation.parent->size)))
        return error;
    struct comm *parent = creation.parent, *peer = NULL;
    if (parent->rank == local_leader && !(error = comm_of(peer_comm, &peer)) &&
        !(error = tagged_check_leader("remote", remote_leader, peer->peer_count)))
        error = check_tag(tag);
    struct members members = {
        {parent, PURPOSE_COMMUNICATOR, creation.tag, ""}, NULL, parent->size, parent->rank};
    struct bridge bridge = {{peer, PURPOSE_LEADERS, tag, ""}, remote_leader};
    return tagged_create_inter(&members, local_leader, bridge, error, newintercomm);
}
