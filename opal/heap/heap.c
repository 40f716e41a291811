/* The heap's interface, and how it starts when the library is loaded. */
#include "opal/heap/heap.h"
#include "opal/heap/arena.h"
#include "opal/heap/file.h"
#include "opal/heap/fork.h"
#include "opal/heap/preload.h"

#include "opal/sys/memcheck.h"
#include "opal/util/compiler.h"

#include <pthread.h>
#include <stdlib.h>

#pragma weak tern_heap_preload_1

/* ---- Memory checkers ---- */

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define WITH_ASAN
#endif
#endif

#if defined(__SANITIZE_ADDRESS__) || defined(WITH_ASAN)
#include <sanitizer/asan_interface.h>

/* Tern's own sanitized build keeps the heap, so that its users are tested, and guards the end of
 * each block. */
enum { GUARD = CACHE_LINE };

static bool program_is_sanitized(void)
{
    return false;
}

static void set_guard(char *address, size_t bytes)
{
    size_t capacity = heap_arena_capacity(address);
    ASAN_POISON_MEMORY_REGION(address + bytes, size_min(capacity - bytes, GUARD));
}

static void clear_guard(char *address)
{
    size_t capacity = heap_arena_capacity(address),
           end = size_min(capacity, (size_t)2 * HEAP_GRANULE);
    ASAN_UNPOISON_MEMORY_REGION(address + capacity - end, end);
}
#else
enum { GUARD = 0 };

/* AddressSanitizer and LeakSanitizer define it. */
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern __attribute__((weak, visibility("default"))) void __lsan_do_leak_check(void);

static bool program_is_sanitized(void)
{
    return __lsan_do_leak_check != NULL;
}

#define set_guard(address, bytes) (void)0
#define clear_guard(address) (void)0
#endif

/* Checkers find overruns and leaks only in memory from malloc. */
static bool malloc_is_watched(void)
{
    char byte = 0, bits;
    return program_is_sanitized() || VALGRIND_GET_VBITS(&byte, &bits, 1) == 1;
}

/* ---- Allocating ---- */

void *heap_allocate_private(size_t bytes, size_t alignment)
{
    void *address;
    if ((uint64_t)(bytes | alignment) >> HEAP_ADDRESS_BITS ||
        posix_memalign(&address, size_max(alignment, CACHE_LINE), size_max(bytes, 1)) != 0)
        return NULL;
    /* The preloaded malloc may have taken it from the heap after all. */
    if (heap_directory_find(address) || heap_arena_adopt(address))
        return address;
    free(address);
    return NULL;
}

void *heap_allocate(size_t bytes, size_t alignment)
{
    char *address = NULL;
    if (bytes >= HEAP_SMALLEST_SHARED && bytes <= PTRDIFF_MAX && !malloc_is_watched())
        address = heap_arena_allocate(bytes + GUARD, size_max(alignment, CACHE_LINE), false);
    /* When address space is short, malloc may still have room. */
    if (!address)
        return heap_allocate_private(bytes, alignment);
    set_guard(address, bytes);
    return address;
}

bool heap_free(void *address)
{
    if (!address)
        return true;
    clear_guard(address);
    return heap_arena_free(address);
}

int heap_descriptor(void)
{
    return heap_file_find();
}

/* ---- Serving malloc ---- */

static const struct heap_service service = {
    .directory = &heap_directory,
    .allocate = heap_arena_allocate,
    .resize = heap_arena_resize,
    .free = heap_arena_free,
    .capacity = heap_arena_capacity,
    .note_stack = heap_note_stack,
    .before_fork = heap_before_fork,
    .after_fork_in_parent = heap_after_fork_in_parent,
    .after_fork_in_child = heap_after_fork_in_child,
};

const char *heap_serve_malloc(size_t threshold)
{
    struct heap_preload *preload = &tern_heap_preload_1;
    if (!preload)
        return "this version's libtern_heap.so is not in the rank's LD_PRELOAD";
    if (preload->service != &service)
        return "another copy of Tern in this process has it";
    if (malloc_is_watched())
        return "a memory checker is watching malloc";
    heap_arena_lock();
    int descriptor = heap_file_open();
    heap_arena_unlock();
    preload->threshold = descriptor < 0 ? SIZE_MAX : threshold;
    return descriptor < 0 ? "this process cannot share memory; see docs/memory.md" : NULL;
}

/* Before main, so before the program registers fork handlers of its own. */
static __attribute__((constructor)) void start(void)
{
    struct heap_preload *preload = &tern_heap_preload_1;
    const struct heap_service *none = NULL;
    if (preload && atomic_compare_exchange_strong(&preload->service, &none, &service))
        heap_serve_malloc(HEAP_MALLOC_THRESHOLD);
    else
        pthread_atfork(heap_before_fork, heap_after_fork_in_parent, heap_after_fork_in_child);
}
