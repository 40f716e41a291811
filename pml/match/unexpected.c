/* Unexpected messages, and their budget. */
#include "bml/memory.h"
#include "pml/base/packet.h"
#include "pml/cancel/cancel.h"
#include "pml/match/state.h"

#include <stdlib.h>

static struct pml_message *message_at(struct link *link)
{
    return CONTAINER_OF(link, struct pml_message, match.order);
}

static struct bml *bml_of(const struct pml_message *message)
{
    return message->arrival.peer->bml;
}

/* ---- The budget ---- */

static struct match_peer *match_peer_of(const struct bml_peer *peer)
{
    return peer->client_state[CLIENT_MATCH];
}

bool match_throttles(const struct bml_peer *peer)
{
    return match_peer_of(peer)->is_throttled;
}

static COLD void throttle(struct bml_peer *peer)
{
    struct match *match = match_of(peer->bml);
    if (match_throttles(peer))
        return;
    *match_peer_of(peer) = (struct match_peer){true, match->throttled};
    match->throttled = peer;
    pml_send_head(peer, WIRE_THROTTLE);
}

/* A THROTTLE may have found the transport full, and a poll goes on while the peer keeps sending. */
static COLD void throttle_urgently(struct bml_peer *peer)
{
    throttle(peer);
    bml_hurry_controls(peer);
}

static COLD void resume_all(struct bml *bml)
{
    struct match *match = match_of(bml);
    if (bml_restore_reserve(bml))
        match->budget = pml_of(bml)->settings.unexpected_budget;
    for (struct bml_peer *peer; (peer = match->throttled);) {
        match->throttled = match_peer_of(peer)->next_throttled;
        match_peer_of(peer)->is_throttled = false;
        pml_send_head(peer, WIRE_RESUME);
    }
}

/* The budget stays at least 1, or senders would stay throttled with nothing left to free. */
static void lower_budget(struct bml *bml, struct bml_peer *sender)
{
    struct match *match = match_of(bml);
    match->budget = size_min(match->budget, size_max(match->unexpected_bytes, 1));
    if (sender)
        throttle(sender);
}

size_t match_unexpected_bytes(const struct pml *engine)
{
    return match_of(&engine->bml)->unexpected_bytes;
}

/* ---- Coming and going ---- */

static size_t stored_bytes(const struct pml_arrival *arrival)
{
    return arrival->protocol->brings_data ? arrival->bytes : 0;
}

struct pml_message *match_add_unexpected(struct match *match, const struct pml_arrival *arrival,
                                         struct pml_envelope envelope)
{
    struct pml_message *message = pool_take(&match->messages);
    size_t bytes = stored_bytes(arrival);
    if (UNLIKELY(!message))
        return NULL;
    if (bytes > sizeof message->payload.inside && !(message->payload.outside = malloc(bytes))) {
        pool_give(&match->messages, message);
        return NULL;
    }
    /* Field by field: a copy of the whole would go through the stack, and stall. */
    message->arrival.peer = arrival->peer;
    message->arrival.protocol = arrival->protocol;
    message->arrival.bytes = arrival->bytes;
    message->arrival.cancel_id = arrival->cancel_id;
    message->arrival.send_id = arrival->send_id;
    matcher_add_message(&match->matcher, &message->match, envelope);
    bml_count_event(&arrival->peer->bml->arrivals);

    match->unexpected_bytes += match_cost(bytes);
    if (UNLIKELY(match->unexpected_bytes > match->budget))
        throttle_urgently(arrival->peer);
    return message;
}

static void free_message(struct match *match, struct pml_message *message)
{
    size_t bytes = stored_bytes(&message->arrival);
    if (bytes > sizeof message->payload.inside)
        free(message->payload.outside);
    pool_give(&match->messages, message);
    match->unexpected_bytes -= match_cost(bytes);
}

static void release(struct pml_message *message)
{
    struct bml *bml = bml_of(message);
    struct match *match = match_of(bml);
    matcher_remove_message(&match->matcher, &message->match);
    free_message(match, message);
    if (UNLIKELY(match->throttled) && 2 * match->unexpected_bytes < match->budget)
        resume_all(bml);
}

static NOINLINE void drop(struct pml_message *message, bool acknowledge)
{
    PML_EVENT(pml_of(bml_of(message)), dequeued, message, true);
    message->arrival.protocol->drop(message, acknowledge);
    release(message);
}

const struct link *match_unexpected(const struct pml *engine)
{
    return &match_of(&engine->bml)->matcher.unexpected;
}

