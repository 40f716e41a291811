/* A counter in shared memory from which both ends of a rendezvous claim its chunks: the sender from
 * the front and the receiver from the back. Each moves what it claims, so both cores work, and the
 * receiver never waits for a sender that is outside MPI.
 *
 * The receiver resets the counter before it sends the CTS that names it, and gives each use a new
 * generation, so a sender that comes late claims nothing. A claim guards no other memory: every
 * chunk is reported by a packet, so relaxed order is enough. */
#ifndef TERN_PML_RNDV_CLAIM_H
#define TERN_PML_RNDV_CLAIM_H

#include "opal/util/spans.h"

#include <stdatomic.h>

/* The word holds the generation, the back and the front, from its highest bits down. */
enum { CLAIM_BITS = 20, CLAIM_MAX_CHUNKS = (1 << CLAIM_BITS) - 1, CLAIM_GENERATIONS = 1 << 24 };

struct claim {
    _Atomic uint64_t *word; /* null when there is nothing to claim */
    uint32_t generation;
    size_t chunk_bytes, bytes;
};

enum claim_end { CLAIM_FRONT, CLAIM_BACK };

static inline struct claim claim_begin(_Atomic uint64_t *word, size_t bytes, size_t chunk_bytes)
{
    chunk_bytes = size_max(chunk_bytes, bytes / CLAIM_MAX_CHUNKS + 1);
    uint64_t last = atomic_load_explicit(word, memory_order_relaxed) >> 2 * CLAIM_BITS;
    uint64_t generation = (last + 1) % CLAIM_GENERATIONS, chunks = (bytes - 1) / chunk_bytes + 1;
    atomic_store_explicit(word, (generation << CLAIM_BITS | chunks) << CLAIM_BITS,
                          memory_order_relaxed);
    return (struct claim){word, (uint32_t)generation, chunk_bytes, bytes};
}

/* Claims about `wanted` bytes, and at least one chunk. The span is empty if none was left. */
static inline struct span claim_take(const struct claim *claim, enum claim_end end, size_t wanted)
{
    uint64_t seen = atomic_load_explicit(claim->word, memory_order_relaxed), first, chunks;
    do {
        uint64_t front = seen & CLAIM_MAX_CHUNKS, back = seen >> CLAIM_BITS & CLAIM_MAX_CHUNKS;
        if (seen >> 2 * CLAIM_BITS != claim->generation || front >= back)
            return (struct span){0, 0};
        chunks = size_min(size_max(wanted / claim->chunk_bytes, 1), back - front);
        first = end == CLAIM_FRONT ? front : back - chunks;
    } while (!atomic_compare_exchange_weak_explicit(
        claim->word, &seen, end == CLAIM_FRONT ? seen + chunks : seen - (chunks << CLAIM_BITS),
        memory_order_relaxed, memory_order_relaxed));
    size_t past = size_min((first + chunks) * claim->chunk_bytes, claim->bytes);
    return (struct span){size_min(first * claim->chunk_bytes, past), past};
}

#endif
