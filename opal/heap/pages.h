/* Private pages straight from the kernel. The heap never calls malloc while it holds its lock: it
 * may be serving malloc, and during a fork another allocator's locks may be held. */
#ifndef TERN_OPAL_HEAP_PAGES_H
#define TERN_OPAL_HEAP_PAGES_H

#include <stddef.h>
#include <sys/mman.h>
#include <unistd.h>

static inline size_t page_size(void)
{
    return (size_t)getpagesize();
}

/* Zeroed; null without memory. */
static inline void *pages_map(size_t bytes)
{
    void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

#endif
