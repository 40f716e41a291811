/* What the constructors that are collective over their parent share.
 *
 * A constructor makes an empty communicator, tells the others its context and learns theirs. A
 * process that has no context or memory left, or that has lost a peer, still takes every step and
 * passes its error on, so that no other is left waiting. The exception is MPI_Comm_idup without
 * memory: it may not block and cannot record its steps, so it fails at once. */
#ifndef TERN_OMPI_CONSTRUCT_CREATION_H
#define TERN_OMPI_CONSTRUCT_CREATION_H

#include "ompi/comm/assembly.h"

/* One call of a constructor. All its steps have one tag. */
struct creation {
    struct comm *parent;
    int tag;
    unsigned assertions; /* for the new communicator */
    MPI_Comm *made;
};

/* Comes before any other check, so that a call that is refused is counted. */
int creation_begin(struct creation *creation, MPI_Comm parent, MPI_Info hints, MPI_Comm *made);

/* The same for a constructor that cannot take an intercommunicator. */
int creation_begin_intra(struct creation *creation, MPI_Comm parent, MPI_Info hints,
                         MPI_Comm *made);

/* Makes the communicator of a group that lies within the parent's local one, in logarithmic time.
 * Processes may give disjoint groups. One that gives null, or a group that it is not in, gets
 * MPI_COMM_NULL. An intercommunicator's groups must be given whole. An `error` of an earlier step
 * fails the call in all processes. */
int creation_from_group(const struct creation *creation, int error, struct group *group);

/* Fails unless all the group's members are peers of `comm`. */
int creation_check_subset(const struct group *group, const struct comm *comm);

/* MPI_Comm_dup, but with no attributes, hints or topology, for the library's own use. */
int comm_private_copy(struct comm *parent, MPI_Comm *made);

/* ---- The first and last step of a constructor that has steps of its own in between ---- */

/* A communicator of the parent's kind. With a local `group`, its remote one is the parent's. */
int creation_new_comm(const struct creation *creation, struct group *group, struct comm **comm);

/* Publishes `comm`. If it was given no peers, the result is MPI_COMM_NULL. */
int creation_end(const struct creation *creation, int error, struct comm *comm);

#endif
