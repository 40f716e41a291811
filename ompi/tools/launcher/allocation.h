/* The hosts and slots that a batch system has given the job that mpirun runs in. A mistake ends
 * mpirun with a message. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_ALLOCATION_H
#define TERN_OMPI_TOOLS_LAUNCHER_ALLOCATION_H

#include "ompi/tools/launcher/hosts.h"

bool allocation_exists(void);

/* Whether mpirun was started by a rank or by a task of a parallel step. The other tasks have the
 * rest of the allocation then, and may each run an mpirun too. */
bool allocation_is_taken(void);

/* Fills an empty list from Flux, Slurm, PBS, LSF or Grid Engine. Outside them it stays empty. */
void allocation_read(struct host_list *list);

#endif
