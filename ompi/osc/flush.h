/* Waiting for operations to complete. Each function releases the lock while it waits, and covers
 * the operations that any thread started before it was called. */
#ifndef TERN_OMPI_OSC_FLUSH_H
#define TERN_OMPI_OSC_FLUSH_H

#include "ompi/osc/window.h"

enum osc_completion {
    OSC_LOCALLY,  /* the origin's buffers are free */
    OSC_IN_ORDER, /* the target does nothing for them after it has done a later request */
    OSC_REMOTELY,
};

/* These fail only if a target is lost. The errors of operations are kept as the window's fault. */
int osc_flush(struct osc_target *target, enum osc_completion completion);
int osc_flush_all(struct osc_window *window, enum osc_completion completion);

/* Waits for all that is under way on the target's channel, for any window. */
void osc_drain_channel(struct osc_target *target);

#endif
