/* Reads hosts as Open MPI and MPICH write them: `HOST slots=N max_slots=M`, `HOST:N`, or a bare
 * HOST for one slot. A mistake ends mpirun with a message that says where it is. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_HOSTFILE_H
#define TERN_OMPI_TOOLS_LAUNCHER_HOSTFILE_H

#include "ompi/tools/launcher/hosts.h"

/* A host on each line. */
void hostfile_read(struct host_list *list, const char *path);

/* Hosts between commas. Cuts `text` up in place. */
void hostfile_parse_option(struct host_list *list, char *text);

#endif
