#include "ompi/osc/layouts.h"

#include "bml/failure.h"
#include "bml/memory.h"
#include "datatype/description.h"

#include <stdlib.h>

/* Slots are used in turn. Long descriptions get only the first few, to bound the target's memory.
 */
enum { SLOTS = 64, SLOTS_FOR_LONG = 8, LONG_DESCRIPTION = 64 << 10 };

struct osc_layouts {
    uint64_t sent[SLOTS]; /* the ids of the descriptions that the peer has */
    size_t next_short, next_long;

    struct dt_layout kept[SLOTS];
    char *arriving; /* a description, of which that many bytes have come */
    size_t arriving_bytes, arrived;
};

static struct osc_layouts *layouts_of(struct osc_channel *channel)
{
    if (!channel->layouts)
        channel->layouts = calloc(1, sizeof *channel->layouts);
    return channel->layouts;
}

void osc_forget_layouts(struct osc_channel *channel)
{
    if (!channel->layouts)
        return;
    for (size_t slot = 0; slot < SLOTS; slot++)
        dt_layout_release(&channel->layouts->kept[slot]);
    free(channel->layouts->arriving);
    free(channel->layouts);
    channel->layouts = NULL;
}

/* ---- The origin ---- */

static int find_slot(struct osc_target *target, const struct dt_layout *layout,
                     struct osc_extent *extent)
{
    struct osc_layouts *layouts = layouts_of(target->channel);
    struct dt_description description;
    if (!layouts || !dt_describe(layout, &description))
        return error_no_memory();
    for (size_t slot = 0; slot < SLOTS; slot++)
        if (layouts->sent[slot] == description.id) {
            extent->slot = slot + 1;
            return MPI_SUCCESS;
        }
    struct dt_buffer bytes = dt_contiguous(description.bytes, description.length);
    struct osc_stream *stream = osc_new_stream(&(struct osc_record){.kind = OSC_LAYOUT}, &bytes, 0);
    if (!stream)
        return error_no_memory();
    size_t slot = description.length > LONG_DESCRIPTION
                      ? layouts->next_long++ % SLOTS_FOR_LONG
                      : SLOTS_FOR_LONG + layouts->next_short++ % (SLOTS - SLOTS_FOR_LONG);
    layouts->sent[slot] = description.id;
    extent->slot = slot + 1;
    stream->extent = *extent;
    stream->extent.bytes = description.length;
    stream->data.layout = *layout; /* which owns the description */
    dt_layout_retain(layout);
    osc_queue_request(target, stream);
    osc_push(target->channel);
    return MPI_SUCCESS;
}

int osc_describe_buffer(struct osc_target *target, const struct dt_buffer *there,
                        struct osc_extent *extent)
{
    const struct dt_layout *layout = there->layout;
    *extent = (struct osc_extent){.bytes = there->bytes};
    if (!layout)
        return MPI_SUCCESS;
    extent->size = layout->size;
    extent->span = layout->span;
    extent->offset = layout->offset;
    extent->extent = layout->extent;
    return layout->node ? find_slot(target, layout, extent) : MPI_SUCCESS;
}

/* ---- The target ---- */

static struct dt_layout numbers_of(const struct osc_extent *extent)
{
    return (struct dt_layout){extent->size, extent->span, extent->offset, extent->extent, NULL};
}

bool osc_read_buffer(const struct osc_channel *channel, const struct osc_record *record,
                     struct dt_layout *layout, struct dt_buffer *there)
{
    const struct osc_extent *extent = osc_extent_of(record);
    *there =
        dt_contiguous((void *)(uintptr_t)record->offset, extent ? extent->bytes : record->length);
    if (!extent)
        return true;
    if (extent->position > extent->bytes || record->length > extent->bytes - extent->position ||
        extent->slot > (channel->layouts ? SLOTS : 0))
        return false;
    if (extent->size) {
        *layout = numbers_of(extent);
        layout->node = extent->slot ? channel->layouts->kept[extent->slot - 1].node : NULL;
        there->layout = layout;
    }
    return dt_is_sound(there);
}

bool osc_on_layout(struct osc_channel *channel, const struct osc_record *record)
{
    const struct osc_extent *extent = osc_extent_of(record);
    if (!extent || extent->slot < 1 || extent->slot > SLOTS || !extent->bytes)
        return false;
    struct osc_layouts *layouts = layouts_of(channel);
    if (layouts && !layouts->arriving) {
        layouts->arriving =
            bml_allocate(channel->peer->bml, layouts->arriving_bytes = extent->bytes);
        layouts->arrived = 0;
    }
    enum tern_status status = TERN_NO_MEMORY;
    if (layouts && layouts->arriving) {
        if (extent->position != layouts->arrived ||
            record->payload > layouts->arriving_bytes - layouts->arrived)
            return false;
        memcpy(layouts->arriving + layouts->arrived, osc_payload_of(record), record->payload);
        if ((layouts->arrived += record->payload) < layouts->arriving_bytes)
            return true;
        struct dt_layout *kept = &layouts->kept[extent->slot - 1];
        dt_layout_release(kept);
        *kept = numbers_of(extent);
        status = dt_rebuild(layouts->arriving, layouts->arriving_bytes, kept);
        free(layouts->arriving);
        layouts->arriving = NULL;
    }
    if (status == TERN_NO_MEMORY)
        bml_fail_for_memory(channel->peer, "a datatype of its");
    return status == TERN_OK || status == TERN_NO_MEMORY;
}
