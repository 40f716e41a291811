/* Normalises a list of parts: drops empty parts, expands small ones into their blocks, joins blocks
 * that touch, and turns whatever repeats at a fixed distance into strides. */
#include "datatype/plan.h"

#include <stdlib.h>

/* Repetitions of `item`, to which it holds a reference. A block is one repetition of itself. */
struct dt_list_entry {
    struct dt_layout item;
    size_t count;
};

static bool is_block(const struct dt_list_entry *entry)
{
    return !entry->item.node && entry->count == 1;
}

static enum tern_status append(struct dt_list *list, struct dt_layout item, size_t count)
{
    if (list->count == list->capacity) {
        size_t capacity = 2 * list->capacity + 4;
        struct dt_list_entry *entries = reallocarray(list->entries, capacity, sizeof *entries);
        if (!entries)
            return dt_fail_memory();
        list->entries = entries;
        list->capacity = capacity;
    }
    if (count == 1)
        item.extent = (ptrdiff_t)item.span;
    dt_layout_retain(&item);
    list->entries[list->count++] = (struct dt_list_entry){item, count};
    return TERN_OK;
}

static enum tern_status append_block(struct dt_list *list, ptrdiff_t offset, size_t size)
{
    if (list->count && is_block(&list->entries[list->count - 1])) {
        const struct dt_layout *last = &list->entries[list->count - 1].item;
        if (last->offset + last->extent == offset) {
            offset = last->offset;
            size += last->size;
            list->count--;
        }
    }
    struct dt_layout block = dt_layout_block(size);
    block.offset = offset;
    return append(list, block, 1);
}

enum tern_status dt_list_add(struct dt_list *list, const struct dt_layout *item, size_t count,
                             ptrdiff_t displacement)
{
    if (!count || !item->size)
        return TERN_OK;
    struct dt_layout moved = *item;
    ptrdiff_t low, high, total;
    if (__builtin_add_overflow(item->offset, displacement, &moved.offset) ||
        !dt_layout_bounds(&moved, count, &low, &high))
        return dt_fail_overflow(item, count);
    size_t size = count * item->size;
    list->low = list->size && list->low < low ? list->low : low;
    list->high = list->size && list->high > high ? list->high : high;
    if (__builtin_sub_overflow(list->high, list->low, &total) ||
        __builtin_add_overflow(list->size, size, &total))
        return dt_fail_overflow(item, count);
    list->size += size;

    if (dt_layout_is_contiguous(&moved, count))
        return append_block(list, moved.offset, size);
    if (dt_count_blocks(&moved, count) > DT_RECORD_BLOCKS)
        return append(list, moved, count);
    enum tern_status status = TERN_OK;
    for (size_t position = 0; position < size && status == TERN_OK;) {
        struct dt_block block = dt_locate(&moved, position);
        status = append_block(list, block.offset, block.size);
        position += block.size;
    }
    return status;
}

/* Whether every entry is the one `period` before it, moved by the same distance. */
static bool has_period(const struct dt_list_entry *entries, size_t count, size_t period)
{
    ptrdiff_t distance = entries[period].item.offset - entries[0].item.offset;
    for (size_t i = period; i < count; i++) {
        const struct dt_list_entry *a = &entries[i - period], *b = &entries[i];
        if (a->count != b->count || a->item.node != b->item.node || a->item.size != b->item.size ||
            a->item.extent != b->item.extent || b->item.offset - a->item.offset != distance)
            return false;
    }
    return true;
}

/* How many equal runs the entries form, or 1. Only primes are tried, as a run is searched again. */
static size_t count_runs(const struct dt_list_entry *entries, size_t count)
{
    for (size_t rest = count, prime = 2; rest > 1; prime++) {
        if (prime > rest / prime)
            prime = rest;
        if (rest % prime == 0 && has_period(entries, count, count / prime))
            return prime;
        while (rest % prime == 0)
            rest /= prime;
    }
    return 1;
}

static enum tern_status make_list(const struct dt_list_entry *entries, size_t count,
                                  struct dt_layout *result)
{
    ptrdiff_t low = PTRDIFF_MAX, high = PTRDIFF_MIN;
    bool only_blocks = true;
    for (size_t i = 0; i < count; i++) {
        ptrdiff_t from, to;
        dt_layout_bounds(&entries[i].item, entries[i].count, &from, &to);
        low = from < low ? from : low;
        high = to > high ? to : high;
        only_blocks &= is_block(&entries[i]);
    }
    struct dt_node *node = dt_node_new(DT_LIST, count);
    if (!node)
        return dt_fail_memory();
    struct dt_layout whole = {0, (size_t)(high - low), low, high - low, node};
    node->starts = calloc(count + 1, sizeof *node->starts);
    if (only_blocks)
        node->offsets = calloc(count, sizeof *node->offsets);
    else
        node->entries = calloc(count, sizeof *node->entries);
    if (!node->starts || (!node->offsets && !node->entries)) {
        dt_layout_release(&whole);
        return dt_fail_memory();
    }
    for (size_t i = 0; i < count; i++) {
        struct dt_layout item = entries[i].item;
        item.offset -= low;
        node->starts[i + 1] = whole.size += entries[i].count * item.size;
        node->blocks += dt_count_blocks(&item, entries[i].count);
        dt_layout_retain(&item);
        if (node->offsets)
            node->offsets[i] = item.offset;
        else
            node->entries[i] = item;
    }
    dt_plan(&whole);
    *result = whole;
    return TERN_OK;
}

static enum tern_status normalise(const struct dt_list_entry *entries, size_t count,
                                  struct dt_layout *result)
{
    if (count < 2)
        return dt_layout_repeat(&entries->item, entries->count, result);
    size_t runs = count_runs(entries, count);
    if (runs < 2)
        return make_list(entries, count, result);
    size_t period = count / runs;
    struct dt_layout item;
    enum tern_status status = normalise(entries, period, &item);
    if (status != TERN_OK)
        return status;
    item.extent = entries[period].item.offset - entries[0].item.offset;
    status = dt_layout_repeat(&item, runs, result);
    dt_layout_release(&item);
    return status;
}

enum tern_status dt_list_finish(struct dt_list *list, struct dt_layout *result)
{
    *result = dt_layout_block(0);
    enum tern_status status = list->count ? normalise(list->entries, list->count, result) : TERN_OK;
    dt_list_discard(list);
    return status;
}

void dt_list_discard(struct dt_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        dt_layout_release(&list->entries[i].item);
    free(list->entries);
    *list = (struct dt_list){0};
}
