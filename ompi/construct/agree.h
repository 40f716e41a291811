/* Tells a new communicator's processes each other's contexts. Each has claimed one of its own
 * choice. If they are all the same, the communicator need not store one for each process.
 *
 * A small parent gathers them in one allgather. They are the same unless some processes have made
 * more communicators than others. The new communicator then keeps a table, which is small, and each
 * process skips past the highest context, so that the next ones can be the same again.
 *
 * A large parent avoids the table, and even gathering one, at the price of three rounds:
 *
 * 1. An allreduce finds the highest, and each process trades its own for that one if it can.
 * 2. A second allreduce shows whether they all could. One that has meanwhile given a context as
 *    high to another communicator, in another thread or MPI_Comm_idup, could not.
 * 3. If one could not, an allgather collects the contexts, and the communicator keeps the table.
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
    uint32_t *table; /* by rank in the parent; may be null if the range is one context */
};

/* The caller sets the first two members, and keeps the structure until the steps have run. */
struct context_agreement {
    struct comm *parent;
    /* Its groups are set, and lie within the parent's. Null if `coll` has failed. */
    struct comm *comm;
    struct context_range own;
    struct group_contexts local, remote;
};

/* The same in all its processes, as both groups of an intercommunicator count. */
static inline bool agree_is_small(const struct comm *parent)
{
    size_t remote = parent->local ? (size_t)parent->peer_count : 0;
    return (size_t)parent->size + remote <= runtime.settings.comm_allgather_limit;
}

/* All the steps, which every process of the parent takes. Unless `coll` fails, they
 * set the contexts of the new communicator's peers. No other step may follow them. */
void agree_on_context(struct coll *coll, struct context_agreement *agreement);

/* Only a large parent's first round, for a blocking constructor that goes on to gather the contexts
 * anyway. */
void agree_on_highest_context(struct coll *coll, struct comm *parent, struct comm *comm);

#endif
