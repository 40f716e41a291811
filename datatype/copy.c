/* Copies from layout to layout. At each step it finds the *run* of like items that each side is in,
 * and copies directly if the two runs suit each other. Otherwise a part of the stream passes
 * through a buffer that stays in the L1 cache. */
#include "datatype/device.h"
#include "datatype/plan.h"

enum {
    STAGE_BYTES = 8192,
    LONG_RUN = 192,    /* items: enough to pay for finding the runs */
    LONG_BLOCK = 4096, /* bytes: the same */
};

struct side {
    struct dt_buffer buffer;
    size_t offset;
};

/* Items of `size` bytes, from the one that holds some byte of the stream to the run's end. */
struct run {
    struct dt_place items;
    size_t size;
    size_t skip;                /* the bytes of the first item that come before that byte */
    size_t length;              /* the items of the whole run, earlier ones included */
    const struct dt_plan *plan; /* whose record an item is; null for a block */
    const struct dt_node *list; /* if the item is a single block of this list: */
    size_t entry;
};

static struct run run_in_units(const struct dt_plan *plan, char *memory, size_t position)
{
    size_t size = plan->record.size, index = position / size, length = plan->size / size;
    return (struct run){.items = {memory, {length - index, 0, plan->unit_offsets + index}},
                        .size = size,
                        .skip = position % size,
                        .length = length,
                        .plan = plan->record.count > 1 ? plan : NULL};
}

static struct run run_at(const struct side *side)
{
    const struct dt_layout *layout = side->buffer.layout;
    char *memory = side->buffer.base;
    for (size_t position = side->offset, limit = PTRDIFF_MAX;;) {
        struct dt_layout item = dt_unrolled(layout);
        if (dt_layout_is_contiguous(&item, SIZE_MAX))
            item.size = limit;
        const struct dt_node *node = item.node;
        size_t index = position / item.size, length = limit / item.size;
        memory = address_add(memory, dt_item_offset(&item, index));
        position %= item.size;
        if (!node || node->blocks <= DT_RECORD_BLOCKS)
            return (struct run){.items = {memory, {length - index, item.extent, NULL}},
                                .size = item.size,
                                .skip = position,
                                .length = length,
                                .plan = node ? dt_plan_of(node) : NULL};
        if (dt_plan_of(node)->unit_offsets)
            return run_in_units(dt_plan_of(node), memory, position);
        layout = &node->inner;
        limit = item.size;
        if (node->form == DT_STRIDED)
            continue;
        size_t entry = dt_list_find(node, position);
        position -= node->starts[entry];
        limit = node->starts[entry + 1] - node->starts[entry];
        if (node->offsets)
            return (struct run){.items = {memory + node->offsets[entry], {.count = 1}},
                                .size = limit,
                                .skip = position,
                                .length = 1,
                                .list = node,
                                .entry = entry};
        layout = &node->entries[entry];
    }
}

/* ---- Items of one size ---- */

static uint64_t window_of(const struct run *run)
{
    return run->plan ? run->plan->window : run->size <= DT_WINDOW ? dt_low_bits(run->size) : 0;
}

static bool have_windows(const struct run *to, const struct run *from)
{
    return dt_kernels->copy_windows && window_of(to) && window_of(from);
}

static bool have_like_blocks(const struct run *to, const struct run *from)
{
    if (!to->plan || !from->plan)
        return to->plan == from->plan;
    const struct dt_record *a = &to->plan->record, *b = &from->plan->record;
    bool alike = a->count == b->count;
    for (size_t i = 0; alike && i < a->count; i++)
        alike = a->blocks[i].size == b->blocks[i].size;
    return alike;
}

static bool is_dense(const struct run *run)
{
    return run->items.positions.stride > 0 && run->items.positions.stride <= DT_WINDOW / 2;
}

/* Up to a few cache lines, a loop of fixed moves is faster than memcpy. */
static ALWAYS_INLINE void copy_block(char *to, const char *from, size_t size)
{
    enum { MOVE = 32, LONGEST_INLINE = 384 };
    if (size <= COPY_INLINE_BYTES || size > LONGEST_INLINE) {
        copy_bytes(to, from, size);
        return;
    }
    for (size_t at = 0; at + MOVE < size; at += MOVE)
        memcpy(to + at, from + at, MOVE);
    memcpy(to + size - MOVE, from + size - MOVE, MOVE);
}

static void copy_large_records(const struct dt_place *to, const struct dt_record *to_record,
                               const struct dt_place *from, const struct dt_record *from_record)
{
    for (size_t i = 0; i < to->positions.count; i++) {
        char *target = dt_place_at(to, i);
        const char *source = dt_place_at(from, i);
        for (size_t k = 0; k < to_record->count; k++)
            copy_block(target + to_record->blocks[k].offset, source + from_record->blocks[k].offset,
                       to_record->blocks[k].size);
    }
}

static void copy_blocks(const struct run *to, const struct run *from)
{
    struct dt_record record = {to->size, 1, {{0, to->size}}};
    if (to->size > DT_PASS_MOVES * DT_WIDEST_MOVE) {
        copy_large_records(&to->items, &record, &from->items, &record);
        return;
    }
    struct dt_moves moves = dt_moves_of(&record);
    dt_copy_small_records(&to->items, &moves, &from->items, &moves);
}

