#include "btl/ring.h"

#include "opal/sys/memcheck.h"

#include <string.h>

static void end_lap(struct ring *ring, uint32_t length, char *next_base)
{
    ring_spoil((_Atomic uint64_t *)(void *)next_base, ring->lap + 1);
    atomic_store_explicit(ring_stamp_at(ring, ring->offset), (uint64_t)ring->lap << 32 | length,
                          memory_order_release);
    ring_start_lap(ring);
    ring->base = next_base;
}

/* The line after a record is always free and inside the ring: the next stamp goes there. */
bool ring_find_room(struct ring *ring, size_t packet)
{
    size_t needed = ring_record_bytes(packet) + CACHE_LINE, tail = ring->size - ring->offset;
    uint64_t consumed = atomic_load_explicit(ring->consumed, memory_order_acquire);
    uint64_t used = ring_position(ring) - (consumed > ring->moved_at ? consumed : ring->moved_at);
    size_t free_bytes = used < ring->size ? ring->size - used : 0;
    bool wraps = needed > tail;
    if (free_bytes < needed + (wraps ? tail : 0))
        return false;

    if (wraps) {
        end_lap(ring, RING_WRAP, ring->base);
        free_bytes -= tail;
        tail = ring->size;
    }
    ring->room = (uint32_t)(size_min(free_bytes, tail) - CACHE_LINE);
    /* ring_spoil looks at old payload, which may hold bytes that the program never set. */
    VALGRIND_MAKE_MEM_DEFINED(ring->base + ring->offset, ring->room + CACHE_LINE);
    return true;
}

void ring_move(struct ring *ring, void *base, struct ring_place place)
{
    memcpy(ring_space(ring), &place, sizeof place);
    end_lap(ring, RING_MOVE, base);
    ring->size = place.size;
    ring->room = 0;
    ring->moved_at = ring->lap_began;
}

void ring_follow(struct ring *ring, void *base, uint32_t size)
{
    ring_start_lap(ring);
    ring->base = base;
    ring->size = size;
    ring->next_report = ring->lap_began + size / 8;
    atomic_store_explicit(ring->consumed, ring->lap_began, memory_order_release);
}

NOINLINE bool ring_turn(struct ring *ring, uint32_t length)
{
    if (length != RING_MOVE || !ring->on_move) {
        ring_start_lap(ring);
        return true;
    }
    struct ring_place place;
    memcpy(&place, ring_space(ring), sizeof place);
    return ring->on_move(ring, place);
}
