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

static bool has_withdrawn(const struct pml *engine)
{
    return engine->is_ending && (engine->losses || engine->has_heard_of_failure);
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
    if (!peer->wants_farewell || !peer->usable)
        return;
    peer->wants_farewell = false;
    pml_queue_control(peer, &(struct wire_head){WIRE_FAREWELL, WIRE_YES, 0},
                      sizeof(struct wire_head));
}

void farewell_patrol(struct pml *engine)
{
    if (!has_withdrawn(engine))
        return;
    for (struct pml_peer *peer = engine->first_peer; peer; peer = peer->next)
        answer(peer);
    const struct link *queue = &engine->matcher.unexpected;
    for (struct link *link = queue->next, *next; link != queue; link = next) {
        next = link->next;
        struct pml_message *message = unexpected_at(link);
        if (farewell_concerns(engine, message->match.label))
            unexpected_discard(engine, message);
    }
}

NOINLINE enum btl_verdict farewell_on_packet(struct pml_peer *peer, const struct wire_head *head)
{
    struct pml *engine = peer->engine;
    if (!(head->flags & WIRE_YES)) {
        peer->wants_farewell = true;
        if (has_withdrawn(engine))
            answer(peer);
    } else if (!peer->was_asked_farewell) {
        return pml_reject(peer, "an answer to no question");
    } else {
        peer->status = TERN_UNREACHABLE;
        snprintf(peer->failure, sizeof peer->failure,
                 "%s has gone on to MPI_Finalize after a failure",
                 bml_name_of(&engine->bml, peer->process).text);
        engine->losses++;
        patrol_sweep(engine);
    }
    return BTL_TAKEN;
}
