#include "opal/accelerator/sharing.h"

#include "opal/accelerator/driver.h"

#include <stdlib.h>

/* No granularity is greater. */
enum { WIDEST_ALIGNMENT = 512 << 20 };

static enum tern_status judge(int result, const char *call)
{
    enum tern_status status = driver_check(result, call);
    switch (result) {
    case DRIVER_OUT_OF_MEMORY:
        return TERN_NO_MEMORY;
    case DRIVER_INVALID_DEVICE:
    case DRIVER_PEER_ACCESS_UNSUPPORTED:
    case DRIVER_NOT_PERMITTED:
    case DRIVER_NOT_SUPPORTED:
        return TERN_UNAVAILABLE;
    default:
        return status;
    }
}

#define JUDGED_CALL(name, ...) judge(driver.name(__VA_ARGS__), #name)

/* ---- The owner ---- */

static enum tern_status push_context_of(const struct accelerator_allocation *allocation)
{
    struct accelerator_context *context;
    enum tern_status status = accelerator_context_at(allocation->base, &context);
    return status == TERN_OK ? driver_push(context) : status;
}

enum tern_status accelerator_export(const struct accelerator_allocation *allocation,
                                    struct accelerator_handle *handle)
{
    enum tern_status status = push_context_of(allocation);
    if (status != TERN_OK)
        return status;
    status = allocation->pool ? JUDGED_CALL(cuMemPoolExportPointer, handle, allocation->base)
                              : JUDGED_CALL(cuIpcGetMemHandle, handle, allocation->base);
    driver_pop();
    return status;
}

static enum tern_status share_mapping(char *start, int type, void *shareable, size_t *bytes)
{
    char *base = NULL;
    uint64_t handle;
    enum tern_status status = JUDGED_CALL(cuMemGetAddressRange_v2, &base, bytes, start);
    if (status == TERN_OK && base != start)
        return status_fail(TERN_UNAVAILABLE, "no mapping starts at %p", (void *)start);
    if (status != TERN_OK ||
        (status = JUDGED_CALL(cuMemRetainAllocationHandle, &handle, start)) != TERN_OK)
        return status;
    status = JUDGED_CALL(cuMemExportToShareableHandle, shareable, handle, type, 0);
    driver.cuMemRelease(handle);
    return status;
}

/* A descriptor is preferred, as a fabric handle needs access to an IMEX channel. */
enum tern_status accelerator_share(const struct accelerator_allocation *allocation, size_t offset,
                                   struct accelerator_share *share)
{
    *share = (struct accelerator_share){.descriptor = -1};
    enum tern_status status = push_context_of(allocation);
    if (status != TERN_OK)
        return status;
    bool by_descriptor = allocation->handle_types & DRIVER_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    int type = by_descriptor ? DRIVER_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
                             : DRIVER_MEM_HANDLE_TYPE_FABRIC;
    void *shareable = by_descriptor ? (void *)&share->descriptor : &share->fabric;
    status =
        allocation->pool
            ? JUDGED_CALL(cuMemPoolExportToShareableHandle, shareable, allocation->pool, type, 0)
            : share_mapping(allocation->base + offset, type, shareable, &share->bytes);
    driver_pop();
    if (status != TERN_OK)
        share->descriptor = -1;
    return status;
}

size_t accelerator_free_bytes(const struct accelerator_allocation *allocation)
{
    size_t free_bytes = 0;
    if (push_context_of(allocation) != TERN_OK)
        return 0;
    int result = driver.cuMemGetInfo_v2(&free_bytes, &(size_t){0});
    driver_pop();
    return result ? 0 : free_bytes;
}

/* ---- Another process ---- */

