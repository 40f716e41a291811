/* Devices, contexts, and the objects that die with a context. */
#include "test/transport/cuda/driver/driver.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { DEEPEST_STACK = 16 };

int device_count;

static struct CUctx_st primaries[MOST_DEVICES];
static CUcontext created;
static struct object *objects;
static _Thread_local CUcontext stack[DEEPEST_STACK];
static _Thread_local int depth;

CUcontext current_context(void)
{
    return depth ? stack[depth - 1] : NULL;
}

CUresult check_device(CUdevice device)
{
    return device >= 0 && device < device_count
               ? CUDA_SUCCESS
               : misuse(CUDA_ERROR_INVALID_DEVICE, "there is no device %d", device);
}

static CUresult enter_for_device(const char *function, CUdevice device)
{
    const CUresult refusal = enter(function, NEEDS_INIT);
    return refusal ? refusal : check_device(device);
}

void *object_create(const char *kind, size_t size)
{
    struct object *object = zeroed(size);
    *object = (struct object){objects, kind, current_context(), true};
    tally(kind, 1);
    return objects = object;
}

CUresult object_check(const void *handle, const char *kind)
{
    const struct object *object = handle;
    if (!object || strcmp(object->kind, kind) != 0)
        return misuse(CUDA_ERROR_INVALID_HANDLE, "%p is not one of the %s", handle, kind);
    if (!object->alive)
        undefined("one of the %s is used after it, or its context, was destroyed", kind);
    return CUDA_SUCCESS;
}

void object_destroy(struct object *object)
{
    object->alive = false;
    tally(object->kind, -1);
}

static void activate(CUcontext context, CUdevice device)
{
    static unsigned long long last_id;
    context->device = device;
    context->active = true;
    context->flags = 0;
    if (!context->id) /* cuda.h promises no new one to a primary context that was reset */
        context->id = ++last_id;
    context->default_stream.object = (struct object){NULL, "streams", context, true};
    tally("contexts", 1);
    tally("contexts made", 1);
}

static void deactivate(CUcontext context)
{
    if (!context->active)
        return;
    context_finish(context);
    for (struct object *object = objects; object; object = object->next)
        if (object->alive && object->context == context)
            object_destroy(object);
    for (struct region *region = regions, *next; region; region = next) {
        next = region->next;
        if (region->context == context)
            region_destroy(region);
    }
    context->active = false;
    tally("contexts", -1);
}

long max_pitch(void)
{
    return setting("MAX_PITCH", INT_MAX);
}

CUresult cuDeviceGetCount(int *count)
{
    ENTERED refusal = enter(__func__, NEEDS_INIT);
    if (!refusal)
        *count = device_count;
    return refusal;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    ENTERED refusal = enter_for_device(__func__, ordinal);
    if (!refusal)
        *device = ordinal;
    return refusal;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice dev)
{
    ENTERED refusal = enter_for_device(__func__, dev);
    if (refusal)
        return refusal;
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    *uuid = (CUuuid){{[15] = (char)(dev + 1)}};
    for (size_t i = 0; host[i]; i++)
        uuid->bytes[i % 15] ^= host[i];
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev)
{
    ENTERED refusal = enter_for_device(__func__, dev);
    if (refusal)
        return refusal;
    const int values[][2] = {
        {CU_DEVICE_ATTRIBUTE_MAX_PITCH, (int)max_pitch()},
        {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024},
        {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 1024},
        {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, INT_MAX},
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 2},
        {CU_DEVICE_ATTRIBUTE_WARP_SIZE, 32},
        {CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, (int)setting("HMM", 0)},
        {CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT, 2},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 7},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 5},
        {CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 1},
        {CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY, 1},
        {CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM, 1},
        {CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED, !setting("NO_REGISTER", 0)},
        {CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED, 1},
        {CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY, 1},
        {CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, 1},
        {CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 1},
        {CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 1},
        {CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED, !setting("NO_DMABUF", 0)},
        {CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED, 1},
        {CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES, SHAREABLE_TYPES},
#if CUDA_VERSION >= 12090
        {CU_DEVICE_ATTRIBUTE_HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 1},
