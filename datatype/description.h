/* Describes a layout's node in bytes that hold no address, so that another process of the same
 * architecture can rebuild it. The layout's own size, span, offset and extent travel separately,
 * and a layout without a node needs no description. Views and GPU buffers have none. */
#ifndef TERN_DATATYPE_DESCRIPTION_H
#define TERN_DATATYPE_DESCRIPTION_H

#include "datatype/layout.h"

/* A longer description lies in the heap, where heap_locate finds it if the heap can be shared. */
enum { DT_DESCRIPTION_SHORT = 256 };

struct dt_description {
    uint64_t id; /* never 0, and never reused in this process */
    const void *bytes;
    size_t length;
};

/* The description is made once, in space proportional to the node's own, and lasts as long as the
 * node. Any thread may call this. False without memory, or if there is no node to describe. */
bool dt_describe(const struct dt_layout *layout, struct dt_description *out);

/* Gives a node to a layout whose four numbers are set; dt_layout_release frees it. The bytes may be
 * garbage, unaligned or changing: each is read once, and the result is TERN_BAD_VALUE unless they
 * describe an item of the layout's size and span. On failure the layout has no node. */
enum tern_status dt_rebuild(const void *bytes, size_t length, struct dt_layout *layout);

/* Whether a buffer whose numbers came from another process is safe to use: its layout, if any, is
 * not empty and agrees with its node or its lack of one, and no offset overflows. If so, dt_hull
 * bounds every access to its `bytes`. Takes constant time. */
bool dt_is_sound(const struct dt_buffer *buffer);

#endif
