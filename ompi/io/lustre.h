/* Lustre's stripes, through the extended attribute that holds a file's layout. */
#ifndef TERN_OMPI_IO_LUSTRE_H
#define TERN_OMPI_IO_LUSTRE_H

#include "ompi/io/hints.h"

#include <stdbool.h>
#include <sys/types.h>

/* Creates a file with the hints' stripes, without opening it. False if it made no file. */
bool lustre_create(const char *name, mode_t mode, const struct hints *hints);

/* Replaces the two striping hints by the file's own, if those can be read. */
void lustre_find_stripes(int descriptor, struct hints *hints);

#endif
