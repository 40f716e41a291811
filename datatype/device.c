#include "datatype/device.h"

#include "datatype/device_kernels.h"
#include "datatype/plan.h"
#include "opal/accelerator/host.h"

#include <stdlib.h>

/* Rows shorter than LEAST_ROW take a copy engine about as long, so a kernel packs those. For longer
 * rows the copy engine is better, as it needs no free multiprocessor. */
enum { LEAST_ROW = 1024, MOST_STRIDES = 3, WIDEST_MOVE = 16 };

static const char ptx[] =
#include "datatype/device_kernels.inc"
    ;

static const struct accelerator_kernel kernels[] = {
    [DT_PACK] = {ptx, "tern_pack", 0}, [DT_UNPACK] = {ptx, "tern_unpack", 1}};

/* Whether one kernel can reach both. */
static bool lie_together(const struct accelerator_memory *one,
                         const struct accelerator_memory *other)
{
    return (one->managed && other->managed) ||
           (one->device == other->device &&
            (!one->context || !other->context || one->context == other->context));
}

static bool share_a_page(const void *one, const void *other)
{
    enum { SMALLEST_PAGE = 4096 };
    return (uintptr_t)one / SMALLEST_PAGE == (uintptr_t)other / SMALLEST_PAGE;
}

enum tern_status dt_device_classify(const struct dt_buffer *addresses, bool *on_device)
{
    struct iovec hull = dt_hull(addresses);
    const void *last = address_add(hull.iov_base, (ptrdiff_t)hull.iov_len - 1);
    enum accelerator_side side = accelerator_glance(hull.iov_base, hull.iov_len);
    *on_device = side == SIDE_DEVICE;
    if (*on_device ||
        (side == SIDE_HOST && (!addresses->layout || share_a_page(hull.iov_base, last) ||
                               accelerator_glance(last, 1) == SIDE_HOST)))
        return TERN_OK;

    struct accelerator_memory low, high;
    enum tern_status status = accelerator_inspect(hull.iov_base, &low);
    *on_device = low.on_device;
    bool is_whole = low.on_device ? accelerator_holds(&low, last, 1) : !addresses->layout;
    if (status != TERN_OK || is_whole || (status = accelerator_inspect(last, &high)) != TERN_OK)
        return status;
    *on_device = low.on_device && high.on_device;
    if (*on_device ? lie_together(&low, &high)
                   : accelerator_host_reaches(&low) && accelerator_host_reaches(&high))
        return TERN_OK;
    return status_fail(TERN_BAD_VALUE,
                       "the buffer reaches from %p to %p, which are not both on the host or both "
                       "in one context of a GPU; check its count and datatype",
                       hull.iov_base, last);
}

enum tern_status dt_device_open(struct dt_device *device, const struct dt_buffer *buffer)
{
    device->skip = 0;
    struct dt_buffer whole = dt_view_resolve(buffer, &device->skip);
    device->addresses = dt_addresses(&whole);
    struct iovec hull = dt_hull(&device->addresses);
    enum tern_status status = accelerator_inspect(hull.iov_base, &device->memory);
    if (status == TERN_OK && !device->memory.on_device)
        return status_fail(TERN_DEVICE, "the buffer at %p is no longer on a GPU; was it freed?",
                           hull.iov_base);
    device->in_one_allocation = accelerator_holds(&device->memory, hull.iov_base, hull.iov_len);
    if (status == TERN_OK &&
        (status = accelerator_context_of(&device->memory, &device->context)) == TERN_OK)
        accelerator_preload_kernels(device->context, kernels);
    return status;
}

enum tern_status dt_device_prepare(struct dt_device *device, const struct dt_buffer *buffer)
{
    enum tern_status status = dt_device_open(device, buffer);
    return status == TERN_OK
               ? accelerator_prepare(device->context, &device->memory, dt_hull(&device->addresses))
               : status;
}

/* ---- Issuing work ---- */

struct job {
    struct accelerator_context *context;
    enum accelerator_stream on;
    enum dt_direction direction;
};

static enum tern_status copy_block(const struct job *job, char *memory, char *stream, size_t bytes)
{
    return job->direction == DT_PACK
               ? accelerator_copy(job->context, job->on, stream, memory, bytes)
               : accelerator_copy(job->context, job->on, memory, stream, bytes);
}

/* One 3-D copy of `planes` planes of `rows` blocks. False if the driver does not allow that shape.
 */
