/* Two special kinds of buffer: a view, which is any byte range of another buffer, and a buffer in
 * GPU memory. Each is marked by a placeholder layout, `mark`, so that code for contiguous host
 * memory never accepts it. Neither can be described as iovecs. */
#ifndef TERN_DATATYPE_VIEW_H
#define TERN_DATATYPE_VIEW_H

#include "datatype/layout.h"

/* Must outlive the buffers made with it. */
struct dt_view {
    struct dt_layout mark;
    struct dt_buffer whole;
};

/* The same bytes in a form that dt_view_part can cut, even inside an element. Its base may be no
 * address, but an offset in the stream. */
struct dt_buffer dt_view(struct dt_view *room, struct dt_buffer whole);

static inline struct dt_buffer dt_view_part(struct dt_buffer view, size_t offset, size_t bytes)
{
    return (struct dt_buffer){address_add(view.base, (ptrdiff_t)offset), view.layout, bytes};
}

/* The buffer behind a view, with `*offset` converted to an offset in it. Any other buffer is
 * returned as it is. */
struct dt_buffer dt_view_resolve(const struct dt_buffer *buffer, size_t *offset);

/* Wraps a layout whose addresses are in GPU memory. */
struct dt_on_device {
    struct dt_layout mark;
    const struct dt_layout *layout;
};

extern const struct dt_on_device dt_device_bytes; /* contiguous */

struct dt_on_device dt_on_device(const struct dt_layout *layout);

static inline struct dt_buffer dt_device_contiguous(const void *base, size_t bytes)
{
    return (struct dt_buffer){(void *)base, &dt_device_bytes.mark, bytes};
}

static inline bool dt_is_device_contiguous(const struct dt_buffer *buffer)
{
    return buffer->layout == &dt_device_bytes.mark;
}

static inline bool dt_has_form(const struct dt_buffer *buffer, enum dt_form form)
{
    return buffer->layout && buffer->layout->node && buffer->layout->node->form == form;
}

static inline bool dt_is_on_device(const struct dt_buffer *buffer)
{
    if (UNLIKELY(dt_has_form(buffer, DT_VIEW)))
        buffer = &CONTAINER_OF(buffer->layout, struct dt_view, mark)->whole;
    return dt_has_form(buffer, DT_DEVICE);
}

/* A GPU buffer with its real layout in place of the mark, for computing addresses. */
static inline struct dt_buffer dt_addresses(const struct dt_buffer *buffer)
{
    struct dt_buffer plain = *buffer;
    if (UNLIKELY(dt_has_form(buffer, DT_DEVICE)))
        plain.layout = CONTAINER_OF(buffer->layout, struct dt_on_device, mark)->layout;
    return plain;
}

#endif
