/* Tells another launcher the host of each rank, and how to log in there. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_HANDOVER_HOSTS_H
#define TERN_OMPI_TOOLS_LAUNCHER_HANDOVER_HOSTS_H

#include "ompi/tools/launcher/options.h"

enum family { SLURM, PRRTE, ORTE, HYDRA };

struct launcher {
    const char *name;
    enum family family;
};

/* Writes the launcher's hostfile, and returns a descriptor that stays open across exec. The file is
 * a memfd, because mpirun execs the launcher and could not remove it. */
int handover_hosts_write(const struct options *options, const struct launcher *launcher);

#endif
