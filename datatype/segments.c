/* Describes a buffer as iovecs, for transports that move its bytes without packing them. */
#include "datatype/plan.h"

struct listing {
    struct iovec *segments;
    size_t count, capacity, bytes;
};

/* These return false once the listing is full. */
static bool list_block(struct listing *listing, char *address, size_t size)
{
    struct iovec *last = listing->count ? &listing->segments[listing->count - 1] : NULL;
    if (last && address_add(last->iov_base, (ptrdiff_t)last->iov_len) == address)
        last->iov_len += size;
    else if (listing->count < listing->capacity)
        listing->segments[listing->count++] = (struct iovec){address, size};
    else
        return false;
    listing->bytes += size;
    return true;
}

static bool list_range(struct listing *listing, const struct dt_layout *layout, char *base,
                       size_t position, size_t bytes);

static bool list_entries(struct listing *listing, const struct dt_node *list, char *memory,
                         size_t position, size_t bytes)
{
    bool room = true;
    for (size_t i = dt_list_find(list, position), end = position + bytes; room && position < end;
         position = list->starts[++i]) {
        size_t skip = position - list->starts[i];
        size_t size = size_min(end, list->starts[i + 1]) - position;
        room = list->entries
                   ? list_range(listing, &list->entries[i], memory, skip, size)
                   : list_block(listing, address_add(memory, list->offsets[i] + (ptrdiff_t)skip),
                                size);
    }
    return room;
}

static bool list_range(struct listing *listing, const struct dt_layout *layout, char *base,
                       size_t position, size_t bytes)
{
    const struct dt_node *node = layout->node;
    if (dt_layout_is_contiguous(layout, SIZE_MAX))
        return list_block(listing, address_add(base, layout->offset + (ptrdiff_t)position), bytes);
    bool room = true;
    for (size_t i = position / layout->size, skip = position % layout->size; room && bytes;
         i++, skip = 0) {
        char *memory = address_add(base, dt_item_offset(layout, i));
        size_t size = size_min(bytes, layout->size - skip);
        room = !node ? list_block(listing, address_add(memory, (ptrdiff_t)skip), size)
               : node->form == DT_STRIDED ? list_range(listing, &node->inner, memory, skip, size)
                                          : list_entries(listing, node, memory, skip, size);
        bytes -= size;
    }
    return room;
}

static size_t count_items(const struct dt_buffer *buffer)
{
    return (buffer->bytes - 1) / buffer->layout->size + 1;
}

size_t dt_segments(const struct dt_buffer *buffer, size_t offset, size_t bytes,
                   struct iovec *segments, size_t *count)
{
    struct listing listing = {.segments = segments, .capacity = *count};
    struct dt_layout contiguous = dt_layout_block(1);
    if (bytes && dt_has_addresses(buffer))
        list_range(&listing, buffer->layout ? buffer->layout : &contiguous, buffer->base, offset,
                   bytes);
    *count = listing.count;
    return listing.bytes;
}

size_t dt_mean_block(const struct dt_buffer *buffer)
{
    if (!dt_has_addresses(buffer))
        return 0;
    if (!buffer->layout || !buffer->bytes)
        return buffer->bytes;
    size_t count = count_items(buffer);
    return size_min(buffer->bytes,
                    count * buffer->layout->size / dt_count_blocks(buffer->layout, count));
}

struct iovec dt_hull(const struct dt_buffer *buffer)
{
    if (!dt_has_addresses(buffer))
        return (struct iovec){0};
    if (!buffer->layout || !buffer->bytes)
        return (struct iovec){buffer->base, buffer->bytes};
    ptrdiff_t low, high;
    dt_layout_bounds(buffer->layout, count_items(buffer), &low, &high);
    return (struct iovec){address_add(buffer->base, low), (size_t)(high - low)};
}
