/* The shim that another launcher runs as every rank: mpirun itself, with SHIM_OPTION. It reads the
 * job from its environment, changes directory, sets the variables of -x, binds, and execs the
 * rank's program. Launchers disagree on all of these steps, so Tern does them itself. No shell is
 * involved. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_SHIM_H
#define TERN_OMPI_TOOLS_LAUNCHER_SHIM_H

#include "ompi/tools/launcher/options.h"

#define SHIM_OPTION "--start-one-rank"

struct shim_settings {
    const char *rank_variable;      /* where the launcher leaves a process's rank */
    bool holds_output;              /* each rank's output is held open for its first second */
    struct string_list variables;   /* NAME=VALUE for what the launcher will not pass on */
    struct string_list environment; /* more of those, for the programs that inherit everything */
    bool forwards_by_default;
    bool filters_output; /* instead of the launcher */
};

/* Puts the job's description into this process's environment, as an env_blob. */
void shim_describe_job(const struct options *options, struct shim_settings settings);

_Noreturn void shim_become_rank(void);

#endif
