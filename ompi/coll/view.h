/* Any range of a buffer's bytes as a buffer of its own, so that an algorithm can cut a message
 * wherever it likes, even inside an element, without packing it first. */
#ifndef TERN_OMPI_COLL_VIEW_H
#define TERN_OMPI_COLL_VIEW_H

#include "ompi/coll/coll.h"

/* The same bytes, in a form that view_part can cut. It lasts as long as the operation. */
struct dt_buffer coll_view(struct coll *coll, struct dt_buffer buffer);

/* A contiguous buffer is its own view. */
static inline struct dt_buffer view_part(struct dt_buffer view, size_t offset, size_t bytes)
{
    return (struct dt_buffer){packed_at(view.base, offset), view.layout, bytes};
}

#endif
