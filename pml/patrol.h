/* Nothing waits for ever for a peer that is gone. Once a second, each peer that some operation
 * waits for is pointed out to its transport, which looks for its death or the loss of the link.
 * A receive or probe then fails if a lost peer is its source, or may be. */
#ifndef TERN_PML_PATROL_H
#define TERN_PML_PATROL_H

#include "opal/sys/clock.h"
#include "pml/engine.h"

/* Needs no lock. */
static inline bool patrol_is_due(const struct pml *engine)
{
    return clock_coarse_nanoseconds() >=
           atomic_load_explicit(&engine->next_patrol, memory_order_relaxed);
}

/* It may let go of the lock for a while. */
COLD void patrol(struct pml *engine);

/* Has its transport look for the loss of a peer, which may be null. */
void patrol_watch(struct pml_peer *peer);

/* For a probe that found nothing: it is in no queue, so it reports itself after each patrol. */
COLD void patrol_for_probe(struct pml *engine, const struct pml_group *group,
                           struct match_label pattern);

/* A peer that the pattern names, or may name, and from which no such message can come; or null. */
COLD struct pml_peer *patrol_find_lost(struct pml *engine, const struct pml_group *group,
                                       struct match_label pattern);

/* Fails a receive that was just posted, if it depends on a lost peer and a poll brings nothing. */
COLD void patrol_check_receive(struct pml *engine, struct pml_request *request);

/* Fails all that depend on one, and has probes look again. */
COLD void patrol_sweep(struct pml *engine);

#endif
