/* Tern has no daemons, so mpirun hands a job with ranks on other hosts to a launcher that has them:
 * srun, PRRTE, Open MPI 4's or Hydra. That launcher is told the host of each rank, and starts each
 * through Tern's shim (shim.h), so mpirun's options mean the same under all of them. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_HANDOVER_H
#define TERN_OMPI_TOOLS_LAUNCHER_HANDOVER_H

#include "ompi/tools/launcher/options.h"

/* Replaces this process with the launcher, or ends it with a message. */
_Noreturn void handover_job(const struct options *options);

#endif
