/* The error handlers that communicators, files and windows hold. Any thread may change one at any
 * time. */
#ifndef TERN_OMPI_COMM_ERRHANDLER_H
#define TERN_OMPI_COMM_ERRHANDLER_H

#include "ompi/comm/comm.h"

/* A new reference to the communicator's handler. */
MPI_Errhandler errhandler_of_comm(const struct comm *comm);

/* What a file or a window begins with. */
struct errhandler_holder {
    struct object object;
    MPI_Errhandler errhandler; /* owned by ompi/comm/errhandler.c */
};

/* A new reference to the file's handler; that of MPI_FILE_NULL for what is no open file. */
MPI_Errhandler errhandler_of_file(MPI_File file);

/* The same for a window; null for what is none. */
MPI_Errhandler errhandler_of_window(MPI_Win window);

void errhandler_release(MPI_Errhandler handle);

/* The communicator whose handler gets an error that concerns none. */
struct comm *errhandler_default_comm(void);

/* Takes over the reference to the handler. `holder` is the handle of the communicator, file or
 * window that has it. */
void errhandler_invoke(const char *call, MPI_Errhandler handle, void *holder, int code);

#endif
