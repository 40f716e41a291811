/* A set of byte offsets, kept as sorted spans that neither touch nor overlap. Starts as all
 * zeros, and allocates only when it has more than a few gaps. */
#ifndef TERN_OPAL_UTIL_SPANS_H
#define TERN_OPAL_UTIL_SPANS_H

#include "opal/util/compiler.h"

#include <stdbool.h>

struct span {
    size_t begin, end;
};

enum { SPANS_INLINE = 2 };

struct spans {
    size_t count, capacity;
    struct span *heap;
    struct span few[SPANS_INLINE];
};

/* False, with the set unchanged, without memory. */
bool spans_add(struct spans *spans, struct span span);
bool spans_cover(const struct spans *spans, struct span span);

/* The lowest span of a set that is not empty, and the removal of its first `bytes`. */
struct span spans_first(const struct spans *spans);
void spans_drop_first(struct spans *spans, size_t bytes);

void spans_destroy(struct spans *spans);

static inline size_t span_bytes(struct span span)
{
    return span.end - span.begin;
}

#endif
