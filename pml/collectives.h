/* Getting processes out of collective operations that can never finish, for two reasons.
 *
 * They may have disagreed on the order of their calls: see struct pml_sequence.
 *
 * Or a death may have failed a collective on some survivors only. Those go on to MPI_Finalize,
 * while the others wait for them in the next collective. So a process that has waited long for a
 * collective's message asks its source, once, for a farewell. The source sends it, behind all its
 * messages, if it reaches MPI_Finalize knowing of a failure. From then on it counts as lost to
 * collectives, and it discards their messages. */
#ifndef TERN_PML_COLLECTIVES_H
#define TERN_PML_COLLECTIVES_H

#include "pml/pml.h"

extern const struct bml_client collectives_client;

/* The receives of a call that blocks are the last to have been posted. */
enum { RECEIVES_REVIEWED = 16 };

/* Null if the owner has set none. */
const struct pml_sequence *collectives_sequence(const struct pml *engine);

/* Whether sends, receives and probes with this envelope are a collective's, and end at a farewell.
 */
bool collectives_include(const struct pml *engine, struct pml_envelope envelope);

/* Does nothing unless the peer is connected. */
COLD void collectives_request_farewell(struct bml_peer *peer);

/* Whether this process now answers such requests. */
bool collectives_says_farewell(const struct pml *engine);

#endif
