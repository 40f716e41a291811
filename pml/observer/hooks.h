/* Where the protocols tell the observer what happens. A hook changes nothing that they see.
 *
 * The fast paths have no hooks: while the engine is observed, every bypass limit is 0, and calls
 * that go through a pointer reach twins of them that do. A function that serves both takes
 * `observed` as an argument, which is constant where it is inlined. */
#ifndef TERN_PML_OBSERVER_HOOKS_H
#define TERN_PML_OBSERVER_HOOKS_H

#include "opal/util/spans.h"
#include "pml/request.h"

#define OBSERVE(observed, hook) (UNLIKELY(observed) ? (hook) : (void)0)

struct pml;
struct pml_arrival;
struct pml_message;

COLD void observer_send(const struct pml_request *send);
COLD void observer_depart(const struct pml_request *send, bool eager);

/* A message is queued after it arrives, unless it is matched at once. One that is dequeued but not
 * `dropped` will be taken. */
COLD void observer_arrive(const struct pml_arrival *arrival, struct match_label label);
COLD void observer_queue(const struct pml_message *message);
COLD void observer_dequeue(const struct pml_message *message, bool dropped);

/* A receive is posted or takes a message, and then matches, with `present` bytes to unpack. */
COLD void observer_post(struct pml *engine, const struct pml_request *receive);
COLD void observer_take(const struct pml_request *receive, const struct pml_message *message);
COLD void observer_match(const struct pml_request *receive, const struct pml_arrival *arrival,
                         struct match_label label, size_t present);

/* A transport may now write a range of a receive's buffer. */
COLD void observer_expose(const struct pml_request *receive, struct span range);

/* A range moves. If the engine is to unpack it, this comes first. */
COLD void observer_move(const struct pml_request *request, size_t offset, size_t bytes);

/* A rendezvous has ended, by an enum pml_protocol. Other values are ignored. */
COLD void observer_settle(const struct pml_request *request, unsigned protocol);

COLD void observer_complete(struct pml *engine, const struct pml_request *request);

/* Around a wait, without the lock. `request` is null if it is not known what is awaited. */
struct observer_wait {
    struct link link;
    const struct pml_request *request;
    const struct pml_peer *destination; /* of an awaited send */
    uint64_t began, met;
    int32_t late_sender;
    uint8_t lane;
};
COLD void observer_block(struct pml *engine, struct observer_wait *wait,
                         const struct pml_request *request);
COLD void observer_unblock(struct pml *engine, struct observer_wait *wait);

/* Unlocks, and then tells the listener if there are new events. */
COLD void observer_unlock(struct pml *engine);

#endif
