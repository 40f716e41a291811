/* Messages for the constructors that only some processes of a communicator call.
 *
 * Threads may run several of these at once, and tell them apart by a tag or a string, which is more
 * than an envelope can hold. So each message also carries its whole address. A thread that receives
 * another's message leaves it in the mailbox. Messages of one address and sender keep their order.
 */
#ifndef TERN_OMPI_CONSTRUCT_MAILBOX_H
#define TERN_OMPI_CONSTRUCT_MAILBOX_H

#include "ompi/comm/comm.h"

enum mailbox_purpose {
    PURPOSE_GROUP,       /* among the members of a group, under the user's tag */
    PURPOSE_LEADERS,     /* between the leaders of two groups, under the user's tag */
    PURPOSE_NAMED_GROUP, /* the same two, under the user's string */
    PURPOSE_NAMED_LEADERS,
    PURPOSE_COMMUNICATOR, /* among all its processes, under the tag of a collective call */
};

struct mailbox_address {
    const struct comm *comm;
    enum mailbox_purpose purpose;
    int tag;
    const char *name; /* may be empty, but not null */
};

/* Data for, or from, a rank of the address's communicator; MPI_PROC_NULL for none. */
struct mail {
    int rank;
    void *data;   /* to be received: null for any length, in memory that the caller then frees */
    size_t bytes; /* to be received: the room, and then the length */
};

/* Sends one message and receives another. After an `error` it still takes part, as the other ends
 * wait: it passes the error on with its message, and touches no data. Returns the first error. */
int mailbox_exchange(const struct mailbox_address *address, int error, struct mail out,
                     struct mail *in);

/* For MPI_Finalize: frees the messages that no call wanted. */
void mailbox_close(void);

#endif
