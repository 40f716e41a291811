#ifndef TERN_PML_OBSERVER_H
#define TERN_PML_OBSERVER_H

#include "pml/engine.h"

extern const struct param_table observer_params;

/* Once the transports are open, and before they close. */
enum tern_status observer_open(struct pml *engine);
void observer_close(struct pml *engine);

#endif
