/* Maps: how one engine tells another where a buffer lies, and gets and puts between such places.
 * On the wire a map is a registration key, padded to 8 bytes, and then segments in stream order. */
#ifndef TERN_PML_MAP_H
#define TERN_PML_MAP_H

#include "datatype/view.h"
#include "opal/util/spans.h"
#include "pml/engine.h"

enum {
    MAP_MAX_SEGMENTS = 256,
    MAP_MAX_BYTES = BTL_KEY_MAX + MAP_MAX_SEGMENTS * sizeof(struct btl_segment),
};

/* A peer's map, pointing into a copy of its packet. It has no segments if there was none. */
struct map {
    const void *key;
    size_t key_bytes;
    const struct btl_segment *segments;
    size_t count;
    size_t begins; /* the stream offset of the first segment */
};

/* The start of a range of a local buffer. */
struct map_part {
    size_t bytes, count;
    struct iovec *segments;
};

/* The endpoint for a buffer's gets and puts. For one on a GPU, it has been sought and may be null.
 */
static inline struct btl_endpoint *map_endpoint(const struct pml_peer *peer,
                                                const struct dt_buffer *data)
{
    return UNLIKELY(dt_is_device_contiguous(data)) ? peer->route.device : peer->route.endpoint;
}

/* Whether a buffer is worth reaching in place over that. */
bool map_suits(const struct pml_peer *peer, const struct dt_buffer *data);
size_t map_segments_per_packet(const struct pml_peer *peer);

/* Null if that is not possible now. Deregistering null does nothing. */
struct btl_region *map_register(const struct pml_peer *peer, const struct dt_buffer *data,
                                struct iovec range, enum btl_use use);
void map_deregister(const struct pml_peer *peer, struct btl_region *region);

/* Finds as much of `range` as lies in `most` segments, stored in `room`. */
struct map_part map_find(const struct dt_buffer *data, struct span range, size_t most,
                         struct iovec room[MAP_MAX_SEGMENTS]);
struct iovec map_hull(const struct map_part *part);

size_t map_wire_bytes(const struct map_part *part, const struct btl_region *region);
void map_write(void *to, const struct map_part *part, const struct btl_region *region);

/* False unless the `bytes` at `from` are empty, or a map that covers exactly `range`. */
bool map_read(struct map *map, const void *from, size_t bytes, size_t key_bytes, struct span range);

/* One get or put, in the making. */
struct map_move {
    struct btl_access access;
    struct map_part local;
    struct iovec local_room[MAP_MAX_SEGMENTS];
    struct btl_segment remote_room[MAP_MAX_SEGMENTS];
};

/* Plans as much of `range` as one operation can move: `move->local.bytes`, at least 1. The caller
 * then sets the access's region and completion. */
void map_plan(struct map_move *move, const struct pml_peer *peer, const struct dt_buffer *data,
              const struct map *remote, struct span range);

#endif
