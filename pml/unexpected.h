/* Messages that came before their receives, and the budget for them.
 *
 * Past the budget, whoever sends more data is told to announce its messages instead, until half
 * the budget is free again. Nothing is ever left in a transport for the budget's sake, so a later
 * message can always be matched before earlier ones.
 *
 * A tiny message takes less memory than its announcement would, so it still comes with its data.
 * Each uses one of the sender's credits, which returns when it is received. With none left, it is
 * sent synchronously, and then earns one: messages that hold all credits for long must not make
 * each later one cost a round trip. None is earned while the receiver holds many on credit. */
#ifndef TERN_PML_UNEXPECTED_H
#define TERN_PML_UNEXPECTED_H

#include "pml/engine.h"

enum { TINY_BYTES = 256, CREDITS = 256, CREDIT_BATCH = 64, MOST_HELD_ON_CREDIT = 4 * CREDITS };

/* What an envelope says, whichever packet brought it. */
struct pml_arrival {
    struct pml_peer *peer;
    size_t bytes;
    uint64_t ticket;               /* or 0 */
    uint64_t send_id;              /* of an eager message whose match is to be acknowledged */
    struct pml_transfer *transfer; /* of an announced one */
};

/* Laid out so that a short message matched by exact source and tag touches two cache lines. */
struct pml_message {
    struct pml_arrival arrival;
    size_t present; /* bytes of the payload that have come */
    union {
        char inside[16];
        char *outside;
    } payload;
    struct match_message match;
};

/* The memory that an eager message takes while it is unexpected. */
static inline size_t unexpected_cost(size_t bytes)
{
    return sizeof(struct pml_message) + bytes;
}

static inline char *unexpected_payload(struct pml_message *message)
{
    return message->arrival.bytes <= sizeof message->payload.inside ? message->payload.inside
                                                                    : message->payload.outside;
}

static inline struct pml_message *unexpected_of(struct match_message *match)
{
    return CONTAINER_OF(match, struct pml_message, match);
}

/* Queues a message with room for its payload; null without memory. */
struct pml_message *unexpected_add(struct pml *engine, const struct pml_arrival *arrival,
                                   struct match_label label);

/* For a link of the matcher's queue. */
static inline struct pml_message *unexpected_at(struct link *link)
{
    return unexpected_of(CONTAINER_OF(link, struct match_message, order));
}

/* Tells the peer to announce its messages, unless it has been told. */
COLD void unexpected_throttle(struct pml_peer *peer);

/* For the match of an eager message that has a `send_id`. */
void unexpected_acknowledge(struct pml_peer *peer, uint64_t send_id);

/* Frees a message that is out of the queue, but not its transfer. */
void unexpected_free(struct pml *engine, struct pml_message *message);

/* Removes and frees a message that will never be received. */
void unexpected_drop(struct pml *engine, struct pml_message *message);
void unexpected_drop_all(struct pml *engine);

/* Drops it, and tells its sender that it was received. */
COLD void unexpected_discard(struct pml *engine, struct pml_message *message);

/* The queued message that has a peer's ticket; or null. */
struct pml_message *unexpected_find_ticket(const struct pml_peer *peer, uint64_t ticket);

#endif
