/* The hidden fields of MPI_Status: the bytes received, and whether it was cancelled. */
#ifndef TERN_OMPI_CORE_STATUS_H
#define TERN_OMPI_CORE_STATUS_H

#include <mpi.h>
#include <stdbool.h>
#include <string.h>

enum { STATUS_BYTES_AT = 0, STATUS_CANCELLED_AT = 2 };

static inline MPI_Count status_bytes(const MPI_Status *status)
{
    MPI_Count bytes;
    memcpy(&bytes, &status->MPI_internal[STATUS_BYTES_AT], sizeof bytes);
    return bytes;
}

static inline void status_set_bytes(MPI_Status *status, MPI_Count bytes)
{
    memcpy(&status->MPI_internal[STATUS_BYTES_AT], &bytes, sizeof bytes);
}

/* Sets all but MPI_ERROR, which only the calls that complete several requests may change. */
static inline void status_fill(MPI_Status *status, int source, int tag, size_t bytes,
                               bool cancelled)
{
    if (status == MPI_STATUS_IGNORE)
        return;
    status->MPI_SOURCE = source;
    status->MPI_TAG = tag;
    status_set_bytes(status, (MPI_Count)bytes);
    status->MPI_internal[STATUS_CANCELLED_AT] = cancelled;
}

#endif