enum tern_status accelerator_import(struct accelerator_import *import,
                                    const struct accelerator_handle *handle,
                                    const struct accelerator_import *pool)
{
    enum tern_status status = driver_push(import->context);
    if (status != TERN_OK)
        return status;
    char *base = NULL;
    status = pool ? JUDGED_CALL(cuMemPoolImportPointer, &base, pool->pool, handle)
                  : JUDGED_CALL(cuIpcOpenMemHandle_v2, &base, *handle,
                                DRIVER_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    driver_pop();
    import->is_complete = status == TERN_OK;
    import->base = import->is_complete ? base : NULL;
    return status;
}

static struct driver_access access_of(const struct accelerator_import *import)
{
    return (struct driver_access){DRIVER_MEM_LOCATION_TYPE_DEVICE, import->context->device,
                                  DRIVER_MEM_ACCESS_FLAGS_PROT_READWRITE};
}

static enum tern_status import_pool(struct accelerator_import *import, const void *shareable,
                                    int type)
{
    const struct driver_access access = access_of(import);
    void *pool = NULL;
    enum tern_status status =
        JUDGED_CALL(cuMemPoolImportFromShareableHandle, &pool, shareable, type, 0);
    if (status != TERN_OK)
        return status;
    import->pool = pool;
    status = JUDGED_CALL(cuMemPoolSetAccess, pool, &access, 1);
    import->is_complete = status == TERN_OK;
    return status;
}

/* The size is a multiple of the granularity, so its lowest bit is alignment enough. */
static enum tern_status reserve(struct accelerator_import *import)
{
    char *base = NULL;
    enum tern_status status =
        JUDGED_CALL(cuMemAddressReserve, &base, import->bytes,
                    size_min(import->bytes & -import->bytes, WIDEST_ALIGNMENT), NULL, 0);
    import->base = status == TERN_OK ? base : NULL;
    return status;
}

static enum tern_status import_mapping(struct accelerator_import *import, const void *shareable,
                                       int type, size_t bytes)
{
    if (!bytes || bytes > import->bytes - import->mapped_bytes)
        return status_fail(TERN_UNAVAILABLE, "a mapping passes the end of its range");
    size_t *sizes = realloc(import->mapping_bytes, (import->mapping_count + 1) * sizeof *sizes);
    if (!sizes)
        return status_fail(TERN_NO_MEMORY, "out of memory");
    import->mapping_bytes = sizes;
    uint64_t handle;
    enum tern_status status = import->base ? TERN_OK : reserve(import);
    if (status != TERN_OK ||
        (status = JUDGED_CALL(cuMemImportFromShareableHandle, &handle, shareable, type)) != TERN_OK)
        return status;
    status = JUDGED_CALL(cuMemMap, import->base + import->mapped_bytes, bytes, 0, handle, 0);
    driver.cuMemRelease(handle);
    if (status != TERN_OK)
        return status;
    sizes[import->mapping_count++] = bytes;
    if ((import->mapped_bytes += bytes) < import->bytes)
        return TERN_OK;
    const struct driver_access access = access_of(import);
    status = JUDGED_CALL(cuMemSetAccess, import->base, import->bytes, &access, 1);
    import->is_complete = status == TERN_OK;
    return status;
}

enum tern_status accelerator_import_share(struct accelerator_import *import,
                                          const struct accelerator_share *share)
{
    enum tern_status status = driver_push(import->context);
    if (status != TERN_OK)
        return status;
    /* The driver takes a descriptor by value, in place of the pointer. */
    bool by_descriptor = share->descriptor >= 0;
    const void *shareable = by_descriptor ? (void *)(intptr_t)share->descriptor : &share->fabric;
    int type = by_descriptor ? DRIVER_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
                             : DRIVER_MEM_HANDLE_TYPE_FABRIC;
    status = import->origin == ORIGIN_POOL ? import_pool(import, shareable, type)
                                           : import_mapping(import, shareable, type, share->bytes);
    driver_pop();
    return status;
}

static void unmap(const struct accelerator_import *import)
{
    char *start = import->base;
    for (size_t i = 0; i < import->mapping_count; start += import->mapping_bytes[i++])
        driver.cuMemUnmap(start, import->mapping_bytes[i]);
    driver.cuMemAddressFree(import->base, import->bytes);
}

/* An IPC mapping goes with its context. Pools and explicit mappings belong to none. */
void accelerator_close_import(struct accelerator_import *import)
{
    bool in_context = (import->base || import->pool) && accelerator_is_alive(import->context) &&
                      driver_push(import->context) == TERN_OK;
    driver_relax();
    if (import->pool)
        driver.cuMemPoolDestroy(import->pool);
    else if (import->base && import->origin == ORIGIN_MAPPED)
        unmap(import);
    else if (in_context && import->origin == ORIGIN_POOL)
        driver.cuMemFree_v2(import->base);
    else if (in_context)
        driver.cuIpcCloseMemHandle(import->base);
    driver_restore();
    if (in_context)
        driver_pop();
    free(import->mapping_bytes);
    *import = (struct accelerator_import){
        .context = import->context, .origin = import->origin, .bytes = import->bytes};
}
