/* The constructors in which only some processes of a communicator take part. They cannot use its
 * collectives, and talk through mailbox.h. */
#ifndef TERN_OMPI_COMM_TAGGED_H
#define TERN_OMPI_COMM_TAGGED_H

#include "ompi/comm/mailbox.h"

/* Those who make a communicator, or one side of an intercommunicator. */
struct members {
    struct mailbox_address address;
    int *ranks;     /* theirs in the address's communicator; null if they are all of it */
    int size, rank; /* `rank` is this process's among them, or MPI_UNDEFINED */
};

/* After success, the caller frees `members->ranks`. */
int members_of_group(struct members *members, struct mailbox_address address, MPI_Group handle);

/* MPI_Comm_create_group, on the address's communicator. */
int tagged_create(struct mailbox_address address, MPI_Group group, MPI_Comm *made);

/* How the local leader reaches the remote one. It counts only at the leader. */
struct bridge {
    struct mailbox_address address;
    int remote_leader;
};

/* `error` is the leader's, if it found its arguments bad: the other members then learn of it. */
int tagged_create_inter(const struct members *members, int leader, struct bridge bridge, int error,
                        MPI_Comm *made);

int tagged_check_leader(const char *which, int leader, int size);

#endif
