/* Turning a spawn_request into mpirun's options. A mistake ends mpirun with a message. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_SPAWNED_H
#define TERN_OMPI_TOOLS_LAUNCHER_SPAWNED_H

#include "ompi/tools/launcher/options.h"

/* Reads the request from the standard input, and takes on the parent's environment and directory.
 * `hostfile`, or if that is null this host, is for programs that name no hosts. `words` are further
 * options, and end with a null. */
struct options spawned_options(const char *hostfile, char *const *words);

/* What mpirun does for WIRE_PLACE_OPTION. */
_Noreturn void spawned_print_hosts(void);

/* Takes the next NAME=VALUE of a program's `environment`, from malloc. Null at the end. */
char *spawned_next_variable(const char **lines);

#endif
