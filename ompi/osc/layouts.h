/* A target buffer's layout is sent once. The target keeps it in a slot that the origin chooses, and
 * later records name the slot. Both ends see the changes in the order of the channel's requests. */
#ifndef TERN_OMPI_OSC_LAYOUTS_H
#define TERN_OMPI_OSC_LAYOUTS_H

#include "ompi/osc/channel.h"

/* Describes a buffer, and first queues its layout unless the target has that. */
int osc_describe_buffer(struct osc_target *target, const struct dt_buffer *there,
                        struct osc_extent *extent);

/* The reverse, for a record of a put, get or update. `layout` is room that the buffer may refer to,
 * until the channel's next record. False if the record makes no sense. */
bool osc_read_buffer(const struct osc_channel *channel, const struct osc_record *record,
                     struct dt_layout *layout, struct dt_buffer *there);

/* False if it makes no sense. */
bool osc_on_layout(struct osc_channel *channel, const struct osc_record *record);

void osc_forget_layouts(struct osc_channel *channel);

#endif
