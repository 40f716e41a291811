/* The names of the types of hardware resource, as "mpi_hw_resource_type" takes them. */
#ifndef TERN_OMPI_CORE_HARDWARE_H
#define TERN_OMPI_CORE_HARDWARE_H

#include "opal/sys/resource.h"

#include <stdbool.h>

/* The types below this have names. */
enum { HARDWARE_TYPES = RESOURCE_HARDWARE_THREAD + 1 };

/* Such as hwloc://NUMANode. */
const char *hardware_uri_of(enum resource_type type);

/* Takes a URI, or a name that Open MPI, MPICH or hwloc knows, in any case. */
bool hardware_type_named(const char *name, enum resource_type *type);

#endif
