/* The base of a view with a layout is no address, but an offset in the whole buffer's stream. */
#include "ompi/coll/view.h"

struct view {
    struct view *next;
    struct dt_buffer whole;
    struct dt_layout layout;
};

static void pack(void *whole, const void *base, size_t offset, void *to, size_t bytes)
{
    dt_pack(whole, (uintptr_t)base + offset, to, bytes);
}

static void unpack(void *whole, void *base, size_t offset, const void *from, size_t bytes)
{
    dt_unpack(whole, (uintptr_t)base + offset, from, bytes);
}

struct dt_buffer coll_view(struct coll *coll, struct dt_buffer buffer)
{
    if (!buffer.layout)
        return buffer;
    struct view *view = coll_scratch(coll, sizeof *view);
    if (!view || dt_layout_callbacks((struct dt_callbacks){pack, unpack, &view->whole},
                                     &view->layout) != TERN_OK) {
        coll_lack_memory(coll, sizeof *view);
        return dt_contiguous(NULL, buffer.bytes);
    }
    view->whole = buffer;
    view->next = coll->views;
    coll->views = view;
    return (struct dt_buffer){NULL, &view->layout, buffer.bytes};
}

void views_release(struct view *views)
{
    for (; views; views = views->next)
        dt_layout_release(&views->layout);
}
