/* Comparing groups, and making groups from others: set operations, and selections of ranks.
 *
 * Each operation first finds a set of ranks in one group, and then takes those ranks or all the
 * others. The set is itself stored as a group, whose "processes" are the ranks, which makes it
 * compact and sorted. So the time follows the smaller operand and the result, not the larger. */
#include "ompi/core/api.h"
#include "ompi/core/argument.h"
#include "ompi/group/handle.h"

#include <stdlib.h>

/* The `index`th lowest process of a group, or rank of a set. */
static uint32_t sorted_at(const struct group *group, int index)
{
    return group_process(group, group_sorted_rank(group, index));
}

/* Whether both are strides and `whole` has all of `part`, which takes constant time to tell. */
static bool is_stride_within(const struct group *part, const struct group *whole)
{
    return !part->table && !whole->table && part->size > 1 && part->stride % whole->stride == 0 &&
           group_rank(whole, group_process(part, 0)) != MPI_UNDEFINED &&
           group_rank(whole, group_process(part, part->size - 1)) != MPI_UNDEFINED;
}

int group_first_outside(const struct group *part, const struct group *whole)
{
    if (part == whole || is_stride_within(part, whole))
        return MPI_UNDEFINED;
    for (int rank = 0; rank < part->size; rank++)
        if (group_rank(whole, group_process(part, rank)) == MPI_UNDEFINED)
            return rank;
    return MPI_UNDEFINED;
}

int group_compare(const struct group *a, const struct group *b)
{
    if (a == b)
        return MPI_IDENT;
    if (a->size != b->size)
        return MPI_UNEQUAL;
    /* Two members determine a stride. */
    int result = MPI_IDENT, checked = a->table || b->table || a->size < 2 ? a->size : 2;
    for (int i = 0; i < checked; i++) {
        if (sorted_at(a, i) != sorted_at(b, i))
            return MPI_UNEQUAL;
        if (group_sorted_rank(a, i) != group_sorted_rank(b, i))
            result = MPI_SIMILAR;
    }
    return result;
}

/* ---- Sets of ranks ---- */

/* The set of the ranks in `a` of the processes that are in both groups. */
static int common_ranks(const struct group *a, const struct group *b, struct group **ranks)
{
    struct group_builder builder = {0};
    const struct group *smaller = a->size <= b->size ? a : b, *larger = smaller == a ? b : a;
    if (a == b || is_stride_within(a, b)) {
        group_append_processes(&builder, 0, 1, a->size);
    } else if (is_stride_within(b, a)) {
        group_append_processes(&builder, group_rank(a, group_process(b, 0)), b->stride / a->stride,
                               b->size);
    } else {
        for (int rank = 0; rank < smaller->size; rank++) {
            int other = group_rank(larger, group_process(smaller, rank));
            if (other != MPI_UNDEFINED)
                group_append(&builder, (uint32_t)(smaller == a ? rank : other));
        }
    }
    return group_finish(&builder, ranks);
}

enum order { AS_LISTED, ASCENDING };

static void append_included(struct group_builder *builder, const struct group *from,
                            const struct group *ranks, enum order order)
{
    if (ranks->table) {
        for (int i = 0; i < ranks->size; i++)
            group_append(builder, group_process(from, (int)(order == ASCENDING ? sorted_at(ranks, i)
                                                                               : ranks->table[i])));
    } else if (order == ASCENDING) {
        group_append_ranks(builder, from, (int)sorted_at(ranks, 0), abs((int)ranks->stride),
                           ranks->size);
    } else {
        group_append_ranks(builder, from, (int)ranks->first, (int)ranks->stride, ranks->size);
    }
}

/* Appends the members whose ranks are not in the set. */
static void append_others(struct group_builder *builder, const struct group *from,
                          const struct group *ranks)
{
    int next = 0;
    if (ranks->size && !ranks->table && abs((int)ranks->stride) <= 2) {
        /* Between such ranks lies either nothing or another stride. */
        int lowest = (int)sorted_at(ranks, 0);
        group_append_ranks(builder, from, 0, 1, lowest);
        if (abs((int)ranks->stride) == 2)
            group_append_ranks(builder, from, lowest + 1, 2, ranks->size - 1);
        next = (int)sorted_at(ranks, ranks->size - 1) + 1;
    } else {
        for (int i = 0; i < ranks->size; i++) {
            int excluded = (int)sorted_at(ranks, i);
            group_append_ranks(builder, from, next, 1, excluded - next);
            next = excluded + 1;
        }
    }
    group_append_ranks(builder, from, next, 1, from->size - next);
}

