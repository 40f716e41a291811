/* Shared memory's reserve and commit by name, so that the fast path can have them inline. */
#ifndef TERN_BML_RING_H
#define TERN_BML_RING_H

#include "btl/sm/sm.h"

/* False also for any other transport. Otherwise the two below may follow. */
static ALWAYS_INLINE bool bml_has_ring_room(const struct btl_endpoint *endpoint, size_t bytes)
{
    return endpoint->reserve == sm_reserve &&
           ring_has_room(&((const struct sm_endpoint *)endpoint)->ring, bytes);
}

static ALWAYS_INLINE void *bml_ring_space(const struct btl_endpoint *endpoint)
{
    return ring_space(&((const struct sm_endpoint *)endpoint)->ring);
}

static ALWAYS_INLINE void bml_commit_to_ring(struct btl_endpoint *endpoint, size_t bytes)
{
    sm_commit(endpoint, bytes);
}

#endif
