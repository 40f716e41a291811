/* Where the program's memory comes from. */
#ifndef TERN_OMPI_CORE_MEMORY_H
#define TERN_OMPI_CORE_MEMORY_H

#include <mpi.h>
#include <stddef.h>

/* Applies the parameters, once they have been read. */
void alloc_mem_open(void);

/* The alignment that checked hints ask for, or a cache line's if that is more. */
int alloc_mem_read_alignment(MPI_Info info, size_t *alignment);

#endif
