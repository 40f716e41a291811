/* Collective accesses. Each ends with the same error in every process, unless one dies. */
#ifndef TERN_OMPI_IO_COLLECTIVE_H
#define TERN_OMPI_IO_COLLECTIVE_H

#include "ompi/io/task.h"

/* These take over the access, even if they fail. They take part even after an `error` in their
 * arguments, so that the other processes hear of it. An access that `is_ordered` has not been
 * placed yet: it takes its place from the shared pointer. */
int collective_run(struct access *access, bool is_ordered, int error, MPI_Status *status);
int collective_start(struct access *access, bool is_ordered, int error, MPI_Request *request);

#endif
