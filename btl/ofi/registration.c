/* Registering host and device memory, within the limit on locked memory. */
#include "btl/ofi/ofi.h"

#include "btl/base/secret.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { KEY_ATTEMPTS = 16 };

struct device_region {
    struct ofi_region base;
    struct btl_device_memory memory;
    struct link in_all;
};

/* ---- Locked memory ---- */

/* A provider that finds the limit reached when it first needs its own buffers stalls or aborts. So
 * their room is set aside, and all that the instances register is counted as the kernel does. */
static atomic_size_t locked_bytes;

bool ofi_lock_bytes(const struct ofi *ofi, size_t bytes)
{
    if (atomic_fetch_add(&locked_bytes, bytes) + bytes <= ofi->lock_limit)
        return true;
    ofi_unlock_bytes(bytes);
    return false;
}

void ofi_unlock_bytes(size_t bytes)
{
    atomic_fetch_sub(&locked_bytes, bytes);
}

/* ---- Registrations ---- */

/* Where keys are ours to choose, they are random, and a short one may be in use already. */
static int register_with_key(const struct ofi_fabric *fabric, struct fi_mr_attr wanted,
                             uint64_t flags, struct fid_mr **handle)
{
    size_t key_bytes = fabric->info->domain_attr->mr_key_size;
    struct ofi_mr_attr padded = {.known = wanted};
    uint64_t *key = &padded.known.requested_key;
    int error = -FI_ENOKEY;
    for (int attempt = 0; error == -FI_ENOKEY && attempt < KEY_ATTEMPTS; attempt++) {
        if (!(fabric->mr_mode & FI_MR_PROV_KEY) && !secret_draw(key, sizeof *key))
            continue;
        if (key_bytes < sizeof *key)
            *key &= (UINT64_C(1) << 8 * key_bytes) - 1;
        error = fi_mr_regattr(fabric->domain, &padded.known, flags, handle);
    }
    return error;
}

static bool bind_to_endpoint(const struct ofi_fabric *fabric, struct fid_mr *handle)
{
    int error = fi_mr_bind(handle, &fabric->endpoint->fid, 0);
    if (!error)
        error = fi_mr_enable(handle);
    /* A provider that did not ask for this need not support it. */
    return !error || fabric->forced_mr_mode & FI_MR_ENDPOINT;
}

static struct fid_mr *make_handle(const struct ofi_fabric *fabric, struct fi_mr_attr wanted,
                                  uint64_t flags)
{
    struct fid_mr *handle;
    wanted.iov_count = 1;
    if (register_with_key(fabric, wanted, flags, &handle) != 0)
        return NULL;
    if (!(fabric->mr_mode & FI_MR_ENDPOINT) || bind_to_endpoint(fabric, handle))
        return handle;
    fi_close(&handle->fid);
    return NULL;
}

/* The kernel counts device memory too, unless it comes as a dma-buf. */
static bool register_range(struct ofi *ofi, struct fi_mr_attr wanted,
                           struct ofi_registration *registration)
{
    size_t page = (size_t)getpagesize(), lead = (uintptr_t)wanted.mr_iov->iov_base % page;
    size_t locked = size_round_up(lead + wanted.mr_iov->iov_len, page);
    if (!ofi_lock_bytes(ofi, locked))
        return false;
    *registration = (struct ofi_registration){make_handle(&ofi->fabric, wanted, 0), locked};
    if (!registration->handle)
        ofi_deregister(registration);
    return registration->handle != NULL;
}

bool ofi_register(struct ofi *ofi, void *address, size_t bytes, uint64_t rights,
                  struct ofi_registration *registration)
{
    const struct iovec range = {address, bytes};
    return register_range(ofi, (struct fi_mr_attr){.mr_iov = &range, .access = rights},
                          registration);
}

void ofi_deregister(struct ofi_registration *registration)
{
    if (registration->handle)
        fi_close(&registration->handle->fid);
    ofi_unlock_bytes(registration->locked_bytes);
    *registration = (struct ofi_registration){0};
}

/* ---- Regions ---- */

