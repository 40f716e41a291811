/* Standing registrations: a staging buffer is registered with each transport once, and stays so for
 * later chunks, whether or not the transport has a cache that could keep it.
 *
 * Each buffer has a region of its own. Only the few that are used count against `ulimit -l`, and
 * one can be taken from a lost peer while other peers' transfers go on in the rest. */
#ifndef TERN_BML_STANDING_H
#define TERN_BML_STANDING_H

#include "bml/bml.h"

struct bml_standing;

/* Until it is released, bml_register serves any part of the buffer for that peer and use from one
 * region. `pool` names the memory: it is never used again for other pages, and rises with each new
 * pool. Null if the buffer is to be registered as any other. */
struct bml_standing *bml_claim_standing(const struct bml_peer *peer, struct iovec buffer,
                                        uint64_t pool, enum btl_use use);
/* Takes null too. */
void bml_release_standing(struct bml *bml, struct bml_standing *standing);

/* For bml_register and bml_deregister. Null or false if it is not a claimed buffer's. */
struct btl_region *bml_borrow_standing(struct bml *bml, struct btl *btl, struct iovec range,
                                       enum btl_use use);
bool bml_return_standing(struct bml *bml, const struct btl_region *region);

/* Deregisters every buffer, a claimed one as soon as it is released. After a peer or a rail is
 * lost, its gets and puts may still be on their way, and only that is sure to stop them. */
void bml_revoke_standing(struct bml *bml);

#endif
