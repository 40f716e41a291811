/* How a call fails. An api_ function sets the error's message with error_fail and returns its
 * class; the generated MPI_ entry point then adds the call's name and invokes the error handler,
 * once. So api_ functions may call each other freely. */
#ifndef TERN_OMPI_CORE_ERROR_H
#define TERN_OMPI_CORE_ERROR_H

#include "opal/util/status.h"

#include <mpi.h>

/* Sets an error's message, which names the values involved, and evaluates to `error_class`. */
#define error_fail(error_class, ...) (status_describe(__VA_ARGS__), (error_class))

/* The class for an engine status other than TERN_OK, whose message is kept. */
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

static inline int error_no_window(MPI_Win handle)
{
    if (handle == MPI_WIN_NULL)
        return error_fail(MPI_ERR_WIN, "the window is MPI_WIN_NULL");
    return error_fail(MPI_ERR_WIN, "%p is not a window, or was freed", (void *)handle);
}

#endif
