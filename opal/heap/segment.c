#include "opal/heap/segment.h"
#include "opal/heap/directory.h"
#include "opal/heap/file.h"
#include "opal/heap/heap.h"
#include "opal/heap/pages.h"

#include "opal/util/compiler.h"

#include <string.h>

/* Private and writable, so that the kernel judges the size as it would for malloc: it charges
 * nothing for mapping the file. A gap is left after the end, where a search for a hole stops. */
static char *reserve(size_t bytes, size_t alignment)
{
    char *wide = pages_map(bytes + alignment);
    if (!wide)
        return NULL;
    size_t before = size_round_up((uintptr_t)wide, alignment) - (uintptr_t)wide;
    if (before)
        munmap(wide, before);
    munmap(wide + before + bytes, alignment - before);
    return wide + before;
}

static bool map_file(char *start, size_t bytes, int descriptor)
{
    if (mmap(start, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, descriptor,
             (off_t)(uintptr_t)start) == MAP_FAILED)
        return false;
    /* A child made without fork's handlers then faults, and does not write to its parent. */
    madvise(start, bytes, MADV_DONTFORK);
    return true;
}

static bool map(struct heap_segment *segment, size_t bytes, size_t alignment, int descriptor)
{
    char *start = reserve(bytes, size_max(alignment, HEAP_GRANULE));
    if (!start)
        return false;
    bool shared = descriptor >= 0;
    if (shared && !map_file(start, bytes, descriptor)) {
        munmap(start, bytes); /* a failed mmap may have removed a part */
        return map(segment, bytes, alignment, -1);
    }
    if (!heap_directory_set(start, bytes, shared ? HEAP_SHAREABLE : HEAP_PRIVATE)) {
        munmap(start, bytes);
        return false;
    }
    segment->start = start;
    segment->bytes = bytes;
    segment->shared = shared;
    return true;
}

bool heap_segment_map(struct heap_segment *segment, size_t bytes, size_t alignment)
{
    return map(segment, bytes, alignment, heap_file_open());
}

void heap_segment_shorten(struct heap_segment *segment, size_t bytes)
{
    segment->bytes -= bytes;
    if (heap_directory_find(segment->start) > 0)
        heap_directory_set(segment->start, segment->bytes, HEAP_SHAREABLE);
    heap_directory_set(segment->start + segment->bytes, bytes, HEAP_ABSENT);
    munmap(segment->start + segment->bytes, bytes);
}

/* How often each granule has lost pages; distant granules share a counter. Whatever hands a range
 * out again also orders the count before its next reader, so relaxed order is enough. */
static _Atomic uint64_t discards[1024];

static size_t counters_of(const void *start, size_t bytes)
{
    return size_min(((uintptr_t)start % HEAP_GRANULE + bytes - 1) / HEAP_GRANULE + 1,
                    LENGTH_OF(discards));
}

static _Atomic uint64_t *counter_at(const void *start, size_t index)
{
    return &discards[((uintptr_t)start / HEAP_GRANULE + index) % LENGTH_OF(discards)];
}

uint64_t heap_stamp(const void *address, size_t bytes)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < counters_of(address, bytes); i++)
        sum += atomic_load_explicit(counter_at(address, i), memory_order_relaxed);
    return sum;
}

/* By address and not by fallocate: that needs no descriptor, and registration caches see it, both
 * through userfaultfd and through hooks on madvise. */
void heap_discard(void *start, size_t bytes, bool shared)
{
    for (size_t i = 0; i < counters_of(start, bytes); i++)
        atomic_fetch_add_explicit(counter_at(start, i), 1, memory_order_relaxed);
    int advice = shared ? MADV_REMOVE : MADV_DONTNEED;
    if (madvise(start, bytes, advice) == 0)
        return;
    /* The program may have left the pages locked or read-only. */
    munlock(start, bytes);
    mprotect(start, bytes, PROT_READ | PROT_WRITE);
    if (madvise(start, bytes, advice) != 0)
        memset(start, 0, bytes);
}
