/* Non-temporal stores, which bypass the caches. Nothing orders them, not even a release, until
 * uncached_finish. Other processors than x86-64 get ordinary stores. */
#ifndef TERN_OPAL_SYS_UNCACHED_H
#define TERN_OPAL_SYS_UNCACHED_H

#include "opal/util/compiler.h"

#include <string.h>

#if defined(__x86_64__)
#include <emmintrin.h>

static inline void uncached_copy(char *to, const char *from, size_t bytes)
{
    size_t at = size_min(bytes, -(uintptr_t)to % CACHE_LINE);
    memcpy(to, from, at);
    for (; bytes - at >= CACHE_LINE; at += CACHE_LINE) {
#pragma GCC unroll 4
        for (size_t i = 0; i < CACHE_LINE; i += sizeof(__m128i))
            _mm_stream_si128((void *)(to + at + i), _mm_loadu_si128((const void *)(from + at + i)));
    }
    memcpy(to + at, from + at, bytes - at);
}

/* Waits for all earlier stores, ordinary ones too. */
static inline void uncached_finish(void)
{
    _mm_mfence();
}

#else

static inline void uncached_copy(char *to, const char *from, size_t bytes)
{
    memcpy(to, from, bytes);
}

static inline void uncached_finish(void)
{
}

#endif
#endif
