/* The names of communicators, datatypes and windows. Any thread may change one at any time. */
#ifndef TERN_OMPI_CORE_NAME_H
#define TERN_OMPI_CORE_NAME_H

#include <mpi.h>

/* Keeps what fits of `text`, without trailing spaces, which the standard says do not count. */
void name_set(char name[static MPI_MAX_OBJECT_NAME], const char *text);

/* Copies a name out, and returns its length. */
int name_get(char *to, const char *name);

#endif