/* The runs have like blocks, or windows. A masked move takes as long as about four plain ones. */
static void copy_items(const struct run *to, const struct run *from)
{
    size_t moves = to->plan ? to->plan->moves.count : 1;
    if (have_windows(to, from) &&
        (!moves || moves >= 4 || (is_dense(to) && is_dense(from)) || !have_like_blocks(to, from)))
        dt_kernels->copy_windows(&to->items, window_of(to), &from->items, window_of(from));
    else if (!to->plan)
        copy_blocks(to, from);
    else if (moves)
        dt_copy_small_records(&to->items, &to->plan->moves, &from->items, &from->plan->moves);
    else
        copy_large_records(&to->items, &to->plan->record, &from->items, &from->plan->record);
}

static bool is_long(const struct run *run)
{
    return run->length >= LONG_RUN || run->length * run->size >= 2 * LONG_BLOCK;
}

static bool runs_suit(const struct run *to, const struct run *from)
{
    return to->size == from->size && to->skip == from->skip && !to->list && !from->list &&
           is_long(to) && is_long(from) && (have_like_blocks(to, from) || have_windows(to, from));
}

/* ---- Other pairs ---- */

static size_t mean_block(const struct dt_node *list)
{
    return list->starts[list->count] / list->count;
}

/* Lists whose blocks end at different places take twice the steps, and mispredict more of them. */
static bool lists_suit(const struct run *to, const struct run *from)
{
    enum { LEAST_IN_STEP = 96, LEAST_OUT_OF_STEP = 256 };
    if (!to->list || !from->list)
        return false;
    bool in_step = to->entry == from->entry && to->skip == from->skip && to->size == from->size;
    return size_min(mean_block(to->list), mean_block(from->list)) >=
           (in_step ? LEAST_IN_STEP : LEAST_OUT_OF_STEP);
}

/* Goes on to the end of either list, and returns the bytes copied. */
static size_t copy_lists(const struct run *to, const struct run *from, size_t bytes)
{
    const struct dt_node *a = to->list, *b = from->list;
    size_t i = to->entry, k = from->entry;
    char *target = to->items.memory - a->offsets[i];
    const char *source = from->items.memory - b->offsets[k];
    size_t in_a = a->starts[i] + to->skip, in_b = b->starts[k] + from->skip;
    bytes = size_min(bytes, size_min(a->starts[a->count] - in_a, b->starts[b->count] - in_b));
    for (size_t left = bytes, size; left; left -= size) {
        size = size_min(left, size_min(a->starts[i + 1] - in_a, b->starts[k + 1] - in_b));
        memcpy(target + a->offsets[i] + (in_a - a->starts[i]),
               source + b->offsets[k] + (in_b - b->starts[k]), size);
        i += (in_a += size) == a->starts[i + 1];
        k += (in_b += size) == b->starts[k + 1];
    }
    return bytes;
}

static size_t copy_staged(const struct side *to, const struct side *from, size_t bytes)
{
    _Alignas(CACHE_LINE) char staged[STAGE_BYTES];
    bytes = size_min(bytes, sizeof staged);
    dt_pack_layout(&from->buffer, from->offset, staged, bytes);
    dt_unpack_layout(&to->buffer, to->offset, staged, bytes);
    return bytes;
}

/* Copies at least one of `bytes`, and returns how many. */
static size_t copy_some(const struct side *to, const struct side *from, size_t bytes)
{
    struct run target = run_at(to), source = run_at(from);
    bool suit = runs_suit(&target, &source);
    if (suit && !target.skip && bytes >= target.size) {
        size_t *count = &target.items.positions.count;
        *count = size_min(bytes / target.size, size_min(*count, source.items.positions.count));
        copy_items(&target, &source);
        return *count * target.size;
    }
    if (lists_suit(&target, &source))
        return copy_lists(&target, &source, bytes);

    /* A long block serves as the other side's packed stream. */
    bool packs = !target.plan && (source.plan || target.size >= source.size);
    const struct run *block = packs ? &target : &source;
    size_t rest = size_min(bytes, block->size - block->skip);
    if (block->plan || block->size < LONG_BLOCK)
        return copy_staged(to, from, suit ? rest : bytes);
    char *stream = dt_place_at(&block->items, 0) + block->skip;
    if (packs)
        dt_pack_layout(&from->buffer, from->offset, stream, rest);
    else
        dt_unpack_layout(&to->buffer, to->offset, stream, rest);
    return rest;
}

static NOINLINE void copy_layouts(const struct dt_buffer *to, const struct dt_buffer *from,
                                  size_t offset, size_t bytes)
{
    struct side target = {.offset = offset}, source = {.offset = offset};
    target.buffer = dt_view_resolve(to, &target.offset);
    source.buffer = dt_view_resolve(from, &source.offset);
    for (size_t size; bytes; bytes -= size) {
        size = copy_some(&target, &source, bytes);
        target.offset += size;
        source.offset += size;
    }
}

void dt_copy_range(const struct dt_buffer *to, const struct dt_buffer *from, size_t offset,
                   size_t bytes)
{
    if (!to->layout)
        dt_pack(from, offset, address_add(to->base, (ptrdiff_t)offset), bytes);
    else if (!from->layout)
        dt_unpack_layout(to, offset, address_add(from->base, (ptrdiff_t)offset), bytes);
    else
        copy_layouts(to, from, offset, bytes);
}

bool dt_copy(const struct dt_buffer *to, const struct dt_buffer *from, size_t bytes)
{
    if (!to->layout)
        return dt_pack(from, 0, to->base, bytes);
    if (!from->layout)
        return dt_unpack_layout(to, 0, from->base, bytes);
    if (bytes && (dt_is_on_device(to) || dt_is_on_device(from)))
        return dt_device_copy(to, from, bytes);
    copy_layouts(to, from, 0, bytes);
    return true;
}
