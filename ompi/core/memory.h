/* Where the program's memory comes from. */
#ifndef TERN_OMPI_CORE_MEMORY_H
#define TERN_OMPI_CORE_MEMORY_H

/* Applies the parameters, once they have been read. */
void alloc_mem_open(void);

#endif
