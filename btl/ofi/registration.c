/* Registering memory, within the limit on locked memory. */
#include "btl/ofi/ofi.h"

#include "btl/base/secret.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { KEY_ATTEMPTS = 16 };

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

struct fid_mr *ofi_make_handle(const struct ofi_fabric *fabric, struct fi_mr_attr wanted,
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

/* An adapter's queues are locked memory too, and verbs makes some for each new peer. So the
 * program's buffers, which can be copied instead, leave room for those and for more packets. */
static size_t room_to_leave(const struct ofi *ofi)
{
    enum { FOR_THE_RANK = 4 << 20, FOR_EACH_PEER = 256 << 10 };
    size_t peers = ofi->btl.host->exchange->size;
    return size_min(FOR_THE_RANK + peers * FOR_EACH_PEER, ofi->lock_limit / 4);
}

bool ofi_register_range(struct ofi *ofi, struct fi_mr_attr wanted,
                        struct ofi_registration *registration)
{
    size_t page = (size_t)getpagesize(), lead = (uintptr_t)wanted.mr_iov->iov_base % page;
    size_t locked = size_round_up(lead + wanted.mr_iov->iov_len, page);
    size_t room = wanted.access & FI_REMOTE_READ ? room_to_leave(ofi) : 0;
    if (!ofi_lock_bytes(ofi, locked + room))
        return false;
    ofi_unlock_bytes(room);
    *registration = (struct ofi_registration){ofi_make_handle(&ofi->fabric, wanted, 0), locked};
    if (!registration->handle)
        ofi_deregister(registration);
    return registration->handle != NULL;
}

bool ofi_register(struct ofi *ofi, void *address, size_t bytes, uint64_t rights,
                  struct ofi_registration *registration)
{
    const struct iovec range = {address, bytes};
    return ofi_register_range(ofi, (struct fi_mr_attr){.mr_iov = &range, .access = rights},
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

bool ofi_write_key(struct ofi_region *region, const void *address, size_t bytes)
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
    if (region &&
        ofi_register(ofi, address, bytes, use == BTL_TARGET ? OFI_TARGET_RIGHTS : OFI_SOURCE_RIGHTS,
                     &region->registration) &&
        ofi_write_key(region, address, bytes))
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
