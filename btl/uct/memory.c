/* Registration, gets and puts. An access is one segment, as UCT takes one remote address. */
#include "btl/uct/transport.h"

#include "btl/base/segment.h"

#include <stdlib.h>

/* A remote key is the region's range as a btl_segment, and then UCX's packed key. The range is
 * checked here, as the hardware would answer a bad access by breaking the connection. */
struct region {
    struct btl_region base;
    uct_mem_h handle;
};

struct access {
    struct link link;
    uct_completion_t ucx_completion;
    struct peer *peer; /* null: an orphan */
    struct btl_completion *completion;
    uct_rkey_bundle_t key;
    uint64_t last_byte;
    bool is_put, in_flight;
    bool unconfirmed; /* its completion says only that the bytes have left */
};

/* ---- Registration ---- */

static const struct domain *domain_of(const struct transport *transport)
{
    return transport->lane_for[MEMORY]->domain;
}

static bool has_keys(const struct transport *transport)
{
    const uct_md_attr_t *attr = &domain_of(transport)->attr;
    return transport->cache && attr->cap.flags & UCT_MD_FLAG_REG &&
           attr->cap.flags & UCT_MD_FLAG_NEED_RKEY;
}

static size_t key_bytes(const struct transport *transport)
{
    return sizeof(struct btl_segment) +
           (has_keys(transport) ? domain_of(transport)->attr.rkey_packed_size : 0);
}

static void unpin(void *transport, struct btl_region *base)
{
    struct region *region = (struct region *)base;
    if (region->handle != UCT_MEM_HANDLE_NULL)
        ucx.uct_md_mem_dereg(domain_of(transport)->md, region->handle);
    free(region);
}

static struct btl_region *pin(void *transport, void *address, size_t bytes, enum btl_use use)
{
    const struct domain *domain = domain_of(transport);
    struct region *region = calloc(1, sizeof *region);
    if (!region)
        return NULL;
    region->base.key_bytes = key_bytes(transport);
    memcpy(region->base.key, &(struct btl_segment){(uintptr_t)address, bytes},
           sizeof(struct btl_segment));
    if (!(domain->attr.cap.flags & UCT_MD_FLAG_REG))
        return &region->base;

    unsigned rights = use == BTL_TARGET
                          ? UCT_MD_MEM_ACCESS_RMA
                          : UCT_MD_MEM_ACCESS_LOCAL_READ | UCT_MD_MEM_ACCESS_REMOTE_GET;
    uct_mem_h handle;
    if (bytes <= domain->attr.cap.max_reg &&
        ucx.uct_md_mem_reg(domain->md, address, bytes, rights | UCT_MD_MEM_FLAG_HIDE_ERRORS,
                           &handle) == UCS_OK) {
        region->handle = handle;
        if (!has_keys(transport) ||
            ucx.uct_md_mkey_pack(domain->md, handle,
                                 region->base.key + sizeof(struct btl_segment)) == UCS_OK)
            return &region->base;
    }
    unpin(transport, &region->base);
    return NULL;
}

static struct btl_region *register_on_device(struct btl *btl,
                                             const struct btl_device_memory *memory)
{
    return memory->plain ? pin(btl, memory->address, memory->bytes, BTL_TARGET) : NULL;
}

enum tern_status memory_open(struct transport *transport)
{
    const struct lane *lane = transport->lane_for[MEMORY];
    struct btl *btl = &transport->btl;
    btl->max_segments = 1;
    btl->max_access = SIZE_MAX;
    if (!lane)
        return TERN_OK;
    if (lane_has(lane, UCT_IFACE_FLAG_GET_ZCOPY))
        btl->max_access = lane->attr.cap.get.max_zcopy;
    if (lane_has(lane, UCT_IFACE_FLAG_PUT_ZCOPY))
        btl->max_access = size_min(btl->max_access, lane->attr.cap.put.max_zcopy);

