/* Cancelling receives and sends. */
#include "bml/devices.h"
#include "opal/sys/barrier.h"
#include "opal/sys/clock.h"
#include "pml/send.h"
#include "pml/ticket.h"
#include "pml/unexpected.h"

#include <sched.h>

static bool swap(_Atomic uint64_t *word, uint64_t *seen, uint64_t value)
{
    return atomic_compare_exchange_strong(word, seen, value);
}

/* ---- At the destination ---- */

/* True if the message was still waiting for a receive. */
static bool withdraw(struct pml_peer *peer, uint64_t ticket)
{
    struct pml_message *message = unexpected_find_ticket(peer, ticket);
    if (message)
        unexpected_drop(peer->engine, message);
    /* Only now may the word forget that this ticket was cancelled. */
    if (ticket_is_cancelled(peer, ticket))
        atomic_store_explicit(ticket_word(&peer->route.endpoint->incoming, ticket), ticket << 1,
                              memory_order_relaxed);
    return message != NULL;
}

NOINLINE bool ticket_redeem_slowly(struct pml_peer *peer, uint64_t ticket)
{
    const struct btl_words *words = &peer->route.endpoint->incoming;
    _Atomic uint64_t *word = ticket_word(words, ticket), *rivalry = &words->at[WORD_RIVALRY];
    if (peer->engine->joined_barriers && atomic_load(rivalry) == UNDECIDED)
        swap(rivalry, &(uint64_t){UNDECIDED}, RECEIVER_ALONE);
    for (;;) {
        uint64_t seen = atomic_load_explicit(word, memory_order_relaxed);
        if (seen >= ticket << 1)
            return seen != (ticket << 1 | TICKET_CANCELLED);
        if (seen & TICKET_CANCELLED && seen >> 1)
            withdraw(peer, seen >> 1);
        if (swap(word, &seen, ticket << 1))
            return true;
    }
}

enum btl_verdict cancel_on_request(struct pml_peer *peer, const struct wire_notice *notice)
{
    if (notice->ticket == 0 || notice->ticket > peer->tickets_received)
        return pml_reject(peer, "a cancellation of no message");
    bool found = withdraw(peer, notice->ticket);
    if (notice->send_id) {
        pml_send_notice(peer, WIRE_CANCEL_ANSWER, found ? WIRE_YES : 0, notice->send_id, 0);
    } else if (peer->inflow.remaining && peer->inflow.ticket == notice->ticket) {
        /* The sender stopped in the middle of it. */
        if (peer->inflow.request || peer->inflow.message)
            return pml_reject(peer, "a cancellation of a message that was matched");
        peer->inflow.remaining = 0;
    }
    return BTL_TAKEN;
}

/* ---- At the source ---- */

enum decision { CANCELLED, TOO_LATE, MUST_ASK };

/* Ends the receiver's plain stores. False if that cannot be made sure of. */
static bool contest(const struct btl_words *words)
{
    if (atomic_exchange(&words->at[WORD_RIVALRY], CONTESTED) == UNDECIDED)
        return true;
    if (!barrier_force())
        return false;
    /* The receiver may have died just there. */
    for (uint64_t deadline = clock_nanoseconds() + SECOND; atomic_load(&words->at[WORD_REDEEMING]);
         sched_yield())
        if (clock_nanoseconds() > deadline)
            return false;
    return true;
}

static enum decision cancel_ticket(struct pml_peer *peer, uint64_t ticket)
{
    const struct btl_words *words = &peer->route.endpoint->outgoing;
    if (words->count && !peer->contests_tickets)
        peer->contests_tickets = contest(words);
    if (!peer->contests_tickets)
        return MUST_ASK;
    _Atomic uint64_t *word = ticket_word(words, ticket);
    uint64_t seen = atomic_load_explicit(word, memory_order_relaxed);
    while (seen < ticket << 1 && !(seen & TICKET_CANCELLED))
        if (swap(word, &seen, ticket << 1 | TICKET_CANCELLED))
            return CANCELLED;
    return seen == ticket << 1 ? TOO_LATE : MUST_ASK;
}

