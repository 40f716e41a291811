/* Lists of names as Slurm and Flux shorten them, such as node[01-03,7],gpu[1-2]-ib. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_NODELIST_H
#define TERN_OMPI_TOOLS_LAUNCHER_NODELIST_H

#include "ompi/tools/launcher/string_list.h"

/* Ends mpirun with a message about `where` if the list is malformed or empty. */
struct string_list nodelist_expand(const char *text, const char *where);

#endif
