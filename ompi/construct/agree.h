/* Gives a new communicator the same context in all its processes, so that it need not store one for
 * each. This takes a logarithmic number of rounds and constant memory.
 *
 * Each process has claimed a context of its own choice. Three rounds follow:
 *
 * 1. An allreduce finds the highest, and each process trades its own for that one if it can.
 * 2. A second allreduce shows whether they all could. One that has meanwhile given a context as
 *    high to another communicator, in another thread or MPI_Comm_idup, could not.
 * 3. If so, an allgather collects the contexts, and the communicator keeps them in a table.
 *
 * The third round always takes place, with empty messages if the contexts agree. A process that
 * fails in the second cannot know what the others saw, and must still send and receive as they do.
 * For the same reason the rounds are never repeated. */
#ifndef TERN_OMPI_CONSTRUCT_AGREE_H
#define TERN_OMPI_CONSTRUCT_AGREE_H

#include "ompi/coll/coll.h"

/* The lowest is inverted, so that one MPI_MAX finds both. */
struct context_range {
    uint32_t highest, inverted_lowest;
};

/* What one group of the parent has for the new communicator. */
struct group_contexts {
    struct context_range range;
    uint32_t *table; /* by rank in the parent; null if the range is one context */
};

/* The caller sets the first two members, and keeps the structure until the steps have run. */
struct context_agreement {
    struct comm *parent;
    /* Its groups are set, and lie within the parent's. Null if `coll` has failed. */
    struct comm *comm;
    struct context_range own;
    struct group_contexts local, remote;
};

/* The steps of all three rounds, which every process of the parent takes. Unless `coll` fails, they
 * set the contexts of the new communicator's peers. No other step may follow them. */
void agree_on_context(struct coll *coll, struct context_agreement *agreement);

/* Only the first round, for a blocking constructor that goes on to gather the contexts anyway. */
void agree_on_highest_context(struct coll *coll, struct comm *parent, struct comm *comm);

#endif
