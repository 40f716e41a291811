/* Memory that the host's other ranks can map. It lies in one sparse memfd for each process.
 *
 * A byte's offset in the file is its address, so offsets are sparse and have up to 48 bits. The
 * file has its full size from the start and is sealed, so any part of it may be mapped and none
 * gives SIGBUS. Freed ranges are hole-punched, and a peer's mapping stays coherent across frees. A
 * peer should touch only the ranges that it is given: reading a hole allocates a page.
 *
 * Where the system allows no such file, the memory is private, and `heap_locate` says so. A forked
 * child gets a private copy. Everything here is thread-safe, and needs no set-up. */
#ifndef TERN_OPAL_HEAP_HEAP_H
#define TERN_OPAL_HEAP_HEAP_H

#include "opal/heap/directory.h"

/* Smaller blocks come from malloc. */
enum { HEAP_SMALLEST_SHARED = 4096 };
/* Rounding to pages wastes at most an eighth of that. */
enum { HEAP_MALLOC_THRESHOLD = 32 << 10 };

/* `alignment` is a power of two, or 0; a block is aligned to a cache line at least. Null without
 * memory. Sizes that are freed and allocated again soon cost no system call and no page fault. */
void *heap_allocate(size_t bytes, size_t alignment);
/* The same from malloc, whatever the size. */
void *heap_allocate_private(size_t bytes, size_t alignment);
/* Takes null too. False, and nothing happens, if `address` is not that of an allocated block. */
bool heap_free(void *address);

/* True if the whole range is shareable, and then gives its offset in the file. Lock-free. */
static inline bool heap_locate(const void *address, size_t bytes, uint64_t *offset)
{
    int64_t granules = heap_directory_find(address);
    if (granules <= 0 ||
        bytes > (uint64_t)granules * HEAP_GRANULE - (uintptr_t)address % HEAP_GRANULE)
        return false;
    *offset = (uintptr_t)address;
    return true;
}

/* A number below 2^63 that changes whenever pages of the range go back to the system, and sometimes
 * when others do. A mapping stays coherent across that, but pinned pages do not. Lock-free. */
uint64_t heap_stamp(const void *address, size_t bytes);

/* The file, which stays the heap's to close. It may be -1 until shareable memory is allocated, and
 * is -1 again if the program has closed it, although `heap_locate` may still be true. It makes a
 * system call. */
int heap_descriptor(void);

/* Sets the least size of the program's own allocations that the heap serves. Returns null, or why
 * it serves none. Until this is called, the size is HEAP_MALLOC_THRESHOLD. */
const char *heap_serve_malloc(size_t threshold);

#endif
