/* Virtual memory management: address ranges and physical memory, made apart and mapped. */
#include "test/transport/cuda/driver/driver.h"

#include <stdlib.h>
#include <unistd.h>

enum { GRANULE = 2 << 20 };

struct physical {
    int fd;
    size_t size;
    CUmemLocation location;
    unsigned references; /* handles and mappings */
};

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
    if (physical->location.type == CU_MEM_LOCATION_TYPE_DEVICE)
        charge(physical->location.id, -(long)physical->size);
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
    struct physical *physical = zeroed(sizeof *physical);
    *physical = (struct physical){backing_create(size), size, prop->location, 1};
    *handle = (CUmemGenericAllocationHandle)physical;
    tally("handles", 1);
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
    region->device = physical->location.id;
    physical->references++;
    region_back(region, physical->fd);
    return CUDA_SUCCESS;
}

/* Grants access, or without a description unmaps. */
static CUresult change_mappings(CUdeviceptr start, size_t size, const CUmemAccessDesc *access)
{
    for (CUdeviceptr address = start; address < start + size;) {
        struct region *region = region_at(address);
        if (!region || region->kind != MAPPED || region->base != address)
            return misuse(CUDA_ERROR_INVALID_VALUE, "no mapping starts at %#llx", address);
        address += region->size;
        if (!access)
            region_destroy(region);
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
