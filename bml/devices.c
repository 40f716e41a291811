#include "bml/devices.h"

#include "bml/failure.h"
#include "bml/process.h"
#include "btl/base/device.h"
#include "btl/base/rcache.h"

enum { IDLE_REGIONS = 1024 };

/* Copying to or from a staging buffer: rough figures for PCIe 4 and for a GPU's own memory. */
static const struct btl_cost TO_HOST = {.latency = 8, .overhead = 3, .bandwidth = 20000};
static const struct btl_cost ON_DEVICE = {.latency = 6, .overhead = 3, .bandwidth = 300000};

/* ---- The cuda transport's notices ---- */

struct notice_packet {
    uint8_t kind, unused[7];
    struct btl_device_notice notice;
};

_Static_assert(sizeof(struct notice_packet) <= BTL_PACKET_MIN, "any transport carries a notice");

static struct btl_device *ipc_of(const struct bml *bml)
{
    return (struct btl_device *)bml->for_devices;
}

static bool uses_ipc(const struct bml_peer *peer)
{
    return peer->device && peer->device->btl == peer->bml->for_devices;
}

static void send_notice(struct btl_host *host, uint32_t process,
                        const struct btl_device_notice *notice)
{
    const struct notice_packet packet = {.kind = BML_DEVICE_KIND, .notice = *notice};
    bml_send_control(bml_peer_at(host->bml, process), &packet, sizeof packet);
}

static void hurry_notices(struct btl_host *host, uint32_t process)
{
    bml_hurry_controls(bml_peer_at(host->bml, process));
}

static enum btl_verdict on_notice(struct bml_peer *peer, const void *packet, size_t bytes)
{
    (void)bytes;
    return uses_ipc(peer) && ipc_of(peer->bml)->ops->on_notice(
                                 peer->device, &((const struct notice_packet *)packet)->notice)
               ? BTL_TAKEN
               : bml_reject(peer, "a bad notice about a GPU's memory");
}

const struct bml_handler bml_device_handler = {BML_DEVICE_KIND, sizeof(struct notice_packet),
                                               on_notice};

/* ---- Endpoints ---- */

static bool is_polled(const struct bml *bml)
{
    bool found = false;
    for (size_t i = 0; i < bml->mesh.count; i++)
        found |= bml->mesh.transports[i] == bml->for_devices;
    return found;
}

static struct btl_endpoint *connect_ipc(const struct bml_peer *peer)
{
    struct bml *bml = peer->bml;
    uint32_t process = peer->process;
    struct btl *btl = bml->for_devices;
    struct btl_endpoint *endpoint;
    /* After a failure, the engine stops a peer's copies through the endpoint's shared words. */
    bool is_guarded = peer->endpoint->outgoing.count || process == bml->host.exchange->rank;
    if (!btl || !is_guarded || btl->ops->connect(btl, process, NULL, 0, &endpoint) != TERN_OK)
        return NULL;
    if (!is_polled(bml)) {
        ipc_of(bml)->send_notice = send_notice;
        ipc_of(bml)->hurry_notices = hurry_notices;
        bml->mesh.transports[bml->mesh.count++] = btl;
    }
    return endpoint;
}

/* An adapter's transport is asked each time, as another takes its place when a rail fails. But
 * `peer->device` stays set, for the operations that are under way. */
struct btl_endpoint *bml_device_endpoint(struct bml_peer *peer)
{
    /* The cache of regions outlives a junction's transports, so it cannot keep theirs. */
    if (bml_is_foreign(peer->bml, peer->process))
        return NULL;
    if (!peer->sought_device)
        peer->device = connect_ipc(peer);
    peer->sought_device = true;
    if (uses_ipc(peer))
        ipc_of(peer->bml)->ops->end_pause(peer->device);
    else if (peer->endpoint->btl->ops->register_device_memory)
        peer->device = peer->endpoint;
    else
        return NULL;
    return peer->device->can_get || peer->device->can_put ? peer->device : NULL;
}

void bml_let_go_of_devices(struct bml *bml)
{
    if (bml->for_devices)
        bml->for_devices->ops->unmap_peers(bml->for_devices);
}

void bml_unmap_device_of(const struct bml_peer *peer)
{
    if (uses_ipc(peer))
        ipc_of(peer->bml)->ops->unmap_peer(peer->device);
}

/* ---- Regions ---- */

/* Memory from a pool has a new id each time, so its regions make way for each other without a
 * question to the driver about all the rest. */
static bool is_of_pool(const void *address, uint64_t id)
{
    (void)address;
    return accelerator_is_of_pool(id);
}

/* cuda.h promises a dma-buf of plain and of mapped memory only. */
static bool suits_adapters(const struct accelerator_allocation *allocation)
{
    return allocation->origin == ORIGIN_PLAIN || allocation->origin == ORIGIN_MAPPED;
}

struct btl_region *bml_acquire_device_region(const struct bml_peer *peer, struct iovec range)
{
    struct bml *bml = peer->bml;
    struct btl *btl = peer->device->btl;
    struct accelerator_allocation whole;
    if (!bml->device_regions)
        bml->device_regions =
            rcache_open((struct rcache_driver){0}, (struct rcache_limits){IDLE_REGIONS, SIZE_MAX});
    if (!bml->device_regions || !btl->ops->register_device_memory ||
        !accelerator_find_allocation(range, &whole))
        return NULL;
    if (!(uses_ipc(peer) ? ipc_of(bml)->ops->can_share(peer->device, &whole)
                         : suits_adapters(&whole)) ||
        (whole.origin == ORIGIN_MAPPED && !accelerator_join_mappings(&whole, range)))
        return uses_ipc(peer) ? &ipc_of(bml)->local_region : NULL;
    const struct btl_device_memory memory = {whole.base, whole.bytes, whole.id, whole.device,
                                             whole.origin == ORIGIN_PLAIN};
    return rcache_acquire_device(bml->device_regions, btl, &memory, range.iov_base,
                                 whole.origin == ORIGIN_POOL ? is_of_pool : accelerator_was_freed);
}

bool bml_release_device_region(struct bml *bml, struct btl_region *region)
{
    return bml->device_regions && ((bml->for_devices && region == &ipc_of(bml)->local_region) ||
                                   rcache_release(bml->device_regions, region));
}

void bml_close_devices(struct bml *bml)
{
    bml_let_go_of_devices(bml);
    rcache_close(bml->device_regions);
    bml->device_regions = NULL;
    if (bml->for_devices && !is_polled(bml)) /* else it closes with the mesh */
        bml->for_devices->ops->close(bml->for_devices);
}

void bml_tend_devices(struct bml *bml)
{
    if (!bml->device_regions)
        return;
    rcache_drop_freed(bml->device_regions, accelerator_was_freed);
    if (bml->for_devices)
        ipc_of(bml)->ops->tend(bml->for_devices);
}

int bml_export_dmabuf(const struct btl_device_memory *memory, uint64_t *offset)
{
    return accelerator_export_dmabuf(memory->address, memory->bytes, offset);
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
