#ifndef TERN_PML_HANGS_H
#define TERN_PML_HANGS_H

#include "pml/engine.h"

extern const struct param_table hangs_params;

/* Once the transports are open, and before they close. */
enum tern_status hangs_open(struct pml *engine);
void hangs_close(struct pml *engine);

#endif
