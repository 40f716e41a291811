/* Tells without a lock whether an address belongs to the heap. It is a two-level table with an
 * entry for each granule of address space. */
#ifndef TERN_OPAL_HEAP_DIRECTORY_H
#define TERN_OPAL_HEAP_DIRECTORY_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    HEAP_ADDRESS_BITS = 48,
    HEAP_LEAF_BITS = 35,
    HEAP_GRANULE = 2 << 20,
    HEAP_LEAVES = 1 << (HEAP_ADDRESS_BITS - HEAP_LEAF_BITS),
    HEAP_LEAF_ENTRIES = (UINT64_C(1) << HEAP_LEAF_BITS) / HEAP_GRANULE,
};

/* Written under the heap's lock. An entry is set before any of its memory is handed out, and
 * cleared before that is unmapped, so whatever gave a reader the address also orders the entry,
 * and relaxed order is enough. A leaf is never freed. It is loaded with acquire, as a reader with
 * an address outside the heap may meet one that another thread has only just mapped. */
struct heap_directory {
    _Atomic int32_t *_Atomic leaves[HEAP_LEAVES];
};
extern __attribute__((visibility("hidden"))) struct heap_directory heap_directory;

/* 0 outside the heap, and -1 in private memory of the heap. In shareable memory, the number of
 * granules from this one to the end of its segment. */
static inline int32_t heap_directory_find_in(const struct heap_directory *directory,
                                             const void *address)
{
    uint64_t at = (uintptr_t)address;
    if (at >> HEAP_ADDRESS_BITS)
        return 0;
    _Atomic int32_t *leaf =
        atomic_load_explicit(&directory->leaves[at >> HEAP_LEAF_BITS], memory_order_acquire);
    if (!leaf)
        return 0;
    return atomic_load_explicit(&leaf[at / HEAP_GRANULE % HEAP_LEAF_ENTRIES], memory_order_relaxed);
}

static inline int32_t heap_directory_find(const void *address)
{
    return heap_directory_find_in(&heap_directory, address);
}

enum heap_entry { HEAP_ABSENT, HEAP_PRIVATE, HEAP_SHAREABLE };

/* Enters a segment. False, with nothing changed, if a leaf is needed and there is no memory. */
bool heap_directory_set(const void *start, size_t bytes, enum heap_entry entry);

#endif
