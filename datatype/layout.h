/* Building layouts. Each step normalises its result, in time and memory that follow the size of
 * its arguments' description and never the number of bytes described.
 *
 * A layout is a small value, whose offset and extent its holder may change. A call that makes one
 * gives the caller a reference, and takes its own to whatever it keeps of its arguments. Any number
 * of threads may use a layout at once. The stack that they need grows with its nesting, which the
 * caller limits. */
#ifndef TERN_DATATYPE_LAYOUT_H
#define TERN_DATATYPE_LAYOUT_H

#include "datatype/convertor.h"
#include "datatype/index.h"
#include "opal/util/status.h"

#include <stdbool.h>

/* `size` contiguous bytes, or none. Holds no reference. */
static inline struct dt_layout dt_layout_block(size_t size)
{
    return (struct dt_layout){.size = size, .span = size, .extent = (ptrdiff_t)size};
}

/* Whether the first `count` repetitions are one block, which then begins at the offset. */
static inline bool dt_layout_is_contiguous(const struct dt_layout *layout, size_t count)
{
    return !layout->node && (count <= 1 || layout->extent == (ptrdiff_t)layout->size);
}

/* The addresses between which the first `count` repetitions lie; false if they or their bytes
 * overflow a ptrdiff_t. */
bool dt_layout_bounds(const struct dt_layout *layout, size_t count, ptrdiff_t *low,
                      ptrdiff_t *high);

/* Makes one item of the first `count` repetitions of `item`. Its extent is its span. */
enum tern_status dt_layout_repeat(const struct dt_layout *item, size_t count,
                                  struct dt_layout *result);

void dt_layout_retain(const struct dt_layout *layout);
void dt_layout_release(const struct dt_layout *layout);

/* A layout under construction, from parts in stream order. Starts as all zeros. */
struct dt_list {
    struct dt_list_entry *entries;
    size_t count, capacity, size;
    ptrdiff_t low, high;
};

/* Appends `count` repetitions of `item`, moved by `displacement`. */
enum tern_status dt_list_add(struct dt_list *list, const struct dt_layout *item, size_t count,
                             ptrdiff_t displacement);

/* One of these ends every list. The result's extent is its span. */
enum tern_status dt_list_finish(struct dt_list *list, struct dt_layout *result);
void dt_list_discard(struct dt_list *list);

#endif
