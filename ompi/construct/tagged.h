/* The constructors in which only some processes of a communicator take part. They cannot use its
 * collectives, and talk through mailbox.h. */
#ifndef TERN_OMPI_CONSTRUCT_TAGGED_H
#define TERN_OMPI_CONSTRUCT_TAGGED_H

#include "ompi/construct/mailbox.h"

/* Those who make a communicator, or one side of an intercommunicator. */
struct members {
    struct mailbox_address address;
    /* Within the address's communicator; not referenced. Null after members_on_this_host. */
    struct group *group;
    int rank, size; /* this process's rank among them, or MPI_UNDEFINED; how many they are */
};

static inline struct members members_of(struct mailbox_address address, struct group *group)
{
    return (struct members){address, group, group_rank(group, runtime_own_process()), group->size};
}

/* The same for a user's group, which it checks. */
int members_of_handle(struct mailbox_address address, MPI_Group handle, struct members *members);

/* The processes of the address's intracommunicator that run on this host, in the order of their
 * world ranks. It makes no group, so that a process without memory still finds the others. Only for
 * members_allgather and members_swap_on_this_host. */
struct members members_on_this_host(struct mailbox_address address);

/* Gathers `each` bytes from every member, in rank order, and takes part even after an `error`. The
 * caller frees `*all` in any case. */
int members_allgather(const struct members *members, int error, const void *own, size_t each,
                      void **all);

/* The same for data of any lengths, which are joined. The caller frees `all->data` in any case. */
int members_concatenate(const struct members *members, int error, struct mail own,
                        struct mail *all);

/* Gives the others the leader's `list`, or its error. Theirs start as zeros, and they free them. */
int members_bcast(const struct members *members, int leader, int error, struct mail *list);

/* Makes the members the peers of `comm`, which may be null after an `error`. The caller frees the
 * list of them, each a struct comm_peer, in any case. */
int members_become_peers(const struct members *members, int error, struct comm *comm,
                         struct mail *list);

/* The members are those of `inter`'s local group on this host. Gives them all the `local` of the
 * remote group's members on this host, or leaves `*remote` zeroed if there are none. It takes part
 * even after an `error`. The caller frees `remote->data` in any case. */
int members_swap_on_this_host(const struct members *members, const struct comm *inter, int error,
                              struct mail local, struct mail *remote);

/* MPI_Comm_create_group, on the address's communicator. */
int tagged_create(struct mailbox_address address, MPI_Group group, MPI_Comm *made);

int tagged_check_tag(int tag);

#endif
