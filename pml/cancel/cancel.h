/* Cancelling a send whose envelope has left.
 *
 * Both ends number the cancellable messages from one process to another, from 1: that is a
 * message's cancel id. Where the two share memory, the receiver's match and the sender's cancel
 * race for the message's cancel slot, so the sender needs no help: see slot.c. Otherwise the sender
 * asks, and so it does if the slot has been reused. The receiver's progress thread answers if the
 * receiver is outside MPI. */
#ifndef TERN_PML_CANCEL_CANCEL_H
#define TERN_PML_CANCEL_CANCEL_H

#include "pml/base/engine.h"

extern const struct bml_client cancel_client;

/* ---- At the sender ---- */

/* For a message that is being committed with WIRE_CANCELLABLE. */
uint64_t cancel_next_id(struct bml_peer *peer);

/* cancel_next_id may pause the peer's bypass. Each send then has to ask this at its turn, and false
 * means that it is blocked. */
COLD bool cancel_admits(const struct pml_request *send);

/* As pml_cancel, for any send. With `by_asking` the request travels behind the message, so that a
 * receive which is posted gets the message first. */
bool cancel_send(struct pml_request *send, bool by_asking);

/* Asks to cancel the cancellable sends in flight: those that `picks` picks, or all if that is null.
 * False once there are none. */
bool cancel_active_sends(struct pml *engine, bool (*picks)(const struct pml_request *));

/* ---- At the receiver. An id of 0 stands for a message that cannot be cancelled ---- */

/* Registers the function that drops the unexpected message with an id, and is false if there is
 * none. */
void cancel_set_withdraw(struct pml *engine, bool (*withdraw)(struct bml_peer *, uint64_t id));

/* The id of the message that is arriving with these flags. Once the message has been taken in, and
 * cannot be offered again, it is to be counted. */
uint64_t cancel_id_of_arrival(const struct bml_peer *peer, uint8_t flags);
void cancel_count_arrival(struct bml_peer *peer, uint64_t id);

/* At the match: claims the message for a receive. False if the sender has cancelled it. */
bool cancel_claim(struct bml_peer *peer, uint64_t id);

/* Its usual case, which calls nothing. False means only that nothing has been decided. */
bool cancel_claim_quickly(const struct bml_peer *peer, uint64_t id);

/* Decides nothing. */
bool cancel_was_cancelled(const struct bml_peer *peer, uint64_t id);

#endif
