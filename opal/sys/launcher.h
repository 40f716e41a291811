/* The process that started this host's ranks. Under Yama only a process's ancestors may read its
 * memory, and ranks are siblings or cousins, so single copy has to let the launcher's family in. */
#ifndef TERN_OPAL_SYS_LAUNCHER_H
#define TERN_OPAL_SYS_LAUNCHER_H

#include <sys/types.h>

/* Finds it by the variables that it set, once. Must be called before those are changed. */
void launcher_identify(void);

/* Its process id, if it is one of Open MPI's and no lasting server such as prte; else 0. */
pid_t launcher_of_open_mpi(void);

/* Lets the launcher and its descendants, and nobody else, read and write this process's memory.
 * That is nobody if the launcher is unknown. */
void launcher_admit(void);

/* Undoes launcher_admit, if it was called. */
void launcher_dismiss(void);

#endif
