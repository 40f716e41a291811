#include "btl/sm/sm.h"
#include "opal/sys/clock.h"

#include <stdlib.h>
#include <sys/mman.h>

enum {
    LEAST_RING = 32 << 10,
    GROWTH = 4,
    /* A new ring costs about as much as thirty laps, so rings may go home only this often. */
    EPOCH = 250 * MILLISECOND,
    /* In a shorter lap, the two ends lose time by telling each other how far they have come. */
    QUICK_LAP = 100 * MICROSECOND,
};

static const uint64_t at_home = UINT64_MAX; /* as a place's `where` */

struct sm_pool_ring {
    struct link link;
    struct sm_endpoint *peer;
    size_t offset, bytes;
    uint64_t left_at; /* the position at which the writer moved on; or 0 */
    uint64_t position_at_epoch;
};

void sm_pool_open(struct sm_pool *pool)
{
    *pool = (struct sm_pool){.epoch = 1};
    list_init(&pool->rings);
}

void sm_pool_close(struct sm_pool *pool)
{
    LIST_EACH (struct sm_pool_ring, ring, &pool->rings, link)
        free(ring);
}

/* ---- Space in the pool ---- */

static bool reader_has_passed(const struct sm_endpoint *peer, uint64_t position)
{
    return atomic_load_explicit(peer->ring.writer.consumed, memory_order_acquire) >= position ||
           atomic_load(&peer->mailbox->closed) || peer->fate == SM_DIED;
}

static void release_left_rings(struct sm *sm)
{
    LIST_EACH (struct sm_pool_ring, ring, &sm->pool.rings, link) {
        if (!ring->left_at || !reader_has_passed(ring->peer, ring->left_at))
            continue;
        sm_segment_release_ring(&sm->segment, ring->offset, ring->bytes);
        list_remove(&ring->link);
        free(ring);
    }
}

/* The first gap that fits: its offset, and the link that follows it; or null. */
static struct link *find_gap(struct sm *sm, size_t bytes, size_t *offset)
{
    *offset = 0;
    LIST_EACH (struct sm_pool_ring, ring, &sm->pool.rings, link) {
        if (ring->offset - *offset >= bytes)
            return &ring->link;
        *offset = ring->offset + ring->bytes;
    }
    return sm->segment.geometry.pool_bytes - *offset >= bytes ? &sm->pool.rings : NULL;
}

/* ---- Moving ---- */

static void move(struct sm *sm, struct sm_endpoint *peer, struct sm_pool_ring *to, void *base,
                 struct ring_place place)
{
    struct ring *writer = &peer->ring.writer;
    struct sm_pool_user *user = &peer->in_pool;
    ring_move(writer, base, place);
    *(user->ring ? &user->ring->left_at : &user->left_home_at) = writer->moved_at;
    user->ring = to;
    peer->withheld = 0;
    peer->ring.endpoint.long_packet =
        size_min(ring_max_packet(place.size), sm->btl.max_long_packet);
}

static void go_home(struct sm *sm, struct sm_endpoint *peer)
{
    if (!reader_has_passed(peer, peer->in_pool.left_home_at))
        return;
    struct ring home = sm_home_ring(sm, peer->channel);
    move(sm, peer, NULL, home.base, (struct ring_place){at_home, home.size});
    sm_ring_doorbell(&peer->ring); /* the ring is free only when its reader has followed */
}

/* ---- Shares ---- */

static void count_user(struct sm_pool *pool, struct sm_endpoint *peer)
{
    pool->users += peer->in_pool.counted_in != pool->epoch;
    peer->in_pool.counted_in = pool->epoch;
}

/* A ring that grows needs room beside the one that it leaves. */
static size_t share_of(const struct sm *sm)
{
    size_t users = size_max(sm->pool.users, sm->pool.users_before);
    size_t pool_bytes = sm->segment.geometry.pool_bytes;
    return users > 1 ? (pool_bytes - pool_bytes / 8) / users : pool_bytes;
}

static bool is_idle(const struct sm_pool_ring *ring)
{
    return ring_position(&ring->peer->ring.writer) - ring->position_at_epoch < ring->bytes / 8;
}

