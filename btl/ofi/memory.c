/* Registering memory, and reading and writing a peer's. */
#include "btl/ofi/ofi.h"

#include "btl/base/secret.h"
#include "btl/base/segment.h"

#include <rdma/fi_rma.h>
#include <stdlib.h>
#include <string.h>

enum { KEY_ATTEMPTS = 16 };

struct region {
    struct btl_region region;
    struct fid_mr *registration;
};

/* ---- Registration ---- */

/* Where keys are ours to choose, they are random, and a short one may be in use already. */
static int register_with_key(const struct ofi_fabric *fabric, void *address, size_t bytes,
                             uint64_t rights, int device, struct fid_mr **registration)
{
    size_t key_bytes = fabric->info->domain_attr->mr_key_size;
    int error = -FI_ENOKEY;
    for (int attempt = 0; error == -FI_ENOKEY && attempt < KEY_ATTEMPTS; attempt++) {
        uint64_t key = 0;
        if (!(fabric->mr_mode & FI_MR_PROV_KEY) && !secret_draw(&key, sizeof key))
            continue;
        if (key_bytes < sizeof key)
            key &= (UINT64_C(1) << 8 * key_bytes) - 1;
        const struct fi_mr_attr on_device = {.mr_iov = &(struct iovec){address, bytes},
                                             .iov_count = 1,
                                             .access = rights,
                                             .requested_key = key,
                                             .iface = FI_HMEM_CUDA,
                                             .device.cuda = device};
        error = device == OFI_ON_HOST ? fi_mr_reg(fabric->domain, address, bytes, rights, 0, key, 0,
                                                  registration, NULL)
                                      : fi_mr_regattr(fabric->domain, &on_device, 0, registration);
    }
    return error;
}

static bool bind_to_endpoint(const struct ofi_fabric *fabric, struct fid_mr *registration)
{
    int error = fi_mr_bind(registration, &fabric->endpoint->fid, 0);
    if (!error)
        error = fi_mr_enable(registration);
    /* A provider that did not ask for this need not support it. */
    return !error || fabric->forced_mr_mode & FI_MR_ENDPOINT;
}

struct fid_mr *ofi_register(struct ofi *ofi, void *address, size_t bytes, uint64_t rights,
                            int device)
{
    struct fid_mr *registration;
    if (register_with_key(&ofi->fabric, address, bytes, rights, device, &registration) != 0)
        return NULL;
    if (!(ofi->fabric.mr_mode & FI_MR_ENDPOINT) || bind_to_endpoint(&ofi->fabric, registration))
        return registration;
    fi_close(&registration->fid);
    return NULL;
}

static void unpin(void *context, struct btl_region *pinned)
{
    (void)context;
    struct region *region = CONTAINER_OF(pinned, struct region, region);
    fi_close(&region->registration->fid);
    free(region);
}

static struct btl_region *pin_on(struct ofi *ofi, void *address, size_t bytes, enum btl_use use,
                                 int device)
{
    /* The cache also hands out a target as a source. */
    uint64_t rights =
        FI_WRITE | FI_REMOTE_READ | (use == BTL_TARGET ? FI_READ | FI_REMOTE_WRITE : 0);
    struct region *region = bytes ? malloc(sizeof *region) : NULL;
    if (!region || !(region->registration = ofi_register(ofi, address, bytes, rights, device))) {
        free(region);
        return NULL;
    }
    struct ofi_key key = {fi_mr_key(region->registration),
                          {(uintptr_t)address, bytes},
                          ofi->fabric.mr_mode & FI_MR_VIRT_ADDR ? 0 : (uintptr_t)address};
    if (key.key == FI_KEY_NOTAVAIL) {
        unpin(ofi, &region->region);
        return NULL;
    }
    region->region.key_bytes = sizeof key;
    memcpy(region->region.key, &key, sizeof key);
    return &region->region;
}

static struct btl_region *pin(void *ofi, void *address, size_t bytes, enum btl_use use)
{
    return pin_on(ofi, address, bytes, use, OFI_ON_HOST);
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
        ofi->can_put ? rcache_acquire(ofi->cache, address, bytes, use) : NULL;
    ofi->regions += region != NULL;
    return region;
}

void ofi_deregister_memory(struct btl *btl, struct btl_region *region)
{
    struct ofi *ofi = ofi_of(btl);
    if (!rcache_release(ofi->cache, region)) /* the engine caches device memory */
        unpin(ofi, region);
    ofi->regions--;
}

struct btl_region *ofi_register_device_memory(struct btl *btl,
                                              const struct btl_device_memory *memory)
{
    struct ofi *ofi = ofi_of(btl);
    struct btl_region *region =
        memory->plain ? pin_on(ofi, memory->address, memory->bytes, BTL_TARGET, memory->device)
                      : NULL;
    ofi->regions += region != NULL;
    return region;
}

/* ---- Gets and puts ---- */

/* False unless every segment lies in the key's region. A provider may answer such an access by
 * breaking the connection. */
