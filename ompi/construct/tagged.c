#include "ompi/construct/tagged.h"

#include "ompi/construct/creation.h"
#include "ompi/core/api.h"

#include <stdlib.h>
#include <string.h>

int tagged_check_tag(int tag)
{
    return tag < 0 ? error_fail(MPI_ERR_TAG, "the tag is negative: %d", tag) : MPI_SUCCESS;
}

int members_of_handle(struct mailbox_address address, MPI_Group handle, struct members *members)
{
    struct group *group;
    int error = group_of(handle, &group);
    *members = members_of(address, group);
    return error ? error : creation_check_subset(group, address.comm);
}

struct members members_on_this_host(struct mailbox_address address)
{
    const struct exchange *job = &runtime.job->exchange;
    struct members members = {.address = address};
    for (uint32_t i = 0; i < job->local_count; i++) {
        if (job->local_ranks[i] == job->rank)
            members.rank = members.size;
        members.size += group_rank(address.comm->peers, job->local_ranks[i]) != MPI_UNDEFINED;
    }
    return members;
}

static uint32_t process_of(const struct members *members, int member)
{
    const struct exchange *job = &runtime.job->exchange;
    if (members->group)
        return group_process(members->group, member);
    if ((uint32_t)members->size == job->local_count)
        return job->local_ranks[member];
    for (const uint32_t *process = job->local_ranks;; process++)
        if (group_rank(members->address.comm->peers, *process) != MPI_UNDEFINED && member-- == 0)
            return *process;
}

/* The member `distance` after this one, modulo the size, as a rank of the address's communicator.
 */
static int rank_at(const struct members *members, int64_t distance)
{
    int64_t size = members->size;
    int member = (int)((members->rank + size + distance) % size);
    return group_rank(members->address.comm->peers, process_of(members, member));
}

static int different_groups(void)
{
    return error_fail(MPI_ERR_GROUP, "the processes passed different groups with one tag");
}

/* Bruck's algorithm: after each round, a member has the items of twice as many of those that follow
 * it. They collect in the second half of the memory, and are then rotated into the first. */
int members_allgather(const struct members *members, int error, const void *own, size_t each,
                      void **all)
{
    size_t size = (size_t)members->size, rank = (size_t)members->rank;
    *all = calloc(2 * size, each);
    char *known = address_add(*all, (ptrdiff_t)(size * each));
    if (!error && !*all)
        error = error_no_memory();
    if (!error)
        memcpy(known, own, each);
    for (size_t have = 1; have < size; have *= 2) {
        size_t bytes = size_min(have, size - have) * each;
        struct mail out = {rank_at(members, -(int64_t)have), known, bytes};
        struct mail in = {rank_at(members, (int64_t)have),
                          address_add(known, (ptrdiff_t)(have * each)), bytes};
        int failed = mailbox_exchange(&members->address, error, out, &in);
        if (!error)
            error = failed ? failed : in.bytes < bytes ? different_groups() : MPI_SUCCESS;
    }
    if (error)
        return error;
    memcpy((char *)*all + rank * each, known, (size - rank) * each);
    memcpy(*all, known + (size - rank) * each, rank * each);
    return MPI_SUCCESS;
}

static int append_mail(struct mail *all, struct mail part)
{
    char *longer = realloc(all->data, all->bytes + part.bytes + 1);
    if (!longer)
        return error_no_memory();
    if (part.bytes)
        memcpy(longer + all->bytes, part.data, part.bytes);
    all->data = longer;
    all->bytes += part.bytes;
    return MPI_SUCCESS;
}

/* Up a binomial tree, in which each subtree has consecutive ranks. */
int members_concatenate(const struct members *members, int error, struct mail own, struct mail *all)
{
    struct mail nobody = {.rank = MPI_PROC_NULL}, subtree = {0};
    if (!error)
        error = append_mail(&subtree, own);
    int64_t span = 1;
    for (; !(members->rank & span) && span < members->size; span *= 2) {
        if (members->rank + span >= members->size)
            continue;
        struct mail part = {.rank = rank_at(members, span)};
        if (!(error = mailbox_exchange(&members->address, error, nobody, &part)))
            error = append_mail(&subtree, part);
        free(part.data);
    }
    *all = members->rank ? (struct mail){0} : subtree;
    if (members->rank) {
        subtree.rank = rank_at(members, -span);
        error = mailbox_exchange(&members->address, error, subtree, &nobody);
        free(subtree.data);
    }
    return members_bcast(members, 0, error, all);
}

/* Along a binomial tree. */
int members_bcast(const struct members *members, int leader, int error, struct mail *list)
{
    const struct mailbox_address *address = &members->address;
    struct mail nobody = {.rank = MPI_PROC_NULL};
    int64_t size = members->size, relative = (members->rank - leader + size) % size;
    int64_t span = 1;
    while (span < size && !(relative & span))
        span *= 2;
    if (relative) {
        list->rank = rank_at(members, -span);
        error = mailbox_exchange(address, error, nobody, list);
    }
    for (int64_t child = span / 2; child > 0; child /= 2) {
        if (relative + child < size) {
            list->rank = rank_at(members, child);
            error = mailbox_exchange(address, error, *list, &nobody);
        }
    }
    return error;
}

int members_swap_on_this_host(const struct members *members, const struct comm *inter, int error,
                              struct mail local, struct mail *remote)
{
    struct mailbox_address address = members->address;
    address.comm = inter;
    struct members others = members_on_this_host(address);
    if (others.size == 0)
        return error;
    if (members->rank == 0) {
        local.rank = remote->rank = group_rank(inter->peers, process_of(&others, 0));
        error = mailbox_exchange(&address, error, local, remote);
    }
    return members_bcast(members, 0, error, remote);
}

/* A process of another job cannot be checked, as it gives its index in its own table. */
int members_become_peers(const struct members *members, int error, struct comm *comm,
                         struct mail *list)
{
    struct group *group = members->group;
    struct comm_peer own = comm ? comm_own_peer(comm) : (struct comm_peer){0};
    list->bytes = (size_t)group->size * sizeof own;
    if ((error = members_allgather(members, error, &own, sizeof own, &list->data)))
        return error;
    const struct comm_peer *peers = list->data;
    for (int rank = 0; rank < group->size; rank++)
        if (peers[rank].process != group_process(group, rank) &&
            !runtime_is_foreign(group_process(group, rank)))
            return different_groups();
    comm_set_group(comm, group);
    return comm_set_peers(comm, peers, group->size);
}

int tagged_create(struct mailbox_address address, MPI_Group group, MPI_Comm *made)
{
    struct members members;
    int error = members_of_handle(address, group, &members);
    if (error || members.rank == MPI_UNDEFINED)
        return error;
    struct comm *comm;
    struct mail list;
    error = comm_new(address.comm, false, &comm);
    error = members_become_peers(&members, error, comm, &list);
    free(list.data);
    return comm_publish(comm, error, made);
}

int api_comm_create_group(MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *newcomm)
{
    *newcomm = MPI_COMM_NULL;
    struct comm *parent;
    int error = comm_of_intra(comm, &parent);
    if (error || (error = tagged_check_tag(tag)))
        return error;
    return tagged_create((struct mailbox_address){parent, PURPOSE_GROUP, tag, ""}, group, newcomm);
}
