/* Splitting a communicator by colours and keys, as MPI_Comm_split does. */
#ifndef TERN_OMPI_CONSTRUCT_SPLIT_H
#define TERN_OMPI_CONSTRUCT_SPLIT_H

#include "ompi/coll/coll.h"
#include "ompi/construct/creation.h"

/* Begins the steps of a split. An `error` of an earlier step fails the call in all processes. */
void split_begin(struct coll *coll, const struct creation *creation, int error);

/* A step for finding the colour: gathers `each` bytes from the parent's local group and then from
 * any remote one. The result lasts until split_end, and is valid unless `coll` has failed. */
const void *split_gather(struct coll *coll, struct comm *parent, const void *own, size_t each);

/* Makes the new communicator, and ends `coll`. */
int split_end(struct coll *coll, const struct creation *creation, int colour, int key);

/* A whole split in which each host has colours of its own. Only the processes of one host exchange
 * messages, whatever the job's size, so an `error` fails the call only there. */
int split_within_host(const struct creation *creation, int error, int colour, int key);

/* The same for the identities of the processes' hosts. Between jobs, no launcher knows which are
 * the same. */
const uint64_t *split_gather_hosts(struct coll *coll, struct comm *parent, uint64_t *own);

#endif