/* The cache also hands out a target as a source, and a put is confirmed by reading it back. */
static uint64_t rights_for(enum btl_use use)
{
    return FI_WRITE | FI_REMOTE_READ | (use == BTL_TARGET ? FI_READ | FI_REMOTE_WRITE : 0);
}

/* Without a key, it ends the registration. */
static bool write_key(struct ofi_region *region, const void *address, size_t bytes)
{
    struct ofi_key key = {fi_mr_key(region->registration.handle), {(uintptr_t)address, bytes}};
    if (key.key == FI_KEY_NOTAVAIL) {
        ofi_deregister(&region->registration);
        return false;
    }
    region->btl.key_bytes = sizeof key;
    memcpy(region->btl.key, &key, sizeof key);
    return true;
}

static struct btl_region *pin(void *ofi, void *address, size_t bytes, enum btl_use use)
{
    struct ofi_region *region = bytes ? calloc(1, sizeof *region) : NULL;
    if (region && ofi_register(ofi, address, bytes, rights_for(use), &region->registration) &&
        write_key(region, address, bytes))
        return &region->btl;
    free(region);
    return NULL;
}

static void unpin(void *ofi, struct btl_region *region)
{
    (void)ofi;
    ofi_deregister(&ofi_region_of(region)->registration);
    free(region);
}

struct rcache_driver ofi_cache_driver(struct ofi *ofi)
{
    return (struct rcache_driver){ofi, pin, unpin};
}

struct btl_region *ofi_register_memory(struct btl *btl, void *address, size_t bytes,
                                       enum btl_use use)
{
    struct ofi *ofi = ofi_of(btl);
    struct btl_region *region =
        ofi->takes_host_memory ? rcache_acquire(ofi->cache, address, bytes, use) : NULL;
    ofi->regions += region != NULL;
    return region;
}

void ofi_deregister_memory(struct btl *btl, struct btl_region *region)
{
    struct ofi *ofi = ofi_of(btl);
    rcache_release(ofi->cache, region);
    ofi->regions--;
}

/* ---- Device memory, which the engine caches ---- */

static bool register_dmabuf(struct ofi *ofi, struct fi_mr_attr wanted, struct device_region *region)
{
    const struct btl_host *host = ofi->btl.host;
    struct ofi_dmabuf buffer = {.bytes = region->memory.bytes};
    if (ofi_api_of(&ofi->fabric.library) < OFI_DMABUF_API || !host->export_dmabuf ||
        (buffer.descriptor = host->export_dmabuf(&region->memory, &buffer.offset)) < 0)
        return false;
    buffer.base = (void *)((uintptr_t)region->memory.address - buffer.offset);
    wanted.mr_iov = (const void *)&buffer;
    region->base.registration.handle = make_handle(&ofi->fabric, wanted, OFI_MR_DMABUF);
    close(buffer.descriptor);
    return region->base.registration.handle != NULL;
}

/* By address, it needs the kernel's peer-memory module, which takes only plain allocations. */
static bool pin_on_device(struct ofi *ofi, struct device_region *region)
{
    const struct btl_device_memory *memory = &region->memory;
    const struct fi_mr_attr wanted = {.mr_iov = &(struct iovec){memory->address, memory->bytes},
                                      .access = rights_for(BTL_TARGET),
                                      .iface = FI_HMEM_CUDA,
                                      .device.cuda = memory->device};
    return (register_dmabuf(ofi, wanted, region) ||
            (memory->plain && register_range(ofi, wanted, &region->base.registration))) &&
           write_key(&region->base, memory->address, memory->bytes);
}

struct btl_region *ofi_register_device_memory(struct btl *btl,
                                              const struct btl_device_memory *memory)
{
    struct ofi *ofi = ofi_of(btl);
    struct device_region *region = malloc(sizeof *region);
    if (region)
        *region = (struct device_region){.memory = *memory};
    if (!region || !pin_on_device(ofi, region)) {
        free(region);
        return NULL;
    }
    list_append(&ofi->device_regions, &region->in_all);
    ofi->regions++;
    return &region->base.btl;
}

void ofi_deregister_device_memory(struct btl *btl, struct btl_region *region)
{
    list_remove(&CONTAINER_OF(region, struct device_region, base.btl)->in_all);
    unpin(btl, region);
    ofi_of(btl)->regions--;
}
