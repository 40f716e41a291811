/* Starting the further mpirun that runs a spawned job. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_CHILD_START_H
#define TERN_OMPI_TOOLS_LAUNCHER_CHILD_START_H

#include "ompi/tools/launcher/launch.h"

/* `id` tells the job from this mpirun's others. `request` is the file of a spawn_request, and
 * `spawned` counts the processes of earlier spawns that still take slots. Returns an errno, or 0.
 */
int child_start(struct launch *launch, int32_t id, int request, uint32_t spawned, pid_t *pid,
                int *uplink);

#endif
