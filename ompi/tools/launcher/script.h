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

/* To bind, the script runs mpirun with this option, the four members of the binding policy, the
 * rank's number on its host, 1 or 0 for whether to report, and the program. */
#define SCRIPT_BIND_OPTION "--bind-one-rank"
enum { SCRIPT_BIND_WORDS = 6 }; /* between the option and the program */

/* Takes the words after that option. */
_Noreturn void script_bind_and_run(char **words);

#endif
