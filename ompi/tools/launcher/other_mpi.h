/* A program that is linked to another MPI must join the job or fail, not run as a job of one rank
 * in each process. It may be behind a wrapper or load its MPI late, so mpirun cannot look at it.
 * Instead each rank gets variables that only the other libraries read, which costs nothing. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_OTHER_MPI_H
#define TERN_OMPI_TOOLS_LAUNCHER_OTHER_MPI_H

#include <stdint.h>

/* In a rank's process, once the launcher's variables are set. `size` is the job's. */
void other_mpi_guard(uint32_t size);

#endif
