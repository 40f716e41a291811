/* Memory pools, and sharing them between processes. A destroyed pool's handle is used again as soon
 * as may be. */
#include "test/transport/cuda/driver/driver.h"

#include <string.h>
#include <unistd.h>

enum { MOST_POOLS = 64 };

static struct CUmemPoolHandle_st defaults[MOST_DEVICES], pools[MOST_POOLS];

struct pointer_data {
    struct pool_name pool;
    int fd;
    size_t size;
    unsigned long long id;
};
_Static_assert(sizeof(struct pointer_data) <= sizeof(CUmemPoolPtrExportData), "it fits");

static struct pool_name new_name(CUdevice device)
{
    static unsigned long long last_serial;
    return (struct pool_name){getpid(), device, ++last_serial};
}

static CUmemoryPool pool_create(struct pool_name name)
{
    CUmemoryPool pool = pools;
    while (pool->in_use)
        if (++pool == pools + MOST_POOLS)
            undefined("too many pools");
    *pool = (struct CUmemPoolHandle_st){.in_use = true, .name = name};
    tally("pools", 1);
    return pool;
}

void pool_release(CUmemoryPool pool)
{
    if (--pool->allocations > 0 || !pool->destroyed)
        return;
    pool->in_use = false;
    tally("pools", -1);
}

static CUresult enter_for_pool(const char *function, enum need need, CUmemoryPool pool)
{
    const CUresult refusal = enter(function, need);
    if (!refusal && (!pool->in_use || pool->destroyed))
        undefined("a pool is used after it was destroyed");
    return refusal;
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *poolProps)
{
    ENTERED refusal = enter(__func__, NEEDS_INIT);
    const CUresult result = refusal ? refusal : check_device(poolProps->location.id);
    if (result)
        return result;
    *pool = pool_create(new_name(poolProps->location.id));
    (*pool)->handle_types = poolProps->handleTypes;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolDestroy(CUmemoryPool pool)
{
    ENTERED refusal = enter_for_pool(__func__, NEEDS_INIT, pool);
    if (refusal)
        return refusal;
    pool->destroyed = true;
    pool->allocations++;
    pool_release(pool);
    return CUDA_SUCCESS;
}

static CUresult allocate_from(CUmemoryPool pool, size_t size, CUstream stream, CUdeviceptr *address)
{
    if (pool->imported || pool->name.device != current_context()->device)
        return misuse(CUDA_ERROR_INVALID_VALUE, "the pool is imported, or another device's");
    CUresult result = stream_resolve(&stream);
    if (result || (result = allocate(POOLED, size, address)))
        return result;
    region_at(*address)->pool = pool;
    pool->allocations++;
    return CUDA_SUCCESS;
}

CUresult cuMemAllocAsync(CUdeviceptr *dptr, size_t bytesize, CUstream hStream)
{
    ENTERED refusal = enter(__func__, NEEDS_CONTEXT);
    if (refusal)
        return refusal;
    CUmemoryPool pool = &defaults[current_context()->device];
    if (!pool->in_use)
        *pool = (struct CUmemPoolHandle_st){true, .name = new_name(current_context()->device)};
    return allocate_from(pool, bytesize, hStream, dptr);
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *dptr, size_t bytesize, CUmemoryPool pool,
                                 CUstream hStream)
{
    ENTERED refusal = enter_for_pool(__func__, NEEDS_CONTEXT, pool);
    return refusal ? refusal : allocate_from(pool, bytesize, hStream, dptr);
}

CUresult cuMemPoolSetAccess(CUmemoryPool pool, const CUmemAccessDesc *map, size_t count)
{
    ENTERED refusal = enter_for_pool(__func__, NEEDS_INIT, pool);
    for (size_t i = 0; !refusal && i < count; i++) {
        if (map[i].location.id != pool->name.device && setting("NO_PEERS", 0))
            return CUDA_ERROR_INVALID_DEVICE;
        pool->access |= (unsigned)(map[i].flags != 0) << map[i].location.id;
    }
    return refusal;
}

/* ---- Sharing ---- */

CUresult cuMemPoolExportToShareableHandle(void *handle_out, CUmemoryPool pool,
                                          CUmemAllocationHandleType handleType,
                                          unsigned long long flags)
{
    ENTERED refusal = enter(__func__, NEEDS_INIT);
    if (refusal)
        return refusal;
    if (flags || !(pool->handle_types & handleType))
        return misuse(CUDA_ERROR_INVALID_VALUE, "the pool was not made for that type of handle");
    if (pool->destroyed)
        return CUDA_ERROR_INVALID_VALUE;
    pool->exported = true;
    if ((int)handleType == FABRIC_TYPE) {
        memcpy(memset(handle_out, 0, FABRIC_BYTES), &pool->name, sizeof pool->name);
        return CUDA_SUCCESS;
    }
    const int fd = *(int *)handle_out = backing_create(sizeof pool->name);
    if (pwrite(fd, &pool->name, sizeof pool->name, 0) != sizeof pool->name)
        undefined("cannot write a pool's name");
    return CUDA_SUCCESS;
}

CUresult cuMemPoolImportFromShareableHandle(CUmemoryPool *pool_out, void *handle,
                                            CUmemAllocationHandleType handleType,
                                            unsigned long long flags)
{
    ENTERED refusal = enter(__func__, NEEDS_INIT);
    if (refusal)
        return refusal;
    struct pool_name name;
    if ((int)handleType == FABRIC_TYPE && setting("NO_IMEX", 0))
        return CUDA_ERROR_NOT_PERMITTED;
    if ((int)handleType == FABRIC_TYPE)
        memcpy(&name, handle, sizeof name);
    else if (flags || pread((int)(intptr_t)handle, &name, sizeof name, 0) != sizeof name)
        return misuse(CUDA_ERROR_INVALID_VALUE, "that is no pool's descriptor");
    *pool_out = pool_create(name);
    (*pool_out)->imported = true;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolExportPointer(CUmemPoolPtrExportData *shareData_out, CUdeviceptr ptr)
{
    ENTERED refusal = enter(__func__, NEEDS_INIT);
    if (refusal)
        return refusal;
    const struct region *region = region_at(ptr);
    if (!region || region->kind != POOLED || region->base != ptr || !region->pool->exported)
        return misuse(CUDA_ERROR_INVALID_VALUE, "%#llx is no allocation of a shared pool", ptr);
    const struct pointer_data data = {region->pool->name, region->fd, region->size, region->id};
    memcpy(memset(shareData_out, 0, sizeof *shareData_out), &data, sizeof data);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolImportPointer(CUdeviceptr *ptr_out, CUmemoryPool pool,
                                CUmemPoolPtrExportData *shareData)
{
    ENTERED refusal = enter_for_pool(__func__, NEEDS_CONTEXT, pool);
    if (refusal)
        return refusal;
    struct pointer_data data;
    memcpy(&data, shareData, sizeof data);
    if (!pool->imported || memcmp(&data.pool, &pool->name, sizeof data.pool) != 0)
        undefined("an allocation is imported from a pool that is not its own");
    const int fd = open_theirs(data.pool.pid, data.fd, data.size, data.id);
    if (fd < 0)
        return misuse(CUDA_ERROR_INVALID_VALUE, "the allocation has been freed");
    struct region *region = region_create(IMPORTED, 0, data.size);
    region_back(region, fd);
    region->sharing = sharing_map(fd, data.size);
    close(fd);
    region->sharing->importers++;
    region->context = NULL;
    region->device = data.pool.device;
    region->pool = pool;
    pool->allocations++;
    *ptr_out = region->base;
    return CUDA_SUCCESS;
}
