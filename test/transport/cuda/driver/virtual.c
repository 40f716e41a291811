/* Virtual memory management: address ranges and physical memory, made apart and mapped. */
#include "test/transport/cuda/driver/driver.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { GRANULE = 2 << 20 };

struct physical {
    int fd;
    size_t size;
    CUmemLocation location;
    unsigned references; /* handles and mappings */
    CUmemAllocationHandleType handle_types;
    unsigned long long id;
    struct sharing *sharing;
    bool imported;
};

struct fabric_handle {
    int pid, fd;
    size_t size;
    unsigned long long id;
};

CUmemAllocationHandleType handle_types_of(const struct region *region)
{
    return region->kind == MAPPED   ? region->physical->handle_types
           : region->kind == POOLED ? region->pool->handle_types
                                    : CU_MEM_HANDLE_TYPE_NONE;
}

unsigned long long block_id_of(const struct region *region)
{
    return region->kind == MAPPED ? 3 * region->physical->id + 1
           : region->pool         ? 3 * region->pool->name.serial + 2
                                  : 3 * region->id;
}

static struct physical *physical_create(int fd, size_t size, CUmemLocation location)
{
    static unsigned long long last_id;
    struct physical *physical = zeroed(sizeof *physical);
    *physical =
        (struct physical){fd, size, location, 1, .id = ++last_id, .sharing = sharing_map(fd, size)};
    tally("handles", 1);
    return physical;
}

bool located_on_host(const struct region *region)
{
    return region->kind == MAPPED && region->physical->location.type != CU_MEM_LOCATION_TYPE_DEVICE;
}

const struct region *reservation_at(CUdeviceptr address)
{
    const struct region *region = regions;
    while (region && (region->kind != RESERVED || address - region->base >= region->size))
        region = region->next;
    return region;
}

void physical_release(struct physical *physical)
{
    if (--physical->references > 0)
        return;
    tally("imports", -physical->imported);
    if (physical->imported)
        sharing_close(physical->sharing);
    else
        sharing_free(physical->sharing,
                     physical->location.type == CU_MEM_LOCATION_TYPE_DEVICE ? physical->size : 0);
    close(physical->fd);
    free(physical);
}

static CUresult enter_for_size(const char *function, size_t size)
{
    const CUresult refusal = enter(function, NEEDS_HEALTH);
    if (!refusal && (!size || size % GRANULE))
        return misuse(CUDA_ERROR_INVALID_VALUE, "%zu is no multiple of the granularity", size);
    return refusal;
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *prop,
                                       CUmemAllocationGranularity_flags option)
{
    (void)prop, (void)option;
    ENTERED refusal = enter(__func__, NEEDS_INIT);
    *granularity = GRANULE;
    return refusal;
}

CUresult cuMemAddressReserve(CUdeviceptr *ptr, size_t size, size_t alignment, CUdeviceptr addr,
                             unsigned long long flags)
{
    (void)alignment, (void)addr, (void)flags;
    ENTERED refusal = enter_for_size(__func__, size);
    if (!refusal)
        *ptr = region_create(RESERVED, 0, size)->base;
    return refusal;
}

CUresult cuMemAddressFree(CUdeviceptr ptr, size_t size)
{
    ENTERED refusal = enter_for_size(__func__, size);
    if (refusal)
        return refusal;
    struct region *range = (struct region *)reservation_at(ptr);
    if (!range || range->base != ptr || range->size != size ||
        (range->next && range->next->base < ptr + size))
        return misuse(CUDA_ERROR_INVALID_VALUE, "that is not a reservation without mappings");
    region_destroy(range);
    return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                     const CUmemAllocationProp *prop, unsigned long long flags)
{
    ENTERED refusal = enter_for_size(__func__, size);
    if (refusal)
        return refusal;
    const bool device = prop->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
    if (flags || prop->type != CU_MEM_ALLOCATION_TYPE_PINNED ||
        (device && check_device(prop->location.id)))
        return misuse(CUDA_ERROR_INVALID_VALUE, "the properties are wrong");
    if (device && !charge(prop->location.id, (long)size))
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct physical *physical =
        physical_create(backing_create(size + sizeof(struct sharing)), size, prop->location);
    physical->handle_types = prop->requestedHandleTypes;
    physical->sharing->id = physical->id;
    physical->sharing->device = device ? prop->location.id : 0;
    *handle = (CUmemGenericAllocationHandle)physical;
    return CUDA_SUCCESS;
}

