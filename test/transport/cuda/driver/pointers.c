/* Questions about pointers, and sharing memory between processes. */
#include "test/transport/cuda/driver/driver.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static CUresult answer(CUpointer_attribute attribute, void *data, CUdeviceptr address)
{
    static const struct region none = {.kind = RESERVED, .device = CU_DEVICE_INVALID};
    const struct region *found = region_at(address), *region = found ? found : &none;
    const struct region *range = region->kind == MAPPED ? reservation_at(address) : region;
    const bool host = region->kind >= PINNED || located_on_host(region);
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        *(CUcontext *)data = region->context;
        break;
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        *(unsigned *)data = !found ? 0 : host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
        break;
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        *(CUdeviceptr *)data = found ? address : 0;
        break;
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        *(void **)data = region->kind >= MANAGED ? (void *)address : NULL;
        break;
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
        *(unsigned *)data = region->sync_memops;
        break;
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
        *(unsigned long long *)data = region->id;
        break;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        *(unsigned *)data = region->kind == MANAGED;
        break;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        *(int *)data = region->device;
        break;
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
        *(unsigned *)data = region->kind == PLAIN && !setting("DENY_IPC", 0);
        break;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        *(CUdeviceptr *)data = range->base;
        break;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        *(size_t *)data = range->size;
        break;
    case CU_POINTER_ATTRIBUTE_MAPPED:
        *(unsigned *)data = found != NULL;
        break;
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES:
        *(unsigned long long *)data = handle_types_of(region);
        break;
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR:
        *(CUdeviceptr *)data = region->base;
        break;
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE:
        *(size_t *)data = region->size;
        break;
    case CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID:
        *(unsigned long long *)data = block_id_of(region);
        break;
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        *(void **)data = region->pool;
        break;
    default:
        return misuse(CUDA_ERROR_INVALID_VALUE, "attribute %d is not offered", attribute);
    }
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttributes(unsigned numAttributes, CUpointer_attribute *attributes,
                                void **data, CUdeviceptr ptr)
{
    ENTERED refusal = enter(__func__, NEEDS_INIT);
    CUresult result = refusal;
    for (unsigned i = 0; !result && i < numAttributes; i++)
        result = answer(attributes[i], data[i], ptr);
    return result;
}

CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr ptr)
{
    ENTERED refusal = enter(__func__, NEEDS_INIT);
    if (refusal)
        return refusal;
    return region_at(ptr) ? answer(attribute, data, ptr) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuPointerSetAttribute(const void *value, CUpointer_attribute attribute, CUdeviceptr ptr)
{
    ENTERED refusal = enter(__func__, NEEDS_HEALTH);
    if (refusal)
        return refusal;
    struct region *region = region_at(ptr);
    if (!region || attribute != CU_POINTER_ATTRIBUTE_SYNC_MEMOPS)
        return misuse(CUDA_ERROR_INVALID_VALUE, "that attribute cannot be set for %#llx", ptr);
    if (region->kind == MAPPED)
        return CUDA_ERROR_NOT_SUPPORTED;
    region->sync_memops = *(const unsigned *)value;
    if (syncs_memops(region))
        finish_blocking_calls(region);
    return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange(CUdeviceptr *pbase, size_t *psize, CUdeviceptr dptr)
{
    ENTERED refusal = enter(__func__, NEEDS_CONTEXT);
    if (refusal)
        return refusal;
    const struct region *region = region_at(dptr);
    if (!region)
        return CUDA_ERROR_NOT_FOUND;
    if (pbase)
        *pbase = region->base;
    if (psize)
        *psize = region->size;
    return CUDA_SUCCESS;
}

/* Every byte counts, so that a handle that was cut short is refused. */
struct handle {
    int pid, fd;
    CUdevice device;
    unsigned long long id;
    CUdeviceptr base;
    size_t size;
    char host[16];
    uint64_t seal;
};
_Static_assert(sizeof(struct handle) == sizeof(CUipcMemHandle), "a handle has 64 bytes");

static void stamp(struct handle *handle)
{
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    memcpy(handle->host, host, sizeof handle->host);
    handle->seal = ~(handle->id * UINT64_C(0x9e3779b97f4a7c15) ^ handle->base);
}

CUresult cuIpcGetMemHandle(CUipcMemHandle *pHandle, CUdeviceptr dptr)
{
    ENTERED refusal = enter(__func__, NEEDS_CONTEXT);
    if (refusal)
        return refusal;
    const struct region *region = region_at(dptr);
    if (region && region->kind == IMPORTED)
        return CUDA_ERROR_INVALID_VALUE;
    if (!region || region->kind != PLAIN || region->base != dptr)
        return misuse(CUDA_ERROR_INVALID_VALUE, "%#llx is not what cuMemAlloc returned", dptr);
    if (region->context != current_context())
        return misuse(CUDA_ERROR_INVALID_CONTEXT, "the memory is another context's");
    if (setting("NO_EXPORT", 0))
        return CUDA_ERROR_NOT_SUPPORTED;
    struct handle handle;
    memset(&handle, 0, sizeof handle);
    handle.pid = getpid();
    handle.fd = region->fd;
    handle.device = region->device;
    handle.id = region->id;
    handle.base = dptr;
    handle.size = region->size;
    stamp(&handle);
    memcpy(pHandle, &handle, sizeof handle);
    return CUDA_SUCCESS;
}

int open_theirs(int pid, int fd, size_t size, unsigned long long id)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", pid, fd);
    const int own = open(path, O_RDWR | O_CLOEXEC);
    unsigned long long found = 0;
    if (own < 0 ||
        (pread(own, &found, sizeof found, (off_t)whole_pages(size)) == sizeof found && found == id))
        return own;
    close(own);
    return -1;
}

static CUresult import(const struct handle *handle, CUdeviceptr *address)
{
    const int fd = open_theirs(handle->pid, handle->fd, handle->size, handle->id);
    if (fd < 0)
        return misuse(CUDA_ERROR_INVALID_HANDLE, "the handle's memory has been freed");
    struct region *region = region_create(IMPORTED, 0, handle->size);
    region_back(region, fd);
    region->sharing = sharing_map(fd, handle->size);
    close(fd);
    region->sharing->importers++;
    region->device = handle->device;
    region->origin.pid = handle->pid;
    region->origin.base = handle->base;
    region->origin.opens = 1;
    *address = region->base;
    return CUDA_SUCCESS;
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *pdptr, CUipcMemHandle handle, unsigned Flags)
{
    ENTERED refusal = enter(__func__, NEEDS_CONTEXT);
    if (refusal)
        return refusal;
    struct handle theirs, here;
    memcpy(&theirs, &handle, sizeof theirs);
    here = theirs;
    stamp(&here);
    if (Flags != CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS)
        return misuse(CUDA_ERROR_INVALID_VALUE, "the flag must ask for lazy peer access");
    if (here.seal != theirs.seal || memcmp(here.host, theirs.host, sizeof here.host) != 0)
        return misuse(CUDA_ERROR_INVALID_HANDLE, "the handle is damaged, or another host's");
    if (theirs.pid == getpid())
        return misuse(CUDA_ERROR_INVALID_CONTEXT, "the handle is this process's own");
    if (setting("NO_IMPORT", 0))
        return CUDA_ERROR_MAP_FAILED;
    CUcontext context = current_context();
    if (theirs.device != context->device && setting("NO_PEERS", 0))
        return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
    for (struct region *other = regions; other; other = other->next) {
        if (other->kind != IMPORTED || other->origin.pid != theirs.pid ||
            other->origin.base >= theirs.base + theirs.size ||
            theirs.base >= other->origin.base + other->size)
            continue;
        if (other->sharing->id != theirs.id)
            return CUDA_ERROR_ALREADY_MAPPED;
        if (other->context == context) {
            other->origin.opens++;
            *pdptr = other->base;
            return CUDA_SUCCESS;
        }
        if (other->context->device == context->device)
            return CUDA_ERROR_INVALID_CONTEXT;
    }
    return import(&theirs, pdptr);
}

CUresult cuIpcCloseMemHandle(CUdeviceptr dptr)
{
    ENTERED refusal = enter(__func__, NEEDS_CONTEXT);
    if (refusal)
        return refusal;
    struct region *region = region_at(dptr);
    if (!region || region->kind != IMPORTED || region->pool || region->base != dptr)
        return misuse(CUDA_ERROR_INVALID_VALUE, "%#llx is not an open mapping", dptr);
    if (region->context != current_context())
        return misuse(CUDA_ERROR_INVALID_CONTEXT, "another context opened the mapping");
    may_wait();
    if (--region->origin.opens == 0)
        region_destroy(region);
    return CUDA_SUCCESS;
}

/* The descriptor is only that of the first mapping's file, and keeps no memory in use. */
CUresult cuMemGetHandleForAddressRange(void *handle, CUdeviceptr dptr, size_t size,
                                       CUmemRangeHandleType handleType, unsigned long long flags)
{
    ENTERED refusal = enter(__func__, NEEDS_CONTEXT);
    if (refusal)
        return refusal;
    if (setting("NO_DMABUF", 0))
        return misuse(CUDA_ERROR_NOT_SUPPORTED, "the device's attribute says that there is none");
    if (handleType != CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD || flags || !size ||
        whole_pages(dptr) != dptr || whole_pages(size) != size)
        return misuse(CUDA_ERROR_INVALID_VALUE, "the range is not of whole pages");
    const struct region *first = region_at(dptr);
    for (CUdeviceptr address = dptr; address < dptr + size;) {
        const struct region *region = region_at(address);
        if (!region || region->device != first->device || located_on_host(region) ||
            (region->kind == PLAIN ? region != first : region->kind != MAPPED))
            return misuse(CUDA_ERROR_INVALID_VALUE, "%#llx is neither plain nor mapped", address);
        address = whole_pages(region->base + region->size);
    }
    *(int *)handle = fcntl(first->fd, F_DUPFD_CLOEXEC, 0);
    return CUDA_SUCCESS;
}
