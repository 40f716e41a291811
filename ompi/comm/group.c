#include "ompi/comm/group.h"

#include "ompi/api/api.h"
#include "ompi/comm/creation.h"
#include "ompi/core/argument.h"

#include <stdlib.h>

static const struct group empty;

int group_of(MPI_Group handle, const struct group **group)
{
    *group = handle == MPI_GROUP_EMPTY ? &empty : object_of(handle, OBJECT_GROUP);
    if (*group)
        return MPI_SUCCESS;
    if (handle == MPI_GROUP_NULL)
        return error_fail(MPI_ERR_GROUP, "the group is MPI_GROUP_NULL");
    return error_fail(MPI_ERR_GROUP, "%p is not a group, or was freed", (void *)handle);
}

int group_pair_of(MPI_Group handle1, MPI_Group handle2, const struct group **first,
                  const struct group **second)
{
    int error = group_of(handle1, first);
    return error ? error : group_of(handle2, second);
}

int group_begin(size_t room, struct group **group)
{
    *group = malloc(sizeof **group + room * (sizeof(struct group_member) + sizeof(uint32_t)));
    if (!*group)
        return error_no_memory();
    object_init(&(*group)->object, OBJECT_GROUP);
    (*group)->size = 0;
    (*group)->processes = (uint32_t *)((*group)->sorted + room);
    return MPI_SUCCESS;
}

void group_append(struct group *group, uint32_t process)
{
    group->sorted[group->size] = (struct group_member){process, group->size};
    group->processes[group->size++] = process;
}

static int by_process(const void *left, const void *right)
{
    const struct group_member *a = left, *b = right;
    return (a->process > b->process) - (a->process < b->process);
}

static void sort(struct group *group)
{
    qsort(group->sorted, (size_t)group->size, sizeof *group->sorted, by_process);
}

MPI_Group group_finish(struct group *group)
{
    if (group->size == 0) {
        group_free(group);
        return MPI_GROUP_EMPTY;
    }
    sort(group);
    return (MPI_Group)group;
}

void group_free(struct group *group)
{
    if (group)
        object_end(&group->object);
    free(group);
}

int group_find(const struct group *group, uint32_t process)
{
    const struct group_member *member =
        bsearch(&(struct group_member){.process = process}, group->sorted, (size_t)group->size,
                sizeof *member, by_process);
    return member ? member->rank : MPI_UNDEFINED;
}

int group_of_peers(const struct comm *comm, struct group **group)
{
    int error = group_begin((size_t)comm->peer_count, group);
    if (error)
        return error;
    for (int rank = 0; rank < comm->peer_count; rank++)
        group_append(*group, comm->peers[rank].process);
    sort(*group);
    return MPI_SUCCESS;
}

int group_ranks_in(const struct group *group, const struct comm *comm, int **ranks)
{
    struct group *whole;
    int error = group_of_peers(comm, &whole);
    if (error)
        return error;
    *ranks = calloc((size_t)group->size + 1, sizeof **ranks);
    if (!*ranks)
        error = error_no_memory();
    for (int rank = 0; rank < group->size && !error; rank++) {
        (*ranks)[rank] = group_find(whole, group->processes[rank]);
        if ((*ranks)[rank] == MPI_UNDEFINED)
            error = error_fail(MPI_ERR_GROUP,
                               "the group's rank %d (world rank %u) is not in the communicator",
                               rank, group->processes[rank]);
    }
    group_free(whole);
    if (error)
        free(*ranks);
    return error;
}

int group_check_rank(const struct group *group, int64_t rank)
{
    if (rank < 0 || rank >= group->size)
        return error_fail(MPI_ERR_RANK, "rank %lld is not in a group of %d", (long long)rank,
                          group->size);
    return MPI_SUCCESS;
}

/* ---- Inquiries ---- */

int api_group_size(MPI_Group group, int *size)
{
    const struct group *self;
    int error = group_of(group, &self);
    if (!error)
        *size = self->size;
    return error;
}

int api_group_rank(MPI_Group group, int *rank)
{
    const struct group *self;
    int error = group_of(group, &self);
    if (!error)
        *rank = group_find(self, runtime.job->exchange.rank);
    return error;
}

int api_group_translate_ranks(MPI_Group group1, int n, const int ranks1[], MPI_Group group2,
                              int ranks2[])
{
    const struct group *from, *to;
    int error = group_pair_of(group1, group2, &from, &to);
    if (error || (error = argument_check_array("ranks1", ranks1, n)) ||
        (error = argument_check_array("ranks2", ranks2, n)))
        return error;
    for (int i = 0; i < n && !error; i++) {
        if (ranks1[i] == MPI_PROC_NULL)
            ranks2[i] = MPI_PROC_NULL;
        else if (!(error = group_check_rank(from, ranks1[i])))
            ranks2[i] = group_find(to, from->processes[ranks1[i]]);
    }
    return error;
}

static int compare(const struct group *a, const struct group *b)
{
    if (a->size != b->size)
        return MPI_UNEQUAL;
    int result = MPI_IDENT;
    for (int i = 0; i < a->size; i++) {
        if (a->sorted[i].process != b->sorted[i].process)
            return MPI_UNEQUAL;
        if (a->sorted[i].rank != b->sorted[i].rank)
            result = MPI_SIMILAR;
    }
    return result;
}

int api_group_compare(MPI_Group group1, MPI_Group group2, int *result)
{
    const struct group *first, *second;
    int error = group_pair_of(group1, group2, &first, &second);
    if (!error)
        *result = compare(first, second);
    return error;
}

/* Lowers `*result` to the likeness of the peers. The ABI's values rise as likeness falls. */
static int compare_peers(const struct comm *a, const struct comm *b, int *result)
{
    struct group *first = NULL, *second = NULL;
    int error = group_of_peers(a, &first);
    if (!error && !(error = group_of_peers(b, &second))) {
        int likeness = compare(first, second);
        *result = likeness > *result ? likeness : *result;
    }
    group_free(first);
    group_free(second);
    return error;
}

int api_comm_compare(MPI_Comm comm1, MPI_Comm comm2, int *result)
{
    struct comm *a, *b;
    int error = comm_of(comm1, &a);
    if (error || (error = comm_of(comm2, &b)))
        return error;
    *result = a == b ? MPI_IDENT : !a->local == !b->local ? MPI_CONGRUENT : MPI_UNEQUAL;
    if (*result == MPI_CONGRUENT && !(error = compare_peers(a, b, result)) && a->local)
        error = compare_peers(a->local, b->local, result);
    return error;
}

/* ---- A communicator's groups ---- */

static int publish_peers(const struct comm *comm, MPI_Group *handle)
{
    struct group *group;
    int error = group_of_peers(comm, &group);
    *handle = error ? MPI_GROUP_NULL : (MPI_Group)group;
    return error;
}

int api_comm_group(MPI_Comm comm, MPI_Group *group)
{
    struct comm *self;
    int error = comm_of(comm, &self);
    return error ? error : publish_peers(comm_local(self), group);
}

int api_comm_remote_group(MPI_Comm comm, MPI_Group *group)
{
    struct comm *self;
    int error = comm_of_inter(comm, &self);
    return error ? error : publish_peers(self, group);
}

int api_group_free(MPI_Group *group)
{
    const struct group *self;
    int error = group_of(*group, &self);
    if (error)
        return error;
    group_free(object_of(*group, OBJECT_GROUP));
    *group = MPI_GROUP_NULL;
    return MPI_SUCCESS;
}
