/* Registering the program's memory, on the host and on a GPU. */
#include "btl/uct/transport.h"

#include "btl/base/segment.h"
#include "btl/uct/memlock.h"

#include <stdlib.h>
#include <unistd.h>

static const struct domain *domain_of(const struct transport *transport)
{
    return transport->lane_for[MEMORY]->domain;
}

bool regions_have_keys(const struct transport *transport)
{
    const uct_md_attr_t *attr = &domain_of(transport)->attr;
    return transport->cache && attr->cap.flags & UCT_MD_FLAG_REG &&
           attr->cap.flags & UCT_MD_FLAG_NEED_RKEY;
}

size_t regions_key_bytes(const struct transport *transport)
{
    return sizeof(struct btl_segment) +
           (regions_have_keys(transport) ? domain_of(transport)->attr.rkey_packed_size : 0);
}

static void end_key(const struct transport *transport, struct region *region)
{
    if (region->handle != UCT_MEM_HANDLE_NULL)
        ucx.uct_md_mem_dereg(domain_of(transport)->md, region->handle);
    region->handle = UCT_MEM_HANDLE_NULL;
    region->base.key_bytes = 0;
}

static void unpin(void *transport, struct btl_region *base)
{
    struct region *region = (struct region *)base;
    end_key(transport, region);
    memlock_return(region->locked_bytes);
    list_remove(&region->on_device);
    free(region);
}

static ucs_status_t register_range(const struct domain *domain, struct iovec range, unsigned rights,
                                   int dmabuf, uint64_t offset, uct_mem_h *handle)
{
    rights |= UCT_MD_MEM_FLAG_HIDE_ERRORS;
    if (range.iov_len > domain->attr.cap.max_reg)
        return UCS_ERR_EXCEEDS_LIMIT;
    if (dmabuf < 0)
        return ucx.uct_md_mem_reg(domain->md, range.iov_base, range.iov_len, rights, handle);
    const struct dmabuf_registration params = {DMABUF_REGISTRATION_FIELDS, rights, dmabuf, offset};
    return ucx.uct_md_mem_reg_v2(domain->md, range.iov_base, range.iov_len, &params, handle);
}

/* For a region that has none. False if it still has none. */
static bool make_key(const struct transport *transport, struct region *region, struct iovec range,
                     unsigned rights, int dmabuf, uint64_t offset)
{
    const struct domain *domain = domain_of(transport);
    uct_mem_h handle = UCT_MEM_HANDLE_NULL;
    if (domain->attr.cap.flags & UCT_MD_FLAG_REG &&
        register_range(domain, range, rights, dmabuf, offset, &handle) != UCS_OK)
        return false;
    region->handle = handle;
    region->base.key_bytes = regions_key_bytes(transport);
    void *packed =
        mempcpy(region->base.key, &(struct btl_segment){(uintptr_t)range.iov_base, range.iov_len},
                sizeof(struct btl_segment));
    if (regions_have_keys(transport) && ucx.uct_md_mkey_pack(domain->md, handle, packed) != UCS_OK)
        end_key(transport, region);
    return region->base.key_bytes;
}

static struct region *new_region(void)
{
    struct region *region = calloc(1, sizeof *region);
    if (region)
        list_init(&region->on_device);
    return region;
}

/* ---- Host memory ---- */

static struct iovec pages_of(const void *address, size_t bytes)
{
    size_t page = (size_t)getpagesize(), before = (uintptr_t)address % page;
    return (struct iovec){address_add(address, -(ptrdiff_t)before),
                          size_round_up(before + bytes, page)};
}

static struct btl_region *pin(void *context, void *address, size_t bytes, enum btl_use use)
{
    struct transport *transport = context;
    struct iovec pages = pages_of(address, bytes);
    unsigned rights = use == BTL_TARGET
                          ? UCT_MD_MEM_ACCESS_RMA
                          : UCT_MD_MEM_ACCESS_LOCAL_READ | UCT_MD_MEM_ACCESS_REMOTE_GET;
    struct region *region = new_region();
    if (!region)
        return NULL;
    bool is_allowed = !transport->locked_bytes || memlock_take(pages.iov_len);
    region->locked_bytes = transport->locked_bytes && is_allowed ? pages.iov_len : 0;
    if (!is_allowed ||
        !make_key(transport, region, (struct iovec){address, bytes}, rights, -1, 0)) {
        unpin(transport, &region->base);
        return NULL;
    }
    return &region->base;
}

struct btl_region *regions_register(struct btl *btl, void *address, size_t bytes, enum btl_use use)
{
    struct transport *transport = (struct transport *)btl;
    if (!transport->lane_for[MEMORY] || transport->spares_host_memory)
        return NULL;
    return transport->cache ? rcache_acquire(transport->cache, address, bytes, use)
                            : &transport->unregistered;
}

void regions_deregister(struct btl *btl, struct btl_region *region)
{
    const struct transport *transport = (struct transport *)btl;
    if (transport->cache && !rcache_release(transport->cache, region))
        unpin(btl, region); /* device memory, which the engine caches */
}

