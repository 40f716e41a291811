/* How a wait for any source of a large group learns of a death, without a connection to each.
 *
 * The first rank to wait so asks the whole job to help. From then on each rank watches its
 * neighbours, the ranks 1, 2, 4... after it, and tells them of each rank that it loses or hears
 * of. That costs log P connections a rank, and only in jobs that wait so. A rank passes the word
 * on while it is inside MPI, as all others must be for the wait to be a hang.
 *
 * The word makes a rank a suspect and no more: whoever waits for it connects, and sees for itself.
 */
#ifndef TERN_PML_SUSPECTS_H
#define TERN_PML_SUSPECTS_H

#include "pml/engine.h"

/* Starts to help, and has the neighbours start. */
COLD void suspects_join(struct pml *engine);

/* For each patrol. */
COLD void suspects_patrol(struct pml *engine);

COLD enum btl_verdict suspects_on_packet(struct pml_peer *peer, const struct wire_suspect *packet);

static inline bool suspects_include(const struct pml *engine, uint32_t process)
{
    return engine->suspects && engine->suspects[process];
}

#endif
