/* For an owner whose users come and go while the engine stays open, as MPI's sessions do. */
#ifndef TERN_PML_RUNTIME_USERS_H
#define TERN_PML_RUNTIME_USERS_H

#include "pml/pml.h"

/* From now on it is as if pml_open had been told `threaded`. No other thread of the program's may
 * be in the engine, but the background threads may. */
void pml_admit_threads(struct pml *engine);

/* As pml_resolve_sends, for the sends of one user that ends. `is_ending` picks them, under the
 * engine's lock. */
void pml_withdraw_sends(struct pml *engine, bool (*is_ending)(const struct pml_request *));

/* Cancels that user's receives that are still posted, once no message can come for them. */
void pml_withdraw_receives(struct pml *engine, bool (*is_ending)(const struct pml_request *));

#endif