static bool copy_box(const struct job *job, const struct dt_layout *row, const char *memory,
                     const char *stream, size_t rows, size_t planes, ptrdiff_t plane_pitch)
{
    ptrdiff_t pitch = row->extent;
    if (pitch < (ptrdiff_t)row->size || pitch > INT32_MAX ||
        (planes > 1 && (plane_pitch % pitch || plane_pitch / pitch < (ptrdiff_t)rows)))
        return false;
    struct accelerator_box spread = {memory, (size_t)pitch,
                                     planes > 1 ? (size_t)(plane_pitch / pitch) : rows};
    struct accelerator_box packed = {stream, row->size, rows};
    bool packs = job->direction == DT_PACK;
    return accelerator_copy_box(job->context, job->on, packs ? packed : spread,
                                packs ? spread : packed,
                                (size_t[]){row->size, rows, planes}) == TERN_OK;
}

/* Copies nested strides: one 3-D copy for the whole items, and recursively for the partial item at
 * each end. */
static bool copy_strides(const struct job *job, const struct dt_layout *layout, char *base,
                         char *stream, size_t position, size_t bytes)
{
    struct dt_layout item = dt_unrolled(layout);
    const struct dt_layout *inner = item.node ? &item.node->inner : NULL;
    bool copied = true;
    for (size_t size; copied && bytes; position += size, stream += size, bytes -= size) {
        char *memory = address_add(base, dt_item_offset(&item, position / item.size));
        size_t skip = position % item.size, count = skip ? 0 : bytes / item.size;
        size = count > 1 ? count * item.size : size_min(bytes, item.size - skip);
        if (count <= 1)
            copied = inner ? copy_strides(job, inner, memory, stream, skip, size)
                           : copy_block(job, memory + skip, stream, size) == TERN_OK;
        else if (!inner)
            copied = copy_box(job, &item, memory, stream, count, 1, 0);
        else
            copied = !inner->node && copy_box(job, inner, memory + inner->offset, stream,
                                              item.node->count, count, item.extent);
    }
    return copied;
}

static bool is_strided(const struct dt_layout *layout)
{
    for (int depth = 0; layout->node && depth < MOST_STRIDES; depth++) {
        if (layout->node->form != DT_STRIDED)
            return false;
        layout = &layout->node->inner;
    }
    return !layout->node;
}

static enum tern_status launch(const struct job *job, const struct dt_buffer *addresses,
                               char *stream, size_t position, size_t bytes)
{
    struct dt_launch argument = {*addresses->layout, addresses->base, stream,
                                 position,           bytes,           WIDEST_MOVE};
    while (argument.share > size_max(dt_mean_block(addresses), sizeof(uint32_t)))
        argument.share /= 2;
    enum tern_status status = dt_device_upload(job->context, &argument.layout);
    return status != TERN_OK ? status
                             : accelerator_launch(job->context, job->on, &kernels[job->direction],
                                                  &argument, (bytes - 1) / argument.share + 1);
}

/* Slow, but it needs no compiler for the kernels and no memory on the device. */
static enum tern_status copy_each_block(const struct job *job, const struct dt_buffer *addresses,
                                        char *stream, size_t position, size_t bytes)
{
    enum tern_status status = TERN_OK;
    for (size_t done = 0; status == TERN_OK && done < bytes;) {
        struct iovec blocks[64];
        size_t count = LENGTH_OF(blocks);
        dt_segments(addresses, position + done, bytes - done, blocks, &count);
        for (size_t i = 0; status == TERN_OK && i < count; done += blocks[i++].iov_len)
            status = copy_block(job, blocks[i].iov_base, stream + done, blocks[i].iov_len);
    }
    return status;
}

/* Uses 3-D copies or the kernel, falls back to the other if one fails, and then to a copy for each
 * block. Moving some bytes twice does no harm. */
static enum tern_status issue(const struct dt_device *device, enum accelerator_stream on,
                              enum dt_direction direction, size_t offset, char *stream,
                              size_t bytes)
{
    const struct job job = {device->context, on, direction};
    const struct dt_buffer *addresses = &device->addresses;
    const struct dt_layout *layout = addresses->layout;
    offset += device->skip;
    if (!layout)
        return copy_block(&job, address_add(addresses->base, (ptrdiff_t)offset), stream, bytes);

    bool has_boxes = device->in_one_allocation && is_strided(layout);
    bool boxes_first = has_boxes && dt_mean_block(addresses) >= LEAST_ROW;
    if (boxes_first && copy_strides(&job, layout, addresses->base, stream, offset, bytes))
        return TERN_OK;
    if (launch(&job, addresses, stream, offset, bytes) == TERN_OK ||
        (has_boxes && !boxes_first &&
         copy_strides(&job, layout, addresses->base, stream, offset, bytes)))
        return TERN_OK;
    return copy_each_block(&job, addresses, stream, offset, bytes);
}

