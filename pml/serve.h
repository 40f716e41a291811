/* The sender's side of a rendezvous: moving the ranges that the receiver asks for. */
#ifndef TERN_PML_SERVE_H
#define TERN_PML_SERVE_H

#include "pml/engine.h"

enum btl_verdict serve_on_ask(struct pml_peer *peer, const struct wire_ask *packet, size_t bytes);

#endif
