/* Starting the mpirun that was installed with this library. It is no child of the program: it
 * leaves no zombie, raises no SIGCHLD, and is not seen by the program's wait(). */
#ifndef TERN_OPAL_JOB_OWN_MPIRUN_H
#define TERN_OPAL_JOB_OWN_MPIRUN_H

#include "opal/util/status.h"

extern const char own_mpirun_path[];

/* Runs it with one option. `*connection` is a socket whose other end is its standard input. */
enum tern_status own_mpirun_start(const char *option, int *connection);

#endif
