/* Groups made from other groups: set operations, and selections of ranks. */
#include "ompi/api/api.h"
#include "ompi/comm/group.h"
#include "ompi/core/argument.h"

#include <stdlib.h>

/* Appends the members of `from` that are, or are not, in `filter`. */
static void append_filtered(struct group *group, const struct group *from,
                            const struct group *filter, bool inside)
{
    for (int rank = 0; rank < from->size; rank++) {
        if ((group_find(filter, from->processes[rank]) != MPI_UNDEFINED) == inside)
            group_append(group, from->processes[rank]);
    }
}

enum set_operation { UNION, INTERSECTION, DIFFERENCE };

static int combine(MPI_Group group1, MPI_Group group2, enum set_operation operation,
                   MPI_Group *made)
{
    const struct group *first, *second;
    struct group *group;
    int error = group_pair_of(group1, group2, &first, &second);
    if (error || (error = group_begin((size_t)first->size + (size_t)second->size, &group)))
        return error;
    /* A union begins with all of the first group, which is its intersection with itself. */
    append_filtered(group, first, operation == UNION ? first : second, operation != DIFFERENCE);
    if (operation == UNION)
        append_filtered(group, second, first, false);
    *made = group_finish(group);
    return MPI_SUCCESS;
}

int api_group_union(MPI_Group group1, MPI_Group group2, MPI_Group *newgroup)
{
    return combine(group1, group2, UNION, newgroup);
}

int api_group_intersection(MPI_Group group1, MPI_Group group2, MPI_Group *newgroup)
{
    return combine(group1, group2, INTERSECTION, newgroup);
}

int api_group_difference(MPI_Group group1, MPI_Group group2, MPI_Group *newgroup)
{
    return combine(group1, group2, DIFFERENCE, newgroup);
}

/* Appends the ranks first, first + stride, ... up to last, marking them as `taken`. */
static int append_range(struct group *group, const struct group *from, bool *taken,
                        const int range[3])
{
    int64_t first = range[0], last = range[1], stride = range[2];
    if (stride == 0 || (last - first) * (stride > 0 ? 1 : -1) < 0)
        return error_fail(MPI_ERR_ARG, "a stride of %d does not lead from rank %d to rank %d",
                          range[2], range[0], range[1]);
    for (int64_t rank = first; stride > 0 ? rank <= last : rank >= last; rank += stride) {
        int error = group_check_rank(from, rank);
        if (error)
            return error;
        if (taken[rank])
            return error_fail(MPI_ERR_RANK, "rank %d is listed twice", (int)rank);
        taken[rank] = true;
        group_append(group, from->processes[rank]);
    }
    return MPI_SUCCESS;
}

enum selection { INCLUDE = 0, EXCLUDE = 1, RANGES = 2 };

/* `list` has `count` ranks or, with RANGES, as many triplets. */
static int select_ranks(MPI_Group handle, int count, const int *list, unsigned how, MPI_Group *made)
{
    const struct group *from;
    struct group *group;
    int error = group_of(handle, &from);
    if (error || (error = argument_check_array(how & RANGES ? "ranges" : "ranks", list, count)) ||
        (error = group_begin((size_t)from->size, &group)))
        return error;
    bool *taken = calloc((size_t)from->size + 1, sizeof *taken);
    if (!taken)
        error = error_no_memory();
    for (size_t i = 0; i < (size_t)count && !error; i++)
        error = append_range(group, from, taken,
                             how & RANGES ? &list[3 * i] : (const int[]){list[i], list[i], 1});
    if (!error && how & EXCLUDE) {
        group->size = 0;
        for (int rank = 0; rank < from->size; rank++) {
            if (!taken[rank])
                group_append(group, from->processes[rank]);
        }
    }
    free(taken);
    if (error)
        group_free(group);
    else
        *made = group_finish(group);
    return error;
}

int api_group_incl(MPI_Group group, int n, const int ranks[], MPI_Group *newgroup)
{
    return select_ranks(group, n, ranks, INCLUDE, newgroup);
}

int api_group_excl(MPI_Group group, int n, const int ranks[], MPI_Group *newgroup)
{
    return select_ranks(group, n, ranks, EXCLUDE, newgroup);
}

int api_group_range_incl(MPI_Group group, int n, int ranges[][3], MPI_Group *newgroup)
{
    return select_ranks(group, n, (const int *)ranges, INCLUDE | RANGES, newgroup);
}

int api_group_range_excl(MPI_Group group, int n, int ranges[][3], MPI_Group *newgroup)
{
    return select_ranks(group, n, (const int *)ranges, EXCLUDE | RANGES, newgroup);
}
