/* Accesses as requests. A collective one ends with the same error in every process, unless one
 * dies. A blocking one runs in its caller's thread, and a nonblocking one from the engine's
 * callbacks. */
#ifndef TERN_OMPI_IO_COLLECTIVE_H
#define TERN_OMPI_IO_COLLECTIVE_H

#include "ompi/io/access.h"

/* These take over the access, even if they fail. The first carries it out at once. The others take
 * part even after an `error` in their arguments, so that the other processes hear of it. */
int independent_start(struct access *access, MPI_Request *request);
int collective_run(struct access *access, int error, MPI_Status *status);
int collective_start(struct access *access, int error, MPI_Request *request);

/* MPI_Wait, for a call that raises the error itself. */
int collective_wait(MPI_Request *request, MPI_Status *status);

#endif
