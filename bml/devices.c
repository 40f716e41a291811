#include "bml/devices.h"

#include "btl/base/rcache.h"
#include "opal/accelerator/accelerator.h"

enum { IDLE_REGIONS = 256 };

/* Copying to or from a staging buffer: rough figures for PCIe 4 and for a GPU's own memory. */
static const struct btl_cost TO_HOST = {.latency = 8, .overhead = 3, .bandwidth = 20000};
static const struct btl_cost ON_DEVICE = {.latency = 6, .overhead = 3, .bandwidth = 300000};

/* ---- Endpoints ---- */

static bool is_open(const struct btl_endpoint *endpoint)
{
    return endpoint && (endpoint->can_get || endpoint->can_put);
}

static struct btl_endpoint *connect_device(const struct bml_peer *peer)
{
    struct bml *bml = peer->bml;
    uint32_t process = peer->process;
    struct btl *btl = bml->for_devices;
    struct btl_endpoint *endpoint;
    bool polled = btl && bml->transports[bml->count - 1] == btl;
    /* After a failure, the engine stops a peer's copies through the endpoint's shared words. */
    bool is_guarded = peer->endpoint->outgoing.count || process == bml->host.exchange->rank;
    if (btl && is_guarded && (polled || bml->count < BML_MAX_TRANSPORTS) &&
        btl->ops->connect(btl, process, NULL, 0, &endpoint) == TERN_OK) {
        if (!polled)
            bml->transports[bml->count++] = btl;
        return endpoint;
    }
    return peer->endpoint->btl->ops->register_device_memory ? peer->endpoint : NULL;
}

struct btl_endpoint *bml_device_endpoint(struct bml_peer *peer)
{
    if (!peer->sought_device)
        peer->device = connect_device(peer);
    peer->sought_device = true;
    return is_open(peer->device) ? peer->device : NULL;
}

void bml_let_go_of_devices(struct bml *bml)
{
    if (bml->for_devices)
        bml->for_devices->ops->unmap_peers(bml->for_devices);
}

/* ---- Regions ---- */

static bool was_freed(const void *address, uint64_t id)
{
    struct accelerator_memory now;
    return accelerator_inspect(address, &now) != TERN_OK || !now.on_device || now.id != id;
}

struct btl_region *bml_acquire_device_region(struct bml *bml, struct btl *btl, struct iovec range)
{
    struct accelerator_memory memory;
    if (!bml->device_regions)
        bml->device_regions =
            rcache_open((struct rcache_driver){0}, (struct rcache_limits){IDLE_REGIONS, SIZE_MAX});
    if (!bml->device_regions || accelerator_inspect(range.iov_base, &memory) != TERN_OK ||
        !memory.on_device || !accelerator_holds(&memory, range.iov_base, range.iov_len))
        return NULL;
    const struct btl_device_memory whole = {memory.base, memory.bytes, memory.id, memory.device,
                                            memory.exportable};
    return rcache_acquire_device(bml->device_regions, btl, &whole, range.iov_base, was_freed);
}

bool bml_release_device_region(struct bml *bml, struct btl_region *region)
{
    return bml->device_regions && rcache_release(bml->device_regions, region);
}

void bml_drop_device_regions(struct bml *bml)
{
    rcache_close(bml->device_regions);
    bml->device_regions = NULL;
}

/* ---- Planning ---- */

/* Staging and the transfer work on different chunks at once, so the slower sets the pace. */
static double cost_of(struct btl_cost link, struct btl_cost staging, int staged_ends, size_t bytes,
                      size_t chunks)
{
    double on_link = (double)bytes / link.bandwidth + (double)chunks * link.overhead;
    double on_end = (double)bytes / staging.bandwidth + (double)chunks * staging.overhead;
    return link.latency + staged_ends * staging.latency +
           (staged_ends && on_end > on_link ? on_end : on_link);
}

enum bml_path bml_plan(const struct bml_peer *peer, const struct btl_endpoint *device,
                       const struct bml_end ends[2], size_t bytes, size_t chunks)
{
    if (!device || !ends[0].on_device || !ends[1].on_device)
        return BML_BY_HOST;
    int staged_ends = !ends[0].in_place + !ends[1].in_place;
    if (cost_of(peer->endpoint->btl->cost, TO_HOST, 2, bytes, chunks) <
        cost_of(device->btl->cost, ON_DEVICE, staged_ends, bytes, staged_ends ? chunks : 1))
        return BML_BY_HOST;
    return staged_ends ? BML_BY_DEVICE : BML_IN_PLACE;
}
