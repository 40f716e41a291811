/* Creating and destroying Tern's state in a GPU context, including its staging buffers. */
#include "opal/accelerator/driver.h"

#include "opal/accelerator/pinned.h"
#include "opal/sys/clock.h"

#include <pthread.h>
#include <stdlib.h>

/* A smaller allocation may share its pages with the program's, and an export would expose those. */
enum { DEVICE_PAGE = 2 << 20 };
enum { PINNED_FLAGS = DRIVER_MEMHOSTALLOC_PORTABLE | DRIVER_MEMHOSTALLOC_DEVICEMAP };
/* Memory may be short only for a moment, but asking at every chunk would be slow. */
enum { POOL_RETRY = 100 * MILLISECOND };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct accelerator_context *contexts;
static uint64_t generations;

enum tern_status accelerator_enter(struct accelerator_context *context)
{
    enum tern_status status = DRIVER_CALL(cuCtxPushCurrent_v2, context->handle);
    if (status == TERN_OK)
        pthread_mutex_lock(&mutex);
    return status;
}

void accelerator_leave(void)
{
    pthread_mutex_unlock(&mutex);
    driver.cuCtxPopCurrent_v2(&(void *){NULL});
}

void accelerator_spare_event(struct accelerator_event *event)
{
    pthread_mutex_lock(&mutex);
    event->next = event->context->spare_events;
    event->context->spare_events = event;
    pthread_mutex_unlock(&mutex);
}

/* ---- Finding a context ---- */

/* A destroyed context's handle must not be passed to the driver at all. But the context's memory is
 * freed with it, and any address may be queried, so this queries the bounce buffer. The id then
 * tells the context from a new one with the same handle. */
bool accelerator_is_alive(const struct accelerator_context *context)
{
    struct accelerator_memory bounce;
    uint64_t id;
    return context->bounce && accelerator_inspect(context->bounce, &bounce) == TERN_OK &&
           bounce.context == context->handle && driver.cuCtxGetId(context->handle, &id) == 0 &&
           id == context->id;
}

static struct accelerator_context *find_or_add(void *handle, uint64_t id, int device)
{
    struct accelerator_context *context = contexts;
    while (context && context->id != id)
        context = context->next;
    if (!context && (context = malloc(sizeof *context))) {
        *context = (struct accelerator_context){
            .next = contexts, .handle = handle, .id = id, .device = device};
        contexts = context;
    }
    return context;
}

/* Creates the streams and the bounce buffer, if they are missing. The streams do not wait for the
 * program's streams, and have priority over its kernels. */
static enum tern_status create_resources(struct accelerator_context *context)
{
    enum tern_status status = DRIVER_CALL(cuCtxPushCurrent_v2, context->handle);
    if (status != TERN_OK)
        return status;
    int highest = 0;
    driver.cuCtxGetStreamPriorityRange(&(int){0}, &highest);
    for (size_t i = 0; status == TERN_OK && i < STREAM_COUNT; i++)
        if (!context->streams[i])
            status = DRIVER_CALL(cuStreamCreateWithPriority, &context->streams[i],
                                 DRIVER_STREAM_NON_BLOCKING, highest);
    if (status == TERN_OK)
        status =
            DRIVER_CALL(cuMemHostAlloc, &context->bounce, ACCELERATOR_BOUNCE_BYTES, PINNED_FLAGS);
    driver.cuCtxPopCurrent_v2(&(void *){NULL});
    return status;
}

enum tern_status accelerator_context_of(const struct accelerator_memory *memory,
                                        struct accelerator_context **context)
{
    void *handle = memory->context;
    int device;
    uint64_t id;
    enum tern_status status =
        DRIVER_CALL(cuDeviceGet, &device, memory->device < 0 ? 0 : memory->device);
    if (status == TERN_OK && !handle)
        status = DRIVER_CALL(cuDevicePrimaryCtxRetain, &handle, device);
    if (status != TERN_OK)
        return status;
    bool retained = !memory->context;

    pthread_mutex_lock(&mutex);
    status = DRIVER_CALL(cuCtxGetId, handle, &id);
    if (status == TERN_OK && !(*context = find_or_add(handle, id, device)))
        status = status_fail(TERN_NO_MEMORY, "out of memory");
    if (status == TERN_OK && retained && !(*context)->retained) {
        (*context)->retained = true;
        retained = false;
    }
    if (status == TERN_OK && !(*context)->bounce)
        status = create_resources(*context);
    pthread_mutex_unlock(&mutex);
    if (retained)
        driver.cuDevicePrimaryCtxRelease_v2(device);
    return status;
}

/* ---- Buffers ---- */

static size_t buffers_each_way(void)
{
    return accelerator_settings.staging_buffers / 2;
}

