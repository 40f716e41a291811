/* What the constructors of communicators share.
 *
 * A constructor makes an empty communicator, tells the others its context and fills in theirs. A
 * process that has no context or memory left, or that has lost a peer, still takes every step and
 * passes its error on, so that no other is left waiting. */
#ifndef TERN_OMPI_COMM_CREATION_H
#define TERN_OMPI_COMM_CREATION_H

#include "ompi/comm/comm.h"

/* As comm_of, for calls that need one kind of communicator. */
int comm_of_intra(MPI_Comm handle, struct comm **comm);
int comm_of_inter(MPI_Comm handle, struct comm **comm);

/* The intracommunicator of the local group. */
static inline struct comm *comm_local(struct comm *comm)
{
    return comm->local ? comm->local : comm;
}

/* What this process tells the peers of a new communicator. */
static inline struct comm_peer comm_own_peer(const struct comm *comm)
{
    return (struct comm_peer){runtime.job->exchange.rank, comm->context};
}

/* A communicator with a context and the parent's error handler, and room for that many members
 * and, unless 0, remote ones, which makes it an intercommunicator. */
int comm_new(const struct comm *parent, int size, int remote_size, struct comm **comm);

/* Once the peers are filled in: gives up the room beyond the counts, finds this process's rank,
 * and fails if any member had no context to give. */
int comm_settle(struct comm *comm);

/* Ends a constructor: settles `comm` and gives out its handle, or, after an error, releases it.
 * It may then be null. */
int comm_publish(struct comm *comm, int error, MPI_Comm *handle);

/* A call of a constructor that is collective over its parent. All its steps have one tag. */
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

/* Makes the communicator as MPI_Comm_split does. An `error` of an earlier step fails it for all. */
int creation_split(const struct creation *creation, int error, int colour, int key);

/* MPI_Comm_split, with hints for the new communicator. */
int comm_split(struct comm *parent, int colour, int key, MPI_Info hints, MPI_Comm *made);

/* Sets the values of the predefined attributes. */
void comm_open_attributes(void);

/* Changes the bits of `*assertions` that `info` speaks of, or fails changing nothing. */
int comm_read_assertions(MPI_Info info, unsigned *assertions);

#endif