#endif
    };
    *pi = 0;
    for (size_t i = 0; i < sizeof values / sizeof *values; i++)
        if (values[i][0] == (int)attrib)
            *pi = values[i][1];
    return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int *canAccessPeer, CUdevice dev, CUdevice peerDev)
{
    ENTERED refusal = enter_for_device(__func__, dev);
    if (refusal)
        return refusal;
    *canAccessPeer = dev != peerDev && !setting("NO_PEERS", 0); /* no device is its own peer */
    return check_device(peerDev);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
    ENTERED refusal = enter_for_device(__func__, dev);
    if (refusal)
        return refusal;
    CUcontext context = *pctx = &primaries[dev];
    if (!context->active)
        activate(context, dev);
    context->primary = true;
    context->retains++;
    tally("retains", 1);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice dev)
{
    ENTERED refusal = enter_for_device(__func__, dev);
    if (refusal)
        return refusal;
    if (!primaries[dev].retains)
        return misuse(CUDA_ERROR_INVALID_CONTEXT, "the context is not retained");
    tally("retains", -1);
    if (--primaries[dev].retains == 0)
        deactivate(&primaries[dev]);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset(CUdevice dev)
{
    ENTERED refusal = enter_for_device(__func__, dev);
    if (!refusal)
        deactivate(&primaries[dev]);
    return refusal;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice dev, unsigned *flags, int *active)
{
    ENTERED refusal = enter_for_device(__func__, dev);
    if (refusal)
        return refusal;
    *flags = 0;
    *active = primaries[dev].active;
    return CUDA_SUCCESS;
}

static CUresult push(CUcontext context)
{
    if (!context)
        return misuse(CUDA_ERROR_INVALID_VALUE, "the context is null");
    if (!context->active && !context->primary)
        undefined("the context was destroyed");
    if (depth == DEEPEST_STACK)
        undefined("contexts are pushed and never popped");
    stack[depth++] = context;
    tally("pushed contexts", 1);
    return CUDA_SUCCESS;
}

static void pop(void)
{
    depth--;
    tally("pushed contexts", -1);
}

#if CUDA_VERSION >= 13000
CUresult cuCtxCreate(CUcontext *pctx, CUctxCreateParams *ctxCreateParams __attribute__((unused)),
                     unsigned flags, CUdevice dev)
#else
CUresult cuCtxCreate(CUcontext *pctx, unsigned flags, CUdevice dev)
#endif
{
    (void)flags;
    ENTERED refusal = enter_for_device(__func__, dev);
    if (refusal)
        return refusal;
    CUcontext context = *pctx = zeroed(sizeof *context);
    context->next = created;
    created = context;
    activate(context, dev);
    return push(context);
}

CUresult cuCtxDestroy(CUcontext ctx)
{
    ENTERED refusal = enter(__func__, NEEDS_INIT);
    if (refusal)
        return refusal;
    if (!ctx || ctx->primary || !ctx->active)
        return misuse(CUDA_ERROR_INVALID_CONTEXT, "that context cannot be destroyed");
    deactivate(ctx);
    if (current_context() == ctx)
        pop();
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext ctx)
{
    ENTERED refusal = enter(__func__, NEEDS_INIT);
    return refusal ? refusal : push(ctx);
}

CUresult cuCtxPopCurrent(CUcontext *pctx)
{
    ENTERED refusal = enter(__func__, NEEDS_INIT);
    if (refusal)
        return refusal;
    if (!depth)
        return misuse(CUDA_ERROR_INVALID_CONTEXT, "there is no context to pop");
    if (pctx)
        *pctx = current_context();
    pop();
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx)
{
    ENTERED refusal = enter(__func__, NEEDS_INIT);
    if (refusal)
        return refusal;
    if (depth)
        pop();
    return ctx ? push(ctx) : CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *pctx)
{
    ENTERED refusal = enter(__func__, NEEDS_INIT);
    if (!refusal)
        *pctx = current_context();
    return refusal;
}

/* These two are how a library finds out about a context, so a refusal is no misuse. */
static CUresult usable(CUcontext context)
{
    if (!context)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (!context->active && !context->primary && context != current_context())
        undefined("the context was destroyed");
    return context->active ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    ENTERED refusal = enter(__func__, NEEDS_INIT);
    const CUresult result = refusal ? refusal : usable(current_context());
    if (!result)
        *device = current_context()->device;
    return result;
}

CUresult cuCtxGetId(CUcontext ctx, unsigned long long *ctxId)
{
    ENTERED refusal = enter(__func__, NEEDS_INIT);
    CUcontext context = ctx ? ctx : current_context();
    const CUresult result = refusal ? refusal : usable(context);
    if (!result)
        *ctxId = context->id;
    return result;
}

CUresult cuCtxGetFlags(unsigned *flags)
{
    ENTERED refusal = enter(__func__, NEEDS_CONTEXT);
    if (!refusal)
        *flags = current_context()->flags;
    return refusal;
}

#if CUDA_VERSION >= 12010
/* It overwrites them all. NVIDIA's driver 580 synchronises the context to set SYNC_MEMOPS. As
 * cuda.h does not promise that, the stand-in has the hazards of the wait but finishes no copy. */
CUresult cuCtxSetFlags(unsigned flags)
{
    ENTERED refusal = enter(__func__, NEEDS_CONTEXT);
    if (refusal || setting("NO_FLAGS", 0))
        return refusal ? refusal : CUDA_ERROR_INVALID_VALUE;
    if (flags & ~current_context()->flags & SYNC_MEMOPS_FLAG) {
        const CUresult result = check_wait(current_context(), true);
        if (result)
            return result;
        may_wait();
    }
    current_context()->flags = flags;
    return CUDA_SUCCESS;
}
#endif
