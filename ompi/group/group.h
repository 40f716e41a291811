/* Groups: ordered sets of processes. A process is an index into the engine's process table.
 *
 * A group never changes once built, so communicators and MPI_Group handles share it by reference.
 * One whose members are evenly spaced is always stored as a stride, in constant memory. Any other
 * is a table. No function here costs more because the job is large. */
#ifndef TERN_OMPI_GROUP_GROUP_H
#define TERN_OMPI_GROUP_GROUP_H

#include "ompi/core/error.h"
#include "opal/util/list.h"

#include <stdatomic.h>
#include <stdbool.h>

/* What a higher layer has worked out about a group, and keeps with it. */
struct group_annex {
    void (*destroy)(struct group_annex *annex);
};

struct group {
    atomic_int references;
    int size;
    uint32_t *table;       /* the process of each rank; or null, and then: */
    int64_t first, stride; /* rank r is process first + r * stride */
    int *by_process;       /* a table's ranks, sorted by process; null if the table ascends */
    struct group_annex *_Atomic annex; /* see ompi/coll/placement.h; set at most once */
    bool is_mixed;                     /* it has a process of another job */
    struct link in_mixed;
};

static inline uint32_t group_process(const struct group *group, int rank)
{
    return group->table ? group->table[rank] : (uint32_t)(group->first + rank * group->stride);
}

/* The process's rank, or MPI_UNDEFINED. Constant time for a stride, logarithmic for a table. */
int group_rank(const struct group *group, uint32_t process);

/* The rank of the member whose process is the `index`th lowest. */
int group_sorted_rank(const struct group *group, int index);

struct group *group_retain(struct group *group);

/* Accepts null. */
void group_release(struct group *group);

/* ---- Building. Append the members in rank order, and then finish ---- */

/* Starts as all zeros. It holds no memory for as long as the members form a stride. */
struct group_builder {
    struct group group;
    size_t capacity; /* of the table */
    bool lacks_memory;
};

void group_append(struct group_builder *builder, uint32_t process);

/* Appends `count` evenly spaced processes, in constant time if the result is still a stride. */
void group_append_processes(struct group_builder *builder, int64_t first, int64_t stride,
                            int count);

/* The same for evenly spaced ranks of another group. */
void group_append_ranks(struct group_builder *builder, const struct group *from, int first,
                        int stride, int count);

/* Gives a group with one reference, or null and MPI_ERR_NO_MEM. */
int group_finish(struct group_builder *builder, struct group **group);

/* ---- Other jobs, in mixed.c ---- */

/* Processes from this index on are those of other jobs. Until it is called, none is. */
void group_set_first_foreign(uint32_t process);

/* For group_finish and group_release. */
void group_list_if_mixed(struct group *group);
void group_unlist(struct group *group);

/* Whether any group has one of these processes of other jobs. */
bool group_any_has(uint32_t first, uint32_t count);

/* ---- Comparisons and set operations, in algebra.c ---- */

/* MPI_IDENT, MPI_SIMILAR or MPI_UNEQUAL. */
int group_compare(const struct group *a, const struct group *b);

/* The first rank of `part` whose process is not in `whole`; MPI_UNDEFINED if there is none. */
int group_first_outside(const struct group *part, const struct group *whole);

/* The members of `a` that are in `b`, in the order of `a`. */
int group_intersection(const struct group *a, const struct group *b, struct group **made);

/* ---- Handles, in handle.c ---- */

/* The group lives at least as long as the handle. */
int group_of(MPI_Group handle, struct group **group);
int group_pair_of(MPI_Group handle1, MPI_Group handle2, struct group **first,
                  struct group **second);

int group_check_rank(const struct group *group, int64_t rank);

#endif