static void end_epoch(struct sm *sm, const struct sm_endpoint *asker)
{
    struct sm_pool *pool = &sm->pool;
    LIST_EACH (struct sm_pool_ring, ring, &pool->rings, link)
        if (!ring->left_at && !is_idle(ring))
            count_user(pool, ring->peer);
    pool->users_before = pool->users;
    LIST_EACH (struct sm_pool_ring, ring, &pool->rings, link) {
        if (pool->ran_out && !ring->left_at && ring->peer != asker &&
            (is_idle(ring) || ring->bytes > share_of(sm)))
            go_home(sm, ring->peer);
        ring->position_at_epoch = ring_position(&ring->peer->ring.writer);
    }
    pool->epoch++;
    pool->users = 0;
    pool->ran_out = false;
}

void sm_pool_count_demand(struct sm *sm, struct sm_endpoint *peer)
{
    uint64_t now = clock_coarse_nanoseconds();
    if (now - sm->pool.epoch_began >= EPOCH) {
        sm->pool.epoch_began = now;
        end_epoch(sm, peer);
    }
    count_user(&sm->pool, peer);
}

/* The size to grow to; 0 for none. Sizes are powers of two but for the largest, so few gaps form.
 */
static size_t next_size(const struct sm *sm, size_t size, size_t packet)
{
    size_t wanted = size_max(LEAST_RING, sm->segment.page), share = share_of(sm);
    while (wanted < 2 * size || ring_max_packet(wanted) < packet)
        wanted *= 2;
    if (size >= LEAST_RING && wanted < GROWTH * size && 2 * wanted <= share)
        wanted *= 2;
    wanted = size_min(wanted, sm->segment.geometry.ring_bytes);
    return wanted <= share && ring_max_packet(wanted) >= packet ? wanted : 0;
}

bool sm_pool_grow(struct sm *sm, struct sm_endpoint *peer, size_t packet)
{
    struct sm_pool *pool = &sm->pool;
    const struct ring *writer = &peer->ring.writer;
    if (writer->size >= sm->segment.geometry.ring_bytes || peer->fate != SM_ALIVE ||
        !sm_reserve_channel(sm, peer, SM_WHOLE))
        return false;
    sm_pool_count_demand(sm, peer);
    size_t bytes = next_size(sm, writer->size, packet), offset;
    if (!bytes)
        return false;
    release_left_rings(sm);
    struct link *before = find_gap(sm, bytes, &offset);
    pool->ran_out |= !before;
    struct sm_pool_ring *ring = before ? malloc(sizeof *ring) : NULL;
    void *base = ring ? sm_segment_reserve_ring(&sm->segment, offset, bytes) : NULL;
    if (!base) {
        free(ring);
        return false;
    }
    /* Its first lap makes it count as busy in this epoch. */
    *ring = (struct sm_pool_ring){.peer = peer, .offset = offset, .bytes = bytes};
    list_append(before, &ring->link);
    move(sm, peer, ring, base, (struct ring_place){offset, (uint32_t)bytes});
    peer->in_pool.lap_started = clock_nanoseconds();
    return true;
}

bool sm_pool_lap_was_quick(struct sm_endpoint *peer)
{
    uint64_t before = peer->in_pool.lap_started;
    peer->in_pool.lap_started = clock_nanoseconds();
    return peer->in_pool.lap_started - before < QUICK_LAP;
}

/* ---- The reader ---- */

void sm_pool_unmap(struct sm_fifo *fifo)
{
    if (fifo->ring.base && fifo->ring.base != sm_home_ring(fifo->sm, fifo->channel).base)
        munmap(fifo->ring.base, fifo->ring.size);
}

bool sm_pool_follow(struct ring *ring, struct ring_place place)
{
    struct sm_fifo *fifo = CONTAINER_OF(ring, struct sm_fifo, ring);
    struct sm *sm = fifo->sm;
    if (fifo->is_abandoned)
        return fifo->is_stalled = false;
    struct ring home = sm_home_ring(sm, fifo->channel);
    void *base = place.where == at_home
                     ? home.base
                     : sm_segment_map_ring(&sm->segment, (uint32_t)(fifo - sm->fifos), place.where,
                                           place.size);
    fifo->is_stalled = !base;
    if (!base) {
        if (!sm_heaps_unmap(&sm->heaps))
            sm->btl.host->short_of_memory(sm->btl.host, fifo->process);
        return false;
    }
    sm_pool_unmap(fifo);
    ring_follow(ring, base, base == home.base ? home.size : place.size);
    return true;
}
