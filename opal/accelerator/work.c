/* Copies and kernels on a context's streams, and the events that end them. */
#include "opal/accelerator/driver.h"

#include <stdlib.h>

/* Enough to fill any GPU; a kernel's threads loop over what is left. */
enum { THREADS_PER_BLOCK = 256, MOST_BLOCKS = 4096 };

enum tern_status accelerator_copy(const struct accelerator_context *context,
                                  enum accelerator_stream stream, void *to, const void *from,
                                  size_t bytes)
{
    return DRIVER_CALL(cuMemcpyAsync, to, from, bytes, context->streams[stream]);
}

static struct driver_copy_side side_of(struct accelerator_box box)
{
    return (struct driver_copy_side){.memory_type = DRIVER_MEMORYTYPE_UNIFIED,
                                     .device = box.base,
                                     .pitch = box.pitch,
                                     .height = box.height};
}

enum tern_status accelerator_copy_box(const struct accelerator_context *context,
                                      enum accelerator_stream stream, struct accelerator_box to,
                                      struct accelerator_box from, const size_t sizes[3])
{
    struct driver_copy_3d copy = {side_of(from), side_of(to), sizes[0], sizes[1], sizes[2]};
    return DRIVER_CALL(cuMemcpy3DAsync_v2, &copy, context->streams[stream]);
}

/* JIT compilation is slow, so a failure is remembered, unless it was for lack of memory. */
static enum tern_status find_kernel(struct accelerator_context *context,
                                    const struct accelerator_kernel *kernel)
{
    int result = context->module_error;
    if (!context->module && !result)
        result = driver.cuModuleLoadData(&context->module, kernel->ptx);
    if (result) {
        context->module = NULL;
        context->module_error = result == DRIVER_OUT_OF_MEMORY ? 0 : result;
        return driver_check(result, "cuModuleLoadData");
    }
    void **function = &context->kernels[kernel->slot];
    return *function ? TERN_OK
                     : DRIVER_CALL(cuModuleGetFunction, function, context->module, kernel->name);
}

/* With lazy loading, it is cuModuleGetFunction that loads a kernel. */
void accelerator_preload_kernels(struct accelerator_context *context,
                                 const struct accelerator_kernel kernels[ACCELERATOR_KERNELS])
{
    if (!accelerator_settings.preloads ||
        __atomic_exchange_n(&context->has_preloaded_kernels, true, __ATOMIC_RELAXED) ||
        accelerator_enter(context) != TERN_OK)
        return;
    for (size_t i = 0; i < ACCELERATOR_KERNELS; i++)
        find_kernel(context, &kernels[i]);
    accelerator_leave();
}

enum tern_status accelerator_launch(struct accelerator_context *context,
                                    enum accelerator_stream stream,
                                    const struct accelerator_kernel *kernel, void *argument,
                                    size_t threads)
{
    enum tern_status status = find_kernel(context, kernel);
    unsigned blocks = (unsigned)size_min((threads - 1) / THREADS_PER_BLOCK + 1, MOST_BLOCKS);
    return status != TERN_OK
               ? status
               : DRIVER_CALL(cuLaunchKernel, context->kernels[kernel->slot], blocks, 1, 1,
                             THREADS_PER_BLOCK, 1, 1, 0, context->streams[stream], &argument, NULL);
}

static enum tern_status record(struct accelerator_context *context, enum accelerator_stream stream,
                               struct accelerator_event **recorded)
{
    struct accelerator_event *event = context->spare_events;
    if (!event) {
        if (!(event = calloc(1, sizeof *event)))
            return TERN_NO_MEMORY;
        if (driver.cuEventCreate(&event->handle, DRIVER_EVENT_DISABLE_TIMING) != 0) {
            free(event);
            return TERN_NO_MEMORY;
        }
        event->context = context;
        context->spare_events = event;
    }
    enum tern_status status = DRIVER_CALL(cuEventRecord, event->handle, context->streams[stream]);
    if (status == TERN_OK) {
        context->spare_events = event->next;
        event->stream = stream;
        *recorded = event;
    }
    return status;
}

enum tern_status accelerator_end_work(struct accelerator_context *context,
                                      enum accelerator_stream stream, enum tern_status status,
                                      struct accelerator_event **event)
{
    if (event)
        *event = NULL;
    if (status == TERN_OK && event && record(context, stream, event) == TERN_OK)
        return TERN_OK;
    int result = driver.cuStreamSynchronize(context->streams[stream]);
    return status == TERN_OK ? driver_check(result, "cuStreamSynchronize") : status;
}

void accelerator_await(struct accelerator_event *event)
{
    if (!event)
        return;
    if (driver_push(event->context) == TERN_OK) {
        driver.cuStreamSynchronize(event->context->streams[event->stream]);
        driver_pop();
    }
    accelerator_spare_event(event);
}

enum tern_status accelerator_test(struct accelerator_event **event)
{
    if (!*event)
        return TERN_OK;
    driver_relax();
    int result = driver.cuEventQuery((*event)->handle);
    driver_restore();
    if (result == DRIVER_NOT_READY)
        return TERN_PENDING;
    if (result)
        accelerator_await(*event);
    else
        accelerator_spare_event(*event);
    *event = NULL;
    return driver_check(result, "cuEventQuery");
}
