/* Giving up on a peer. What is under way with it then fails, but no request completes until the
 * peer can no longer touch its buffer. */
#ifndef TERN_PML_FAILURE_H
#define TERN_PML_FAILURE_H

#include "pml/engine.h"

/* The transports' `lost`. */
void failure_on_lost(struct btl_host *host, uint32_t process, const char *reason);

/* This process has no memory for `what`, which concerns the peer. */
COLD void failure_of_memory(struct pml_peer *peer, const char *what);

/* The peer has closed a gate: see gate.h. */
COLD void failure_at_gate(struct pml_peer *peer);

/* For a peer that never was usable: its packets are dropped from now on, so it never may be. */
COLD void failure_of_unconnected(struct pml *engine, uint32_t process);

#endif
