#include "ompi/io/view.h"

#include "ompi/io/datarep.h"

#include <inttypes.h>

enum order { ASCENDING, OVERLAPPING, DESCENDING };

static enum order worse(enum order a, enum order b)
{
    return a > b ? a : b;
}

/* Of the first `count` repetitions. The time follows the layout's description, not its blocks. */
static enum order order_of(const struct dt_layout *layout, size_t count)
{
    const struct dt_node *node = layout->node;
    enum order order = count < 2 || layout->extent >= (ptrdiff_t)layout->span ? ASCENDING
                       : layout->extent < 0                                   ? DESCENDING
                                                                              : OVERLAPPING;
    if (!node)
        return order;
    if (node->form == DT_STRIDED)
        return worse(order, order_of(&node->inner, node->count));
    ptrdiff_t last_low = 0, last_high = 0;
    for (size_t i = 0; i < node->count; i++) {
        size_t size = node->starts[i + 1] - node->starts[i];
        ptrdiff_t low, high;
        if (node->entries) {
            dt_layout_bounds(&node->entries[i], size / node->entries[i].size, &low, &high);
            order = worse(order, order_of(&node->entries[i], size / node->entries[i].size));
        } else {
            low = node->offsets[i];
            high = low + (ptrdiff_t)size;
        }
        order = worse(order, low < last_low    ? DESCENDING
                             : low < last_high ? OVERLAPPING
                                               : ASCENDING);
        last_low = low;
        last_high = high;
    }
    return order;
}

/* The class for a wrong order is the one that programs written for ROMIO expect. */
static int lay_out(const char *role, MPI_Datatype handle, const struct datarep *datarep,
                   bool writable, struct type **type, struct dt_layout *layout, bool *overlaps)
{
    int error = type_of(handle, type);
    if (!error && !(*type)->committed)
        error = error_fail(MPI_ERR_TYPE, "the %s needs MPI_Type_commit before it is used", role);
    if (error || (error = datarep_layout(datarep, *type, layout)))
        return error;
    enum order order = order_of(layout, 1);
    *overlaps = order == OVERLAPPING;
    if (order == DESCENDING || (layout->size && layout->offset < 0))
        return error_fail(MPI_ERR_IO, "the %s's displacements are negative, or decrease", role);
    if (*overlaps && writable)
        return error_fail(MPI_ERR_IO, "the %s's blocks overlap, which takes MPI_MODE_RDONLY", role);
    return MPI_SUCCESS;
}

static int place(struct file_view *view)
{
    struct dt_layout *layout = &view->layout;
    ptrdiff_t end;
    if (view->etype_size ? layout->size % view->etype_size : layout->size)
        return error_fail(MPI_ERR_TYPE, "a filetype of %zu bytes is not made of etypes of %zu",
                          layout->size, view->etype_size);
    if (view->displacement < 0 ||
        __builtin_add_overflow(layout->offset, view->displacement, &layout->offset) ||
        __builtin_add_overflow(layout->offset, layout->span, &end))
        return error_fail(MPI_ERR_ARG, "the displacement is negative or too large: %" PRId64,
                          view->displacement);
    if (layout->size && dt_layout_is_contiguous(layout, SIZE_MAX)) {
        layout->extent = PTRDIFF_MAX - layout->offset;
        layout->size = layout->span = (size_t)layout->extent;
    }
    return MPI_SUCCESS;
}

int file_view_make(struct file_view *view, MPI_Offset displacement, MPI_Datatype etype,
                   MPI_Datatype filetype, const char *datarep, bool writable)
{
    struct dt_layout element = {0};
    *view = (struct file_view){.displacement = displacement};
    int error = datarep_find(datarep, &view->datarep);
    if (!error)
        error = lay_out("etype", etype, view->datarep, writable, &view->etype, &element,
                        &view->overlaps);
    view->etype_size = element.size;
    dt_layout_release(&element);
    if (!error)
        error = lay_out("filetype", filetype, view->datarep, writable, &view->filetype,
                        &view->layout, &view->overlaps);
    if (error || (error = place(view))) {
        dt_layout_release(&view->layout);
        *view = (struct file_view){0};
        return error;
    }
    type_retain(view->etype);
    type_retain(view->filetype);
    return MPI_SUCCESS;
}

void file_view_release(const struct file_view *view)
{
    if (!view->etype)
        return;
    dt_layout_release(&view->layout);
    type_release(view->etype);
    type_release(view->filetype);
}

int file_view_range(const struct file_view *view, MPI_Offset etypes, size_t bytes,
                    struct span *positions)
{
    const struct dt_layout *layout = &view->layout;
    ptrdiff_t begin, end, low, high;
    *positions = (struct span){0};
    if (etypes < 0)
        return error_fail(MPI_ERR_ARG, "the offset is negative: %" PRId64, etypes);
    if (!bytes || !layout->size)
        return MPI_SUCCESS;
    if (__builtin_mul_overflow(etypes, view->etype_size, &begin) ||
        __builtin_add_overflow(begin, bytes, &end) ||
        !dt_layout_bounds(layout, (size_t)(end - 1) / layout->size + 1, &low, &high) || low < 0)
        return error_fail(MPI_ERR_ARG,
                          "%zu bytes at offset %" PRId64 " of the view lie outside any file", bytes,
                          etypes);
    *positions = (struct span){(size_t)begin, (size_t)end};
    return MPI_SUCCESS;
}

bool file_view_ascends(const struct file_view *view, struct span positions)
{
    const struct dt_layout *layout = &view->layout;
    return !view->overlaps &&
           (layout->extent >= (ptrdiff_t)layout->span ||
            positions.begin / layout->size == (positions.end - 1) / layout->size);
}

struct span file_view_hull(const struct file_view *view, struct span positions)
{
    const struct dt_layout *layout = &view->layout;
    if (file_view_ascends(view, positions))
        return (struct span){layout_offset(layout, positions.begin),
                             layout_offset(layout, positions.end - 1) + 1};
    struct iovec hull = dt_hull(&(struct dt_buffer){NULL, layout, positions.end});
    return (struct span){(uintptr_t)hull.iov_base, (uintptr_t)hull.iov_base + hull.iov_len};
}

int file_view_offset(const struct file_view *view, MPI_Offset etypes, MPI_Offset *offset)
{
    struct span first;
    int error = file_view_range(view, etypes, 1, &first);
    if (!error)
        *offset =
            first.end ? (MPI_Offset)layout_offset(&view->layout, first.begin) : view->displacement;
    return error;
}

MPI_Offset file_view_end(const struct file_view *view, size_t size)
{
    const struct dt_layout *layout = &view->layout;
    if (!layout->size || size <= (size_t)layout->offset)
        return 0;
    size_t tiles =
        layout->extent > 0 ? (size - 1 - (size_t)layout->offset) / (size_t)layout->extent + 1 : 1;
    size_t position = layout_position(layout, (struct span){0, tiles * layout->size}, size);
    return (MPI_Offset)((position + view->etype_size - 1) / view->etype_size);
}

size_t layout_position(const struct dt_layout *layout, struct span positions, size_t offset)
{
    while (positions.begin < positions.end) {
        size_t middle = positions.begin + span_bytes(positions) / 2;
        struct dt_block block = dt_locate(layout, middle);
        if ((size_t)block.offset >= offset)
            positions.end = middle;
        else if (offset - (size_t)block.offset <= block.size)
            return size_min(middle + (offset - (size_t)block.offset), positions.end);
        else
            positions.begin = middle + block.size;
    }
    return positions.end;
}
