#include "datatype/view.h"

static struct dt_node view_node = {.form = DT_VIEW}, device_node = {.form = DT_DEVICE};

const struct dt_on_device dt_device_bytes = {.mark = {.size = PTRDIFF_MAX, .node = &device_node}};

struct dt_on_device dt_on_device(const struct dt_layout *layout)
{
    return (struct dt_on_device){dt_device_bytes.mark, layout};
}

struct dt_buffer dt_view(struct dt_view *room, struct dt_buffer whole)
{
    if (!whole.layout || dt_is_device_contiguous(&whole) || dt_has_form(&whole, DT_VIEW))
        return whole;
    *room = (struct dt_view){{.size = PTRDIFF_MAX, .node = &view_node}, whole};
    return (struct dt_buffer){NULL, &room->mark, whole.bytes};
}

struct dt_buffer dt_view_resolve(const struct dt_buffer *buffer, size_t *offset)
{
    if (!dt_has_form(buffer, DT_VIEW))
        return *buffer;
    *offset += (uintptr_t)buffer->base;
    return CONTAINER_OF(buffer->layout, struct dt_view, mark)->whole;
}
