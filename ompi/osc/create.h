/* The end of a window. */
#ifndef TERN_OMPI_OSC_CREATE_H
#define TERN_OMPI_OSC_CREATE_H

#include "ompi/osc/window.h"

/* For the end of the engine: frees the windows that the program has left. */
void osc_drop_windows(void);

#endif
