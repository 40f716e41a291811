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

static void plan_windows(struct dt_plan *plan)
{
    size_t count = 0;
    ptrdiff_t reached = 0;
    for (size_t i = 0; i < plan->record.count; i++) {
        for (struct dt_block rest = plan->record.blocks[i]; rest.size;) {
            /* The bytes of a window must ascend. */
            if (!count || rest.offset < reached ||
                rest.offset - plan->windows[count - 1].offset >= DT_WINDOW) {
                if (count == LENGTH_OF(plan->windows))
                    return;
                plan->windows[count++].offset = rest.offset;
            }
            struct dt_window *window = &plan->windows[count - 1];
            size_t at = (size_t)(rest.offset - window->offset);
            size_t size = size_min(rest.size, DT_WINDOW - at);
            window->mask |= dt_low_bits(size) << at;
            rest.size -= size;
            reached = rest.offset += (ptrdiff_t)size;
        }
    }
    plan->window_count = count;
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

/* Without memory for the units, the list is simply moved block by block. */
static void plan_units(struct dt_plan *plan, const struct dt_layout *layout)
{
    const struct dt_node *list = &plan->node;
    size_t unit = 0;
    for (size_t i = 0; i < list->count; i++)
        unit = common_divisor(list->starts[i + 1] - list->starts[i], unit);
    if (!unit || layout->span > UINT32_MAX || layout->size / unit > UNITS_PER_BLOCK * list->count)
        return;
    uint32_t *next = plan->unit_offsets = malloc(layout->size / unit * sizeof *next);
    if (!next)
        return;
    plan->unit = unit;
    for (size_t i = 0; i < list->count; i++)
        for (size_t at = 0; at < list->starts[i + 1] - list->starts[i]; at += unit)
            *next++ = (uint32_t)((size_t)list->offsets[i] + at);
}

void dt_plan(const struct dt_layout *layout)
{
    struct dt_plan *plan = dt_plan_of(layout->node);
    if (plan->node.blocks <= DT_RECORD_BLOCKS) {
        plan_record(&plan->record, layout);
        plan_windows(plan);
    } else if (plan->node.offsets) {
        plan_units(plan, layout);
    }
}
