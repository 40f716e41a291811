#include "bml/mapped.h"

#include "opal/heap/heap.h"

#include <stdlib.h>

enum {
    LAYOUT_AT = offsetof(struct bml_mapped, begins),
    DESCRIPTION_AT = offsetof(struct bml_mapped, description),
    LAYOUTS_PER_PEER = 16,
    MOST_LAYOUT_BYTES =
        32 << 20, /* of the descriptions of all peers' layouts, but for their latest */
    FAULT_AROUND = 64 << 10,
};

/* ---- The owner's side ---- */

static size_t describe_layout(struct bml_mapped *mapped, const struct dt_layout *layout)
{
    struct dt_description description = {0};
    if (layout->node && !dt_describe(layout, &description))
        return 0;
    mapped->size = layout->size;
    mapped->span = layout->span;
    mapped->offset = layout->offset;
    mapped->extent = layout->extent;
    mapped->id = description.id;
    mapped->length = description.length;
    if (description.length <= DT_DESCRIPTION_SHORT) {
        copy_bytes(mapped->description.inside, description.bytes, description.length);
        return DESCRIPTION_AT + description.length;
    }
    return heap_locate(description.bytes, description.length, &mapped->description.outside)
               ? DESCRIPTION_AT + sizeof mapped->description.outside
               : 0;
}

size_t bml_describe_mapped(struct bml_mapped *mapped, const struct bml_peer *peer,
                           const struct dt_buffer *data, enum btl_sharing least)
{
    struct btl_endpoint *endpoint = peer->endpoint;
    if (!endpoint->btl->ops->share_heap)
        return 0;
    size_t begins = 0;
    struct dt_buffer whole = data->layout ? dt_view_resolve(data, &begins) : *data;
    struct iovec hull = data->layout ? dt_hull(&whole) : (struct iovec){data->base, data->bytes};
    uint64_t offset;
    if (!hull.iov_len || !heap_locate(hull.iov_base, hull.iov_len, &offset) ||
        endpoint->btl->ops->share_heap(endpoint) < least)
        return 0;
    mapped->base = offset - ((uintptr_t)hull.iov_base - (uintptr_t)whole.base);
    mapped->begins = begins;
    size_t bytes = whole.layout ? describe_layout(mapped, whole.layout) : LAYOUT_AT;
    return bytes + BML_HEADER_ROOM <= endpoint->btl->max_packet ? bytes : 0;
}

/* ---- A peer's layouts ---- */

struct bml_layouts {
    size_t count;
    struct cached {
        uint64_t id, length;
        struct dt_layout layout;
    } entries[LAYOUTS_PER_PEER]; /* most recently used first */
};

static void drop_oldest(struct bml_peer *peer)
{
    struct cached *oldest = &peer->layouts->entries[--peer->layouts->count];
    peer->bml->layout_bytes -= oldest->length;
    dt_layout_release(&oldest->layout);
}

void bml_forget_layouts(struct bml_peer *peer)
{
    while (peer->layouts && peer->layouts->count)
        drop_oldest(peer);
    free(peer->layouts);
    peer->layouts = NULL;
}

static bool rebuild(struct bml_peer *peer, const struct bml_mapped *mapped, size_t mapped_bytes,
                    struct dt_layout *layout)
{
    bool is_inside = mapped->length <= DT_DESCRIPTION_SHORT;
    if (mapped_bytes !=
        DESCRIPTION_AT + (is_inside ? mapped->length : sizeof mapped->description.outside))
        return false;
    const void *bytes =
        is_inside ? mapped->description.inside
                  : peer->endpoint->btl->ops->map(peer->endpoint, mapped->description.outside,
                                                  mapped->length);
    return bytes && dt_rebuild(bytes, mapped->length, layout) == TERN_OK;
}

