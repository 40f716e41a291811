#include "bml/devices.h"

#include "opal/accelerator/accelerator.h"

#include <stdlib.h>

enum { IDLE_REGIONS = 256 };

/* Into or out of a staging buffer. These are rough figures for PCIe 4 and for a GPU's own memory.
 */
static const struct btl_cost TO_HOST = {.latency = 8, .overhead = 3, .bandwidth = 20000};
static const struct btl_cost ON_DEVICE = {.latency = 6, .overhead = 3, .bandwidth = 300000};

struct device_region {
    struct link link;
    struct btl *btl;
    struct btl_region *region;
    const void *base;
    uint64_t id;
    size_t users;
};

/* ---- Endpoints ---- */

static bool is_open(const struct btl_endpoint *endpoint)
{
    return endpoint && (endpoint->can_get || endpoint->can_put);
}

static struct btl_endpoint *connect_device(struct bml *bml, const struct bml_route *route,
                                           uint32_t process)
{
    struct btl *btl = bml->for_devices;
    struct btl_endpoint *endpoint;
    bool polled = btl && bml->transports[bml->count - 1] == btl;
    /* The engine guards these copies by shared words, which only a process itself can do without.
     */
    bool is_guarded = route->endpoint->outgoing.count || process == bml->host->exchange->rank;
    if (btl && is_guarded && (polled || bml->count < BML_MAX_TRANSPORTS) &&
        btl->ops->connect(btl, process, NULL, 0, &endpoint) == TERN_OK) {
        if (!polled)
            bml->transports[bml->count++] = btl;
        return endpoint;
    }
    return route->endpoint->btl->ops->register_device_memory ? route->endpoint : NULL;
}

struct btl_endpoint *bml_device_endpoint(struct bml *bml, struct bml_route *route, uint32_t process)
{
    if (!route->sought_device)
        route->device = connect_device(bml, route, process);
    route->sought_device = true;
    return is_open(route->device) ? route->device : NULL;
}

void bml_let_go_of_devices(struct bml *bml)
{
    if (bml->for_devices)
        bml->for_devices->ops->unmap_peers(bml->for_devices);
}

/* ---- Regions ---- */

static struct device_region *entry_at(struct link *link)
{
    return CONTAINER_OF(link, struct device_region, link);
}

static void drop(struct device_region *entry)
{
    entry->btl->ops->deregister_device_memory(entry->btl, entry->region);
    list_remove(&entry->link);
    free(entry);
}

static bool was_freed(const struct device_region *entry)
{
    struct accelerator_memory now;
    return accelerator_inspect(entry->base, &now) != TERN_OK || !now.on_device ||
           now.id != entry->id;
}

/* A new allocation is the sign that old ones may have gone, and a region may keep its memory. */
static void sweep(struct bml *bml)
{
    size_t idle = 0;
    for (struct link *link = bml->device_regions.next, *next; link != &bml->device_regions;
         link = next) {
        struct device_region *entry = entry_at(link);
        next = link->next;
        if (!entry->users && (was_freed(entry) || ++idle >= IDLE_REGIONS))
            drop(entry);
    }
}

static struct device_region *add(struct bml *bml, struct btl *btl,
                                 const struct accelerator_memory *memory, const void *address)
{
    sweep(bml);
    const struct btl_device_memory whole = {memory->base, memory->bytes, memory->id, memory->device,
                                            memory->exportable};
    struct device_region *entry = malloc(sizeof *entry);
    struct btl_region *region = entry ? btl->ops->register_device_memory(btl, &whole) : NULL;
    if (!region) {
        free(entry);
        return NULL;
    }
    *entry =
        (struct device_region){.btl = btl, .region = region, .base = address, .id = memory->id};
    return entry;
}

struct btl_region *bml_acquire_device_region(struct bml *bml, struct btl *btl, struct iovec range)
{
    struct accelerator_memory memory;
    if (accelerator_inspect(range.iov_base, &memory) != TERN_OK || !memory.on_device ||
        !accelerator_holds(&memory, range.iov_base, range.iov_len))
        return NULL;
    struct link *regions = &bml->device_regions, *link = regions->next;
    while (link != regions && (entry_at(link)->id != memory.id || entry_at(link)->btl != btl))
        link = link->next;
    if (link != regions)
        list_remove(link);
    struct device_region *entry =
        link != regions ? entry_at(link) : add(bml, btl, &memory, range.iov_base);
    if (!entry)
        return NULL;
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): what is dropped has left the list
    list_append(regions->next, &entry->link); /* the latest first */
    entry->users++;
    return entry->region;
}

bool bml_release_device_region(struct bml *bml, struct btl_region *region)
{
    for (struct link *link = bml->device_regions.next; link != &bml->device_regions;
         link = link->next)
        if (entry_at(link)->region == region) {
            entry_at(link)->users--;
            return true;
        }
    return false;
}

void bml_drop_device_regions(struct bml *bml)
{
    for (struct link *link = bml->device_regions.next, *next; link != &bml->device_regions;
         link = next) {
        next = link->next;
        drop(entry_at(link));
    }
}

/* ---- Planning ---- */

/* The legs work on different chunks at once, so the slowest one sets the pace. */
static double cost_of(struct btl_cost link, struct btl_cost staging, int staged_ends, size_t bytes,
                      size_t chunks)
{
    double on_link = (double)bytes / link.bandwidth + (double)chunks * link.overhead;
    double on_end = (double)bytes / staging.bandwidth + (double)chunks * staging.overhead;
    return link.latency + staged_ends * staging.latency +
           (staged_ends && on_end > on_link ? on_end : on_link);
}

enum bml_path bml_plan(const struct bml_route *route, const struct btl_endpoint *device,
                       const struct bml_end ends[2], size_t bytes, size_t chunks)
{
    if (!device || !ends[0].on_device || !ends[1].on_device)
        return BML_BY_HOST;
    int staged_ends = !ends[0].in_place + !ends[1].in_place;
    if (cost_of(route->endpoint->btl->cost, TO_HOST, 2, bytes, chunks) <
        cost_of(device->btl->cost, ON_DEVICE, staged_ends, bytes, staged_ends ? chunks : 1))
        return BML_BY_HOST;
    return staged_ends ? BML_BY_DEVICE : BML_IN_PLACE;
}
