/* The posted and unexpected queues, where a message of any protocol meets its receive.
 *
 * Unexpected messages have a budget of memory. Past it, each peer that sends more is throttled: it
 * sends by rendezvous instead, until half the budget is free again. No packet is ever left in a
 * transport for the budget's sake, so a later message can always be matched before earlier ones. */
#ifndef TERN_PML_MATCH_MATCH_H
#define TERN_PML_MATCH_MATCH_H

#include "pml/base/engine.h"
#include "pml/match/matcher.h"

/* An unexpected message. A short one that is matched by exact source and tag touches two cache
 * lines. */
struct pml_message {
    struct pml_arrival arrival;
    size_t present; /* bytes of the payload that have come */
    union {
        char inside[16];
        char *outside;
        void *state; /* of a protocol that brings no data */
    } payload;
    struct match_message match;
};

extern const struct bml_client match_client;

static inline char *match_payload(struct pml_message *message)
{
    return message->arrival.bytes <= sizeof message->payload.inside ? message->payload.inside
                                                                    : message->payload.outside;
}

/* What an unexpected message that holds these bytes counts against the budget. */
static inline size_t match_cost(size_t bytes)
{
    return sizeof(struct pml_message) + bytes;
}

/* ---- For protocols ---- */

/* All are null or false for a message that its sender has cancelled. */
struct match_outcome {
    struct pml_request *receive; /* it was posted, and is now in no queue */
    struct pml_message *message; /* there was none; the protocol is to set the payload */
    bool is_refused;             /* for want of memory, having changed nothing */
};

struct match_outcome match_arrive(const struct pml_arrival *arrival, struct pml_envelope envelope);

/* For the fast path: the oldest receive of all, if the message fits it and match_take_first can
 * take it out; or null. */
struct pml_request *match_peek_first(struct pml *engine, struct pml_envelope envelope);

static inline void match_take_first(struct pml_request *receive)
{
    list_remove(&receive->posted.order);
}

/* Fills in a matched receive's result, for a caller that knows whether the message fits. */
static ALWAYS_INLINE void match_bind_as(struct pml_request *receive,
                                        const struct pml_arrival *arrival,
                                        struct pml_envelope envelope, enum tern_status status)
{
    receive->stage = PML_RECEIVING;
    receive->peer = arrival->peer;
    receive->result =
        (struct pml_result){arrival->bytes, envelope.source, (int32_t)envelope.tag, status, false};
}

/* The same for any message. Returns how many of its bytes the buffer takes. */
static ALWAYS_INLINE size_t match_bind(struct pml_request *receive,
                                       const struct pml_arrival *arrival,
                                       struct pml_envelope envelope)
{
    size_t bytes = arrival->bytes, room = receive->data.bytes;
    match_bind_as(receive, arrival, envelope, bytes > room ? TERN_TRUNCATED : TERN_OK);
    return size_min(bytes, room);
}

/* The verdict on a packet that completed a request. With no receive posted, polling further would
 * only delay the request's owner, and copy messages to the unexpected queue. */
enum btl_verdict match_verdict_after_completion(const struct pml *engine);

/* Whether this process has throttled the peer. */
bool match_throttles(const struct bml_peer *peer);

/* ---- Posted receives ---- */

void match_post(struct pml *engine, struct pml_request *receive, struct pml_envelope bits);

/* Completes a posted receive that has no message. `peer` is to blame for an error. */
void match_unpost(struct pml *engine, struct pml_request *receive, struct bml_peer *peer,
                  struct pml_result result);

/* Oldest first, for LIST_EACH: requests by `posted.order`, and messages by `match.order`. */
const struct link *match_posted(const struct pml *engine);
const struct link *match_unexpected(const struct pml *engine);

/* ---- Unexpected messages ---- */

/* The oldest message that fits and has not been cancelled, left in its queue; or null. If `claim`,
 * its sender can no longer cancel it. */
struct pml_message *match_find(struct pml *engine, struct pml_envelope bits, bool claim);

/* Takes a claimed message out of the queue, gives it to the receive, and frees it. */
void match_receive(struct pml_request *receive, struct pml_message *message);

/* Takes a claimed message out of matching, for a later match_receive. */
void match_set_aside(struct pml_message *message);

/* The oldest of those; or null. */
struct pml_message *match_first_set_aside(const struct pml *engine);

/* Takes a message out of matching for good. A sender that waits for it can still cancel it. */
COLD void match_forget(struct pml_message *message);

/* Drops a message, and tells its sender that it was received. */
COLD void match_discard(struct pml_message *message);

/* What counts against the budget. */
size_t match_unexpected_bytes(const struct pml *engine);

#endif
