/* A ring of packets with one writer and one reader, who may be different processes.
 *
 * A record starts on a cache line with a stamp, which holds its lap and its length. The reader
 * polls the stamp, so a short packet crosses between cores as one line, with no atomic
 * read-modify-write. Before the writer publishes a record, it looks at the word where the next
 * stamp will go and spoils it if old payload there would pass for one.
 *
 * The writer may move the ring to other memory, of any size. It leaves a record that says where,
 * and the reader follows when it gets there. Laps and positions go on counting.
 *
 * Orders: the writer releases a stamp and the reader acquires it, which covers the payload and the
 * spoiling. The reader releases `consumed` and the writer acquires it before reusing the space. */
#ifndef TERN_BTL_RING_H
#define TERN_BTL_RING_H

#include "btl/btl.h"

enum { RING_STAMP = sizeof(uint64_t), RING_FIRST_LAP = 1 };
static const uint32_t RING_WRAP = UINT32_MAX;     /* as a length: go on at the ring's start */
static const uint32_t RING_MOVE = UINT32_MAX - 1; /* the same, elsewhere: see struct ring_place */

/* The payload of a RING_MOVE. Only the ring's owner gives `where` a meaning. */
struct ring_place {
    uint64_t where;
    uint32_t size;
};

/* One end's private view. The ring's memory and `*consumed` start as zeros. */
struct ring {
    char *base;
    uint32_t size, offset;
    uint32_t lap;
    uint32_t room;              /* writer: bytes known to be free at `offset` */
    uint64_t lap_began;         /* bytes in all earlier laps */
    uint64_t next_report;       /* reader: the position at which to write `consumed` again */
    _Atomic uint64_t *consumed; /* written by the reader, rarely */
    uint64_t moved_at;          /* writer: the position at which it came to this memory */
    /* Reader, of a ring that may move: calls ring_follow, or is false if it cannot now. */
    bool (*on_move)(struct ring *ring, struct ring_place place);
};

/* `size` is a multiple of the cache line, and `base` is aligned to one. */
static inline struct ring ring_make(void *base, uint32_t size, _Atomic uint64_t *consumed)
{
    return (struct ring){.base = base,
                         .size = size,
                         .lap = RING_FIRST_LAP,
                         .next_report = size / 8,
                         .consumed = consumed};
}

/* With records of a quarter of the ring, and an eighth of it read but unreported, a ring that
 * has been drained always has room for one more. */
static inline size_t ring_max_packet(size_t size)
{
    return size / 4 / CACHE_LINE * CACHE_LINE - RING_STAMP;
}

static inline uint32_t ring_record_bytes(size_t packet)
{
    return (uint32_t)size_round_up(RING_STAMP + packet, CACHE_LINE);
}

static inline _Atomic uint64_t *ring_stamp_at(const struct ring *ring, uint32_t offset)
{
    return (_Atomic uint64_t *)(void *)(ring->base + offset);
}

static inline uint64_t ring_position(const struct ring *ring)
{
    return ring->lap_began + ring->offset;
}

static inline void ring_start_lap(struct ring *ring)
{
    ring->lap_began += ring->size;
    ring->offset = 0;
    ring->lap++;
}

/* ---- The writer ---- */

/* Learns how far the reader has come, and wraps if need be. False if the ring is full. */
bool ring_find_room(struct ring *ring, size_t packet);

/* Goes on in the `place.size` bytes at `base`, which are zeros or were this ring's. It works on a
 * full ring too. The old memory is free once `*consumed` has reached the new `moved_at`. */
void ring_move(struct ring *ring, void *base, struct ring_place place);

static inline bool ring_has_room(const struct ring *ring, size_t packet)
{
    return ring_record_bytes(packet) <= ring->room;
}

/* How many such packets are known to fit. */
static inline size_t ring_room_for(const struct ring *ring, size_t packet)
{
    return ring->room / ring_record_bytes(packet);
}

static inline void *ring_space(const struct ring *ring)
{
    return ring->base + ring->offset + RING_STAMP;
}

static inline void ring_spoil(_Atomic uint64_t *stamp, uint32_t lap)
{
    if (UNLIKELY(atomic_load_explicit(stamp, memory_order_relaxed) >> 32 == lap))
        atomic_store_explicit(stamp, (uint64_t)~lap << 32, memory_order_relaxed);
}

static inline void ring_commit(struct ring *ring, size_t packet)
{
    uint32_t offset = ring->offset, record = ring_record_bytes(packet), lap = ring->lap;
    _Atomic uint64_t *stamp = ring_stamp_at(ring, offset);
    ring_spoil(ring_stamp_at(ring, offset + record), lap);
    atomic_store_explicit(stamp, (uint64_t)lap << 32 | packet, memory_order_release);
    ring->offset = offset + record;
    ring->room -= record;
}

/* The endpoint of a transport with BTL_RING. The engine may write a short packet straight into its
 * ring, in place of `reserve` and `commit`, whenever ring_has_room. */
struct ring_endpoint {
    struct btl_endpoint endpoint;
    struct ring writer;
    const atomic_bool *is_polled; /* by the reader, who then needs no doorbell */
    void (*ring_doorbell)(struct ring_endpoint *endpoint);
};

/* There is no fence before the look at `is_polled`: see btl/sm/poll.c for why none is needed. */
static inline void ring_send(struct ring_endpoint *endpoint, size_t packet)
{
    ring_commit(&endpoint->writer, packet);
    atomic_signal_fence(memory_order_seq_cst);
    if (UNLIKELY(!atomic_load_explicit(endpoint->is_polled, memory_order_relaxed)))
        endpoint->ring_doorbell(endpoint);
}

/* ---- The reader ---- */

/* For `on_move`. It tells the writer that the old memory is free. */
void ring_follow(struct ring *ring, void *base, uint32_t size);

/* Passes the record at which a lap ends. False if that is not possible yet. */
bool ring_turn(struct ring *ring, uint32_t length);

/* The next packet, which stays in place until ring_consume; or null. */
static inline const void *ring_peek(struct ring *ring, uint32_t *bytes)
{
    for (;;) {
        uint64_t stamp =
            atomic_load_explicit(ring_stamp_at(ring, ring->offset), memory_order_acquire);
        if (stamp >> 32 != ring->lap)
            return NULL;
        *bytes = (uint32_t)stamp;
        /* A record leaves a line after it. Any length that does not ends the lap. */
        if (LIKELY((uint64_t)ring->offset + RING_STAMP + *bytes + CACHE_LINE <= ring->size))
            return ring_space(ring);
        if (!ring_turn(ring, *bytes))
            return NULL;
    }
}

/* True if it has told the writer of new room. */
static inline bool ring_consume(struct ring *ring, uint32_t bytes)
{
    ring->offset += ring_record_bytes(bytes);
    uint64_t position = ring_position(ring);
    if (LIKELY(position < ring->next_report))
        return false;
    ring->next_report = position + ring->size / 8;
    atomic_store_explicit(ring->consumed, position, memory_order_release);
    return true;
}

#endif
