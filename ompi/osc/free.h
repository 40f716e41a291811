/* The end of a window. */
#ifndef TERN_OMPI_OSC_FREE_H
#define TERN_OMPI_OSC_FREE_H

#include "ompi/osc/window.h"

/* Without the lock, after the collective that ended the window with that error, or none. */
void osc_end_window(struct osc_window *window, int error);

/* For the end of the engine: frees the windows that the program has left. */
void osc_drop_windows(void);

#endif
