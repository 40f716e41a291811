#include "pml/collectives.h"

#include "bml/failure.h"
#include "bml/process.h"
#include "pml/base/packet.h"
#include "pml/liveness.h"
#include "pml/match/match.h"

struct collectives {
    const struct pml_sequence *sequence; /* or null */
    bool is_ending;
};

struct collectives_peer {
    bool was_asked, wants_farewell, has_farewell;
};

static struct collectives *collectives_of(const struct pml *engine)
{
    return engine->bml.client_state[CLIENT_COLLECTIVES];
}

static struct collectives_peer *state_of(const struct bml_peer *peer)
{
    return peer->client_state[CLIENT_COLLECTIVES];
}

void pml_set_sequence(struct pml *engine, const struct pml_sequence *sequence)
{
    collectives_of(engine)->sequence = sequence;
}

const struct pml_sequence *collectives_sequence(const struct pml *engine)
{
    return collectives_of(engine)->sequence;
}

bool collectives_include(const struct pml *engine, struct pml_envelope envelope)
{
    const struct pml_sequence *sequence = collectives_of(engine)->sequence;
    return sequence && sequence->is_collective(envelope);
}

/* ---- Calls that disagree ---- */

/* Any source's may hold up the process that this one waits for. True if there were any. */
static bool discard_earlier(struct pml *engine, struct pml_envelope bits)
{
    const struct pml_sequence *sequence = collectives_of(engine)->sequence;
    struct pml_envelope any = {bits.context, MATCH_ANY, MATCH_ANY};
    bool acted = false;
    for (struct pml_message *oldest; (oldest = match_find(engine, any, false)) &&
                                     sequence->compare(oldest->match.envelope.tag, bits.tag) < 0;
         acted = true)
        match_discard(oldest);
    return acted;
}

/* True if it discarded a message or failed the receive. */
static bool review(struct pml *engine, struct pml_request *receive)
{
    const struct pml_sequence *sequence = collectives_of(engine)->sequence;
    struct pml_envelope bits = match_plain_bits(receive->posted.bits),
                        any_tag = {bits.context, bits.source, MATCH_ANY};
    if (!sequence->includes(bits))
        return false;
    bool acted = discard_earlier(engine, bits);
    for (struct pml_message *oldest; (oldest = match_find(engine, any_tag, false)); acted = true) {
        int order = sequence->compare(oldest->match.envelope.tag, bits.tag);
        if (order > 0)
            match_unpost(
                engine, receive, oldest->arrival.peer,
                (struct pml_result){0, bits.source, (int32_t)bits.tag, TERN_SENDER_FAILED, false});
        if (order >= 0)
            return acted || order > 0;
        match_discard(oldest);
    }
    return acted;
}

/* This is done only before a sleep, so that calls which agree pay nothing. */
static uint64_t before_sleep(struct bml *bml, uint64_t idle_since)
{
    (void)idle_since;
    struct pml *engine = pml_of(bml);
    if (!collectives_of(engine)->sequence || list_is_empty(match_unexpected(engine)))
        return UINT64_MAX;
    const struct link *posted = match_posted(engine), *link = posted->previous;
    for (int i = 0; i < RECEIVES_REVIEWED && link != posted; i++, link = link->previous)
        if (review(engine, CONTAINER_OF(link, struct pml_request, posted.order)))
            return 0;
    return UINT64_MAX;
}

/* ---- Farewells ---- */

bool pml_knows_of_failure(struct pml *engine)
{
    pml_lock(engine);
    bool knows = pml_has_met_failure(engine);
    pml_unlock(engine);
    return knows;
}

void pml_begin_ending(struct pml *engine)
{
    pml_lock(engine);
    collectives_of(engine)->is_ending = true;
    pml_unlock(engine);
}

bool collectives_says_farewell(const struct pml *engine)
{
    return collectives_of(engine)->is_ending && pml_has_met_failure(engine);
}

void collectives_request_farewell(struct bml_peer *peer)
{
    if (!bml_is_connected(peer) || state_of(peer)->was_asked)
        return;
    state_of(peer)->was_asked = true;
    pml_send_head(peer, WIRE_FAREWELL_REQUEST);
}

static void answer(struct bml_peer *peer)
{
    struct collectives_peer *state = state_of(peer);
    if (!state->wants_farewell || state->has_farewell || !bml_is_connected(peer))
        return;
    state->has_farewell = true;
    bml_queue_control(peer, &(struct wire_head){.kind = WIRE_FAREWELL}, sizeof(struct wire_head));
}

/* A peer that only sends to this process never asks, so its messages stand for the request. */
static void say_farewells(struct bml *bml)
{
    struct pml *engine = pml_of(bml);
    if (!collectives_says_farewell(engine))
        return;
    LIST_EACH (struct pml_message, message, match_unexpected(engine), match.order)
        if (collectives_include(engine, message->match.envelope)) {
            state_of(message->arrival.peer)->wants_farewell = true;
            match_discard(message);
        }
    for (struct bml_peer *peer = bml->processes.first_peer; peer; peer = peer->next)
        answer(peer);
}

static enum btl_verdict on_request(struct bml_peer *peer, const void *packet, size_t bytes)
{
    (void)packet, (void)bytes;
    state_of(peer)->wants_farewell = true;
    if (collectives_says_farewell(pml_of(peer->bml)))
        answer(peer);
    return BTL_TAKEN;
}

static enum btl_verdict on_farewell(struct bml_peer *peer, const void *packet, size_t bytes)
{
    (void)packet, (void)bytes;
    bml_set_error(peer, TERN_UNREACHABLE, "%s has gone on to MPI_Finalize after a failure",
                  bml_name_of(peer->bml, peer->process).text);
    liveness_sweep(pml_of(peer->bml));
    return BTL_TAKEN;
}

static const struct bml_handler handlers[] = {
    {WIRE_FAREWELL_REQUEST, sizeof(struct wire_head), on_request},
    {WIRE_FAREWELL, sizeof(struct wire_head), on_farewell},
};

const struct bml_client collectives_client = {.state_bytes = sizeof(struct collectives),
                                              .peer_bytes = sizeof(struct collectives_peer),
                                              .handlers = handlers,
                                              .handler_count = LENGTH_OF(handlers),
                                              .before_sleep = before_sleep,
                                              .check_liveness = say_farewells};
