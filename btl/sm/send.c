/* Writing to a peer's ring, and ringing its doorbell. */
#include "btl/sm/sm.h"
#include "opal/sys/clock.h"
#include "opal/util/output.h"

#include <errno.h>
#include <string.h>

enum { STRETCH = 8 * CACHE_LINE, AHEAD = 32 * CACHE_LINE };
enum { LONG_PACKET = 512, MOST_WARMED = 32 << 10, WARMED_PER_POLL = 8 * CACHE_LINE };

bool sm_reserve_channel(struct sm *sm, struct sm_endpoint *peer, enum sm_reserved part)
{
    if (LIKELY(part <= peer->reserved))
        return true;
    if (sm_segment_reserve_channel(&sm->segment, peer->local_rank, part)) {
        peer->reserved = part;
        peer->refused_since = 0;
        return true;
    }
    if (!peer->refused_since)
        peer->refused_since = clock_coarse_nanoseconds();
    if (!sm->warned) {
        sm->warned = true;
        output_warning(sm->btl.host->exchange->rank,
                       "cannot reserve %zu KiB of shared memory (%s); messages wait until it can",
                       sm->segment.channel_bytes >> 10, strerror(errno));
    }
    return false;
}

/* After sm_arm, the engine retries what was refused, and so comes here before it sleeps. True if
 * the request is new: the reader may have made room just before it. */
static bool ask_for_room(struct sm_endpoint *peer)
{
    if (!atomic_load_explicit(&sm_of(peer->ring.endpoint.btl)->mailbox->asleep,
                              memory_order_relaxed) ||
        atomic_load(&peer->channel->wants_room))
        return false;
    atomic_store(&peer->channel->wants_room, true);
    atomic_fetch_add(&peer->channel->consumed, 0);
    return true;
}

static bool find_room(struct sm_endpoint *peer, size_t bytes)
{
    struct sm *sm = sm_of(peer->ring.endpoint.btl);
    struct ring *ring = &peer->ring.writer;
    uint32_t lap = ring->lap;
    bool wraps = ring->offset + ring_record_bytes(bytes) + CACHE_LINE > ring->size;
    if (!sm_reserve_channel(sm, peer, wraps ? SM_WHOLE : SM_FIRST_PAGE))
        return false;
    if (bytes > ring_max_packet(ring->size))
        return sm_pool_grow(sm, peer, bytes) && ring_find_room(ring, bytes);
    if (ring_find_room(ring, bytes))
        return ring->lap == lap || !sm_pool_lap_was_quick(peer) || !sm_pool_grow(sm, peer, bytes) ||
               ring_find_room(ring, bytes);
    if (atomic_load_explicit(&peer->mailbox->closed, memory_order_acquire)) {
        /* Nobody will read it any more, so what it holds may be overwritten. */
        atomic_store_explicit(ring->consumed, ring_position(ring), memory_order_relaxed);
        return ring_find_room(ring, bytes);
    }
    return (sm_pool_grow(sm, peer, bytes) || ask_for_room(peer)) && ring_find_room(ring, bytes);
}

/* A store to a line that the reader has cached holds up every store behind it. So room is handed
 * to the fast path a stretch at a time, and here the lines ahead are taken from the reader in
 * parallel. */
static void take_stretch(struct sm_endpoint *peer, size_t bytes)
{
    struct sm *sm = sm_of(peer->ring.endpoint.btl);
    struct ring *ring = &peer->ring.writer;
    size_t record = ring_record_bytes(bytes), room = ring->room;
    bool streams = peer->polls_at_stretch == sm->polls_until_review;
    peer->polls_at_stretch = sm->polls_until_review;
    if (record > (streams ? AHEAD : STRETCH / 2))
        return;

    uint64_t position = ring_position(ring), end = position + size_min(room, AHEAD);
    uint64_t at = size_max(position, peer->prefetched);
    for (; at < end; at += CACHE_LINE)
        prefetch_to_write(ring->base + (at - ring->lap_began));
    peer->prefetched = at;
    ring->room = (uint32_t)size_min(room, size_max(record, STRETCH));
    peer->withheld = (uint32_t)room - ring->room;
    if (streams)
        sm->streaming = peer;
}

static NOINLINE void *reserve_slowly(struct sm_endpoint *peer, size_t bytes)
{
    peer->ring.writer.room += peer->withheld;
    peer->withheld = 0;
    if (!ring_has_room(&peer->ring.writer, bytes) && !find_room(peer, bytes))
        return NULL;
    take_stretch(peer, bytes);
    return ring_space(&peer->ring.writer);
}

void *sm_reserve(struct btl_endpoint *endpoint, size_t bytes, enum btl_order order)
{
    (void)order;
    struct sm_endpoint *peer = sm_endpoint_of(endpoint);
    return LIKELY(ring_has_room(&peer->ring.writer, bytes)) ? ring_space(&peer->ring.writer)
                                                            : reserve_slowly(peer, bytes);
}

void sm_ring_doorbell(struct ring_endpoint *endpoint)
{
    struct sm_endpoint *peer = sm_endpoint_of(&endpoint->endpoint);
    const struct sm *sm = sm_of(peer->ring.endpoint.btl);
    uint32_t word = sm->local_rank / 64;
    atomic_fetch_or(&peer->mailbox->rung[word], UINT64_C(1) << sm->local_rank % 64);
    atomic_fetch_or(&peer->mailbox->summary, UINT64_C(1) << word % 64);
    sm_wake(sm, peer->mailbox);
}

/* A datagram that nobody reads counts against its sender's socket, so it is not the one that sends
 * wake-ups. */
void sm_summon(struct btl_endpoint *endpoint)
{
    struct sm_mailbox *mailbox = sm_endpoint_of(endpoint)->mailbox;
    if (atomic_fetch_add(&mailbox->summonses, 1) == 0)
        local_socket_wake(endpoint->btl->summons_socket, mailbox->address.summons_socket);
}

void sm_end_summons(struct btl_endpoint *endpoint)
{
    atomic_fetch_sub(&sm_endpoint_of(endpoint)->mailbox->summonses, 1);
}

void sm_commit(struct btl_endpoint *endpoint, size_t bytes)
{
    struct sm_endpoint *peer = sm_endpoint_of(endpoint);
    if (UNLIKELY(bytes >= LONG_PACKET) && bytes <= sm_of(endpoint->btl)->longest_warmed) {
        struct sm *sm = sm_of(endpoint->btl);
        sm->bytes_to_warm = size_min(sm->bytes_to_warm + bytes, MOST_WARMED);
        sm->warming = peer;
    }
    ring_send(&peer->ring, bytes);
}

void sm_warm(struct sm *sm)
{
    struct sm_endpoint *peer = sm->warming;
    const struct ring *ring = &peer->ring.writer;
    uint64_t position = ring_position(ring); /* the reader is watching this line */
    uint64_t end = position + size_min(ring->room + peer->withheld, sm->bytes_to_warm);
    uint64_t at = size_max(position + CACHE_LINE, peer->prefetched);
    for (uint64_t stop = size_min(end, at + WARMED_PER_POLL); at < stop; at += CACHE_LINE)
        prefetch_to_write(ring->base + (at - ring->lap_began));
    peer->prefetched = at;
    if (at >= end) {
        sm->warming = NULL;
        sm->bytes_to_warm = 0;
    }
}

void sm_end_stream(struct sm *sm)
{
    struct sm_endpoint *peer = sm->streaming;
    peer->withheld += peer->ring.writer.room;
    peer->ring.writer.room = 0;
    peer->prefetched = 0;
    sm->streaming = NULL;
}