    const uct_md_attr_t *attr = &lane->domain->attr;
    size_t packed_bytes = attr->cap.flags & UCT_MD_FLAG_NEED_RKEY ? attr->rkey_packed_size : 0;
    bool needed = attr->cap.flags & UCT_MD_FLAG_NEED_MEMH || packed_bytes;
    if (needed && (!(attr->cap.flags & UCT_MD_FLAG_REG) ||
                   sizeof(struct btl_segment) + packed_bytes > BTL_KEY_MAX)) {
        btl->host->note(btl->host, "uct cannot register memory, and will copy");
        transport->lane_for[MEMORY] = NULL;
    } else if (needed || transport->settings.force_registration) {
        btl->host->note(btl->host, "uct registers memory");
        transport->cache =
            rcache_open((struct rcache_driver){transport, pin, unpin}, transport->settings.cache);
        if (!transport->cache)
            return btl_fail(btl->host, TERN_NO_MEMORY, "out of memory");
        rcache_keep_apart(transport->cache);
        rcache_serve(transport->cache, btl);
    }
    if (needed && transport->cache && attr->cap.reg_mem_types & UCS_BIT(UCS_MEMORY_TYPE_CUDA)) {
        btl->host->note(btl->host, "uct takes a GPU's memory");
        transport->ops.register_device_memory = register_on_device;
        transport->ops.deregister_device_memory = memory_deregister;
    }
    return TERN_OK;
}

struct btl_region *memory_register(struct btl *btl, void *address, size_t bytes, enum btl_use use)
{
    struct transport *transport = (struct transport *)btl;
    if (transport->cache)
        return rcache_acquire(transport->cache, address, bytes, use);
    return transport->lane_for[MEMORY] ? &transport->unregistered : NULL;
}

void memory_deregister(struct btl *btl, struct btl_region *region)
{
    const struct transport *transport = (struct transport *)btl;
    if (transport->cache && !rcache_release(transport->cache, region))
        unpin(btl, region); /* device memory, which the engine caches */
}

/* ---- Gets and puts ---- */

static void on_complete(uct_completion_t *completion)
{
    struct access *access = CONTAINER_OF(completion, struct access, ucx_completion);
    access->in_flight = false;
    if (access->peer)
        btl_peer_mark_busy(&access->peer->base);
}

static uct_completion_t *launch(struct access *access)
{
    access->in_flight = true;
    access->ucx_completion = (uct_completion_t){on_complete, 1, UCS_OK};
    return &access->ucx_completion;
}

static void free_access(const struct transport *transport, struct access *access)
{
    if (has_keys(transport))
        ucx.uct_rkey_release(domain_of(transport)->component, &access->key);
    list_remove(&access->link);
    free(access);
}

static enum tern_status start(struct peer *peer, const struct btl_access *wanted, bool is_put)
{
    const struct transport *transport = peer->transport;
    const struct btl_segment *remote = wanted->remote;
    if (peer->stage >= STAGE_FAILED || !(is_put ? peer->endpoint.can_put : peer->endpoint.can_get))
        return TERN_UNAVAILABLE;
    if (peer->stage != STAGE_OPEN || peer->memory->waiting)
        return TERN_RETRY;
    const struct lane *lane = peer->memory->lane;
    if (remote->bytes < (is_put ? lane->attr.cap.put.min_zcopy : lane->attr.cap.get.min_zcopy))
        return TERN_UNAVAILABLE;
    uct_iov_t local = {.buffer = wanted->local->iov_base, .length = remote->bytes, .count = 1};
    if (transport->cache) {
        struct btl_segment range = {0};
        memcpy(&range, wanted->key, size_min(sizeof range, wanted->key_bytes));
        if (wanted->key_bytes != key_bytes(transport) || !segment_covers(range, *remote))
            return TERN_BAD_VALUE;
        local.memh = ((const struct region *)wanted->local_region)->handle;
    }

