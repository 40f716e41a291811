/* mpirun's part where no user started it: as the launcher of a spawned job, or as that of a process
 * that spawns and has no mpirun of its own. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_ROLES_H
#define TERN_OMPI_TOOLS_LAUNCHER_ROLES_H

#include "ompi/tools/launcher/launch.h"

/* Fills in the options and the uplink. `words` follow CHILD_JOB_OPTION. If the job leaves this
 * host, this hands it over and does not return. */
void role_take_spawned_job(struct launch *launch, char **words);

/* Makes the process at the other end of the standard input the one rank. */
void role_adopt(struct launch *launch);

/* Lets go of the adopted rank if it has finalized, and ends its children if it has died. */
void role_check_adopted(struct launch *launch, bool has_exited);

/* Gives the run's status to the adopted rank, if that waits for it. */
void role_release_adopted(struct launch *launch);

#endif
