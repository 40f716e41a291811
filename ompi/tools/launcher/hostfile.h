/* Reads hosts as Open MPI and MPICH write them: `HOST slots=N max_slots=M`, `HOST:N`, or a bare
 * HOST for one slot. USER@HOST, user=, port= and ifhn= say how to reach it. A mistake ends mpirun
 * with a message that says where it is. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_HOSTFILE_H
#define TERN_OMPI_TOOLS_LAUNCHER_HOSTFILE_H

#include "ompi/tools/launcher/hosts.h"

/* A host on each line. `kind` names the file in messages. */
void hostfile_read(struct host_list *list, const char *kind, const char *path);

/* Hosts between commas. Cuts `text` up in place. */
void hostfile_parse_option(struct host_list *list, char *text);

/* For other files and variables that name hosts, which `where` names. The first adds slots to a
 * host and returns its index. The second reads a number of slots. */
uint32_t hostfile_add(struct host_list *list, char *name, uint32_t slots, const char *where);
uint32_t hostfile_slots(const char *text, const char *where);

#endif
