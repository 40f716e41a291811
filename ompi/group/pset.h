/* Process sets: the named groups that a session starts from. Every process lists the same names. */
#ifndef TERN_OMPI_GROUP_PSET_H
#define TERN_OMPI_GROUP_PSET_H

#include "ompi/group/group.h"

enum pset { PSET_WORLD, PSET_SELF, PSET_HOST, PSETS };

const char *pset_name_of(enum pset pset);

/* PSETS if there is none. */
enum pset pset_named(const char *name);

/* Gives a group with one reference, in the order of the ranks in the job. */
int pset_group(enum pset pset, struct group **group);

#endif
