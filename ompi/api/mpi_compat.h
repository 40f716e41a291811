/* Names that older programs use and the MPI-5 ABI lacks, in terms of today's calls. Include this
 * after mpi.h or in its place, or compile with `-include mpi_compat.h`. */
#ifndef TERN_MPI_COMPAT_H
#define TERN_MPI_COMPAT_H

#include <mpi.h>

typedef int MPI_Fint;

#define MPI_Address MPI_Get_address
#define MPI_Type_hindexed MPI_Type_create_hindexed
#define MPI_Type_hvector MPI_Type_create_hvector
#define MPI_Type_struct MPI_Type_create_struct
#define MPI_Comm_c2f MPI_Comm_toint
#define MPI_Comm_f2c MPI_Comm_fromint

/* __inline__ is understood in C89 too. */
static __inline__ int MPI_Type_extent(MPI_Datatype datatype, MPI_Aint *extent)
{
    MPI_Aint lb;
    return MPI_Type_get_extent(datatype, &lb, extent);
}

#endif
