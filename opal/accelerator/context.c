/* Creating and destroying Tern's state in a GPU context, including its staging buffers. */
#include "opal/accelerator/driver.h"

#include "opal/accelerator/pinned.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* A smaller allocation may share its pages with the program's, and an export would expose those. */
enum { DEVICE_PAGE = 2 << 20 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct accelerator_context *contexts;
static uint64_t generations;

/* The contexts of recent allocations, by id. An allocation that has a context goes with it. */
static struct recent {
    uint64_t id;
    struct accelerator_context *context;
} recents[64];

static void make_pool(struct accelerator_context *context, enum accelerator_place place);

enum tern_status accelerator_enter(struct accelerator_context *context)
{
    enum tern_status status = driver_push(context);
    if (status == TERN_OK)
        pthread_mutex_lock(&mutex);
    return status;
}

void accelerator_leave(void)
{
    pthread_mutex_unlock(&mutex);
    driver_pop();
}

void accelerator_spare_event(struct accelerator_event *event)
{
    pthread_mutex_lock(&mutex);
    event->next = event->context->spare_events;
    event->context->spare_events = event;
    pthread_mutex_unlock(&mutex);
}

/* ---- Finding a context ---- */

/* A destroyed context's handle must not be passed to the driver at all, and a primary context may
 * keep both its handle and its id through a reset. But its memory is freed, any address may be
 * queried, and a buffer's id is never used again. */
bool accelerator_is_alive(const struct accelerator_context *context)
{
    uint64_t id;
    return driver_find_buffer_id(context->bounce, &id) == 0 && id == context->bounce_id;
}

/* Without a handle, finds the device's primary context if Tern has retained it. Only the newest
 * record of a handle can be alive. `*found` is null if it is not. */
static enum tern_status find_context(const void *handle, int device,
                                     struct accelerator_context **found)
{
    struct accelerator_context *context = contexts;
    while (context &&
           (handle ? context->handle != handle : !context->retained || context->device != device))
        context = context->next;
    uint64_t id = 0;
    int result = context ? driver_find_buffer_id(context->bounce, &id) : 0;
    *found = context && id == context->bounce_id ? context : NULL;
    return driver_check(result, "cuPointerGetAttributes");
}

/* The streams do not wait for the program's. Their priority puts Tern's kernels ahead of those that
 * are queued, but interrupts none that is running. */
static enum tern_status make_stream(struct accelerator_context *context, size_t index)
{
    void *stream = context->streams[index];
    enum tern_status status = stream ? TERN_OK
                                     : DRIVER_CALL(cuStreamCreateWithPriority, &stream,
                                                   DRIVER_STREAM_NON_BLOCKING, context->priority);
    if (status == TERN_OK)
        context->streams[index] = stream;
    return status;
}

enum accelerator_stream accelerator_peer_stream(struct accelerator_context *context, size_t index)
{
    return make_stream(context, STREAM_COUNT + index) == TERN_OK ? STREAM_COUNT + index : STREAM_IN;
}

/* What fails here is tried again when a message needs it. */
static void preload(struct accelerator_context *context)
{
    for (enum accelerator_place place = 0; place < PLACE_COUNT; place++)
        make_pool(context, place);
    accelerator_allocate_slots(context);
    accelerator_renew_arena(context, 0);
    driver_settle_copies();
}

static enum tern_status equip(struct accelerator_context *context)
{
    enum tern_status status = driver_push(context);
    if (status != TERN_OK)
        return status;
    driver.cuCtxGetStreamPriorityRange(&(int){0}, &context->priority);
    for (size_t i = 0; status == TERN_OK && i < STREAM_COUNT; i++)
        status = make_stream(context, i);
    if (status == TERN_OK && accelerator_settings.preloads)
        preload(context);
    driver_pop();
    return status;
}

static enum tern_status make_bounce(struct accelerator_context *context)
{
    enum tern_status status = driver_push(context);
    if (status != TERN_OK)
        return status;
    status = driver_check(driver_allocate_pinned(&context->bounce, ACCELERATOR_BOUNCE_BYTES),
                          "cuMemHostAlloc");
    if (status == TERN_OK &&
        (status = driver_check(driver_find_buffer_id(context->bounce, &context->bounce_id),
                               "cuPointerGetAttributes")) != TERN_OK)
        driver.cuMemFreeHost(context->bounce);
    driver_pop();
    return status;
}

static enum tern_status find_or_add(void *handle, int device, struct accelerator_context **found)
{
    enum tern_status status = find_context(handle, device, found);
    if (status != TERN_OK || *found)
        return status;
    struct accelerator_context *context = malloc(sizeof *context);
    if (!context)
        return status_fail(TERN_NO_MEMORY, "out of memory");
    *context = (struct accelerator_context){.next = contexts, .handle = handle, .device = device};
    status = DRIVER_CALL(cuCtxGetId, handle, &context->id);
    if (status == TERN_OK && (status = make_bounce(context)) == TERN_OK)
        *found = contexts = context;
    else
        free(context);
    return status;
}

static enum tern_status find_primary(int device, struct accelerator_context **found)
{
    void *handle;
    enum tern_status status = find_context(NULL, device, found);
    if (status != TERN_OK || *found)
        return status;
    driver_relax();
    if ((status = DRIVER_CALL(cuDevicePrimaryCtxRetain, &handle, device)) == TERN_OK) {
        if ((status = find_or_add(handle, device, found)) == TERN_OK)
            (*found)->retained = true;
        else
            driver.cuDevicePrimaryCtxRelease_v2(device);
    }
    driver_restore();
    return status;
}

static enum tern_status look_up(const struct accelerator_memory *memory,
                                struct accelerator_context **context)
{
    int device;
    enum tern_status status =
        DRIVER_CALL(cuDeviceGet, &device, memory->device < 0 ? 0 : memory->device);
    if (status == TERN_OK)
        status = memory->context ? find_or_add(memory->context, device, context)
                                 : find_primary(device, context);
    return status == TERN_OK && !(*context)->streams[STREAM_COUNT - 1] ? equip(*context) : status;
}

enum tern_status accelerator_context_of(const struct accelerator_memory *memory,
                                        struct accelerator_context **context)
{
    enum tern_status status = TERN_OK;
    struct recent *recent = &recents[memory->id % LENGTH_OF(recents)];
    pthread_mutex_lock(&mutex);
    if (recent->context && recent->id == memory->id && recent->context->handle == memory->context)
        *context = recent->context;
    else if ((status = look_up(memory, context)) == TERN_OK && memory->context)
        *recent = (struct recent){memory->id, *context};
    pthread_mutex_unlock(&mutex);
    return status;
}

enum tern_status accelerator_context_at(const void *address, struct accelerator_context **context)
{
    struct accelerator_memory memory;
    enum tern_status status = accelerator_inspect(address, &memory);
    if (status == TERN_OK && !memory.on_device)
        return status_fail(TERN_DEVICE, "the buffer at %p is no longer on a GPU", address);
    return status == TERN_OK ? accelerator_context_of(&memory, context) : status;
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
        driver_push(context) != TERN_OK)
        return;
    if (place == PLACE_PINNED)
        base = accelerator_allocate_pool(bytes);
    else if (driver.cuMemAlloc_v2(&base, size_round_up(bytes, DEVICE_PAGE)) != 0)
        base = NULL;
    driver_pop();
    context->pools[place].base = base;
    context->pools[place].next_attempt = clock_coarse_nanoseconds() + ACCELERATOR_ALLOCATION_RETRY;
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
    for (size_t i = 0; i < LENGTH_OF(context->streams); i++)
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
    memset(recents, 0, sizeof recents);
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