/* Gives the layout its node, which lasts until the next call. */
static bool find_node(struct bml_peer *peer, const struct bml_mapped *mapped, size_t mapped_bytes,
                      struct dt_layout *layout)
{
    if (!peer->layouts && !(peer->layouts = calloc(1, sizeof *peer->layouts)))
        return false;
    struct bml_layouts *layouts = peer->layouts;
    size_t at = 0;
    while (at < layouts->count && layouts->entries[at].id != mapped->id)
        at++;
    if (at == layouts->count) {
        if (!rebuild(peer, mapped, mapped_bytes, layout))
            return false;
        peer->bml->layout_bytes += mapped->length;
        while (layouts->count == LAYOUTS_PER_PEER ||
               (layouts->count && peer->bml->layout_bytes > MOST_LAYOUT_BYTES))
            drop_oldest(peer);
        at = layouts->count++;
        layouts->entries[at] = (struct cached){mapped->id, mapped->length, *layout};
    }
    struct cached found = layouts->entries[at];
    memmove(&layouts->entries[1], layouts->entries, at * sizeof found);
    layouts->entries[0] = found;
    layout->node = found.layout.node;
    return true;
}

/* ---- Mapping ---- */

/* What a buffer over a peer's memory refers to. */
struct room {
    struct dt_layout layout;
    struct dt_view view;
};

/* Replaces the buffer's base, which is an offset, by an address at which `part` of it is valid. */
static bool map(const struct bml_peer *peer, struct dt_buffer *buffer, struct iovec part)
{
    char *address =
        peer->endpoint->btl->ops->map(peer->endpoint, (uintptr_t)part.iov_base, part.iov_len);
    if (address)
        buffer->base =
            (void *)((uintptr_t)address - (uintptr_t)part.iov_base + (uintptr_t)buffer->base);
    return address != NULL;
}

static NOINLINE bool map_layout(struct bml_peer *peer, const struct bml_remote *remote,
                                struct room *room, struct dt_buffer *buffer)
{
    const struct bml_mapped *mapped = remote->key;
    size_t bytes = buffer->bytes;
    if (remote->key_bytes < DESCRIPTION_AT ||
        __builtin_add_overflow(bytes, mapped->begins, &buffer->bytes))
        return false;
    room->layout =
        (struct dt_layout){mapped->size, mapped->span, mapped->offset, mapped->extent, NULL};
    buffer->layout = &room->layout;
    if ((mapped->id && !find_node(peer, mapped, remote->key_bytes, &room->layout)) ||
        !dt_is_sound(buffer) || !map(peer, buffer, dt_hull(buffer)))
        return false;
    if (mapped->begins)
        *buffer = dt_view_part(dt_view(&room->view, *buffer), mapped->begins, bytes);
    return true;
}

/* A fault on a load maps the pages around it, but one on a store maps only its own. */
static void touch(const volatile char *address, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += FAULT_AROUND)
        (void)address[at];
}

bool bml_copy_mapped(struct bml_peer *peer, enum bml_direction direction,
                     const struct bml_remote *remote, const struct dt_buffer *data,
                     struct span range)
{
    const struct bml_mapped *mapped = remote->key;
    if (!peer->endpoint->btl->ops->map)
        return false;
    struct room room;
    struct dt_buffer theirs = dt_contiguous((void *)(uintptr_t)mapped->base, remote->ends);
    struct iovec part = {address_add(theirs.base, (ptrdiff_t)range.begin), span_bytes(range)};
    /* One mapping serves all of a message, unless that is too long to be mapped whole. */
    bool is_mapped = remote->key_bytes > LAYOUT_AT
                         ? map_layout(peer, remote, &room, &theirs)
                         : map(peer, &theirs, (struct iovec){theirs.base, theirs.bytes}) ||
                               map(peer, &theirs, part);
    if (!is_mapped || !bml_enter_gate(peer, direction))
        return false;
    if (direction == BML_PUT && !theirs.layout)
        touch(address_add(theirs.base, (ptrdiff_t)range.begin), span_bytes(range));
    dt_copy_range(direction == BML_GET ? data : &theirs, direction == BML_GET ? &theirs : data,
                  range.begin, span_bytes(range));
    bml_leave_gate(peer, direction);
    return true;
}
