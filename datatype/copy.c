/* Copies from layout to layout. */
#include "datatype/device.h"
#include "datatype/plan.h"

/* How much of the stream a copy holds at once. */
enum { STAGE_BYTES = 8192 };

void dt_copy_range(const struct dt_buffer *to, const struct dt_buffer *from, size_t offset,
                   size_t bytes)
{
    if (!to->layout) {
        dt_pack(from, offset, address_add(to->base, (ptrdiff_t)offset), bytes);
    } else if (!from->layout) {
        dt_unpack_layout(to, offset, address_add(from->base, (ptrdiff_t)offset), bytes);
    } else {
        _Alignas(CACHE_LINE) char staged[STAGE_BYTES];
        for (size_t done = 0; done < bytes; done += sizeof staged) {
            size_t size = size_min(sizeof staged, bytes - done);
            dt_pack_layout(from, offset + done, staged, size);
            dt_unpack_layout(to, offset + done, staged, size);
        }
    }
}

bool dt_copy(const struct dt_buffer *to, const struct dt_buffer *from, size_t bytes)
{
    if (!to->layout)
        return dt_pack(from, 0, to->base, bytes);
    if (!from->layout)
        return dt_unpack_layout(to, 0, from->base, bytes);
    if (bytes && (dt_is_on_device(to) || dt_is_on_device(from)))
        return dt_device_copy(to, from, bytes);
    dt_copy_range(to, from, 0, bytes);
    return true;
}