static bool translate(const struct btl_access *access, struct fi_rma_iov remote[OFI_MAX_SEGMENTS])
{
    struct ofi_key key;
    if (access->key_bytes != sizeof key)
        return false;
    memcpy(&key, access->key, sizeof key);
    for (size_t i = 0; i < access->remote_count; i++) {
        struct btl_segment segment = access->remote[i];
        if (!segment_covers(key.range, segment))
            return false;
        remote[i] = (struct fi_rma_iov){segment.address - key.origin, segment.bytes, key.key};
    }
    return true;
}

/* The engine then uses another protocol, instead of failing each time. */
static COLD void disable_access(const struct ofi *ofi, struct ofi_peer *peer, enum ofi_role role,
                                ssize_t error)
{
    bool *offered = role == OFI_GET ? &peer->endpoint.can_get : &peer->endpoint.can_put;
    if (*offered)
        ofi->btl.host->note(ofi->btl.host, "ofi makes no more %s to rank %u: %s",
                            role == OFI_GET ? "gets" : "puts", (unsigned)peer->base.process,
                            ofi_error_text(ofi, error));
    *offered = false;
}

static enum tern_status start_access(struct btl_endpoint *endpoint, const struct btl_access *wanted,
                                     enum ofi_role role)
{
    struct ofi *ofi = ofi_of(endpoint->btl);
    struct ofi_peer *peer = ofi_peer_of(endpoint);
    struct fi_rma_iov remote[OFI_MAX_SEGMENTS];
    if (peer->state != OFI_ALIVE || !translate(wanted, remote))
        return TERN_FAILED;
    if (peer->outstanding >= OFI_WINDOW || ofi->outstanding >= ofi->most_outstanding)
        return TERN_RETRY;
    struct ofi_access *access = malloc(sizeof *access);
    if (!access)
        return TERN_NO_MEMORY;
    *access = (struct ofi_access){{.peer = peer, .role = role}, .completion = wanted->completion};

    void *descriptors[OFI_MAX_SEGMENTS];
    const struct region *local = CONTAINER_OF(wanted->local_region, struct region, region);
    for (size_t i = 0; i < wanted->local_count; i++)
        descriptors[i] = fi_mr_desc(local->registration);
    const struct fi_msg_rma message = {.msg_iov = wanted->local,
                                       .desc = descriptors,
                                       .iov_count = wanted->local_count,
                                       .addr = peer->address,
                                       .rma_iov = remote,
                                       .rma_iov_count = wanted->remote_count,
                                       .context = &access->operation};
    /* A read is always delivered when it ends. But the flag keeps shm from a fast path that checks
     * no key, and reports a failure without its context. */
    const uint64_t flags = FI_COMPLETION | FI_DELIVERY_COMPLETE;
    ssize_t error = role == OFI_GET ? fi_readmsg(ofi->fabric.endpoint, &message, flags)
                                    : fi_writemsg(ofi->fabric.endpoint, &message, flags);
    if (!error) {
        list_append(&peer->accesses, &access->operation.link);
        ofi_count(ofi, peer, 1);
        return TERN_PENDING;
    }
    free(access);
    if (error == -FI_EAGAIN) {
        ofi->access_refused = true;
        return TERN_RETRY;
    }
    disable_access(ofi, peer, role, error);
    return TERN_FAILED;
}

enum tern_status ofi_get(struct btl_endpoint *endpoint, const struct btl_access *access)
{
    return start_access(endpoint, access, OFI_GET);
}

enum tern_status ofi_put(struct btl_endpoint *endpoint, const struct btl_access *access)
{
    return start_access(endpoint, access, OFI_PUT);
}

/* The net provider fails a read twice if its connection ends in the middle of it. So an access that
 * failed is kept. There are few, since no more of that kind are made to the peer. */
void ofi_access_ended(struct ofi *ofi, struct ofi_access *access, int error)
{
    struct ofi_peer *peer = access->operation.peer;
    if (access->has_ended)
        return;
    access->has_ended = true;
    access->error = error;
    peer->suspected &= error != 0;
    ofi_count(ofi, peer, -1);
    list_remove(&access->operation.link);
    list_append(&ofi->finished, &access->operation.link);
}

void ofi_report_accesses(struct ofi *ofi)
{
    LIST_EACH (struct ofi_access, access, &ofi->finished, operation.link) {
        struct ofi_peer *peer = access->operation.peer;
        list_remove(&access->operation.link);
        if (access->error)
            disable_access(ofi, peer, access->operation.role, access->error);
        /* A peer that has given up may have reused the memory that a get then read. */
        bool good = !access->error && peer->state < OFI_FAILING;
        if (access->completion)
            access->completion->done(access->completion, good ? TERN_OK : TERN_FAILED);
        if (access->error)
            list_append(&ofi->failed, &access->operation.link);
        else
            free(access);
    }
}

void ofi_fail_accesses(struct ofi_peer *peer)
{
    LIST_EACH (struct ofi_access, access, &peer->accesses, operation.link) {
        access->completion->done(access->completion, TERN_FAILED);
        access->completion = NULL;
    }
}
