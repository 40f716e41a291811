/* What another launcher runs as every rank: mpirun itself, with one option. It reads the job from
 * its environment, enters the working folder, sets the variables of -x, binds, and becomes the
 * rank's program, as launchers disagree on all these. No shell sees any of it. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_STARTER_H
#define TERN_OMPI_TOOLS_LAUNCHER_STARTER_H

#include "ompi/tools/launcher/options.h"

#define STARTER_OPTION "--start-one-rank"

struct starter_duties {
    const char *rank_variable; /* where the launcher leaves a process's rank */
    bool lingers;              /* each rank's output stays open for its first second */
    char *const *variables;    /* NAME=VALUE for what the launcher will not pass on */
    uint32_t variable_count;
};

/* Puts the job into this process's environment, as a parcel. */
void starter_describe_job(const struct options *options, struct starter_duties duties);

_Noreturn void starter_become_rank(void);

#endif
