/* Tern has no daemons, so a job with ranks on other hosts goes to a launcher that has. That
 * launcher is told the host of each rank and runs the starter as each, which keeps the meaning of
 * mpirun's options the same whichever it is. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_HANDOVER_H
#define TERN_OMPI_TOOLS_LAUNCHER_HANDOVER_H

#include "ompi/tools/launcher/options.h"

/* Replaces this process with the launcher, or ends it with a message. */
_Noreturn void handover_job(const struct options *options);

#endif
