#include "datatype/plan.h"

#include <stdlib.h>

struct dt_node *dt_node_new(enum dt_form form, size_t count)
{
    struct dt_plan *plan = calloc(1, sizeof *plan);
    if (!plan)
        return NULL;
    atomic_init(&plan->references, 1);
    plan->node.form = form;
    plan->node.count = count;
    return &plan->node;
}

void dt_layout_retain(const struct dt_layout *layout)
{
    if (layout->node)
        atomic_fetch_add_explicit(&dt_plan_of(layout->node)->references, 1, memory_order_relaxed);
}

void dt_layout_release(const struct dt_layout *layout)
{
    struct dt_node *node = layout->node;
    if (!node)
        return;
    struct dt_plan *plan = dt_plan_of(node);
    if (atomic_fetch_sub_explicit(&plan->references, 1, memory_order_acq_rel) > 1)
        return;
    dt_layout_release(&node->inner);
    for (size_t i = 0; node->entries && i < node->count; i++)
        dt_layout_release(&node->entries[i]);
    free(node->entries);
    free(node->offsets);
    free(node->starts);
    free(plan->unit_offsets);
    dt_description_free(plan);
    free(plan);
}

bool dt_layout_bounds(const struct dt_layout *layout, size_t count, ptrdiff_t *low, ptrdiff_t *high)
{
    ptrdiff_t size, reach, span;
    *low = *high = 0;
    if (!count || !layout->size)
        return true;
    return !__builtin_mul_overflow(count, layout->size, &size) &&
           !__builtin_mul_overflow(count - 1, layout->extent, &reach) &&
           !__builtin_add_overflow(layout->offset, reach < 0 ? reach : 0, low) &&
           !__builtin_add_overflow(layout->offset, reach < 0 ? 0 : reach, high) &&
           !__builtin_add_overflow(*high, layout->span, high) &&
           !__builtin_sub_overflow(*high, *low, &span);
}

enum tern_status dt_layout_repeat(const struct dt_layout *item, size_t count,
                                  struct dt_layout *result)
{
    ptrdiff_t low, high;
    if (!dt_layout_bounds(item, count, &low, &high))
        return dt_fail_overflow(item, count);
    struct dt_layout whole = {count * item->size, (size_t)(high - low), low, high - low, NULL};
    if (whole.size && count == 1) {
        whole.node = item->node;
        dt_layout_retain(&whole);
    } else if (whole.size && !dt_layout_is_contiguous(item, count)) {
        struct dt_layout inner = dt_unrolled(item);
        whole.node = dt_node_new(DT_STRIDED, whole.size / inner.size);
        if (!whole.node)
            return dt_fail_memory();
        inner.offset -= low;
        dt_layout_retain(&inner);
        whole.node->inner = inner;
        whole.node->blocks = dt_count_blocks(&inner, whole.node->count);
        dt_plan(&whole);
    }
    *result = whole;
    return TERN_OK;
}
