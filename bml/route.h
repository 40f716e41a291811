/* Finding the transport that reaches a peer best. */
#ifndef TERN_BML_ROUTE_H
#define TERN_BML_ROUTE_H

#include "bml/bml.h"

/* Sets the peer's endpoint. Unless it `may_wait`, TERN_PENDING while the launcher has yet to give
 * the peer's modex entry. After that or a failure, it may be called again. */
enum tern_status bml_find_route(struct bml_peer *peer, bool may_wait);

#endif
