/* Posts, as the rest of the engine sees them. */
#ifndef TERN_PML_SLOTS_CLIENT_H
#define TERN_PML_SLOTS_CLIENT_H

#include "pml/base/engine.h"

extern const struct bml_client slots_client;

/* Whether some post or read could go on, with what is in shared memory now. */
bool slots_can_advance(struct pml *engine);

/* The posted receive that stands for what a pending post or read waits for; or null. */
const struct pml_request *slots_sentinel_of(const struct pml *engine,
                                            const struct pml_request *request);

/* Whether a posted receive is the sentinel of a writer. */
bool slots_awaits_reader(const struct pml_request *receive);

#endif
