/* Accesses as requests. A collective one runs from the engine's callbacks, in whichever thread
 * makes progress, and ends with the same error in every process. */
#ifndef TERN_OMPI_IO_COLLECTIVE_H
#define TERN_OMPI_IO_COLLECTIVE_H

#include "ompi/io/access.h"

/* What each process tells the others of its batch. */
struct summary {
    struct span range; /* of offsets */
    size_t bytes;
    int32_t rank;
    bool writes, failed, ascends, has_more;
};

/* Takes, once for a file, all the memory without which a process could not tell the others of an
 * error. collective_close follows even an error. */
int collective_open(struct file *file);
void collective_close(struct file *file);

/* These take over the access, even if they fail. The first carries it out at once. The others take
 * part even after an `error` in their arguments, so that the other processes hear of it. */
int independent_start(struct access *access, MPI_Request *request);
int collective_run(struct access *access, int error, MPI_Status *status);
int collective_start(struct access *access, int error, MPI_Request *request);

/* MPI_Wait, for a call that raises the error itself. */
int collective_wait(MPI_Request *request, MPI_Status *status);

#endif
