/* The convertor for a GPU's memory. Any range of any layout takes a few copies or one kernel. */
#ifndef TERN_DATATYPE_DEVICE_H
#define TERN_DATATYPE_DEVICE_H

#include "datatype/kernels.h"
#include "datatype/view.h"
#include "opal/accelerator/context.h"

/* Finds whether a buffer is on a GPU, from its lowest and highest addresses. TERN_BAD_VALUE if
 * those two disagree. */
enum tern_status dt_device_classify(const struct dt_buffer *addresses, bool *on_device);

/* A buffer on a GPU, ready to be read or written. */
struct dt_device {
    struct accelerator_context *context;
    struct accelerator_memory memory; /* at its lowest address */
    struct dt_buffer addresses;
    size_t skip; /* where a view begins */
    bool in_one_allocation;
};

/* Both fill in `device`. dt_device_prepare is for a message's first access: it also waits for the
 * GPU work that must come before. */
enum tern_status dt_device_prepare(struct dt_device *device, const struct dt_buffer *buffer);
enum tern_status dt_device_open(struct dt_device *device, const struct dt_buffer *buffer);

/* Starts to pack or unpack a range. `stream` is one of the context's staging buffers. */
enum tern_status dt_device_start(const struct dt_device *device, enum dt_direction direction,
                                 size_t offset, char *stream, size_t bytes,
                                 struct accelerator_event **event);

/* The same for a slot. These have a stream of their own, so as not to wait behind long copies. */
enum tern_status dt_device_start_short(const struct dt_device *device, enum dt_direction direction,
                                       size_t offset, char *slot, size_t bytes,
                                       struct accelerator_event **event);

/* Whether the processor had better pack or unpack a short range itself, by `addresses`. */
bool dt_device_suits_cpu(const struct dt_device *device);

/* Synchronous forms: pack or unpack with any host memory, and dt_copy. On failure they set the
 * error message. */
bool dt_device_move(enum dt_direction direction, const struct dt_buffer *buffer, size_t offset,
                    char *host, size_t bytes);
bool dt_device_copy(const struct dt_buffer *to, const struct dt_buffer *from, size_t bytes);

/* Private to datatype/, and called between accelerator_enter and accelerator_leave. Copies a
 * layout's nodes to the GPU and makes `layout` point to that copy, which is valid until the next
 * call. */
enum tern_status dt_device_upload(struct accelerator_context *context, struct dt_layout *layout);

#endif
