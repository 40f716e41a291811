/* How a call fails. An api_ function words the error with error_fail and returns its class; the
 * generated MPI_ entry point then adds the call's name and invokes the error handler, once. So
 * api_ functions may call each other freely. */
#ifndef TERN_OMPI_CORE_ERROR_H
#define TERN_OMPI_CORE_ERROR_H

#include "opal/util/status.h"

#include <mpi.h>

struct comm;

/* Words an error, naming the values involved, and evaluates to `error_class`. */
#define error_fail(error_class, ...) (status_describe(__VA_ARGS__), (error_class))

/* The class for an engine status other than TERN_OK, whose words are kept. */
COLD int error_class_of(enum tern_status status);

static inline int error_no_memory(void)
{
    return error_fail(MPI_ERR_NO_MEM, "out of memory");
}

static inline int error_no_file(MPI_File handle)
{
    if (handle == MPI_FILE_NULL)
        return error_fail(MPI_ERR_FILE, "the file is MPI_FILE_NULL");
    return error_fail(MPI_ERR_FILE, "%p is not a file, or was closed", (void *)handle);
}

/* For a call with no communicator argument: sends the error that it is about to return to this
 * communicator's handler rather than MPI_COMM_SELF's. Holds a reference until then. If a call
 * blames several, the first counts. */
COLD void error_blame(struct comm *comm);

/* The same for a file, or for MPI_FILE_NULL. The file may be closed before the error is raised. */
COLD void error_blame_file(MPI_File file);

/* For the entry points. Invokes the handler of what was blamed, else of `comm` if that is
 * valid, else of MPI_COMM_SELF, and returns the code. Outside MPI_Init and MPI_Finalize, errors
 * are fatal. */
COLD int error_raise(const char *call, MPI_Comm comm, int code);

/* For MPI_Finalize, which has to raise an error while there are still handlers, and then return
 * it. The next error_raise only returns the code. */
COLD void error_raise_early(const char *call, int code);

#endif
