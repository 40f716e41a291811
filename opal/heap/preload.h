/* What the engine and the preloaded library, libtern_heap.so in contrib/preload/, agree on.
 *
 * The library replaces malloc, but has no heap: it passes every call to the next allocator until an
 * engine is loaded and offers its own. So a process has one heap, and the scripts and other
 * programs that inherit LD_PRELOAD run as they would without it. */
#ifndef TERN_OPAL_HEAP_PRELOAD_H
#define TERN_OPAL_HEAP_PRELOAD_H

#include "opal/heap/directory.h"

/* The functions of arena.h and fork.h. */
struct heap_service {
    const struct heap_directory *directory;
    void *(*allocate)(size_t bytes, size_t alignment, bool zeroed);
    void *(*resize)(void *address, size_t bytes);
    bool (*free)(void *address);
    size_t (*capacity)(const void *address);
    void (*note_stack)(const void *address);
    void (*before_fork)(void);
    void (*after_fork_in_parent)(void);
    void (*after_fork_in_child)(void);
};

/* The engine writes both, and `service` only once. */
struct heap_preload {
    const struct heap_service *_Atomic service;
    _Atomic size_t threshold; /* the least size that goes to the heap; at first SIZE_MAX */
};

/* The library defines it. Its number changes with anything above, or with the directory. */
extern __attribute__((visibility("default"))) struct heap_preload tern_heap_preload_1;

#endif
