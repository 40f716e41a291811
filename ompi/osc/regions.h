/* Where an access falls in a window: the check of its range, and the memory that is attached to a
 * dynamic window. A target buffer's `base` is at first its byte offset in the target's part. */
#ifndef TERN_OMPI_OSC_REGIONS_H
#define TERN_OMPI_OSC_REGIONS_H

#include "datatype/view.h"
#include "ompi/osc/window.h"
#include "opal/util/spans.h"

/* For a window that is not dynamic. It needs no lock. */
int osc_check_range(int rank, uint64_t size, const struct dt_buffer *there);

/* The one region of this process's that holds a range of offsets, also by its offset. False if none
 * does. */
bool osc_find_own_region(const struct osc_window *window, struct btl_segment range,
                         struct osc_region *region);

/* Checks an access to this process's own part, and gives the buffer its addresses. The check covers
 * at least that range of the stream. `room` has to last as long as the buffer. */
int osc_locate_own(const struct osc_window *window, struct dt_buffer *there, struct span range,
                   struct dt_on_device *room);

/* The same for single copy, with the target's addresses. False, with no error, if only the target
 * can tell, or can reach that memory. */
bool osc_locate_neighbours(struct osc_target *target, struct dt_buffer *there);

#endif
