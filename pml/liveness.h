/* Receives and probes that wait for a peer that may be gone. At each of the BML's liveness checks,
 * their possible sources are watched. One fails if a lost peer is its source, or may be. */
#ifndef TERN_PML_LIVENESS_H
#define TERN_PML_LIVENESS_H

#include "pml/probe.h"

extern const struct bml_client liveness_client;

/* Fails a receive that was just posted, if it depends on a lost peer and a poll brings nothing. */
COLD void liveness_check_receive(struct pml *engine, struct pml_request *receive);

/* For a probe that found nothing: TERN_PENDING, or a lost peer's error with its message set. */
enum tern_status liveness_check_probe(struct pml_probe *probe);

/* Fails all receives that depend on a lost peer, and has probes look again. */
COLD void liveness_sweep(struct pml *engine);

/* Does at once for a posted receive what the next two checks would. It does not poll. */
void liveness_hurry(struct pml *engine, struct pml_request *receive);

#endif