struct pml_message *match_find(struct pml *engine, struct pml_envelope bits, bool claim)
{
    struct matcher *matcher = &match_of(&engine->bml)->matcher;
    for (struct match_message *found; (found = matcher_find_message(matcher, bits));) {
        struct pml_message *message = message_at(&found->order);
        const struct pml_arrival *arrival = &message->arrival;
        if (LIKELY(claim ? cancel_claim(arrival->peer, arrival->cancel_id)
                         : !cancel_was_cancelled(arrival->peer, arrival->cancel_id)))
            return message;
        drop(message, false);
    }
    return NULL;
}

void match_receive(struct pml_request *receive, struct pml_message *message)
{
    PML_EVENT(pml_of(bml_of(message)), taken, receive, message);
    message->arrival.protocol->receive(receive, message);
    release(message);
}

void match_discard(struct pml_message *message)
{
    drop(message, cancel_claim(message->arrival.peer, message->arrival.cancel_id));
}

/* ---- Out of matching ---- */

static void move_to(struct link *list, struct pml_message *message)
{
    matcher_remove_message(&match_of(bml_of(message))->matcher, &message->match);
    message->match.indexed = 0;
    list_append(list, &message->match.order);
}

void match_set_aside(struct pml_message *message)
{
    move_to(&match_of(bml_of(message))->set_aside, message);
    PML_EVENT(pml_of(bml_of(message)), dequeued, message, false);
}

struct pml_message *match_first_set_aside(const struct pml *engine)
{
    const struct link *list = &match_of(&engine->bml)->set_aside;
    return list_is_empty(list) ? NULL : message_at(list->next);
}

/* A sender that awaits an answer can now end only by cancelling, which has to find the message. */
void match_forget(struct pml_message *message)
{
    const struct pml_arrival *arrival = &message->arrival;
    if (arrival->cancel_id && arrival->send_id && arrival->send_id != WIRE_ON_CREDIT)
        move_to(&match_of(bml_of(message))->forgotten, message);
    else
        drop(message, false);
}

/* From both ends at once, as programs cancel in the order sent or in the opposite one. */
static bool withdraw_from(struct link *queue, const struct bml_peer *peer, uint64_t cancel_id)
{
    struct link *ends[] = {queue->next, queue->previous};
    for (; ends[0] != queue; ends[0] = ends[0]->next, ends[1] = ends[1]->previous)
        for (size_t i = 0; i < LENGTH_OF(ends); i++) {
            struct pml_message *message = message_at(ends[i]);
            if (message->arrival.peer == peer && message->arrival.cancel_id == cancel_id) {
                drop(message, false);
                return true;
            }
        }
    return false;
}

static bool withdraw(struct bml_peer *peer, uint64_t cancel_id)
{
    struct match *match = match_of(peer->bml);
    return withdraw_from(&match->matcher.unexpected, peer, cancel_id) ||
           withdraw_from(&match->forgotten, peer, cancel_id);
}

/* ---- As a client of the BML ---- */

static enum tern_status open_match(struct bml *bml)
{
    struct match *match = match_of(bml);
    const struct pml_settings *settings = &pml_of(bml)->settings;
    matcher_init(&match->matcher);
    list_init(&match->forgotten);
    list_init(&match->set_aside);
    pool_init(&match->messages, sizeof(struct pml_message), settings->free_list_inc);
    match->budget = settings->unexpected_budget;
    cancel_set_withdraw(pml_of(bml), withdraw);
    return TERN_OK;
}

/* The protocols have closed, and freed their own part of each message. */
static void close_match(struct bml *bml)
{
    struct match *match = match_of(bml);
    list_move_all(&match->forgotten, &match->matcher.unexpected);
    LIST_EACH (struct pml_message, message, &match->forgotten, match.order)
        free_message(match, message);
    matcher_destroy(&match->matcher);
    pool_destroy(&match->messages);
}

static void drop_all_from(struct link *queue, const struct bml_peer *peer)
{
    LIST_EACH (struct pml_message, message, queue, match.order)
        if (message->arrival.peer == peer)
            drop(message, false);
}

static void forget_peer(struct bml_peer *peer)
{
    struct match *match = match_of(peer->bml);
    drop_all_from(&match->matcher.unexpected, peer);
    drop_all_from(&match->forgotten, peer);
    for (struct bml_peer **place = &match->throttled; *place;)
        if (*place == peer)
            *place = match_peer_of(peer)->next_throttled;
        else
            place = &match_peer_of(*place)->next_throttled;
}

static bool has_posted(struct bml *bml)
{
    return !list_is_empty(match_posted(pml_of(bml)));
}

const struct bml_client match_client = {.state_bytes = sizeof(struct match),
                                        .peer_bytes = sizeof(struct match_peer),
                                        .open = open_match,
                                        .close = close_match,
                                        .holds_buffers = has_posted,
                                        .forget = forget_peer,
                                        .short_of_memory = lower_budget};
