/* Starting a program that is no rank: cat, gdb or a further mpirun. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_SUBPROCESS_H
#define TERN_OMPI_TOOLS_LAUNCHER_SUBPROCESS_H

#include <signal.h>
#include <spawn.h>

/* As posix_spawnp, but the program does not inherit the signals that mpirun blocks: it begins with
 * `signal_mask`, or with none blocked if that is null. */
int subprocess_start(pid_t *pid, const char *program, char *const command[],
                     const posix_spawn_file_actions_t *files, const sigset_t *signal_mask);

#endif
