#include "opal/util/spans.h"

#include <stdlib.h>
#include <string.h>

static struct span *items_of(const struct spans *spans)
{
    return spans->heap ? spans->heap : (struct span *)spans->few;
}

/* The first span that ends at or after `offset`. */
static size_t first_reaching(const struct spans *spans, size_t offset)
{
    const struct span *items = items_of(spans);
    size_t low = 0, high = spans->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (items[middle].end < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool make_room(struct spans *spans)
{
    if (spans->count < (spans->heap ? spans->capacity : SPANS_INLINE))
        return true;
    struct span *heap = malloc(2 * spans->count * sizeof *heap);
    if (!heap)
        return false;
    memcpy(heap, items_of(spans), spans->count * sizeof *heap);
    free(spans->heap);
    spans->heap = heap;
    spans->capacity = 2 * spans->count;
    return true;
}

bool spans_add(struct spans *spans, struct span span)
{
    if (span.begin == span.end)
        return true;
    size_t first = first_reaching(spans, span.begin), past = first;
    for (const struct span *items = items_of(spans);
         past < spans->count && items[past].begin <= span.end; past++) {
        span.begin = size_min(span.begin, items[past].begin);
        span.end = size_max(span.end, items[past].end);
    }
    if (past == first && !make_room(spans))
        return false;

    struct span *items = items_of(spans);
    if (past != first + 1)
        memmove(&items[first + 1], &items[past], (spans->count - past) * sizeof *items);
    items[first] = span;
    spans->count = spans->count + 1 - (past - first);
    return true;
}

bool spans_cover(const struct spans *spans, struct span span)
{
    size_t at = first_reaching(spans, span.end);
    return span.begin == span.end || (at < spans->count && items_of(spans)[at].begin <= span.begin);
}

struct span spans_first(const struct spans *spans)
{
    return items_of(spans)[0];
}

void spans_drop_first(struct spans *spans, size_t bytes)
{
    struct span *items = items_of(spans);
    items[0].begin += bytes;
    if (items[0].begin == items[0].end)
        memmove(items, items + 1, --spans->count * sizeof *items);
}

void spans_destroy(struct spans *spans)
{
    free(spans->heap);
    *spans = (struct spans){0};
}
