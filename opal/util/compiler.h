/* Hints to the compiler, and small helpers that C11 lacks. */
#ifndef TERN_OPAL_UTIL_COMPILER_H
#define TERN_OPAL_UTIL_COMPILER_H

#include <stddef.h>
#include <stdint.h>

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define COLD __attribute__((cold, noinline))
#define NOINLINE __attribute__((noinline))
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define FLATTEN __attribute__((flatten))
#define EXPORTED __attribute__((visibility("default")))
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

#define LENGTH_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

enum { CACHE_LINE = 64 };

static inline size_t size_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t size_max(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline size_t size_round_up(size_t value, size_t unit)
{
    return (value + unit - 1) / unit * unit;
}

/* Pointer arithmetic that is defined for a null base too, as absolute addresses need. */
static inline void *address_add(const void *base, ptrdiff_t offset)
{
    return (void *)((uintptr_t)base + (uintptr_t)offset);
}

/* Takes a cache line from the other cores ahead of a store. The builtin would only read it, on
 * x86-64 without -mprfchw; processors that lack the instruction ignore it. */
static inline void prefetch_to_write(const void *address)
{
#if defined(__x86_64__)
    __asm__("prefetchw %0" : : "m"(*(const char *)address));
#else
    __builtin_prefetch(address, 1);
#endif
}

/* One turn of a spin loop. */
static inline void cpu_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

#endif
