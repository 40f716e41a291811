/* Gets processes out of numbered operations on which they disagreed: see struct pml_sequence. */
#ifndef TERN_PML_SEQUENCE_H
#define TERN_PML_SEQUENCE_H

#include "pml/engine.h"

/* For a waiter that is about to sleep, so that calls which agree pay nothing. True if it dropped a
 * message or failed a receive. */
COLD bool sequence_review(struct pml *engine);

#endif
