/* Putting a new communicator together, for the constructors in ompi/construct/: make an empty one,
 * set its peers and their contexts, and publish it. */
#ifndef TERN_OMPI_COMM_ASSEMBLY_H
#define TERN_OMPI_COMM_ASSEMBLY_H

#include "ompi/comm/comm.h"

/* A communicator with a context and the parent's error handler, and no peers yet. An
 * intercommunicator comes with its `local` one. Null after an error. */
int comm_new(const struct comm *parent, bool is_inter, struct comm **comm);

/* Takes `context` in place of the present one, if this process can give it. No other process may
 * know the present one yet. */
void comm_trade_context(struct comm *comm, uint32_t context);

/* What this process tells the peers of a new communicator. */
static inline struct comm_peer comm_own_peer(const struct comm *comm)
{
    return (struct comm_peer){runtime_own_process(), comm->context};
}

/* Takes a new reference to the group. An intercommunicator's `local` one comes first. */
void comm_set_group(struct comm *comm, struct group *peers);

/* Takes over an array from malloc, with the context of each peer. It is kept only if they differ.
 */
void comm_set_contexts(struct comm *comm, uint32_t *contexts);

/* Sets the contexts from a list that is not empty, and the group too unless that is set. */
int comm_set_peers(struct comm *comm, const struct comm_peer *peers, int count);

/* Makes the communicator ready for use. Fails if any member had no context to give. */
int comm_settle(struct comm *comm);

/* Ends a constructor: settles `comm` and gives out its handle, or, after an error, releases it.
 * It may then be null. */
int comm_publish(struct comm *comm, int error, MPI_Comm *handle);

/* Sets the values of the predefined attributes. */
void comm_open_attributes(void);

/* Changes the bits of `*assertions` that `info` has keys for, or fails changing nothing. */
int comm_read_assertions(MPI_Info info, unsigned *assertions);

#endif
