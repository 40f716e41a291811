/* Writing to a peer's ring, and ringing its doorbell. */
#include "btl/sm/sm.h"
#include "opal/output.h"

#include <errno.h>
#include <string.h>

static struct sm_endpoint *endpoint_of(struct btl_endpoint *endpoint)
{
    return (struct sm_endpoint *)endpoint;
}

static bool reserve_memory(struct sm *sm, struct sm_endpoint *peer)
{
    peer->reserved = sm_segment_reserve(&sm->segment, peer->channel);
    if (!peer->reserved && !sm->warned) {
        sm->warned = true;
        output_warning(sm->btl.host->exchange->rank,
                       "cannot reserve %zu KiB of shared memory (%s); messages wait until it can",
                       sm->segment.channel_bytes >> 10, strerror(errno));
    }
    return peer->reserved;
}

static NOINLINE void *reserve_slowly(struct sm_endpoint *peer, size_t bytes)
{
    if (!peer->reserved && !reserve_memory(sm_of(peer->endpoint.btl), peer))
        return NULL;
    peer->full = !ring_find_room(&peer->ring, bytes);
    if (peer->full && atomic_load_explicit(&peer->mailbox->closed, memory_order_acquire)) {
        /* Nobody will read it any more, so what it holds may be overwritten. */
        atomic_store_explicit(peer->ring.consumed, ring_position(&peer->ring),
                              memory_order_relaxed);
        peer->full = !ring_find_room(&peer->ring, bytes);
    }
    return peer->full ? NULL : ring_space(&peer->ring);
}

void *sm_reserve(struct btl_endpoint *endpoint, size_t bytes, enum btl_order order)
{
    (void)order;
    struct sm_endpoint *peer = endpoint_of(endpoint);
    return LIKELY(ring_has_room(&peer->ring, bytes)) ? ring_space(&peer->ring)
                                                     : reserve_slowly(peer, bytes);
}

static NOINLINE void ring_doorbell(struct sm_endpoint *peer)
{
    const struct sm *sm = sm_of(peer->endpoint.btl);
    uint32_t word = sm->place / 64;
    atomic_fetch_or(&peer->mailbox->rung[word], UINT64_C(1) << sm->place % 64);
    atomic_fetch_or(&peer->mailbox->summary, UINT64_C(1) << word % 64);
    sm_wake(sm, peer->mailbox);
}

void sm_commit(struct btl_endpoint *endpoint, size_t bytes)
{
    struct sm_endpoint *peer = endpoint_of(endpoint);
    ring_commit(&peer->ring, bytes);
    atomic_signal_fence(memory_order_seq_cst);
    if (UNLIKELY(!atomic_load_explicit(&peer->channel->watched, memory_order_relaxed)))
        ring_doorbell(peer);
}
