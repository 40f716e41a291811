/* memcpy without the call for the short lengths that decide latency. */
#ifndef TERN_OPAL_UTIL_COPY_H
#define TERN_OPAL_UTIL_COPY_H

#include "opal/util/compiler.h"

#include <string.h>

/* Copies a length between `unit` and twice that, as two moves that may overlap. */
static ALWAYS_INLINE void copy_ends(char *to, const char *from, size_t bytes, size_t unit)
{
    memcpy(to, from, unit);
    memcpy(to + bytes - unit, from + bytes - unit, unit);
}

enum { COPY_INLINE_BYTES = 64 };

/* For at most COPY_INLINE_BYTES. */
static ALWAYS_INLINE void copy_short(void *to, const void *from, size_t bytes)
{
    if (bytes <= 16) {
        if (bytes >= 8)
            copy_ends(to, from, bytes, 8);
        else if (bytes >= 4)
            copy_ends(to, from, bytes, 4);
        else if (bytes >= 2)
            copy_ends(to, from, bytes, 2);
        else if (bytes)
            *(char *)to = *(const char *)from;
    } else if (bytes <= 32) {
        copy_ends(to, from, bytes, 16);
    } else {
        copy_ends(to, from, bytes, 32);
    }
}

/* The pointers may be null when `bytes` is 0. */
static ALWAYS_INLINE void copy_bytes(void *to, const void *from, size_t bytes)
{
    if (bytes <= COPY_INLINE_BYTES)
        copy_short(to, from, bytes);
    else
        memcpy(to, from, bytes);
}

#endif