    struct access *access = malloc(sizeof *access);
    if (!access)
        return TERN_NO_MEMORY;
    *access = (struct access){.peer = peer,
                              .completion = wanted->completion,
                              .key.rkey = UCT_INVALID_RKEY,
                              .last_byte = remote->address + remote->bytes - 1,
                              .is_put = is_put,
                              .unconfirmed = is_put && (lane_is_hardware(lane) ||
                                                        transport->settings.force_registration)};
    if (has_keys(transport) &&
        ucx.uct_rkey_unpack(lane->domain->component,
                            address_add(wanted->key, sizeof(struct btl_segment)),
                            &access->key) != UCS_OK) {
        free(access);
        return TERN_BAD_VALUE;
    }
    list_append(&peer->accesses, &access->link);
    ucs_status_t status = (is_put ? uct_ep_put_zcopy : uct_ep_get_zcopy)(
        peer->memory->ep, &local, 1, remote->address, access->key.rkey, launch(access));
    if (UCS_STATUS_IS_ERR(status)) {
        free_access(transport, access);
        return status == UCS_ERR_NO_RESOURCE ? TERN_RETRY : TERN_FAILED;
    }
    if (status == UCS_OK)
        on_complete(&access->ucx_completion);
    return TERN_PENDING;
}

enum tern_status memory_get(struct btl_endpoint *endpoint, const struct btl_access *access)
{
    return start(peer_of(endpoint), access, false);
}

enum tern_status memory_put(struct btl_endpoint *endpoint, const struct btl_access *access)
{
    return start(peer_of(endpoint), access, true);
}

static void discard(void *argument, const void *data, size_t bytes)
{
    (void)argument, (void)data, (void)bytes;
}

/* An adapter acknowledges a put before its bytes have crossed the bus, and a flush waits only for
 * that. So a put is confirmed by reading its last byte, as a read cannot overtake it. */
static void confirm(struct access *access)
{
    const struct channel *channel = access->peer->memory;
    ucs_status_t status;
    if (access->peer->stage != STAGE_OPEN || channel->broken)
        status = UCS_ERR_CANCELED;
    else if (channel->waiting)
        status = UCS_ERR_NO_RESOURCE;
    else if (lane_has(channel->lane, UCT_IFACE_FLAG_GET_BCOPY))
        status = uct_ep_get_bcopy(channel->ep, discard, NULL, 1, access->last_byte,
                                  access->key.rkey, launch(access));
    else
        status = uct_ep_flush(channel->ep, 0, launch(access));
    access->in_flight = status == UCS_INPROGRESS;
    access->unconfirmed = status == UCS_ERR_NO_RESOURCE;
    if (access->unconfirmed)
        btl_peer_mark_busy(&access->peer->base);
    else if (!access->in_flight)
        access->ucx_completion.status = status;
}

bool memory_progress(struct peer *peer)
{
    bool moved = false;
    LIST_EACH (struct access, access, &peer->accesses, link) {
        if (!access->in_flight && access->unconfirmed && access->ucx_completion.status == UCS_OK)
            confirm(access);
        bool failed = access->ucx_completion.status != UCS_OK;
        if (access->in_flight || (access->unconfirmed && !failed))
            continue;
        if (failed)
            *(access->is_put ? &peer->endpoint.can_put : &peer->endpoint.can_get) = false;
        /* A peer that has given up may have reused the memory that a get then read. */
        failed |= peer->stage >= STAGE_FAILED;
        struct btl_completion *completion = access->completion;
        free_access(peer->transport, access);
        if (!peer->transport->peers.closing)
            completion->done(completion, failed ? TERN_FAILED : TERN_OK);
        moved = true;
    }
    return moved;
}

void memory_orphan_accesses(struct peer *peer)
{
    LIST_EACH (struct access, access, &peer->accesses, link) {
        list_remove(&access->link);
        list_append(&peer->transport->orphans, &access->link);
        access->peer = NULL;
        if (!peer->transport->peers.closing)
            access->completion->done(access->completion, TERN_UNREACHABLE);
    }
}

void memory_free_orphans(struct transport *transport)
{
    LIST_EACH (struct access, access, &transport->orphans, link)
        free_access(transport, access);
}
