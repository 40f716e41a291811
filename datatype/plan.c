#include "datatype/plan.h"

#include <stdlib.h>

/* Past this many units in the mean block, moving block by block is the faster way. */
enum { UNITS_PER_BLOCK = 6 };

static void plan_record(struct dt_record *record, const struct dt_layout *layout)
{
    record->size = layout->size;
    for (size_t position = 0; position < layout->size;) {
        struct dt_block block = dt_locate(layout, position);
        block.offset -= layout->offset;
        position += block.size;
        struct dt_block *last = record->count ? &record->blocks[record->count - 1] : NULL;
        if (last && last->offset + (ptrdiff_t)last->size == block.offset)
            last->size += block.size;
        else
            record->blocks[record->count++] = block;
    }
}

/* The blocks of a window must ascend. */
static uint64_t window_of(const struct dt_record *record)
{
    uint64_t mask = 0;
    ptrdiff_t reached = 0;
    for (size_t i = 0; i < record->count; i++) {
        struct dt_block block = record->blocks[i];
        if (block.offset < reached || (size_t)block.offset + block.size > DT_WINDOW)
            return 0;
        mask |= dt_low_bits(block.size) << block.offset;
        reached = block.offset + (ptrdiff_t)block.size;
    }
    return mask;
}

static size_t common_divisor(size_t a, size_t b)
{
    while (b) {
        size_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static size_t block_size(const struct dt_node *list, size_t index)
{
    return list->starts[index + 1] - list->starts[index];
}

/* Whether every run of `period` blocks is the first run, moved. */
static bool is_made_of_records(const struct dt_node *list, size_t period)
{
    if (list->count % period)
        return false;
    for (size_t first = period; first < list->count; first += period)
        for (size_t i = 0; i < period; i++)
            if (block_size(list, first + i) != block_size(list, i) ||
                list->offsets[first + i] - list->offsets[first] !=
                    list->offsets[i] - list->offsets[0])
                return false;
    return true;
}

/* Here and below: without memory for the units, a list is simply moved block by block. */
static void cut_into_records(struct dt_plan *plan, size_t period)
{
    const struct dt_node *list = &plan->node;
    // NOLINTNEXTLINE(clang-analyzer-optin.portability.UnixAPI): the period divides the count
    plan->unit_offsets = calloc(list->count / period, sizeof *plan->unit_offsets);
    plan->record = (struct dt_record){list->starts[period], .count = period};
    for (size_t i = 0; i < period; i++)
        plan->record.blocks[i] =
            (struct dt_block){list->offsets[i] - list->offsets[0], block_size(list, i)};
    for (size_t i = 0; plan->unit_offsets && i < list->count; i += period)
        plan->unit_offsets[i / period] = (uint32_t)list->offsets[i];
}

static void cut_into_blocks(struct dt_plan *plan)
{
    const struct dt_node *list = &plan->node;
    size_t unit = 0, size = list->starts[list->count];
    for (size_t i = 0; i < list->count; i++)
        unit = common_divisor(block_size(list, i), unit);
    if (!unit || size / unit > UNITS_PER_BLOCK * list->count)
        return;
    uint32_t *next = plan->unit_offsets = calloc(size / unit, sizeof *next);
    plan->record = (struct dt_record){unit, 1, {{0, unit}}};
    for (size_t i = 0; next && i < list->count; i++)
        for (size_t at = 0; at < block_size(list, i); at += unit)
            *next++ = (uint32_t)((size_t)list->offsets[i] + at);
}

static size_t depth_of(const struct dt_layout *layout)
{
    return layout->node ? dt_plan_of(layout->node)->depth : 0;
}

void dt_plan(const struct dt_layout *layout)
{
    struct dt_plan *plan = dt_plan_of(layout->node);
    plan->size = layout->size;
    plan->span = layout->span;
    plan->depth = depth_of(&plan->node.inner) + 1;
    for (size_t i = 0; plan->node.entries && i < plan->node.count; i++)
        plan->depth = size_max(plan->depth, depth_of(&plan->node.entries[i]) + 1);
    if (plan->node.blocks <= DT_RECORD_BLOCKS) {
        plan_record(&plan->record, layout);
    } else if (plan->node.offsets && layout->span <= UINT32_MAX) {
        size_t period = 1;
        while (period <= DT_RECORD_BLOCKS && !is_made_of_records(&plan->node, period))
            period++;
        if (period <= DT_RECORD_BLOCKS)
            cut_into_records(plan, period);
        else
            cut_into_blocks(plan);
    }
    plan->moves = dt_moves_of(&plan->record);
    plan->window = window_of(&plan->record);
}
