/* libtern_heap.so: sends large allocations to the heap, and the others to the allocator that the
 * program would have had. C++'s new and Fortran's allocate both call malloc. */
#include "opal/heap/preload.h"
#include "opal/util/compiler.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct heap_preload tern_heap_preload_1 = {.threshold = SIZE_MAX};

typedef void any_function(void);

/* Before version 2.34, glibc's dlsym allocates, and copes with getting nothing. */
static void *no_memory(void)
{
    return NULL;
}

/* The functions that this library hides. */
#define EACH_HIDDEN(apply)                                                                         \
    apply(malloc) apply(calloc) apply(realloc) apply(free) apply(memalign) apply(aligned_alloc)    \
        apply(posix_memalign) apply(malloc_usable_size) apply(madvise) apply(mremap)               \
            apply(pthread_attr_setstack)
#define DECLARE(name) static any_function *_Atomic next_##name;
#define FIND(name) next_##name = (any_function *)dlsym(RTLD_NEXT, #name);
EACH_HIDDEN(DECLARE)

/* All at once, and no later than this library's constructor. dlsym frees the thread's last error,
 * so a later one could be called from dlerror, and free the text under it. */
static COLD void find_hidden(void)
{
    static _Thread_local __attribute__((tls_model("initial-exec"))) volatile bool searching;
    if (searching)
        return;
    searching = true;
    EACH_HIDDEN(FIND)
    searching = false;
}

static ALWAYS_INLINE any_function *hidden(any_function *_Atomic *slot)
{
    any_function *known = atomic_load_explicit(slot, memory_order_relaxed);
    if (LIKELY(known))
        return known;
    find_hidden();
    return *slot ? *slot : (any_function *)no_memory;
}

#define NEXT(name) ((__typeof__(name) *)hidden(&next_##name))

static const struct heap_service *service(void)
{
    return atomic_load_explicit(&tern_heap_preload_1.service, memory_order_acquire);
}

static bool is_large(size_t bytes)
{
    size_t threshold = atomic_load_explicit(&tern_heap_preload_1.threshold, memory_order_acquire);
    return UNLIKELY(bytes >= threshold) && service();
}

static ALWAYS_INLINE int32_t entry_of(const void *address)
{
    const struct heap_service *heap = service();
    return heap ? heap_directory_find_in(heap->directory, address) : 0;
}

static bool is_in_heap(const void *address)
{
    return UNLIKELY(entry_of(address));
}

/* Null leaves the call to the next allocator, which also judges a bad alignment. */
static void *from_heap(size_t bytes, size_t alignment, bool zeroed)
{
    if (!is_large(bytes) || alignment < sizeof(void *) || (alignment & (alignment - 1)))
        return NULL;
    return service()->allocate(bytes, size_max(alignment, CACHE_LINE), zeroed);
}

static COLD _Noreturn void refuse_pointer(void)
{
    static const char text[] = "tern: free or realloc of a pointer that is not from malloc, or was "
                               "freed already\n";
    (void)!write(STDERR_FILENO, text, sizeof text - 1);
    abort();
}

/* ---- The allocator's functions ---- */

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
EXPORTED void *malloc(size_t bytes)
{
    void *address = from_heap(bytes, CACHE_LINE, false);
    return address ? address : NEXT(malloc)(bytes);
}

EXPORTED void *calloc(size_t count, size_t each)
{
    size_t bytes;
    void *address =
        __builtin_mul_overflow(count, each, &bytes) ? NULL : from_heap(bytes, CACHE_LINE, true);
    return address ? address : NEXT(calloc)(count, each);
}

EXPORTED void *memalign(size_t alignment, size_t bytes)
{
    void *address = from_heap(bytes, alignment, false);
    return address ? address : NEXT(memalign)(alignment, bytes);
}

EXPORTED void *aligned_alloc(size_t alignment, size_t bytes)
{
    void *address = from_heap(bytes, alignment, false);
    return address ? address : NEXT(aligned_alloc)(alignment, bytes);
}

EXPORTED int posix_memalign(void **result, size_t alignment, size_t bytes)
{
    void *address = from_heap(bytes, alignment, false);
    if (!address)
        return NEXT(posix_memalign)(result, alignment, bytes);
    *result = address;
    return 0;
}

EXPORTED void *valloc(size_t bytes)
{
    return memalign((size_t)getpagesize(), bytes);
}

static NOINLINE void free_in_heap(void *address)
{
    int error = errno;
    if (!service()->free(address))
        refuse_pointer();
    errno = error;
}

