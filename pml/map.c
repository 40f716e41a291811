#include "pml/map.h"

#include "bml/devices.h"

static struct btl *btl_of(const struct pml_peer *peer)
{
    return peer->route.endpoint->btl;
}

static size_t padded(size_t key_bytes)
{
    return size_round_up(key_bytes, sizeof(uint64_t));
}

bool map_suits(const struct pml_peer *peer, const struct dt_buffer *data)
{
    const struct btl_endpoint *device = peer->route.device;
    if (UNLIKELY(dt_is_device_contiguous(data)))
        return device && (device->can_get || device->can_put);
    return btl_of(peer)->ops->register_memory && data->bytes > 0 &&
           (!data->layout || dt_mean_block(data) >= peer->engine->settings.rdma_min_block);
}

size_t map_segments_per_packet(const struct pml_peer *peer)
{
    size_t room = btl_of(peer)->max_packet - sizeof(struct wire_ask) - BTL_KEY_MAX;
    return size_min(room / sizeof(struct btl_segment), MAP_MAX_SEGMENTS);
}

struct btl_region *map_register(const struct pml_peer *peer, const struct dt_buffer *data,
                                struct iovec range, enum btl_use use)
{
    if (UNLIKELY(dt_is_device_contiguous(data)))
        return bml_acquire_device_region(&peer->engine->bml, peer->route.device->btl, range);
    return btl_of(peer)->ops->register_memory(btl_of(peer), range.iov_base, range.iov_len, use);
}

void map_deregister(const struct pml_peer *peer, struct btl_region *region)
{
    if (region && !bml_release_device_region(&peer->engine->bml, region))
        btl_of(peer)->ops->deregister_memory(btl_of(peer), region);
}

struct map_part map_find(const struct dt_buffer *data, struct span range, size_t most,
                         struct iovec room[MAP_MAX_SEGMENTS])
{
    struct map_part part = {.count = most, .segments = room};
    struct dt_buffer addresses = dt_addresses(data);
    part.bytes = dt_segments(&addresses, range.begin, span_bytes(range), room, &part.count);
    return part;
}

struct iovec map_hull(const struct map_part *part)
{
    size_t low = SIZE_MAX, high = 0;
    for (size_t i = 0; i < part->count; i++) {
        size_t address = (uintptr_t)part->segments[i].iov_base;
        low = size_min(low, address);
        high = size_max(high, address + part->segments[i].iov_len);
    }
    return (struct iovec){(void *)low, high - low};
}

size_t map_wire_bytes(const struct map_part *part, const struct btl_region *region)
{
    return padded(region->key_bytes) + part->count * sizeof(struct btl_segment);
}

void map_write(void *to, const struct map_part *part, const struct btl_region *region)
{
    memset(to, 0, padded(region->key_bytes));
    memcpy(to, region->key, region->key_bytes);
    struct btl_segment *segments = address_add(to, (ptrdiff_t)padded(region->key_bytes));
    for (size_t i = 0; i < part->count; i++)
        segments[i] =
            (struct btl_segment){(uintptr_t)part->segments[i].iov_base, part->segments[i].iov_len};
}

bool map_read(struct map *map, const void *from, size_t bytes, size_t key_bytes, struct span range)
{
    *map = (struct map){0};
    if (bytes == 0)
        return true;
    if (key_bytes > BTL_KEY_MAX || bytes <= padded(key_bytes) ||
        (bytes - padded(key_bytes)) % sizeof(struct btl_segment))
        return false;
    *map = (struct map){.key = from,
                        .key_bytes = key_bytes,
                        .segments = address_add(from, (ptrdiff_t)padded(key_bytes)),
                        .count = (bytes - padded(key_bytes)) / sizeof(struct btl_segment),
                        .begins = range.begin};
    size_t uncovered = span_bytes(range);
    for (size_t i = 0; i < map->count; i++) {
        if (map->segments[i].bytes > uncovered)
            return false;
        uncovered -= map->segments[i].bytes;
    }
    return uncovered == 0;
}

/* Lists as much of `range` as lies in `most` of the map's segments, and returns those bytes. */
static size_t slice(const struct map *map, struct span range, size_t most, struct btl_segment *out,
                    size_t *count)
{
    size_t at = range.begin, begins = map->begins;
    *count = 0;
    for (size_t i = 0; at < range.end && *count < most; begins += map->segments[i++].bytes) {
        size_t ends = size_min(begins + map->segments[i].bytes, range.end);
        if (ends <= at)
            continue;
        out[(*count)++] = (struct btl_segment){map->segments[i].address + (at - begins), ends - at};
        at = ends;
    }
    return at - range.begin;
}

void map_plan(struct map_move *move, const struct pml_peer *peer, const struct dt_buffer *data,
              const struct map *remote, struct span range)
{
    const struct btl *btl = map_endpoint(peer, data)->btl;
    size_t most = size_min(btl->max_segments, MAP_MAX_SEGMENTS), count;
    range.end = range.begin + size_min(span_bytes(range), btl->max_access);
    range.end = range.begin + slice(remote, range, most, move->remote_room, &count);
    move->local = map_find(data, range, most, move->local_room);
    if (move->local.bytes < span_bytes(range)) {
        range.end = range.begin + move->local.bytes;
        slice(remote, range, most, move->remote_room, &count);
    }
    move->access = (struct btl_access){.local = move->local.segments,
                                       .local_count = move->local.count,
                                       .remote = move->remote_room,
                                       .remote_count = count,
                                       .key = remote->key,
                                       .key_bytes = remote->key_bytes};
}
