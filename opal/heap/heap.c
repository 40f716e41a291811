#include "opal/heap/heap.h"
#include "opal/heap/arena.h"
#include "opal/heap/file.h"

#include "opal/util/compiler.h"

#include <stdlib.h>

static void *allocate_privately(size_t bytes, size_t alignment)
{
    void *address;
    if (posix_memalign(&address, alignment, size_max(bytes, 1)) != 0)
        return NULL;
    if (heap_arena_adopt(address))
        return address;
    free(address);
    return NULL;
}

void *heap_allocate(size_t bytes, size_t alignment)
{
    alignment = size_max(alignment, CACHE_LINE);
    void *address =
        bytes >= HEAP_SMALLEST_SHARED ? heap_arena_allocate(bytes, alignment, false) : NULL;
    /* When address space is short, malloc may still have room. */
    return address ? address : allocate_privately(bytes, alignment);
}

bool heap_free(void *address)
{
    return !address || heap_arena_free(address);
}

int heap_descriptor(void)
{
    return heap_file_find();
}
