/* Completion callbacks: see pml_when_done. */
#ifndef TERN_PML_CALLBACKS_H
#define TERN_PML_CALLBACKS_H

#include "pml/engine.h"

/* Runs those that are due, letting go of the lock for each. */
void callbacks_run(struct pml *engine);

#endif
