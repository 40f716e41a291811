#include "opal/heap/directory.h"
#include "opal/heap/pages.h"

struct heap_directory heap_directory;

bool heap_directory_set(const void *start, size_t bytes, enum heap_entry entry)
{
    uint64_t first = (uintptr_t)start / HEAP_GRANULE, end = first + bytes / HEAP_GRANULE;
    if (end > (uint64_t)HEAP_LEAVES * HEAP_LEAF_ENTRIES)
        return false;
    for (uint64_t leaf = first / HEAP_LEAF_ENTRIES; leaf * HEAP_LEAF_ENTRIES < end; leaf++) {
        _Atomic int32_t *entries = heap_directory.leaves[leaf];
        if (!entries && !(entries = pages_map(HEAP_LEAF_ENTRIES * sizeof *entries)))
            return false;
        heap_directory.leaves[leaf] = entries;
    }
    for (uint64_t granule = first; granule < end; granule++) {
        int32_t value =
            entry == HEAP_SHAREABLE ? (int32_t)(end - granule) : -(entry == HEAP_PRIVATE);
        _Atomic int32_t *leaf = heap_directory.leaves[granule / HEAP_LEAF_ENTRIES];
        atomic_store_explicit(&leaf[granule % HEAP_LEAF_ENTRIES], value, memory_order_relaxed);
    }
    return true;
}
