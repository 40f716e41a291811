/* Writes many short blocks of a local file with few system calls, and touches no other byte. */
#ifndef TERN_OMPI_IO_SCATTER_H
#define TERN_OMPI_IO_SCATTER_H

#include "ompi/io/storage.h"

struct scatter;

/* The fewest blocks in a range of `span` bytes for which that beats a call for each. */
static inline size_t scatter_least_blocks(size_t span)
{
    return 32 + span / 1024;
}

/* For blocks within `range`. Null if the file can't be written in this way. */
struct scatter *scatter_begin(struct storage *storage, struct span range);

/* Blocks come in rising order. They are copied, and written now or later. */
void scatter_add(struct scatter *scatter, size_t offset, const char *data, size_t bytes);

/* Writes what is left, frees the scatter, and returns its first error. */
int scatter_end(struct scatter *scatter);

#endif
