#include "pml/farewell.h"

#include "pml/patrol.h"
#include "pml/unexpected.h"

#include <stdio.h>

void pml_begin_ending(struct pml *engine)
{
    pml_lock(engine);
    engine->is_ending = true;
    pml_unlock(engine);
}

bool pml_knows_of_failure(struct pml *engine)
{
    pml_lock(engine);
    bool knows = engine->losses || engine->has_heard_of_failure;
    pml_unlock(engine);
    return knows;
}

void farewell_ask(struct pml_peer *peer)
{
    if (!peer || !peer->usable || peer->was_asked_farewell)
        return;
    peer->was_asked_farewell = true;
    pml_send_control(peer, &(struct wire_head){.kind = WIRE_FAREWELL}, sizeof(struct wire_head));
}

static void answer(struct pml_peer *peer)
{
    if (!peer->wants_farewell || peer->has_farewell || !peer->usable)
        return;
    peer->has_farewell = true;
    pml_queue_control(peer, &(struct wire_head){WIRE_FAREWELL, WIRE_YES, 0},
                      sizeof(struct wire_head));
}

/* Those who only send to this process never ask, so their messages stand for the question. */
void farewell_patrol(struct pml *engine)
{
    if (!farewell_is_due(engine))
        return;
    const struct link *queue = &engine->matcher.unexpected;
    for (struct link *link = queue->next, *next; link != queue; link = next) {
        next = link->next;
        struct pml_message *message = unexpected_at(link);
        if (farewell_concerns(engine, message->match.label)) {
            message->arrival.peer->wants_farewell = true;
            unexpected_discard(engine, message);
        }
    }
    for (struct pml_peer *peer = engine->first_peer; peer; peer = peer->next)
        answer(peer);
}

NOINLINE enum btl_verdict farewell_on_packet(struct pml_peer *peer, const struct wire_head *head)
{
    struct pml *engine = peer->engine;
    if (!(head->flags & WIRE_YES)) {
        peer->wants_farewell = true;
        if (farewell_is_due(engine))
            answer(peer);
    } else {
        peer->status = TERN_UNREACHABLE;
        snprintf(peer->failure, sizeof peer->failure,
                 "%s has gone on to MPI_Finalize after a failure",
                 bml_name_of(&engine->bml, peer->process).text);
        engine->losses++;
        pml_update_bypass(peer);
        patrol_sweep(engine);
    }
    return BTL_TAKEN;
}