/* Synchronous if `event` is null. */
static enum tern_status run(const struct dt_device *device, enum accelerator_stream on,
                            enum dt_direction direction, size_t offset, char *stream, size_t bytes,
                            struct accelerator_event **event)
{
    return accelerator_end_work(device->context, on,
                                issue(device, on, direction, offset, stream, bytes), event);
}

static enum tern_status start(const struct dt_device *device, enum accelerator_stream on,
                              enum dt_direction direction, size_t offset, char *stream,
                              size_t bytes, struct accelerator_event **event)
{
    enum tern_status status = accelerator_enter(device->context);
    if (status != TERN_OK)
        return status;
    status = run(device, on, direction, offset, stream, bytes, event);
    accelerator_leave();
    return status;
}

enum tern_status dt_device_start(const struct dt_device *device, enum dt_direction direction,
                                 size_t offset, char *stream, size_t bytes,
                                 struct accelerator_event **event)
{
    return start(device, direction == DT_PACK ? STREAM_OUT : STREAM_IN, direction, offset, stream,
                 bytes, event);
}

enum tern_status dt_device_start_short(const struct dt_device *device, enum dt_direction direction,
                                       size_t offset, char *slot, size_t bytes,
                                       struct accelerator_event **event)
{
    return start(device, STREAM_NOW, direction, offset, slot, bytes, event);
}

bool dt_device_suits_cpu(const struct dt_device *device)
{
    return device->memory.managed &&
           accelerator_prefers_host(&device->memory, dt_hull(&device->addresses));
}

/* ---- Synchronous copies ---- */

static bool move_by_bounce(const struct dt_device *device, enum dt_direction direction,
                           size_t offset, char *host, size_t bytes)
{
    char *bounce = device->context->bounce;
    bool moved = true;
    for (size_t done = 0, size; moved && done < bytes; done += size) {
        size = size_min(bytes - done, ACCELERATOR_BOUNCE_BYTES);
        if (accelerator_enter(device->context) != TERN_OK)
            return false;
        if (direction == DT_UNPACK)
            memcpy(bounce, host + done, size);
        moved = run(device, STREAM_NOW, direction, offset + done, bounce, size, NULL) == TERN_OK;
        if (moved && direction == DT_PACK)
            memcpy(host + done, bounce, size);
        accelerator_leave();
    }
    return moved;
}

bool dt_device_move(enum dt_direction direction, const struct dt_buffer *buffer, size_t offset,
                    char *host, size_t bytes)
{
    struct dt_device device;
    return dt_device_prepare(&device, buffer) == TERN_OK &&
           move_by_bounce(&device, direction, offset, host, bytes);
}

static bool copy_by_host(const struct dt_buffer *to, const struct dt_buffer *from, size_t bytes)
{
    char *host = malloc(size_min(bytes, ACCELERATOR_BOUNCE_BYTES));
    bool moved = host;
    if (!host)
        status_describe("out of memory for a copy of a GPU's buffer");
    for (size_t done = 0, size; moved && done < bytes; done += size) {
        size = size_min(bytes - done, ACCELERATOR_BOUNCE_BYTES);
        moved = dt_pack(from, done, host, size) && dt_unpack(to, done, host, size);
    }
    free(host);
    return moved;
}

bool dt_device_copy(const struct dt_buffer *to, const struct dt_buffer *from, size_t bytes)
{
    bool packs = dt_is_device_contiguous(to);
    if (!dt_is_on_device(to) || !dt_is_on_device(from) || !(packs || dt_is_device_contiguous(from)))
        return copy_by_host(to, from, bytes);
    struct dt_device spread, packed;
    if (dt_device_prepare(&spread, packs ? from : to) != TERN_OK ||
        dt_device_prepare(&packed, packs ? to : from) != TERN_OK)
        return false;
    if (spread.addresses.layout && spread.context != packed.context)
        return copy_by_host(to, from, bytes); /* a kernel reaches only its own context */
    if (accelerator_enter(spread.context) != TERN_OK)
        return false;
    enum tern_status status = run(&spread, STREAM_NOW, packs ? DT_PACK : DT_UNPACK, 0,
                                  packed.addresses.base, bytes, NULL);
    accelerator_leave();
    return status == TERN_OK;
}
