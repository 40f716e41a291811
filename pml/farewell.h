/* A death can fail a collective on some survivors only. Those may go on to the end of the job,
 * while the others wait for them in the next collective.
 *
 * So a process that has waited long for a collective's message asks its source, once, for a
 * farewell. The source sends it, behind all its messages, if it reaches the end of the job knowing
 * of a failure. From then on it counts as lost to collectives, and it discards their messages. */
#ifndef TERN_PML_FAREWELL_H
#define TERN_PML_FAREWELL_H

#include "pml/engine.h"

/* Whether a farewell ends the sends, receives and probes of this label. */
static inline bool farewell_concerns(const struct pml *engine, struct match_label pattern)
{
    return engine->sequence && engine->sequence->is_collective(pattern);
}

static inline bool farewell_is_due(const struct pml *engine)
{
    return engine->is_ending && (engine->losses || engine->has_heard_of_failure);
}

/* The peer may be null. */
COLD void farewell_ask(struct pml_peer *peer);

/* For each patrol. */
COLD void farewell_patrol(struct pml *engine);

COLD enum btl_verdict farewell_on_packet(struct pml_peer *peer, const struct wire_head *head);

#endif
