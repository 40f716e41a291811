#include "ompi/group/group.h"

#include <stdlib.h>

enum { FIRST_CAPACITY = 16 };

int group_sorted_rank(const struct group *group, int index)
{
    if (group->table)
        return group->by_process ? group->by_process[index] : index;
    return group->stride > 0 ? index : group->size - 1 - index;
}

static int search_table(const struct group *group, uint32_t process)
{
    for (int low = 0, high = group->size; low < high;) {
        int middle = low + (high - low) / 2, rank = group_sorted_rank(group, middle);
        if (group->table[rank] == process)
            return rank;
        if (group->table[rank] < process)
            low = middle + 1;
        else
            high = middle;
    }
    return MPI_UNDEFINED;
}

int group_rank(const struct group *group, uint32_t process)
{
    if (group->table)
        return search_table(group, process);
    int64_t offset = process - group->first, rank = offset / group->stride;
    return offset % group->stride == 0 && rank >= 0 && rank < group->size ? (int)rank
                                                                          : MPI_UNDEFINED;
}

struct group *group_retain(struct group *group)
{
    group->references++;
    return group;
}

void group_release(struct group *group)
{
    if (group && --group->references == 0) {
        struct group_annex *annex = group->annex;
        if (annex)
            annex->destroy(annex);
        if (group->is_mixed)
            group_unlist(group);
        free(group->table);
        free(group->by_process);
        free(group);
    }
}

/* ---- Building ---- */

/* Makes room in the table for one more member. The first call writes the stride out. */
static bool grow_table(struct group_builder *builder)
{
    struct group *group = &builder->group;
    size_t capacity = size_max(2 * (size_t)group->size, FIRST_CAPACITY);
    bool is_strided = !group->table;
    uint32_t *table = reallocarray(group->table, capacity, sizeof *table);
    if (!table)
        return false;
    for (int rank = 0; is_strided && rank < group->size; rank++)
        table[rank] = (uint32_t)(group->first + rank * group->stride);
    group->table = table;
    builder->capacity = capacity;
    return true;
}

static bool continues_stride(const struct group *group, int64_t process)
{
    return !group->table && group->size > 1 &&
           process == group->first + group->size * group->stride;
}

void group_append(struct group_builder *builder, uint32_t process)
{
    struct group *group = &builder->group;
    if (group->size == 0) {
        group->first = process;
    } else if (group->size == 1 && process != group->first) {
        group->stride = process - group->first;
    } else if (!continues_stride(group, process)) {
        if ((size_t)group->size >= builder->capacity && !grow_table(builder)) {
            builder->lacks_memory = true;
            return;
        }
        group->table[group->size] = process;
    }
    group->size++;
}

void group_append_processes(struct group_builder *builder, int64_t first, int64_t stride, int count)
{
    struct group *group = &builder->group;
    for (; count > 0 && !builder->lacks_memory; count--, first += stride) {
        if (stride == group->stride && continues_stride(group, first)) {
            group->size += count;
            return;
        }
        group_append(builder, (uint32_t)first);
    }
}

void group_append_ranks(struct group_builder *builder, const struct group *from, int first,
                        int stride, int count)
{
    if (!from->table) {
        group_append_processes(builder, from->first + first * from->stride, stride * from->stride,
                               count);
        return;
    }
    for (int64_t i = 0; i < count; i++)
        group_append(builder, from->table[first + i * stride]);
}

static int by_process(const void *left, const void *right, void *argument)
{
    const uint32_t *table = argument;
    uint32_t a = table[*(const int *)left], b = table[*(const int *)right];
    return (a > b) - (a < b);
}

/* Trims a table and sorts its ranks by process. False without memory. */
static bool index_table(struct group *group)
{
    size_t size = (size_t)group->size, ascending = 1;
    uint32_t *trimmed = reallocarray(group->table, size, sizeof *trimmed);
    if (trimmed)
        group->table = trimmed;
    while (ascending < size && group->table[ascending - 1] <= group->table[ascending])
        ascending++;
    if (ascending == size)
        return true;
    if (!(group->by_process = calloc(size, sizeof *group->by_process)))
        return false;
    for (int rank = 0; rank < group->size; rank++)
        group->by_process[rank] = rank;
    qsort_r(group->by_process, size, sizeof *group->by_process, by_process, group->table);
    return true;
}

int group_finish(struct group_builder *builder, struct group **group)
{
    struct group *built = &builder->group;
    if (built->size < 2)
        built->stride = 1;
    bool is_complete = !builder->lacks_memory && (!built->table || index_table(built));
    *group = is_complete ? malloc(sizeof **group) : NULL;
    if (!*group) {
        free(built->table);
        free(built->by_process);
        return error_no_memory();
    }
    **group = *built;
    atomic_init(&(*group)->references, 1);
    group_list_if_mixed(*group);
    return MPI_SUCCESS;
}
