/* The error handlers that communicators and files hold. Any thread may change one at any time. */
#ifndef TERN_OMPI_COMM_ERRHANDLER_H
#define TERN_OMPI_COMM_ERRHANDLER_H

#include "ompi/comm/comm.h"

/* A new reference to the communicator's handler. */
MPI_Errhandler errhandler_of_comm(const struct comm *comm);

/* What a file begins with. */
struct file_head {
    struct object object;
    MPI_Errhandler errhandler; /* owned by ompi/comm/errhandler.c */
};

/* A new reference to the file's handler; that of MPI_FILE_NULL for what is no open file. */
MPI_Errhandler errhandler_of_file(MPI_File file);

void errhandler_release(MPI_Errhandler handle);

/* The communicator whose handler gets an error that concerns none. */
struct comm *errhandler_default_comm(void);

/* Takes over the reference to the handler, which is that of `comm` or else of `file`. */
void errhandler_invoke(const char *call, MPI_Errhandler handle, struct comm *comm, MPI_File file,
                       int code);

#endif