/* ---- Device memory ---- */

static bool takes_dmabufs(const struct domain *domain)
{
    return domain->attr.cap.flags & DOMAIN_TAKES_DMABUFS && ucx.uct_md_mem_reg_v2;
}

/* By the nvidia-peermem module, which knows only memory from cuMemAlloc. */
static bool takes_device_addresses(const struct domain *domain)
{
    return domain->attr.cap.reg_mem_types & UCS_BIT(UCS_MEMORY_TYPE_CUDA);
}

static bool make_device_key(const struct transport *transport, struct region *region)
{
    const struct btl_host *host = transport->btl.host;
    const struct domain *domain = domain_of(transport);
    const struct iovec range = {region->memory.address, region->memory.bytes};
    uint64_t offset;
    int dmabuf = takes_dmabufs(domain) && host->export_dmabuf
                     ? host->export_dmabuf(&region->memory, &offset)
                     : -1;
    if (dmabuf >= 0) {
        make_key(transport, region, range, UCT_MD_MEM_ACCESS_RMA, dmabuf, offset);
        close(dmabuf);
    }
    if (!region->base.key_bytes && region->memory.plain && takes_device_addresses(domain))
        make_key(transport, region, range, UCT_MD_MEM_ACCESS_RMA, -1, 0);
    return region->base.key_bytes;
}

static struct btl_region *register_on_device(struct btl *btl,
                                             const struct btl_device_memory *memory)
{
    struct transport *transport = (struct transport *)btl;
    struct region *region = new_region();
    if (!region)
        return NULL;
    region->memory = *memory;
    list_append(&transport->device_regions, &region->on_device);
    if (make_device_key(transport, region))
        return &region->base;
    unpin(transport, &region->base);
    return NULL;
}

static void announce_keys(struct transport *transport, bool have_ended)
{
    struct btl_host *host = transport->btl.host;
    transport->has_ended_keys = have_ended;
    if (host->on_new_keys && !transport->peers.closing)
        host->on_new_keys(host);
}

void regions_end_device_keys(struct transport *transport)
{
    LIST_EACH (struct region, region, &transport->device_regions, on_device)
        end_key(transport, region);
    announce_keys(transport, true);
}

void regions_renew_device_keys(struct transport *transport)
{
    LIST_EACH (struct region, region, &transport->device_regions, on_device)
        if (!region->base.key_bytes && !transport->peers.closing)
            make_device_key(transport, region);
    announce_keys(transport, false);
}

/* ---- Opening ---- */

/* Where fork does not copy pinned pages, a child gets no page that holds a registered byte, and
 * that may be a page of its own stack. */
static void decide_on_host_memory(struct transport *transport)
{
    const struct btl_host *host = transport->btl.host;
    transport->spares_host_memory = lane_is_hardware(transport->lane_for[MEMORY]) &&
                                    !transport->fork_copies_pinned_pages &&
                                    transport->settings.fork_safe;
    host->note(host, "%s",
               transport->spares_host_memory
                   ? "uct copies long messages, as this kernel would keep registered memory from a "
                     "forked child (see parameter btl_uct_fork_safe)"
                   : "uct registers memory");
}

enum tern_status regions_open(struct transport *transport)
{
    struct btl *btl = &transport->btl;
    const struct domain *domain = domain_of(transport);
    const uct_md_attr_t *attr = &domain->attr;
    size_t packed_bytes = attr->cap.flags & UCT_MD_FLAG_NEED_RKEY ? attr->rkey_packed_size : 0;
    bool needed = attr->cap.flags & UCT_MD_FLAG_NEED_MEMH || packed_bytes;
    if (needed && (!(attr->cap.flags & UCT_MD_FLAG_REG) ||
                   sizeof(struct btl_segment) + packed_bytes > BTL_KEY_MAX)) {
        btl->host->note(btl->host, "uct cannot register memory, and will copy");
        transport->lane_for[MEMORY] = NULL;
    } else if (needed || transport->settings.force_registration) {
        decide_on_host_memory(transport);
        struct rcache_limits limits =
            transport->spares_host_memory ? (struct rcache_limits){0} : transport->settings.cache;
        transport->cache = rcache_open((struct rcache_driver){transport, pin, unpin}, limits);
        if (!transport->cache)
            return btl_fail(btl->host, TERN_NO_MEMORY, "out of memory");
        rcache_keep_apart(transport->cache);
        if (transport->fork_copies_pinned_pages)
            rcache_show_to_children(transport->cache);
        rcache_serve(transport->cache, btl);
    }
    if (needed && transport->cache && (takes_dmabufs(domain) || takes_device_addresses(domain))) {
        btl->host->note(btl->host, "uct takes a GPU's memory");
        transport->ops.register_device_memory = register_on_device;
        transport->ops.deregister_device_memory = regions_deregister;
    }
    return TERN_OK;
}
