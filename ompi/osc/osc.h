/* One-sided communication, as the rest of the library sees it: a client of the BML, which ends with
 * the engine. docs/architecture.md describes the paths that an operation can take. */
#ifndef TERN_OMPI_OSC_OSC_H
#define TERN_OMPI_OSC_OSC_H

#include "bml/client.h"

extern const struct bml_client osc_client;

/* For MPI_Init, once the engine is open: lets reports of hangs list this client's operations. */
void osc_show_operations(void);

/* For MPI_Finalize, before ranks may leave: completes the operations on windows that the program
 * has not freed. */
void osc_begin_close(void);

#endif
