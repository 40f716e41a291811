/* Splits a range of the stream into whole items, which go to a kernel, and partial items at its two
 * ends, which are split again recursively. */
#include "datatype/device.h"
#include "datatype/plan.h"

static void move_range(enum dt_direction direction, const struct dt_layout *layout, char *base,
                       char *stream, size_t position, size_t bytes);

static void move_entries(enum dt_direction direction, const struct dt_node *list, char *memory,
                         char *stream, size_t position, size_t bytes)
{
    const size_t *starts = list->starts;
    size_t end = position + bytes, first = position ? dt_list_find(list, position) : 0;
    size_t last = end == starts[list->count] ? list->count : dt_list_find(list, end);
    for (size_t i = first, next; position < end; i = next) {
        size_t skip = position - starts[i];
        bool whole_blocks = list->offsets && !skip && i < last;
        next = whole_blocks ? last : i + 1;
        size_t size = size_min(end, starts[next]) - position;
        if (whole_blocks)
            dt_kernels->blocks(direction, memory, stream, list->offsets + i, starts + i, last - i);
        else if (list->offsets)
            dt_move_bytes(direction, memory + list->offsets[i] + skip, stream, size);
        else
            move_range(direction, &list->entries[i], memory, stream, skip, size);
        stream += size;
        position += size;
    }
}

/* A masked move takes as long as about four plain moves, and a little longer at indexed offsets. */
static bool window_pays(const struct dt_plan *plan, struct dt_positions positions)
{
    if (!dt_kernels->windows || !plan->window)
        return false;
    bool several_to_a_window = positions.stride > 0 && positions.stride <= DT_WINDOW / 2;
    return several_to_a_window || !plan->moves.count ||
           plan->moves.count >= (positions.offsets ? 5U : 4U);
}

static void move_records(enum dt_direction direction, const struct dt_plan *plan, char *memory,
                         char *stream, struct dt_positions positions)
{
    const struct dt_record *record = &plan->record;
    if (record->count == 1 && positions.offsets)
        dt_kernels->units(direction, memory, stream, positions.offsets, positions.count,
                          record->size);
    else if (window_pays(plan, positions))
        dt_kernels->windows(direction, memory, stream, plan->window, &positions);
    else if (plan->moves.count)
        dt_move_small_records(direction, memory, stream, &plan->moves, &positions);
    else
        dt_kernels->records(direction, memory, stream, record, &positions);
}

static void move_record_part(enum dt_direction direction, const struct dt_block *block,
                             char *memory, char *stream, size_t position, size_t bytes)
{
    for (; bytes; block++) {
        size_t skip = size_min(position, block->size), size = size_min(bytes, block->size - skip);
        dt_move_bytes(direction, memory + block->offset + skip, stream, size);
        position -= skip;
        stream += size;
        bytes -= size;
    }
}

static void move_units(enum dt_direction direction, const struct dt_plan *plan, char *memory,
                       char *stream, size_t position, size_t bytes)
{
    size_t unit = plan->record.size, skip = position % unit;
    const uint32_t *offsets = plan->unit_offsets + position / unit;
    if (skip) {
        size_t head = size_min(bytes, unit - skip);
        move_record_part(direction, plan->record.blocks, memory + *offsets++, stream, skip, head);
        stream += head;
        bytes -= head;
    }
    size_t count = bytes / unit, tail = bytes % unit;
    move_records(direction, plan, memory, stream, (struct dt_positions){count, .offsets = offsets});
    if (tail)
        move_record_part(direction, plan->record.blocks, memory + offsets[count],
                         stream + count * unit, 0, tail);
}

/* A range within the item whose lowest byte is at `memory`. */
static void move_part(enum dt_direction direction, const struct dt_node *node, char *memory,
                      char *stream, size_t position, size_t bytes)
{
    if (!node)
        dt_move_bytes(direction, memory + position, stream, bytes);
    else if (node->blocks <= DT_RECORD_BLOCKS)
        move_record_part(direction, dt_plan_of(node)->record.blocks, memory, stream, position,
                         bytes);
    else if (node->form == DT_STRIDED)
        move_range(direction, &node->inner, memory, stream, position, bytes);
    else if (dt_plan_of(node)->unit_offsets)
        move_units(direction, dt_plan_of(node), memory, stream, position, bytes);
    else
        move_entries(direction, node, memory, stream, position, bytes);
}

