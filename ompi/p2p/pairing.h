/* Pairs a partitioned send with its receive.
 *
 * At initialisation the sender sends a setup message with the user's tag, which pairs the two
 * requests in the order made. It says how the buffer is cut into messages, and which tags they
 * bear: negative ones, which no setup message has. A request that is freed before it is paired
 * still counts in that order, so its pairing outlives it, for as long as the communicator lives. */
#ifndef TERN_OMPI_P2P_PAIRING_H
#define TERN_OMPI_P2P_PAIRING_H

#include "ompi/p2p/operation.h"

struct pairing_setup {
    uint64_t bytes, message_bytes;
    uint32_t messages, first_tag;
    uint32_t partitions, message_partitions;
};

/* A receiver's owner reads the first two members once the pairing is made. The rest is private. */
struct pairing {
    struct pairing_setup setup;
    struct pml_request pml;

    bool sends;
    atomic_bool made;
    struct comm *comm; /* not referenced */
    void (*when_made)(void *argument);
    void *argument;
    bool abandoned;
    struct link abandoned_link, sender_link;
};

/* Null without memory. A receiver's `setup` stands if its source is MPI_PROC_NULL. */
struct pairing *pairing_new(bool sends, struct pairing_setup setup);

/* Sends or receives the setup message, with the envelope of `operation`. */
void pairing_start(struct pairing *pairing, struct operation operation);

/* Calls `when_made`, at once or in a later progress of any thread. Until then the pairing must not
 * be freed. */
void pairing_await(struct pairing *pairing, void (*when_made)(void *), void *argument);

/* The tag of the message of that number. */
int32_t pairing_tag(const struct pairing *pairing, uint32_t index);

/* Accepts null. */
void pairing_free(struct pairing *pairing);

/* Cancels the pairings of freed receives on a communicator, or on all if that is null. */
void pairing_leave_comm(const struct comm *comm);

#endif
