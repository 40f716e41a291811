/* Raising an error: finding the communicator, file, window or session whose handler gets it, and
 * invoking that. */
#ifndef TERN_OMPI_COMM_RAISE_H
#define TERN_OMPI_COMM_RAISE_H

#include "ompi/comm/comm.h"

/* For a call with no communicator argument: sends the error that it is about to return to this
 * communicator's handler rather than MPI_COMM_SELF's. Holds a reference until then. If a call
 * blames several, the first counts. */
COLD void error_blame(struct comm *comm);

/* The same for a file, or for MPI_FILE_NULL. The file may be closed before the error is raised. */
COLD void error_blame_file(MPI_File file);

/* The same for a window or a session. It does nothing for what is none of that kind. */
COLD void error_blame_holder(void *holder, enum object_kind kind);

/* The same for a checked handler that a constructor was given, which is called with `holder`. */
COLD void error_blame_handler(MPI_Errhandler handler, void *holder);

/* For the entry points. Invokes the handler of what was blamed, else of `comm` if that is
 * valid, else of MPI_COMM_SELF, and returns the code. Outside the world model there is no
 * MPI_COMM_SELF, and such an error is fatal. */
COLD int error_raise(const char *call, MPI_Comm comm, int code);

/* For MPI_Finalize, which has to raise an error while there are still handlers, and then return
 * it. The next error_raise only returns the code. */
COLD void error_raise_early(const char *call, int code);

#endif
