/* Running out of memory. The engine holds some address space in reserve. When an allocation fails,
 * it lets that go, so that what is in flight still fits, and lowers the budget for unexpected data
 * to what it holds, which slows the senders. If even so a peer's packet cannot be taken in, and
 * nothing else moves for some seconds, the peer fails with an error that says why. */
#ifndef TERN_PML_EXHAUSTION_H
#define TERN_PML_EXHAUSTION_H

#include "pml/engine.h"

/* Once the settings are read. */
void exhaustion_open(struct pml *engine);
void exhaustion_close(struct pml *engine);

/* After a failed allocation. True if there was a reserve, so that it is worth trying again. */
COLD bool exhaustion_relieve(struct pml *engine);

/* When senders are let go on: takes the reserve and the full budget back, if the system can. */
COLD void exhaustion_recover(struct pml *engine);

/* The verdict on a packet that could not be taken in. */
COLD enum btl_verdict exhaustion_refuse(struct pml *engine, uint32_t process);

/* The transports' `short_of_memory`. */
void exhaustion_in_transport(struct btl_host *host, uint32_t process);

#endif