/* ---- Set operations ---- */

enum set_operation { UNION, INTERSECTION, DIFFERENCE };

static int combine(const struct group *a, const struct group *b, enum set_operation operation,
                   struct group **made)
{
    /* A union is all of `a`, and then what `b` has besides. */
    const struct group *from = operation == UNION ? b : a;
    struct group *common;
    int error = common_ranks(from, operation == UNION ? a : b, &common);
    *made = NULL;
    if (error)
        return error;
    struct group_builder builder = {0};
    if (operation == UNION)
        group_append_ranks(&builder, a, 0, 1, a->size);
    if (operation == INTERSECTION)
        append_included(&builder, from, common, ASCENDING);
    else
        append_others(&builder, from, common);
    group_release(common);
    return group_finish(&builder, made);
}

int group_intersection(const struct group *a, const struct group *b, struct group **made)
{
    return combine(a, b, INTERSECTION, made);
}

static int combine_handles(MPI_Group group1, MPI_Group group2, enum set_operation operation,
                           MPI_Group *handle)
{
    struct group *a, *b, *made;
    int error = group_pair_of(group1, group2, &a, &b);
    if (error || (error = combine(a, b, operation, &made)))
        return error;
    return group_publish(made, group_session(a->size ? group1 : group2), handle);
}

int api_group_union(MPI_Group group1, MPI_Group group2, MPI_Group *newgroup)
{
    return combine_handles(group1, group2, UNION, newgroup);
}

int api_group_intersection(MPI_Group group1, MPI_Group group2, MPI_Group *newgroup)
{
    return combine_handles(group1, group2, INTERSECTION, newgroup);
}

int api_group_difference(MPI_Group group1, MPI_Group group2, MPI_Group *newgroup)
{
    return combine_handles(group1, group2, DIFFERENCE, newgroup);
}

/* ---- Selections ---- */

/* Appends the ranks first, first + stride, ... up to last, which must all be ranks of `from`. */
static int append_range(struct group_builder *ranks, const struct group *from, const int range[3])
{
    int64_t first = range[0], last = range[1], stride = range[2];
    if (stride == 0 || (last - first) * (stride > 0 ? 1 : -1) < 0)
        return error_fail(MPI_ERR_ARG, "a stride of %d does not lead from rank %d to rank %d",
                          range[2], range[0], range[1]);
    int error = group_check_rank(from, first);
    if (error)
        return error;
    int64_t count = (last - first) / stride + 1;
    int64_t within = ((stride > 0 ? from->size - 1 : 0) - first) / stride + 1;
    if (count > within)
        return group_check_rank(from, first + within * stride);
    group_append_processes(ranks, first, stride, (int)count);
    return MPI_SUCCESS;
}

static int check_distinct(const struct group *ranks)
{
    for (int i = 1; ranks->table && i < ranks->size; i++)
        if (sorted_at(ranks, i) == sorted_at(ranks, i - 1))
            return error_fail(MPI_ERR_RANK, "rank %u is listed twice", sorted_at(ranks, i));
    return MPI_SUCCESS;
}

enum selection { INCLUDE = 0, EXCLUDE = 1, RANGES = 2 };

/* The set of ranks in `list`, which has `count` ranks or, with RANGES, as many triplets. The caller
 * releases the set, even after an error. */
static int read_ranks(const struct group *from, int count, const int *list, unsigned how,
                      struct group **ranks)
{
    struct group_builder builder = {0};
    int error = argument_check_array(how & RANGES ? "ranges" : "ranks", list, count);
    /* More ranks than the group has must include one twice, so the rest need not be read. */
    for (size_t i = 0; !error && i < (size_t)count && builder.group.size <= from->size; i++)
        error = append_range(&builder, from,
                             how & RANGES ? &list[3 * i] : (const int[]){list[i], list[i], 1});
    int unfinished = group_finish(&builder, ranks);
    return unfinished ? unfinished : error ? error : check_distinct(*ranks);
}

static int select_ranks(MPI_Group handle, int count, const int *list, unsigned how, MPI_Group *made)
{
    struct group *from, *ranks = NULL, *group;
    int error = group_of(handle, &from);
    if (!error && !(error = read_ranks(from, count, list, how, &ranks))) {
        struct group_builder builder = {0};
        if (how & EXCLUDE)
            append_others(&builder, from, ranks);
        else
            append_included(&builder, from, ranks, AS_LISTED);
        if (!(error = group_finish(&builder, &group)))
            error = group_publish(group, group_session(handle), made);
    }
    group_release(ranks);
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