static size_t buffer_spacing(void)
{
    return size_round_up(accelerator_settings.staging_bytes, CACHE_LINE);
}

/* One allocation, so that a peer or an adapter maps it once. */
static void make_pool(struct accelerator_context *context, enum accelerator_place place)
{
    size_t bytes = 2 * buffers_each_way() * buffer_spacing();
    char *base = NULL;
    if (clock_coarse_nanoseconds() < context->pools[place].next_attempt ||
        driver.cuCtxPushCurrent_v2(context->handle) != 0)
        return;
    if (place == PLACE_PINNED)
        base = accelerator_allocate_pool(bytes);
    else if (driver.cuMemAlloc_v2(&base, size_round_up(bytes, DEVICE_PAGE)) != 0)
        base = NULL;
    driver.cuCtxPopCurrent_v2(&(void *){NULL});
    context->pools[place].base = base;
    context->pools[place].next_attempt = clock_coarse_nanoseconds() + POOL_RETRY;
}

enum tern_status accelerator_take_buffer(struct accelerator_context *context,
                                         enum accelerator_place place,
                                         enum accelerator_stream direction, char **buffer)
{
    pthread_mutex_lock(&mutex);
    if (!context->pools[place].base)
        make_pool(context, place);
    uint64_t *taken = &context->pools[place].taken[direction];
    size_t index = ~*taken ? (size_t)__builtin_ctzll(~*taken) : SIZE_MAX;
    enum tern_status status = !context->pools[place].base   ? TERN_UNAVAILABLE
                              : index >= buffers_each_way() ? TERN_RETRY
                                                            : TERN_OK;
    if (status == TERN_OK) {
        *taken |= UINT64_C(1) << index;
        *buffer = context->pools[place].base +
                  (direction * buffers_each_way() + index) * buffer_spacing();
    }
    pthread_mutex_unlock(&mutex);
    return status;
}

void accelerator_give_buffer(struct accelerator_context *context, enum accelerator_place place,
                             const char *buffer)
{
    pthread_mutex_lock(&mutex);
    size_t index = (size_t)(buffer - context->pools[place].base) / buffer_spacing();
    context->pools[place].taken[index / buffers_each_way()] &=
        ~(UINT64_C(1) << index % buffers_each_way());
    pthread_mutex_unlock(&mutex);
}

static void drain(const struct accelerator_context *context)
{
    for (size_t i = 0; i < STREAM_COUNT; i++)
        if (context->streams[i])
            driver.cuStreamSynchronize(context->streams[i]);
}

enum tern_status accelerator_renew_arena(struct accelerator_context *context, size_t bytes)
{
    struct accelerator_arena *arena = &context->arena;
    drain(context);
    arena->used = 0;
    arena->generation = ++generations;
    if (arena->base && bytes <= arena->bytes)
        return TERN_OK;
    if (arena->base)
        driver.cuMemFree_v2(arena->base);
    arena->bytes = size_round_up(size_max(bytes, 1), DEVICE_PAGE);
    enum tern_status status = DRIVER_CALL(cuMemAlloc_v2, &arena->base, arena->bytes);
    if (status != TERN_OK)
        *arena = (struct accelerator_arena){.generation = arena->generation};
    return status;
}

/* ---- Shutdown ---- */

static void free_resources(const struct accelerator_context *context)
{
    drain(context);
    for (const struct accelerator_event *event = context->spare_events; event; event = event->next)
        driver.cuEventDestroy_v2(event->handle);
    for (size_t i = 0; i < STREAM_COUNT; i++)
        if (context->streams[i])
            driver.cuStreamDestroy_v2(context->streams[i]);
    if (context->module)
        driver.cuModuleUnload(context->module);
    if (context->pools[PLACE_PINNED].base)
        accelerator_free_pool(context->pools[PLACE_PINNED].base);
    char *const pinned[] = {context->bounce, context->slots.base};
    char *const on_device[] = {context->arena.base, context->pools[PLACE_DEVICE].base};
    for (size_t i = 0; i < LENGTH_OF(pinned); i++) {
        if (pinned[i])
            driver.cuMemFreeHost(pinned[i]);
        if (on_device[i])
            driver.cuMemFree_v2(on_device[i]);
    }
}

void accelerator_close(void)
{
    for (struct accelerator_context *context; (context = contexts); free(context)) {
        contexts = context->next;
        if (accelerator_is_alive(context) && accelerator_enter(context) == TERN_OK) {
            free_resources(context);
            accelerator_leave();
        }
        if (context->retained)
            driver.cuDevicePrimaryCtxRelease_v2(context->device);
        for (struct accelerator_event *event; (event = context->spare_events); free(event))
            context->spare_events = event->next;
    }
    accelerator_sweep_pools();
}
