/* Where the program wants its managed memory. A hint holds for the whole allocation. */
#include "test/transport/cuda/driver/driver.h"

static CUresult find_managed(CUdeviceptr address, size_t size, struct region **region)
{
    *region = region_at(address);
    if (!*region || (*region)->kind != MANAGED || !size ||
        size > (*region)->base + (*region)->size - address)
        return misuse(CUDA_ERROR_INVALID_VALUE, "%zu bytes at %#llx are not managed memory", size,
                      address);
    return CUDA_SUCCESS;
}

#if CUDA_VERSION >= 12020
static struct hint hint_of(CUmemLocation location)
{
    return (struct hint){true, location.type == CU_MEM_LOCATION_TYPE_DEVICE ? location.id
                                                                            : CU_DEVICE_CPU};
}

CUresult cuMemAdvise_v2(CUdeviceptr devPtr, size_t count, CUmem_advise advice,
                        CUmemLocation location)
{
    ENTERED refusal = enter(__func__, NEEDS_HEALTH);
    struct region *region = NULL;
    const CUresult result = refusal ? refusal : find_managed(devPtr, count, &region);
    if (!result && advice == CU_MEM_ADVISE_SET_PREFERRED_LOCATION)
        region->preferred = hint_of(location);
    return result;
}

CUresult cuMemPrefetchAsync_v2(CUdeviceptr devPtr, size_t count, CUmemLocation location,
                               unsigned flags, CUstream hStream)
{
    (void)flags, (void)hStream;
    ENTERED refusal = enter(__func__, NEEDS_CONTEXT);
    struct region *region = NULL;
    const CUresult result = refusal ? refusal : find_managed(devPtr, count, &region);
    if (!result)
        region->prefetched = hint_of(location);
    return result;
}
#endif

CUresult cuMemRangeGetAttribute(void *data, size_t dataSize, CUmem_range_attribute attribute,
                                CUdeviceptr devPtr, size_t count)
{
    ENTERED refusal = enter(__func__, NEEDS_HEALTH);
    struct region *region = NULL;
    const CUresult result = refusal ? refusal : find_managed(devPtr, count, &region);
    if (result)
        return result;
    const bool preferred = attribute == CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION;
    if (dataSize != sizeof(int) ||
        (!preferred && attribute != CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION))
        return misuse(CUDA_ERROR_INVALID_VALUE, "attribute %d is not offered in %zu bytes",
                      attribute, dataSize);
    const struct hint hint = preferred ? region->preferred : region->prefetched;
    *(int *)data = hint.was_given ? hint.device : CU_DEVICE_INVALID;
    return CUDA_SUCCESS;
}
