/* An OpenMP run-time that binds its threads begins at the first processor of its affinity mask, so
 * all the unbound ranks of a host would pile up there. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_OPENMP_H
#define TERN_OMPI_TOOLS_LAUNCHER_OPENMP_H

#include "ompi/tools/launcher/topology.h"

/* Whether this process's environment asks for that. */
bool openmp_binds_threads(void);

/* libgomp follows GOMP_CPU_AFFINITY even out of the affinity mask. If that variable is set, this
 * makes it list the rank's share. */
void openmp_keep_within(const struct cpuset *share);

#endif