static void stop_cancelled(struct pml_request *request)
{
    if (request->stage != PML_SENT)
        bml_withdraw(&request->send.work);
    request->result.cancelled = true;
    request->stage = PML_SENT;
    request->awaited = 0;
    send_settle(request);
}

enum btl_verdict cancel_on_answer(struct pml_peer *peer, const struct wire_notice *notice)
{
    struct pml_request *request = send_find(peer, notice->send_id, AWAITS_CANCEL_ANSWER);
    if (!request)
        return pml_reject(peer, "an answer to no cancellation");
    if (notice->head.flags & WIRE_YES && request->awaited & AWAITS_DONE &&
        (request->send.puts || request->send.chunks))
        return pml_reject(peer, "a cancellation of a message that it is receiving");
    request->awaited &= ~AWAITS_CANCEL_ANSWER;
    if (notice->head.flags & WIRE_YES)
        stop_cancelled(request);
    else
        send_settle(request);
    return BTL_TAKEN;
}

/* Makes a request that is done pending again. */
static void reopen(struct pml_request *request)
{
    if (!pml_is_done(request))
        return;
    if (request->callback)
        list_remove(&request->finished);
    atomic_store_explicit(&request->done, false, memory_order_relaxed);
}

static bool cancel_sent(struct pml *engine, struct pml_request *request, bool only_by_asking)
{
    struct pml_peer *peer = request->peer;
    uint64_t ticket = request->send.ticket;
    if (!ticket || !peer->usable)
        return false;
    request->send.ticket = 0; /* a second attempt would find nothing new */

    enum decision decision = only_by_asking ? MUST_ASK : cancel_ticket(peer, ticket);
    if (decision == CANCELLED) {
        reopen(request);
        stop_cancelled(request);
        pml_send_notice(peer, WIRE_CANCEL, 0, 0, ticket);
    } else if (decision == MUST_ASK &&
               (request->send.id || (request->send.id = ids_add(&engine->sends, request)))) {
        reopen(request);
        request->awaited |= AWAITS_CANCEL_ANSWER;
        struct wire_notice question = {
            .head.kind = WIRE_CANCEL, .send_id = request->send.id, .ticket = ticket};
        pml_queue_control(peer, &question, sizeof question);
    } else {
        return false;
    }
    return true;
}

bool pml_cancel(struct pml *engine, struct pml_request *request)
{
    bool hopeful = true;
    pml_lock(engine);
    switch (request->stage) {
    case PML_POSTED:
    case PML_OVERDUE:
        match_remove_receive(&engine->matcher, &request->posted);
        request->stage = PML_RECEIVING;
        request->result = (struct pml_result){.cancelled = true};
        pml_complete(engine, request);
        break;
    case PML_QUEUED:
        stop_cancelled(request);
        break;
    case PML_STREAMING:
    case PML_SENT:
        hopeful = cancel_sent(engine, request, false);
        break;
    case PML_EXTERNAL:
    case PML_RECEIVING:
        hopeful = false;
        break;
    }
    pml_unlock(engine);
    return hopeful;
}

/* A question travels behind its message, so a receive that is posted gets the message first. */
void pml_resolve_sends(struct pml *engine)
{
    for (bool pending = true; pending;) {
        pml_lock(engine);
        engine->is_leaving = true;
        pending = !list_is_empty(&engine->bml.backlog);
        for (uint32_t i = 0; i < engine->sends.capacity; i++) {
            struct pml_request *request = engine->sends.slots[i].item;
            if (request && request->mode & PML_CANCELLABLE) {
                cancel_sent(engine, request, true);
                pending = true;
            }
        }
        pml_unlock(engine);
        if (!pml_drain(engine, NULL, NULL) && pending)
            sched_yield();
    }
    pml_lock(engine);
    bml_let_go_of_devices(&engine->bml);
    pml_unlock(engine);
}
