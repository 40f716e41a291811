#include "btl/ring.h"

#include "opal/sys/memcheck.h"

/* The line after a record is always free and inside the ring: the next stamp goes there. */
bool ring_find_room(struct ring *ring, size_t packet)
{
    size_t needed = ring_record_bytes(packet) + CACHE_LINE, tail = ring->size - ring->offset;
    uint64_t used =
        ring_position(ring) - atomic_load_explicit(ring->consumed, memory_order_acquire);
    size_t free_bytes = used < ring->size ? ring->size - used : 0;
    bool wraps = needed > tail;
    if (free_bytes < needed + (wraps ? tail : 0))
        return false;

    if (wraps) {
        ring_spoil(ring_stamp_at(ring, 0), ring->lap + 1);
        atomic_store_explicit(ring_stamp_at(ring, ring->offset),
                              (uint64_t)ring->lap << 32 | RING_WRAP, memory_order_release);
        ring_start_lap(ring);
        free_bytes -= tail;
        tail = ring->size;
    }
    ring->room = (uint32_t)(size_min(free_bytes, tail) - CACHE_LINE);
    /* ring_spoil looks at old payload, which may hold bytes that the program never set. */
    VALGRIND_MAKE_MEM_DEFINED(ring->base + ring->offset, ring->room + CACHE_LINE);
    return true;
}
