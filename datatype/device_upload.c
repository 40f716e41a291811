/* Copies of layouts in a context's arena. Each node remembers where its copy is, so a type is
 * uploaded once, and freeing it needs no call to the driver: its space returns when the arena is
 * full and starts again. */
#include "datatype/device.h"
#include "datatype/plan.h"

#include <stdlib.h>

/* What is to be appended to the arena. */
struct image {
    struct accelerator_arena *arena;
    char *bytes;
    size_t used, capacity;
    enum tern_status status; /* TERN_OVERFLOW: the arena is too full */
};

/* Returns where the bytes will be on the device. */
static void *append(struct image *image, const void *from, size_t bytes)
{
    size_t at = image->used;
    if (!from || image->status != TERN_OK)
        return NULL;
    image->used += bytes;
    if (image->used > image->arena->bytes - image->arena->used) {
        image->status = TERN_OVERFLOW;
        return NULL;
    }
    if (!image->bytes || image->used > image->capacity) {
        char *larger = realloc(image->bytes, image->capacity = 2 * image->used + 1);
        if (!larger) {
            image->status = dt_fail_memory();
            return NULL;
        }
        image->bytes = larger;
    }
    memcpy(image->bytes + at, from, bytes);
    return image->arena->base + image->arena->used + at;
}

static struct dt_node *append_node(struct image *image, const struct dt_node *node);

static struct dt_layout *append_entries(struct image *image, const struct dt_node *node)
{
    size_t at = image->used;
    struct dt_layout *appended = append(image, node->entries, node->count * sizeof *appended);
    for (size_t i = 0; appended && i < node->count; i++) {
        struct dt_layout entry = node->entries[i];
        entry.node = append_node(image, entry.node);
        memcpy(image->bytes + at + i * sizeof entry, &entry, sizeof entry);
    }
    return appended;
}

static struct dt_node *append_node(struct image *image, const struct dt_node *node)
{
    if (!node || image->status != TERN_OK)
        return NULL;
    struct dt_plan *plan = dt_plan_of(node);
    if (plan->generation != image->arena->generation) {
        struct dt_node copy = *node;
        copy.inner.node = append_node(image, node->inner.node);
        copy.starts = append(image, node->starts, (node->count + 1) * sizeof *node->starts);
        copy.offsets = append(image, node->offsets, node->count * sizeof *node->offsets);
        copy.entries = append_entries(image, node);
        plan->on_device = append(image, &copy, sizeof copy);
        plan->generation = image->arena->generation;
    }
    return plan->on_device;
}

enum tern_status dt_device_upload(struct accelerator_context *context, struct dt_layout *layout)
{
    struct accelerator_arena *arena = &context->arena;
    const struct dt_node *node = layout->node;
    enum tern_status status = node && !arena->base ? accelerator_renew_arena(context, 0) : TERN_OK;
    while (status == TERN_OK) {
        struct image image = {.arena = arena};
        layout->node = append_node(&image, node);
        if (image.status == TERN_OK && image.used)
            image.status = accelerator_end_work(context, STREAM_NOW,
                                                accelerator_copy(context, STREAM_NOW,
                                                                 arena->base + arena->used,
                                                                 image.bytes, image.used),
                                                NULL);
        free(image.bytes);
        if (image.status == TERN_OK) {
            arena->used += image.used;
            break;
        }
        /* Renewing the arena also invalidates the device addresses that were just stored in the
         * nodes. */
        bool too_small = image.status == TERN_OVERFLOW && !arena->used;
        status = accelerator_renew_arena(context, too_small ? 2 * image.used : 0);
        if (image.status != TERN_OVERFLOW)
            return image.status;
    }
    return status;
}
