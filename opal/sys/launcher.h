/* Identifies the launcher process that started this host's ranks. Under Yama only a process's
 * ancestors may read its memory. Ranks are not each other's ancestors, so single copy (CMA) needs
 * each rank to allow ptrace by the launcher and its descendants. */
#ifndef TERN_OPAL_SYS_LAUNCHER_H
#define TERN_OPAL_SYS_LAUNCHER_H

#include <sys/types.h>

/* Finds the launcher, once, from the environment variables that it set. Must be called before those
 * are changed. */
void launcher_identify(void);

/* The launcher's pid if it is one of Open MPI's, other than a persistent server such as prte; else
 * 0. */
pid_t launcher_of_open_mpi(void);

/* Lets the launcher and its descendants, and no others, read and write this process's memory. If
 * the launcher is unknown, no process is allowed. */
void launcher_admit(void);

/* Undoes launcher_admit, if it was called. */
void launcher_dismiss(void);

#endif
