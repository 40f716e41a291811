#include "opal/accelerator/pinned.h"

#include "opal/accelerator/driver.h"
#include "opal/heap/heap.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    ALLOCATE_FLAGS = DRIVER_MEMHOSTALLOC_PORTABLE | DRIVER_MEMHOSTALLOC_DEVICEMAP,
    REGISTER_FLAGS = DRIVER_MEMHOSTREGISTER_PORTABLE | DRIVER_MEMHOSTREGISTER_DEVICEMAP,
};

int driver_allocate_pinned(char **base, size_t bytes)
{
    return driver.cuMemHostAlloc(base, bytes, ALLOCATE_FLAGS);
}

/* ---- Registered memory ---- */

/* The driver's type for the address, 0 if it has none, or -1 if it does not answer. */
static int type_of(const void *address)
{
    unsigned type = 0;
    int result = driver.cuPointerGetAttributes(1, &(int){DRIVER_POINTER_MEMORY_TYPE},
                                               &(void *){&type}, address);
    return result ? -1 : (int)type;
}

bool accelerator_is_pinned(const void *address)
{
    return type_of(address) == DRIVER_MEMORYTYPE_HOST;
}

/* Some devices see registered memory at another address, and a kernel given the host's would fault.
 */
static bool pin_in_current_context(void *address, size_t bytes)
{
    void *on_device;
    return driver.cuMemHostRegister_v2(address, bytes, REGISTER_FLAGS) == 0 &&
           driver.cuMemHostGetDevicePointer_v2(&on_device, address, 0) == 0 && on_device == address;
}

static bool unpin_in_current_context(void *address)
{
    return type_of(address) == 0 || driver.cuMemHostUnregister(address) == 0;
}

bool accelerator_pin(struct accelerator_context *context, void *address, size_t bytes)
{
    if (accelerator_enter(context) != TERN_OK)
        return false;
    bool is_pinned = pin_in_current_context(address, bytes);
    accelerator_leave();
    return is_pinned;
}

bool accelerator_unpin(struct accelerator_context *context, void *address)
{
    if (!accelerator_is_alive(context) || accelerator_enter(context) != TERN_OK)
        return type_of(address) == 0;
    bool is_free = unpin_in_current_context(address);
    accelerator_leave();
    return is_free;
}

/* ---- Pools ---- */

/* Newest first, so a pool hides a destroyed context's that had its address. */
static struct pool_record {
    struct pool_record *next;
    struct accelerator_pool pool;
    bool in_heap;
} * pools;
static uint64_t last_pool_id;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static char *allocate_in_heap(size_t bytes)
{
    char *base = heap_allocate(bytes, (size_t)getpagesize());
    uint64_t offset;
    bool is_shareable = base && heap_locate(base, bytes, &offset);
    if (is_shareable && pin_in_current_context(base, bytes))
        return base;
    if (!is_shareable || unpin_in_current_context(base))
        heap_free(base);
    return NULL;
}

char *accelerator_allocate_pool(size_t bytes)
{
    accelerator_sweep_pools();
    struct pool_record *record = malloc(sizeof *record);
    if (!record)
        return NULL;
    bytes = size_round_up(bytes, (size_t)getpagesize());
    char *base = accelerator_settings.shared_bytes ? allocate_in_heap(bytes) : NULL;
    bool in_heap = base;
    if (!in_heap && driver_allocate_pinned(&base, bytes) != 0) {
        free(record);
        return NULL;
    }
    pthread_mutex_lock(&mutex);
    *record = (struct pool_record){pools, {base, bytes, ++last_pool_id}, in_heap};
    pools = record;
    pthread_mutex_unlock(&mutex);
    return base;
}

static struct pool_record *record_of(const char *buffer)
{
    struct pool_record *record = pools;
    while ((uintptr_t)buffer - (uintptr_t)record->pool.base >= record->pool.bytes)
        record = record->next;
    return record;
}

struct accelerator_pool accelerator_pool_of(const char *buffer)
{
    pthread_mutex_lock(&mutex);
    struct accelerator_pool pool = record_of(buffer)->pool;
    pthread_mutex_unlock(&mutex);
    return pool;
}

void accelerator_free_pool(char *base)
{
    pthread_mutex_lock(&mutex);
    if (record_of(base)->in_heap)
        unpin_in_current_context(base);
    else
        driver.cuMemFreeHost(base);
    pthread_mutex_unlock(&mutex);
}

void accelerator_sweep_pools(void)
{
    pthread_mutex_lock(&mutex);
    for (struct pool_record **at = &pools, *record; (record = *at);) {
        if (type_of(record->pool.base) != 0) {
            at = &record->next;
            continue;
        }
        *at = record->next;
        if (record->in_heap)
            heap_free(record->pool.base);
        free(record);
    }
    pthread_mutex_unlock(&mutex);
}

/* ---- Slots ---- */

void accelerator_allocate_slots(struct accelerator_context *context)
{
    struct accelerator_slots *slots = &context->slots;
    if (driver_allocate_pinned(&slots->base, LENGTH_OF(slots->taken) * ACCELERATOR_SLOT_MAX) != 0)
        slots->base = NULL;
}

static bool make_slots(struct accelerator_context *context)
{
    struct accelerator_slots *slots = &context->slots;
    if (slots->base || clock_coarse_nanoseconds() < slots->next_attempt ||
        accelerator_enter(context) != TERN_OK)
        return slots->base;
    accelerator_allocate_slots(context);
    accelerator_leave();
    slots->next_attempt = clock_coarse_nanoseconds() + ACCELERATOR_ALLOCATION_RETRY;
    return slots->base;
}

static size_t units_of(size_t bytes)
{
    return (bytes - 1) / ACCELERATOR_SLOT_UNIT + 1;
}

static uint64_t low_bits(size_t count)
{
    return UINT64_MAX >> (64 - count);
}

/* A bit for each place where that many units in a row are free. */
static uint64_t free_runs(uint64_t taken, size_t units)
{
    uint64_t starts = ~taken;
    for (size_t length = 1, step; length < units; length += step) {
        step = size_min(length, units - length);
        starts &= starts >> step;
    }
    return starts;
}

char *accelerator_take_slot(struct accelerator_context *context, enum accelerator_stream direction,
                            size_t bytes)
{
    struct accelerator_slots *slots = &context->slots;
    size_t units = units_of(bytes), half = LENGTH_OF(slots->taken) / 2;
    if (!make_slots(context))
        return NULL;
    for (size_t word = direction == STREAM_IN ? half : 0, end = word + half; word < end; word++) {
        uint64_t starts = free_runs(slots->taken[word], units);
        if (!starts)
            continue;
        size_t first = (size_t)__builtin_ctzll(starts);
        slots->taken[word] |= low_bits(units) << first;
        return slots->base + word * ACCELERATOR_SLOT_MAX + first * ACCELERATOR_SLOT_UNIT;
    }
    return NULL;
}

void accelerator_give_slot(struct accelerator_context *context, const char *slot, size_t bytes)
{
    size_t first = (size_t)(slot - context->slots.base) / ACCELERATOR_SLOT_UNIT;
    context->slots.taken[first / 64] &= ~(low_bits(units_of(bytes)) << first % 64);
}
