/* A plan holds what the CPU kernels need to know of a node, computed once when the node is built.
 * Every node is the first member of a plan. Private to datatype/. */
#ifndef TERN_DATATYPE_PLAN_H
#define TERN_DATATYPE_PLAN_H

#include "datatype/layout.h"
#include "datatype/moves.h"

#include <stdatomic.h>

struct dt_plan {
    struct dt_node node;
    atomic_size_t references;
    size_t size, span; /* of every layout that has this node */
    size_t depth;      /* the levels of nodes, this one included */

    /* A node of few blocks is one record. A longer list may be cut into units that are all one
     * record, at `unit_offsets`, so that no branch depends on a block's length. */
    struct dt_record record;
    uint32_t *unit_offsets;

    /* Two other forms of the record: as moves, and as a window's mask (0 if it does not fit a
     * window). */
    struct dt_moves moves;
    uint64_t window;

    /* Its copy in a GPU's arena, if that is still of this generation. */
    struct dt_node *on_device;
    uint64_t generation;

    /* Its description, which a release store of the id publishes, and its number in the last
     * description that visited it. */
    _Atomic uint64_t description_id;
    void *description;
    size_t description_length;
    uint64_t visit, number;
};

static inline struct dt_plan *dt_plan_of(const struct dt_node *node)
{
    return CONTAINER_OF(node, struct dt_plan, node);
}

static inline bool dt_has_addresses(const struct dt_buffer *buffer)
{
    return !buffer->layout || !buffer->layout->node || buffer->layout->node->form < DT_VIEW;
}

/* A blank node with one reference; null without memory. */
struct dt_node *dt_node_new(enum dt_form form, size_t count);

/* Completes the plan of a layout's new node. */
void dt_plan(const struct dt_layout *layout);

void dt_description_free(struct dt_plan *plan);

/* The same stream with its outer strides collapsed, where each repetition continues the stride of
 * the one before. */
static inline struct dt_layout dt_unrolled(const struct dt_layout *layout)
{
    struct dt_layout item = *layout;
    ptrdiff_t period;
    while (item.node && item.node->form == DT_STRIDED &&
           !__builtin_mul_overflow(item.node->count, item.node->inner.extent, &period) &&
           period == item.extent) {
        ptrdiff_t offset = item.offset;
        item = item.node->inner;
        item.offset += offset;
    }
    return item;
}

/* How many blocks the first `count` repetitions have. */
static inline size_t dt_count_blocks(const struct dt_layout *layout, size_t count)
{
    return dt_layout_is_contiguous(layout, count) ? 1
           : layout->node                         ? count * layout->node->blocks
                                                  : count;
}

static inline enum tern_status dt_fail_memory(void)
{
    return status_fail(TERN_NO_MEMORY, "out of memory for a datatype's layout");
}

static inline enum tern_status dt_fail_overflow(const struct dt_layout *item, size_t count)
{
    return status_fail(TERN_OVERFLOW,
                       "the size or the addresses overflow with %zu items of %zu bytes, %td apart",
                       count, item->size, item->extent);
}

#endif
