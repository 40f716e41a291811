#include "pml/suspects.h"

#include "pml/patrol.h"

#include <stdlib.h>

/* In a packet, for the word to start helping. */
static const uint32_t NOBODY = UINT32_MAX;

static struct pml_peer *neighbour_at(struct pml *engine, uint64_t distance)
{
    const struct exchange *job = engine->host.exchange;
    return pml_connect(engine, (uint32_t)((job->rank + distance) % job->size));
}

static void tell_neighbours(struct pml *engine, uint32_t process)
{
    const struct wire_suspect packet = {{.kind = WIRE_SUSPECT}, process};
    for (uint64_t distance = 1; distance < engine->host.exchange->size; distance *= 2) {
        struct pml_peer *neighbour = neighbour_at(engine, distance);
        if (neighbour)
            pml_send_control(neighbour, &packet, sizeof packet);
    }
}

/* Once this rank is leaving, its neighbours may be gone for the best of reasons. */
static bool is_helping(const struct pml *engine)
{
    return engine->suspects && !engine->is_leaving;
}

static void suspect(struct pml *engine, uint32_t process)
{
    if (!is_helping(engine) || engine->suspects[process])
        return;
    engine->suspects[process] = true;
    tell_neighbours(engine, process);
}

NOINLINE void suspects_join(struct pml *engine)
{
    if (engine->suspects || engine->is_leaving)
        return;
    engine->suspects = calloc(engine->host.exchange->size, sizeof *engine->suspects);
    if (engine->suspects)
        tell_neighbours(engine, NOBODY);
}

void suspects_patrol(struct pml *engine)
{
    if (!is_helping(engine))
        return;
    for (uint64_t distance = 1; distance < engine->host.exchange->size; distance *= 2)
        patrol_watch(neighbour_at(engine, distance));
    for (const struct pml_peer *peer = engine->first_peer; peer; peer = peer->next)
        if (peer->is_abandoned)
            suspect(engine, peer->process);
}

NOINLINE enum btl_verdict suspects_on_packet(struct pml_peer *peer,
                                             const struct wire_suspect *packet)
{
    uint32_t process = packet->process;
    if (process != NOBODY && process >= peer->engine->host.exchange->size)
        return pml_reject(peer, "word of a rank that the job does not have");
    suspects_join(peer->engine);
    if (process != NOBODY)
        suspect(peer->engine, process);
    return BTL_TAKEN;
}
