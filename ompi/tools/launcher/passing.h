/* What another launcher gets of mpirun's environment. Those that use ssh paste some of it, and
 * their own path, into a command for the other host's shell. Text that a shell would act on never
 * gets that far: it goes round the launcher if it is for the ranks, and is refused if not. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_PASSING_H
#define TERN_OMPI_TOOLS_LAUNCHER_PASSING_H

#include "ompi/tools/launcher/options.h"
#include "ompi/tools/launcher/word_list.h"

/* Ends mpirun with a message if `launcher` would hand a shell code of the user's. */
void passing_check(const char *launcher);

/* Open MPI's launchers pass on only what is named. Returns NAME=VALUE for each variable that the
 * ranks need, and takes out of the environment those that the launcher must not see. */
struct word_list passing_take_rank_variables(const struct options *options);

/* How to reach a host is the launcher's business, so it gets the --mca settings for that. */
void passing_add_launch_parameters(struct word_list *command, bool is_prrte);

/* Has Open MPI's launchers pass on what the starter itself needs. */
void passing_add_exports(struct word_list *command);

#endif
