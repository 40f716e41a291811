/* An OpenMP run-time that binds its threads begins at the first processor of its affinity mask, so
 * all the unbound ranks of a host would pile up there. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_OPENMP_H
#define TERN_OMPI_TOOLS_LAUNCHER_OPENMP_H

#include <stdbool.h>

/* Whether this process's environment asks for that. */
bool openmp_binds_threads(void);

#endif
