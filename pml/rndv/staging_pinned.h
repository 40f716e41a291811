/* Host memory of another rank on this host, which this rank's GPU copies to or from.
 *
 * Its owner describes a block of its heap. The other rank maps the block for itself, since the
 * transport's windows come and go, and pins it. That costs more than many copies, so it keeps the
 * block, within `accelerator_shared_size`. A pinned page stays what it was when its owner has given
 * it back to the system, so a block is known by its stamp too. */
#ifndef TERN_PML_RNDV_STAGING_PINNED_H
#define TERN_PML_RNDV_STAGING_PINNED_H

#include "opal/accelerator/pinned.h"
#include "pml/rndv/state.h"

/* Whether this rank is willing, as either end. Preloading promises that nothing is pinned later. */
static inline bool pinned_suits(const struct bml_peer *peer)
{
    return peer->endpoint->btl->ops->map && rndv_settings(peer)->protocol == PML_AUTO &&
           accelerator_settings.shared_bytes && !accelerator_settings.preloads;
}

/* ---- The owner. Both are false if the peer is not to pin the memory ---- */

/* A pinned staging buffer for sending. */
bool pinned_describe_buffer(struct wire_pinnable *memory, const struct bml_peer *peer,
                            const char *buffer);

/* The program's host buffer, from `offset` on. It is worth pinning only once a second message has
 * used it; `message` tells them apart. */
bool pinned_describe_data(struct wire_pinnable *memory, const struct bml_peer *peer,
                          struct dt_buffer data, size_t offset, uint64_t message);

/* ---- The other rank ---- */

struct pinned_block;

/* Lets the context's GPU reach `bytes` at `*address`, until the block is released. Null if that
 * cannot be had, or the description is wrong. */
struct pinned_block *pinned_acquire(struct bml_peer *peer, struct accelerator_context *context,
                                    const struct wire_pinnable *memory, size_t bytes,
                                    char **address);
void pinned_release(struct pinned_block *block);

/* Lets go of a peer's blocks that are not in use, or with null of every peer's. */
void pinned_forget(struct rndv *rndv, const struct bml_peer *peer);
void pinned_close(struct rndv *rndv);

#endif
