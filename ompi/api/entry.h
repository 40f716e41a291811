/* What the generated entry points are made of. */
#ifndef TERN_OMPI_API_ENTRY_H
#define TERN_OMPI_API_ENTRY_H

#include "ompi/comm/raise.h"
#include "ompi/core/api.h"
#include "ompi/core/state.h"

/* Weak, so that a profiling tool's own definition wins. */
#define ALIAS(name, target) EXPORTED __typeof__(target)(name) __attribute__((weak, alias(#target)))

static inline int entry_result(const char *call, MPI_Comm comm, int code)
{
    return LIKELY(code == MPI_SUCCESS) ? MPI_SUCCESS : error_raise(call, comm, code);
}

int entry_file_result(const char *call, MPI_File file, int code);
int entry_session_result(const char *call, MPI_Session session, int code);

/* The session that either group derives from; otherwise no valid handle. */
MPI_Session entry_session_of_groups(MPI_Group first, MPI_Group second);

COLD int entry_window_error(const char *call, MPI_Win window, int code);

static inline int entry_window_result(const char *call, MPI_Win window, int code)
{
    return LIKELY(code == MPI_SUCCESS) ? MPI_SUCCESS : entry_window_error(call, window, code);
}

COLD int entry_window_null(const char *call, MPI_Win window, const char *parameter);
COLD int entry_file_null(const char *call, MPI_File file, const char *parameter);
COLD int entry_session_null(const char *call, MPI_Session session, const char *parameter);
COLD int entry_not_offered(const char *call, MPI_Comm comm);
COLD int entry_not_running(const char *call, MPI_Comm comm);
COLD int entry_null(const char *call, MPI_Comm comm, const char *parameter);

#endif
