/* The origin's side of an operation that goes as active messages. serve.h is the target's. */
#ifndef TERN_OMPI_OSC_MESSAGE_H
#define TERN_OMPI_OSC_MESSAGE_H

#include "ompi/osc/access.h"
#include "ompi/osc/channel.h"

/* The target is connected. It never waits. After an error, the target will do none of it. */
int osc_send_access(struct osc_access *access);

/* The next bytes for the oldest fetch, which has room for them. Null stands for bytes that the
 * target could not give. */
void osc_take_answer(struct osc_channel *channel, const void *data, size_t bytes);

/* False if the record makes no sense. */
bool osc_on_answer(struct osc_channel *channel, const struct osc_record *record);

void osc_end_fetch(struct osc_channel *channel, struct osc_fetch *fetch, int error);

#endif