EXPORTED void free(void *address)
{
    if (is_in_heap(address))
        free_in_heap(address);
    else if (address)
        NEXT(free)(address);
}

/* C23's two. Another allocator's would not know the heap's blocks. */
EXPORTED void free_sized(void *address, size_t bytes);
EXPORTED void free_aligned_sized(void *address, size_t alignment, size_t bytes);

void free_sized(void *address, size_t bytes)
{
    (void)bytes;
    free(address);
}

void free_aligned_sized(void *address, size_t alignment, size_t bytes)
{
    (void)alignment, (void)bytes;
    free(address);
}

EXPORTED size_t malloc_usable_size(void *address)
{
    return is_in_heap(address) ? service()->capacity(address) : NEXT(malloc_usable_size)(address);
}

static void *move(void *to, void *from, size_t bytes)
{
    if (to) {
        memcpy(to, from, size_min(bytes, malloc_usable_size(from)));
        free(from);
    }
    return to;
}

static void *realloc_in_heap(void *address, size_t bytes)
{
    size_t capacity = service()->capacity(address);
    if (!capacity)
        refuse_pointer();
    if (!bytes) { /* as glibc does */
        free_in_heap(address);
        return NULL;
    }
    /* A block that becomes small leaves the heap, where it would keep a whole page. */
    void *resized = is_large(bytes) ? service()->resize(address, bytes) : NULL;
    if (!resized)
        resized = move(NEXT(malloc)(bytes), address, bytes);
    return resized || bytes > capacity ? resized : address;
}

EXPORTED void *realloc(void *address, size_t bytes)
{
    if (is_in_heap(address))
        return realloc_in_heap(address, bytes);
    void *larger = from_heap(bytes, CACHE_LINE, false);
    if (!larger)
        return NEXT(realloc)(address, bytes);
    return address ? move(larger, address, bytes) : larger;
}

/* ---- What programs do with memory that they take to be private ---- */

/* On a shared mapping, MADV_DONTNEED would neither free the pages nor zero them. */
EXPORTED int madvise(void *address, size_t bytes, int advice)
{
    if ((advice == MADV_DONTNEED || advice == MADV_FREE) && is_in_heap(address) &&
        NEXT(madvise)(address, bytes, MADV_REMOVE) == 0)
        return 0;
    return NEXT(madvise)(address, bytes, advice);
}

/* A moved or grown mapping would share its pages with later blocks. Callers expect ENOMEM. */
EXPORTED void *mremap(void *address, size_t old_bytes, size_t new_bytes, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    void *target = flags & ~MREMAP_MAYMOVE ? va_arg(arguments, void *) : NULL;
    va_end(arguments);
    if (entry_of(address) <= 0 && entry_of(target) <= 0)
        return NEXT(mremap)(address, old_bytes, new_bytes, flags, target);
    errno = ENOMEM;
    return MAP_FAILED;
}

EXPORTED int pthread_attr_setstack(pthread_attr_t *attributes, void *stack, size_t bytes)
{
    if (is_in_heap(stack))
        service()->note_stack(stack);
    return NEXT(pthread_attr_setstack)(attributes, stack, bytes);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

/* ---- Forks ---- */

/* An engine may be loaded between two handlers of one fork. */
static _Thread_local __attribute__((tls_model("initial-exec"))) const struct heap_service *forking;

/* glibc's fork takes this recursive lock on its list of streams after the handlers. A thread that
 * holds it, as in fflush(NULL), may be waiting for a stream whose user is in malloc. So it must be
 * taken before the heap's lock. */
// NOLINTNEXTLINE(bugprone-reserved-identifier)
EXPORTED void _IO_list_lock(void), _IO_list_unlock(void), _IO_list_resetlock(void);

static void before_fork(void)
{
    if (!(forking = service()))
        return;
    _IO_list_lock();
    forking->before_fork();
}

static void after_fork_in_parent(void)
{
    if (!forking)
        return;
    forking->after_fork_in_parent();
    _IO_list_unlock();
}

/* Nobody maps a child's memory. */
static void after_fork_in_child(void)
{
    tern_heap_preload_1.threshold = SIZE_MAX;
    if (!forking)
        return;
    forking->after_fork_in_child();
    _IO_list_resetlock();
}

/* The library is linked with -z initfirst, so these come before every other library's handlers. */
static __attribute__((constructor)) void start(void)
{
    find_hidden();
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

/* A program built with AddressSanitizer would refuse to start behind this library. */
// NOLINTBEGIN(bugprone-reserved-identifier)
EXPORTED const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
// NOLINTEND(bugprone-reserved-identifier)
