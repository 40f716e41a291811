/* Starting the ranks, so that none can outlive mpirun. They stay in mpirun's process group, so
 * terminals and pipelines treat the job as one program. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_SPAWN_H
#define TERN_OMPI_TOOLS_LAUNCHER_SPAWN_H

#include "ompi/tools/launcher/launch.h"

#include <signal.h>

/* `signal_mask` is the one that the ranks begin with. */
void spawn_ranks(struct launch *launch, const sigset_t *signal_mask);

/* Kills what the ranks started and left behind. */
void spawn_kill_orphans(void);

#endif
