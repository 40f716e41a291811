/* The convertor for a GPU's memory. Any range of any layout takes a few copies or one kernel. */
#ifndef TERN_DATATYPE_DEVICE_H
#define TERN_DATATYPE_DEVICE_H

#include "datatype/kernels.h"
#include "datatype/view.h"
#include "opal/accelerator/context.h"

/* Whether a buffer made of plain addresses is on a GPU. Its two ends decide, and TERN_BAD_VALUE
 * says that they disagree. */
enum tern_status dt_device_classify(const struct dt_buffer *addresses, bool *on_device);

/* A buffer on a GPU, ready to be read or written. */
struct dt_device {
    struct accelerator_context *context;
    struct accelerator_memory memory; /* at its lowest address */
    struct dt_buffer addresses;
    size_t skip; /* where a view begins */
    bool in_one_allocation;
};

/* The first is for a message's first access, and waits for what must come before it. */
enum tern_status dt_device_prepare(struct dt_device *device, const struct dt_buffer *buffer);
enum tern_status dt_device_open(struct dt_device *device, const struct dt_buffer *buffer);

/* Starts to pack or unpack a range. `stream` is one of the context's staging buffers. */
enum tern_status dt_device_start(const struct dt_device *device, enum dt_direction direction,
                                 size_t offset, char *stream, size_t bytes,
                                 struct accelerator_event **event);

/* The same for any host memory, waiting for the end; and dt_copy. False: worded. */
bool dt_device_move(enum dt_direction direction, const struct dt_buffer *buffer, size_t offset,
                    char *host, size_t bytes);
bool dt_device_copy(const struct dt_buffer *to, const struct dt_buffer *from, size_t bytes);

/* The rest is private to datatype/. Between accelerator_enter and leave, this makes a layout that
 * the context's kernels can follow, good until the next call. */
enum tern_status dt_device_upload(struct accelerator_context *context, struct dt_layout *layout);

#endif
