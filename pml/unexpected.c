#include "pml/unexpected.h"

#include "pml/exhaustion.h"
#include "pml/farewell.h"
#include "pml/ticket.h"
#include "pml/transfer.h"

#include <stdlib.h>

static void tell_throttled(struct pml_peer *peer, bool throttled)
{
    struct wire_head packet = {WIRE_THROTTLE, throttled ? WIRE_YES : 0, 0};
    peer->throttled = throttled;
    pml_send_control(peer, &packet, sizeof packet);
}

void unexpected_throttle(struct pml_peer *peer)
{
    if (peer->throttled)
        return;
    peer->next_throttled = peer->engine->throttled;
    peer->engine->throttled = peer;
    tell_throttled(peer, true);
}

static COLD void resume_all(struct pml *engine)
{
    exhaustion_recover(engine);
    for (; engine->throttled; engine->throttled = engine->throttled->next_throttled)
        tell_throttled(engine->throttled, false);
}

NOINLINE void unexpected_acknowledge(struct pml_peer *peer, uint64_t send_id)
{
    if (send_id != WIRE_ON_CREDIT)
        pml_send_notice(peer, WIRE_DONE, 0, send_id, 0);
    if ((send_id == WIRE_ON_CREDIT ||
         (peer->throttled && peer->held_on_credit < MOST_HELD_ON_CREDIT)) &&
        ++peer->credits_owed == CREDIT_BATCH) {
        peer->credits_owed = 0;
        pml_send_control(peer, &(struct wire_head){.kind = WIRE_CREDIT}, sizeof(struct wire_head));
    }
}

static size_t stored_bytes(const struct pml_arrival *arrival)
{
    return arrival->transfer ? 0 : arrival->bytes;
}

struct pml_message *unexpected_add(struct pml *engine, const struct pml_arrival *arrival,
                                   struct match_label label)
{
    struct pml_message *message = pool_take(&engine->messages);
    size_t bytes = stored_bytes(arrival);
    if (UNLIKELY(!message))
        return NULL;
    if (bytes > sizeof message->payload.inside && !(message->payload.outside = malloc(bytes))) {
        pool_give(&engine->messages, message);
        return NULL;
    }
    /* Field by field: a copy of the whole would go through the stack, and stall. */
    message->arrival.peer = arrival->peer;
    message->arrival.bytes = arrival->bytes;
    message->arrival.ticket = arrival->ticket;
    message->arrival.send_id = arrival->send_id;
    message->arrival.transfer = arrival->transfer;
    match_add_message(&engine->matcher, &message->match, label);
    pml_count_event(&engine->arrivals);
    if (UNLIKELY(arrival->send_id == WIRE_ON_CREDIT))
        arrival->peer->held_on_credit++;

    engine->unexpected_bytes += unexpected_cost(bytes);
    if (UNLIKELY(engine->unexpected_bytes > engine->settings.unexpected_budget) &&
        !arrival->peer->throttled)
        unexpected_throttle(arrival->peer);
    return message;
}

void unexpected_free(struct pml *engine, struct pml_message *message)
{
    size_t bytes = stored_bytes(&message->arrival);
    if (UNLIKELY(message->arrival.peer->inflow.message == message))
        message->arrival.peer->inflow.message = NULL;
    if (UNLIKELY(message->arrival.send_id == WIRE_ON_CREDIT))
        message->arrival.peer->held_on_credit--;
    if (bytes > sizeof message->payload.inside)
        free(message->payload.outside);
    pool_give(&engine->messages, message);

    engine->unexpected_bytes -= unexpected_cost(bytes);
    if (UNLIKELY(engine->throttled) &&
        2 * engine->unexpected_bytes < engine->settings.unexpected_budget)
        resume_all(engine);
}

NOINLINE void unexpected_drop(struct pml *engine, struct pml_message *message)
{
    OBSERVE(engine->observed, observer_dequeue(message, true));
    match_remove_message(&engine->matcher, &message->match);
    if (message->arrival.transfer)
        transfer_free(message->arrival.transfer);
    unexpected_free(engine, message);
}

void unexpected_discard(struct pml *engine, struct pml_message *message)
{
    const struct pml_arrival *arrival = &message->arrival;
    uint64_t send_id = arrival->transfer ? arrival->transfer->send_id : arrival->send_id;
    if (ticket_redeem(arrival->peer, arrival->ticket) && send_id)
        unexpected_acknowledge(arrival->peer, send_id);
    unexpected_drop(engine, message);
}

static void drop_queue(struct pml *engine, struct link *queue)
{
    for (struct link *link = queue->next, *next; link != queue; link = next) {
        next = link->next;
        unexpected_drop(engine, unexpected_at(link));
    }
}

void unexpected_drop_all(struct pml *engine)
{
    engine->throttled = NULL;
    drop_queue(engine, &engine->matcher.unexpected);
    drop_queue(engine, &engine->abandoned);
}

/* From both ends at once, as programs cancel in the order sent or in the opposite one. */
static struct pml_message *find_ticket(struct link *queue, const struct pml_peer *peer,
                                       uint64_t ticket)
{
    struct link *ends[] = {queue->next, queue->previous};
    for (; ends[0] != queue; ends[0] = ends[0]->next, ends[1] = ends[1]->previous)
        for (size_t i = 0; i < LENGTH_OF(ends); i++) {
            struct pml_message *message = unexpected_at(ends[i]);
            if (message->arrival.peer == peer && message->arrival.ticket == ticket)
                return message;
        }
    return NULL;
}

struct pml_message *unexpected_find_ticket(const struct pml_peer *peer, uint64_t ticket)
{
    struct pml_message *message = find_ticket(&peer->engine->matcher.unexpected, peer, ticket);
    return message ? message : find_ticket(&peer->engine->abandoned, peer, ticket);
}

/* A sender that awaits an answer can only end by cancelling, which has to find the message. A
 * collective's cannot cancel. */
static void abandon(struct pml *engine, struct pml_message *message)
{
    if (farewell_concerns(engine, message->match.label)) {
        unexpected_discard(engine, message);
        return;
    }
    const struct pml_arrival *arrival = &message->arrival;
    bool awaits = arrival->transfer || (arrival->send_id && arrival->send_id != WIRE_ON_CREDIT);
    if (!arrival->ticket || !awaits) {
        unexpected_drop(engine, message);
        return;
    }
    match_remove_message(&engine->matcher, &message->match);
    message->match.indexed = 0;
    list_append(&engine->abandoned, &message->match.order);
}

void pml_forget_context(struct pml *engine, uint32_t context)
{
    struct match_label any = {context, MATCH_ANY, MATCH_ANY};
    pml_lock(engine);
    for (struct match_message *match; (match = match_find_message(&engine->matcher, any));)
        abandon(engine, unexpected_of(match));
    pml_unlock(engine);
}

void pml_sweep_unexpected(struct pml *engine,
                          enum pml_fate (*judge)(struct match_label, const void *),
                          const void *argument)
{
    const struct link *queue = &engine->matcher.unexpected;
    pml_lock(engine);
    for (struct link *link = queue->next, *next; link != queue; link = next) {
        next = link->next;
        enum pml_fate fate = judge(unexpected_at(link)->match.label, argument);
        if (fate == PML_FORGET)
            abandon(engine, unexpected_at(link));
        else if (fate == PML_DISCARD)
            unexpected_discard(engine, unexpected_at(link));
    }
    pml_unlock(engine);
}
