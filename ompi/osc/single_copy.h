/* Reading and writing the private memory of another process of this host, with no help from it. */
#ifndef TERN_OMPI_OSC_SINGLE_COPY_H
#define TERN_OMPI_OSC_SINGLE_COPY_H

#include "bml/rdma.h"
#include "ompi/osc/channel.h"

/* Plans one get or put for as much of `range` as it can move. Both buffers have addresses, and
 * those of `there` are the peer's. */
void osc_plan_access(struct bml_access *access, const struct bml_peer *peer,
                     const struct dt_buffer *here, const struct dt_buffer *there,
                     struct span range);

/* Copies a range of the stream. False if the system does not allow it or the target has left the
 * window, and then a part of the range may have been copied. */
bool osc_single_copy(const struct osc_target *target, enum bml_direction direction,
                     const struct dt_buffer *here, const struct dt_buffer *there,
                     struct span range);

#endif
