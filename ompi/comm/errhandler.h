/* The error handlers that communicators, files, windows and sessions hold. Any thread may change
 * one at any time. */
#ifndef TERN_OMPI_COMM_ERRHANDLER_H
#define TERN_OMPI_COMM_ERRHANDLER_H

#include "ompi/comm/comm.h"

/* A new reference to the communicator's handler. */
MPI_Errhandler errhandler_of_comm(const struct comm *comm);

/* A new reference to the file's handler; that of MPI_FILE_NULL for what is no open file. */
MPI_Errhandler errhandler_of_file(MPI_File file);

/* The same for a window or a session; null for what is none of that kind. */
MPI_Errhandler errhandler_of_holder(void *holder, enum object_kind kind);

/* Fails unless it is a handler that serves objects of that kind. */
int errhandler_check(MPI_Errhandler handle, enum object_kind kind);

MPI_Errhandler errhandler_retain(MPI_Errhandler handle);
void errhandler_release(MPI_Errhandler handle);

/* The communicator whose handler gets an error that concerns none. Null outside the world model. */
struct comm *errhandler_default_comm(void);

/* Takes over the reference to the handler. `holder` is the handle of the object that has it. */
void errhandler_invoke(const char *call, MPI_Errhandler handle, void *holder, int code);

#endif
