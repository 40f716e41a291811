/* The PMI-1 server: a store of keys and a fence, for ranks that each have a socket to mpirun.
 * It never blocks on a rank. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_SERVER_H
#define TERN_OMPI_TOOLS_LAUNCHER_SERVER_H

#include "ompi/tools/launcher/launch.h"

/* The request that a forked rank sends if it cannot start its program. */
#define SERVER_START_FAILED "start_failed"

/* Answers what has arrived from the rank. Returns false if nothing had. */
bool server_serve(struct launch *launch, struct rank *rank);

void server_free(struct launch *launch);

#endif
