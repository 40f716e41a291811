/* The normal form of a layout, and the arithmetic that finds a byte of the stream in it. This
 * header needs no library, so that the GPU kernels can share it. */
#ifndef TERN_DATATYPE_INDEX_H
#define TERN_DATATYPE_INDEX_H

#include <stddef.h>
#include <stdint.h>

#ifdef __CUDACC__
#define DT_SHARED static inline __device__
#else
#define DT_SHARED static inline
#endif

/* An item of `size` bytes of the packed stream, repeated without end. Repetition i lies within the
 * `span` bytes from address offset + i * extent, and includes the first and the last of them. */
struct dt_layout {
    size_t size, span;
    ptrdiff_t offset, extent;
    struct dt_node *node; /* how an item's bytes are arranged; null: in one block */
};

/* DT_VIEW and DT_DEVICE have no addresses that the CPU could use (see view.h). */
enum dt_form { DT_STRIDED, DT_LIST, DT_VIEW, DT_DEVICE };

/* Never changes once built. Its offsets count from the item's lowest byte. */
struct dt_node {
    enum dt_form form;
    size_t count;  /* of repetitions, at least 2, or of entries */
    size_t blocks; /* contiguous blocks; some that touch may be counted apart */

    /* DT_STRIDED: `count` repetitions of this. */
    struct dt_layout inner;

    /* DT_LIST: entry i holds the stream from starts[i] to starts[i + 1], as one block at
     * offsets[i] or, in a list that has `entries`, as repetitions of entries[i]. */
    size_t *starts;
    ptrdiff_t *offsets;
    struct dt_layout *entries;
};

struct dt_block {
    ptrdiff_t offset;
    size_t size;
};

/* Where an item's repetition begins. Wraps rather than overflows, like an address. */
DT_SHARED ptrdiff_t dt_item_offset(const struct dt_layout *layout, size_t index)
{
    return (ptrdiff_t)((size_t)layout->offset + index * (size_t)layout->extent);
}

/* The entry of a list that holds a byte of its stream. No branch depends on the data. */
DT_SHARED size_t dt_list_find(const struct dt_node *list, size_t position)
{
    size_t first = 0;
    for (size_t left = list->count; left > 1; left -= left / 2)
        first += list->starts[first + left / 2] <= position ? left / 2 : 0;
    return first;
}

/* Where a byte of the stream lies, and how many follow in its block, itself included. The layout
 * is not empty, and has addresses. */
DT_SHARED struct dt_block dt_locate(const struct dt_layout *layout, size_t position)
{
    for (size_t origin = 0;;) {
        const struct dt_node *node = layout->node;
        origin += (size_t)dt_item_offset(layout, position / layout->size);
        position %= layout->size;
        if (!node)
            return (struct dt_block){(ptrdiff_t)(origin + position), layout->size - position};
        if (node->form == DT_STRIDED) {
            layout = &node->inner;
            continue;
        }
        size_t entry = dt_list_find(node, position), left = node->starts[entry + 1] - position;
        position -= node->starts[entry];
        if (!node->entries)
            return (struct dt_block){(ptrdiff_t)(origin + (size_t)node->offsets[entry] + position),
                                     left};
        layout = &node->entries[entry];
    }
}

#endif