CUresult cuMemExportToShareableHandle(void *shareableHandle, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType handleType,
                                      unsigned long long flags)
{
    ENTERED refusal = enter(__func__, NEEDS_INIT);
    if (refusal)
        return refusal;
    const struct physical *physical = (struct physical *)handle;
    const struct fabric_handle fabric = {getpid(), physical->fd, physical->size, physical->id};
    if (flags || !(physical->handle_types & handleType))
        return misuse(CUDA_ERROR_INVALID_VALUE, "the memory was not made for that type of handle");
    if ((int)handleType == FABRIC_TYPE)
        memcpy(memset(shareableHandle, 0, FABRIC_BYTES), &fabric, sizeof fabric);
    else if ((*(int *)shareableHandle = fcntl(physical->fd, F_DUPFD_CLOEXEC, 0)) < 0)
        return CUDA_ERROR_OUT_OF_MEMORY;
    return CUDA_SUCCESS;
}

static int open_fabric(const void *handle)
{
    struct fabric_handle fabric;
    memcpy(&fabric, handle, sizeof fabric);
    return open_theirs(fabric.pid, fabric.fd, fabric.size, fabric.id);
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *osHandle,
                                        CUmemAllocationHandleType shHandleType)
{
    ENTERED refusal = enter(__func__, NEEDS_INIT);
    if (refusal)
        return refusal;
    const bool by_fabric = (int)shHandleType == FABRIC_TYPE;
    if (by_fabric && setting("NO_IMEX", 0))
        return CUDA_ERROR_NOT_PERMITTED;
    const int fd =
        by_fabric ? open_fabric(osHandle) : fcntl((int)(intptr_t)osHandle, F_DUPFD_CLOEXEC, 0);
    struct stat file;
    if (fd < 0 || fstat(fd, &file) != 0 || file.st_size % GRANULE != sizeof(struct sharing))
        return misuse(CUDA_ERROR_INVALID_VALUE, "the handle names no physical memory");
    struct physical *physical = physical_create(fd, (size_t)file.st_size / GRANULE * GRANULE,
                                                (CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, 0});
    physical->location.id = physical->sharing->device;
    physical->imported = true;
    physical->sharing->importers++;
    tally("imports", 1);
    *handle = (CUmemGenericAllocationHandle)physical;
    return CUDA_SUCCESS;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *addr)
{
    ENTERED refusal = enter(__func__, NEEDS_INIT);
    if (refusal)
        return refusal;
    const struct region *region = region_at((CUdeviceptr)addr);
    if (!region || region->kind != MAPPED)
        return CUDA_ERROR_INVALID_VALUE;
    region->physical->references++;
    *handle = (CUmemGenericAllocationHandle)region->physical;
    tally("handles", 1);
    return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    ENTERED refusal = enter(__func__, NEEDS_INIT);
    if (refusal)
        return refusal;
    tally("handles", -1);
    physical_release((struct physical *)handle);
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr ptr, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags)
{
    ENTERED refusal = enter_for_size(__func__, size);
    if (refusal)
        return refusal;
    struct physical *physical = (struct physical *)handle;
    const struct region *range = reservation_at(ptr);
    if (!range || range != reservation_at(ptr + size - 1) || region_at(ptr) || ptr % GRANULE ||
        offset || flags || size != physical->size)
        return misuse(CUDA_ERROR_INVALID_VALUE, "that cannot be mapped there");
    struct region *region = region_create(MAPPED, ptr, size);
    region->physical = physical;
    region->fd = physical->fd;
    region->device = physical->location.id;
    physical->references++;
    region_back(region, physical->fd);
    return CUDA_SUCCESS;
}

/* Grants access, or without a description unmaps. */
static CUresult change_mappings(CUdeviceptr start, size_t size, const CUmemAccessDesc *access)
{
    may_wait();
    for (CUdeviceptr address = start; address < start + size;) {
        struct region *region = region_at(address);
        if (!region || region->kind != MAPPED || region->base != address)
            return misuse(CUDA_ERROR_INVALID_VALUE, "no mapping starts at %#llx", address);
        address += region->size;
        if (!access && region->size != size)
            return misuse(CUDA_ERROR_INVALID_VALUE, "the range is not that of one mapping");
        if (!access)
            region_destroy(region);
        else if (region->physical->imported && access->location.id != region->device &&
                 setting("NO_PEERS", 0))
            return CUDA_ERROR_INVALID_DEVICE;
        else if (access->location.type == CU_MEM_LOCATION_TYPE_DEVICE && access->flags)
            region->flags |= 1U << access->location.id;
    }
    return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr ptr, size_t size, const CUmemAccessDesc *desc, size_t count)
{
    ENTERED refusal = enter_for_size(__func__, size);
    CUresult result = refusal;
    for (size_t i = 0; !result && i < count; i++)
        result = change_mappings(ptr, size, &desc[i]);
    return result;
}

CUresult cuMemUnmap(CUdeviceptr ptr, size_t size)
{
    ENTERED refusal = enter_for_size(__func__, size);
    return refusal ? refusal : change_mappings(ptr, size, NULL);
}
