/* The target's side of a put, get or update that comes as active messages. */
#ifndef TERN_OMPI_OSC_SERVE_H
#define TERN_OMPI_OSC_SERVE_H

#include "ompi/osc/channel.h"

/* False if the record breaks the protocol. An access outside the window does not: the origin is
 * told of it, and nothing is written. `origin` is a rank of the window. */
bool osc_serve_access(struct osc_channel *channel, struct osc_window *window, int origin,
                      const struct osc_record *record);

#endif
