/* The shell script that another launcher runs as every rank. It enters the working folder, sets
 * the variables of -x, binds, and becomes the rank's program, as launchers disagree on all these.
 */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_SCRIPT_H
#define TERN_OMPI_TOOLS_LAUNCHER_SCRIPT_H

#include "ompi/tools/launcher/options.h"

struct script_duties {
    const char *rank_variable; /* where the launcher leaves a process's rank */
    bool keeps_time;           /* each rank ends itself at the job's timeout */
    bool lingers;              /* each rank's output stays open for its first second */
};

/* The result is from malloc. */
char *script_for_ranks(const struct options *options, struct script_duties duties);

/* To bind, the script runs `mpirun SCRIPT_BIND_OPTION UNIT RANK_ON_THIS_HOST REPORT PROGRAM...`.
 * UNIT may be none, and REPORT is 0 or 1. */
#define SCRIPT_BIND_OPTION "--bind-one-rank"

/* Takes the words after that option; there are at least four. */
_Noreturn void script_bind_and_run(char **words);

#endif
