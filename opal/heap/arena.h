/* The allocator itself: its lock, when it maps more, and how much freed memory it keeps. */
#ifndef TERN_OPAL_HEAP_ARENA_H
#define TERN_OPAL_HEAP_ARENA_H

#include <stdbool.h>
#include <stddef.h>

/* Freed memory keeps its pages up to a limit. That starts at the first figure, and rises towards
 * the second as memory that was given back is needed again. */
enum { HEAP_CACHE_AT_FIRST = 8 << 20, HEAP_CACHE_AT_MOST = 64 << 20 };

/* `alignment` is a power of two, and a cache line at least. Null without memory. */
void *heap_arena_allocate(size_t bytes, size_t alignment, bool zeroed);
/* As realloc, for an allocated block and a size above 0. Shrinking never fails. */
void *heap_arena_resize(void *address, size_t bytes);
/* Records memory from malloc, so that it can be told from a wrong pointer. False without memory. */
bool heap_arena_adopt(void *address);
/* False if `address` was neither allocated nor adopted. */
bool heap_arena_free(void *address);
/* The bytes that an allocated block can hold, or 0 for any other address. */
size_t heap_arena_capacity(const void *address);

void heap_arena_lock(void);
void heap_arena_unlock(void);

#endif
