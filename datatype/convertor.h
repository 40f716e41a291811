/* The convertor: packs and unpacks a buffer. The *stream* is the buffer's data in packed form.
 * Every operation takes any range of the stream, in any order, and keeps no state between calls. */
#ifndef TERN_DATATYPE_CONVERTOR_H
#define TERN_DATATYPE_CONVERTOR_H

#include "opal/util/compiler.h"
#include "opal/util/copy.h"

#include <stdbool.h>
#include <sys/uio.h>

struct dt_layout;

/* `bytes` of stream, laid out from `base` by as many repetitions of `layout` as that takes. */
struct dt_buffer {
    void *base;
    const struct dt_layout *layout; /* null: the bytes are contiguous */
    size_t bytes;
};

/* Packing, unpacking and copying fail only for a buffer on a GPU, and then set the error message.
 */
bool dt_pack_layout(const struct dt_buffer *from, size_t offset, void *to, size_t bytes);
bool dt_unpack_layout(const struct dt_buffer *to, size_t offset, const void *from, size_t bytes);

static inline struct dt_buffer dt_contiguous(const void *base, size_t bytes)
{
    return (struct dt_buffer){.base = (void *)base, .bytes = bytes};
}

static ALWAYS_INLINE bool dt_pack(const struct dt_buffer *from, size_t offset, void *to,
                                  size_t bytes)
{
    if (UNLIKELY(from->layout))
        return dt_pack_layout(from, offset, to, bytes);
    copy_bytes(to, address_add(from->base, (ptrdiff_t)offset), bytes);
    return true;
}

/* Writes only the bytes that the layout selects. */
static ALWAYS_INLINE bool dt_unpack(const struct dt_buffer *to, size_t offset, const void *from,
                                    size_t bytes)
{
    if (UNLIKELY(to->layout))
        return dt_unpack_layout(to, offset, from, bytes);
    copy_bytes(address_add(to->base, (ptrdiff_t)offset), from, bytes);
    return true;
}

/* Copies the first `bytes` of one buffer's stream into another's, in bounded memory. */
bool dt_copy(const struct dt_buffer *to, const struct dt_buffer *from, size_t bytes);

/* Copies a range of one buffer's stream to the same range of another's. Both are in host memory,
 * and they do not overlap. */
void dt_copy_range(const struct dt_buffer *to, const struct dt_buffer *from, size_t offset,
                   size_t bytes);

/* Describes a range of the stream as at most `*count` iovecs, in stream order. Sets `*count` to the
 * number used and returns the bytes that they cover. Views and GPU buffers have no addresses, so
 * for them that is 0. */
size_t dt_segments(const struct dt_buffer *buffer, size_t offset, size_t bytes,
                   struct iovec *segments, size_t *count);

/* The mean length of the buffer's contiguous blocks, in constant time; 0 without addresses. */
size_t dt_mean_block(const struct dt_buffer *buffer);

/* The smallest range of addresses that holds the whole buffer, in constant time. */
struct iovec dt_hull(const struct dt_buffer *buffer);

#endif
