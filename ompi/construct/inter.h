/* Making an intercommunicator of two groups, of which only the leaders can reach each other yet.
 * The groups may have processes of any jobs. */
#ifndef TERN_OMPI_CONSTRUCT_INTER_H
#define TERN_OMPI_CONSTRUCT_INTER_H

#include "ompi/construct/creation.h"
#include "ompi/construct/tagged.h"

/* How the local leader reaches the remote one. It counts only at the leader. */
struct bridge {
    struct mailbox_address address;
    int remote_leader;
    /* If not null, it is called in place of mailbox_exchange on that address. */
    int (*swap)(struct bridge *bridge, int error, struct mail local, struct mail *remote);
};

/* `error` is the leader's, if it has no bridge: the other members then learn of it. */
int inter_create(const struct members *members, int leader, struct bridge *bridge, int error,
                 MPI_Comm *made);

/* All the processes of a constructor's parent. */
static inline struct members inter_members_of(const struct creation *creation)
{
    return members_of(
        (struct mailbox_address){creation->parent, PURPOSE_COMMUNICATOR, creation->tag, ""},
        creation->parent->peers);
}

int inter_check_leader(const char *which, int leader, int size);

#endif
