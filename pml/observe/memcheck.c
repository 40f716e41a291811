/* Telling Valgrind's Memcheck what a receive does to its buffer. A hidden buffer is opened range by
 * range, just before this process writes there. Its `validity` is what Memcheck knew of each byte
 * before, for those that a short message leaves alone. */
#include "pml/observe/observer.h"

#include <stdlib.h>

enum mark { SAVE, HIDE, EXPOSE, RESTORE, DEFINE, DEFINE_IF_ACCESSIBLE };

#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>

/* Valgrind's other tools leave the request unanswered, and so see the fast paths. */
bool memcheck_is_running(void)
{
    char byte = 0, validity;
    return VALGRIND_GET_VBITS(&byte, &validity, 1) == 1;
}

static bool mark_segment(enum mark mark, void *at, size_t bytes, void *validity)
{
    switch (mark) {
    case SAVE: /* the check reports a buffer that is too short, or that another receive has */
        return !VALGRIND_CHECK_MEM_IS_ADDRESSABLE(at, bytes) &&
               VALGRIND_GET_VBITS(at, validity, bytes) == 1;
    case HIDE:
        VALGRIND_MAKE_MEM_NOACCESS(at, bytes);
        break;
    case EXPOSE:
    case RESTORE:
        VALGRIND_MAKE_MEM_UNDEFINED(at, bytes);
        return mark == EXPOSE || VALGRIND_SET_VBITS(at, validity, bytes) == 1;
    case DEFINE:
        VALGRIND_MAKE_MEM_DEFINED(at, bytes);
        break;
    case DEFINE_IF_ACCESSIBLE:
        VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(at, bytes);
        break;
    }
    return true;
}
#else
bool memcheck_is_running(void)
{
    return false;
}

static bool mark_segment(enum mark mark, void *at, size_t bytes, void *validity)
{
    (void)mark, (void)at, (void)bytes, (void)validity;
    return false;
}
#endif

/* False if the buffer has no addresses, or a mark fails. */
static bool mark_range(enum mark mark, const struct dt_buffer *data, struct span range,
                       void *validity)
{
    range.end = size_min(range.end, data->bytes);
    while (range.begin < range.end) {
        struct iovec segments[64];
        size_t count = LENGTH_OF(segments);
        if (!dt_segments(data, range.begin, span_bytes(range), segments, &count))
            return false;
        for (size_t i = 0; i < count; range.begin += segments[i++].iov_len)
            if (!mark_segment(mark, segments[i].iov_base, segments[i].iov_len,
                              address_add(validity, (ptrdiff_t)range.begin)))
                return false;
    }
    return true;
}

void *memcheck_hide(const struct dt_buffer *data)
{
    struct span whole = {0, data->bytes};
    void *validity = data->bytes ? malloc(data->bytes) : NULL;
    if (validity && mark_range(SAVE, data, whole, validity) && mark_range(HIDE, data, whole, NULL))
        return validity;
    free(validity);
    return NULL;
}

void memcheck_expose(const struct dt_buffer *data, struct span range)
{
    mark_range(EXPOSE, data, range, NULL);
}

void memcheck_settle(const struct dt_buffer *data, size_t received, void *validity)
{
    mark_range(validity ? DEFINE : DEFINE_IF_ACCESSIBLE, data, (struct span){0, received}, NULL);
    if (validity)
        mark_range(RESTORE, data, (struct span){received, data->bytes}, validity);
    free(validity);
}
