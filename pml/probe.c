#include "pml/probe.h"

#include "pml/liveness.h"
#include "pml/match/match.h"

static bool something_arrived(const void *argument)
{
    const struct pml_probe *probe = argument;
    return atomic_load_explicit(&probe->engine->bml.arrivals, memory_order_relaxed) !=
           atomic_load_explicit(&probe->arrivals, memory_order_relaxed);
}

struct pml_probe *pml_probe_of(const struct bml_waiter *waiter)
{
    return waiter->ready == something_arrived ? (void *)waiter->argument : NULL;
}

static bool has_its_message(void *argument)
{
    const struct pml_probe *probe = argument;
    pml_lock(probe->engine);
    bool found = match_find(probe->engine, probe->bits, false) != NULL;
    pml_unlock(probe->engine);
    return found;
}

static enum tern_status look(struct pml_probe *probe, struct pml_result *found,
                             struct pml_message **taken)
{
    struct pml *engine = probe->engine;
    pml_lock(engine);
    struct pml_message *message = match_find(engine, probe->bits, taken != NULL);
    atomic_store_explicit(&probe->arrivals,
                          atomic_load_explicit(&engine->bml.arrivals, memory_order_relaxed),
                          memory_order_relaxed);
    if (message)
        *found = (struct pml_result){.bytes = message->arrival.bytes,
                                     .source = message->match.envelope.source,
                                     .tag = (int32_t)message->match.envelope.tag};
    if (message && taken)
        match_set_aside(*taken = message);
    enum tern_status status = message ? TERN_OK : liveness_check_probe(probe);
    pml_unlock(engine);
    return status;
}

enum tern_status pml_probe(struct pml *engine, const struct pml_group *group,
                           struct pml_envelope bits, bool block, struct pml_result *found,
                           struct pml_message **taken)
{
    struct pml_probe probe = {engine, group, bits, .blocks = block, .checks = UINT64_MAX};
    enum tern_status status = look(&probe, found, taken);
    if (status != TERN_OK && (!block || status != TERN_PENDING)) {
        pml_poll_until(engine, has_its_message, &probe);
        bool has_news = status != TERN_PENDING || something_arrived(&probe);
        return has_news ? look(&probe, found, taken) : TERN_PENDING;
    }
    while (status == TERN_PENDING) {
        pml_wait_until(engine, something_arrived, &probe);
        status = look(&probe, found, taken);
    }
    return status;
}
