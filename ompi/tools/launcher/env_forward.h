/* Forwards mpirun's environment through another launcher. Launchers that use ssh paste some
 * variables, and their own path, into a command for the remote shell. Text that a shell would
 * interpret must never get there: if it is for the ranks it travels in the job's env_blob, and if
 * it is for the launcher it is refused. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_ENV_FORWARD_H
#define TERN_OMPI_TOOLS_LAUNCHER_ENV_FORWARD_H

#include "ompi/tools/launcher/options.h"
#include "ompi/tools/launcher/string_list.h"

/* Ends mpirun with a message if `launcher` would pass the user's shell syntax to a remote shell. */
void env_forward_check(const char *launcher);

/* For a launcher that passes on only what is named, as Open MPI's do. Returns NAME=VALUE for each
 * variable that the ranks need, and takes out of the environment those that the launcher must not
 * see. */
struct string_list env_forward_take_rank_variables(const struct options *options);

/* Passes on the --mca settings that say how to reach a host (plm_* and oob_*). */
void env_forward_add_launch_parameters(struct string_list *command, bool is_prrte);

/* NAME=VALUE for all but the variables that belong to a launcher or to this host. */
struct string_list env_forward_whole_environment(void);

/* The names of the variables that the shim itself needs. */
struct string_list env_forward_shims_names(void);

#endif
