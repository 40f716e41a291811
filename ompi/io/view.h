/* A view is a layout whose addresses are offsets in the file. A *position* counts the bytes of its
 * stream, in the file's representation; an *offset* counts the bytes of the file. */
#ifndef TERN_OMPI_IO_VIEW_H
#define TERN_OMPI_IO_VIEW_H

#include "ompi/type/type.h"
#include "opal/util/spans.h"

struct file_view {
    struct dt_layout layout; /* referenced; without holes, it is one endless block */
    size_t etype_size;       /* in the file */
    bool overlaps;           /* within one filetype */
    MPI_Offset displacement;
    struct type *etype, *filetype; /* referenced */
    const struct datarep *datarep;
};

/* After a failure there is nothing to release. */
int file_view_make(struct file_view *view, MPI_Offset displacement, MPI_Datatype etype,
                   MPI_Datatype filetype, const char *datarep, bool writable);
void file_view_release(const struct file_view *view);

/* The positions of `bytes` from an etype on; an error unless a file can have them all. */
int file_view_range(const struct file_view *view, MPI_Offset etypes, size_t bytes,
                    struct span *positions);

/* Whether the offsets rise with these positions, of which there are some. */
bool file_view_ascends(const struct file_view *view, struct span positions);

/* The offsets between which some positions lie. */
struct span file_view_hull(const struct file_view *view, struct span positions);

int file_view_offset(const struct file_view *view, MPI_Offset etypes, MPI_Offset *offset);

/* The first etype that lies wholly beyond a file of this size. */
MPI_Offset file_view_end(const struct file_view *view, size_t size);

static inline size_t layout_offset(const struct dt_layout *layout, size_t position)
{
    return (size_t)dt_locate(layout, position).offset;
}

/* The first of these ascending positions that lies at or beyond `offset`; or their end. */
size_t layout_position(const struct dt_layout *layout, struct span positions, size_t offset);

#endif
