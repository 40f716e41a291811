/* The error handlers that communicators hold. Any thread may change one at any time. */
#ifndef TERN_OMPI_CORE_ERRHANDLER_H
#define TERN_OMPI_CORE_ERRHANDLER_H

#include "ompi/comm/comm.h"

/* A new reference to the communicator's handler. */
MPI_Errhandler errhandler_of_comm(const struct comm *comm);

void errhandler_release(MPI_Errhandler handle);

#endif