static NOINLINE void move_blocks(enum dt_direction direction, const struct dt_layout *item,
                                 char *memory, char *stream, size_t count, size_t rows,
                                 ptrdiff_t pitch)
{
    /* Windows pay when each holds several blocks, and there are several windows to a row. */
    if (dt_kernels->windows && item->extent > (ptrdiff_t)item->size &&
        item->extent <= DT_WINDOW / 4 && count >= DT_WINDOW) {
        for (size_t row = 0; row < rows; row++, stream += count * item->size)
            dt_kernels->windows(direction, memory + (ptrdiff_t)row * pitch, stream,
                                dt_low_bits(item->size),
                                &(struct dt_positions){count, item->extent, NULL});
    } else {
        struct dt_grid grid = {item->size, count, rows, item->extent, pitch};
        dt_kernels->grid(direction, memory, stream, &grid);
    }
}

static void move_items(enum dt_direction direction, const struct dt_layout *item, char *memory,
                       char *stream, size_t count)
{
    const struct dt_node *node = item->node;
    if (dt_layout_is_contiguous(item, count))
        dt_move_bytes(direction, memory, stream, count * item->size);
    else if (!node)
        move_blocks(direction, item, memory, stream, count, 1, 0);
    else if (node->blocks <= DT_RECORD_BLOCKS && count > 1)
        move_records(direction, dt_plan_of(node), memory, stream,
                     (struct dt_positions){count, item->extent, NULL});
    else if (node->form == DT_STRIDED && !node->inner.node)
        move_blocks(direction, &node->inner, memory + node->inner.offset, stream, node->count,
                    count, item->extent);
    else
        for (size_t i = 0; i < count; i++, stream += item->size)
            move_part(direction, node, memory + (ptrdiff_t)i * item->extent, stream, 0, item->size);
}

static void move_range(enum dt_direction direction, const struct dt_layout *layout, char *base,
                       char *stream, size_t position, size_t bytes)
{
    struct dt_layout item = dt_unrolled(layout);
    size_t index = position / item.size, skip = position % item.size;
    while (bytes) {
        char *memory = address_add(base, dt_item_offset(&item, index));
        size_t count = 1, size = size_min(bytes, item.size - skip);
        if (size < item.size) {
            move_part(direction, item.node, memory, stream, skip, size);
        } else {
            count = bytes / item.size;
            size *= count;
            move_items(direction, &item, memory, stream, count);
        }
        index += count;
        stream += size;
        bytes -= size;
        skip = 0;
    }
}

static NOINLINE bool move_without_addresses(enum dt_direction direction,
                                            const struct dt_buffer *buffer, size_t offset,
                                            char *stream, size_t bytes)
{
    if (dt_is_on_device(buffer))
        return dt_device_move(direction, buffer, offset, stream, bytes);
    struct dt_buffer whole = dt_view_resolve(buffer, &offset);
    return direction == DT_PACK ? dt_pack(&whole, offset, stream, bytes)
                                : dt_unpack(&whole, offset, stream, bytes);
}

static bool move(enum dt_direction direction, const struct dt_buffer *buffer, size_t offset,
                 char *stream, size_t bytes)
{
    if (bytes && !dt_has_addresses(buffer))
        return move_without_addresses(direction, buffer, offset, stream, bytes);
    if (bytes)
        move_range(direction, buffer->layout, buffer->base, stream, offset, bytes);
    return true;
}

NOINLINE bool dt_pack_layout(const struct dt_buffer *from, size_t offset, void *to, size_t bytes)
{
    return move(DT_PACK, from, offset, to, bytes);
}

NOINLINE bool dt_unpack_layout(const struct dt_buffer *to, size_t offset, const void *from,
                               size_t bytes)
{
    return move(DT_UNPACK, to, offset, (char *)from, bytes);
}
