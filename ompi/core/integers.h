/* An argument that points to int in one form of a call and to a wider integer in its _c twin.
 * Both forms reach one api_ function, which reads and writes through this. */
#ifndef TERN_OMPI_CORE_INTEGERS_H
#define TERN_OMPI_CORE_INTEGERS_H

#include <limits.h>
#include <mpi.h>
#include <stddef.h>

struct integers {
    void *data;
    size_t width; /* sizeof(int) or sizeof(MPI_Count) */
};

#define INTEGERS(pointer) ((struct integers){(void *)(pointer), sizeof *(pointer)})

static inline MPI_Count integers_get(struct integers integers, size_t index)
{
    return integers.width == sizeof(int) ? ((const int *)integers.data)[index]
                                         : ((const MPI_Count *)integers.data)[index];
}

/* A value that does not fit is stored as MPI_UNDEFINED. */
static inline void integers_set(struct integers integers, size_t index, MPI_Count value)
{
    if (integers.width == sizeof(int))
        ((int *)integers.data)[index] =
            value < INT_MIN || value > INT_MAX ? MPI_UNDEFINED : (int)value;
    else
        ((MPI_Count *)integers.data)[index] = value;
}

#endif
