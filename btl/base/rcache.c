#include "btl/base/rcache.h"
#include "btl/base/memory_events.h"
#include "opal/util/list.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

struct pinned {
    struct extent extent; /* for device memory, its id and the next number */
    struct btl *btl;      /* that registered device memory; null for host memory */
    const void *address;  /* within device memory */
    struct btl_region *region;
    void **index; /* the tree in which it can be found; if null, it goes with its last user */
    size_t users;
    struct extent read; /* the range that all its users read; empty if one writes */
    struct link idle;
};

struct rcache {
    struct rcache_driver driver;
    struct rcache_limits limits, kept;
    bool watching, keeps_apart;
    struct memory_events_reader reader;
    /* Trees of tsearch. In a host index no extent covers another, so starts and ends sort alike. */
    void *indexes[BTL_TARGET + 1], *by_device_id, *by_region;
    struct link idle; /* least recently used first */
};

/* ---- Comparisons for tsearch: each is 0 for an entry that it is named for ---- */

static int compare(const void *wanted, const void *found)
{
    return ((uintptr_t)wanted > (uintptr_t)found) - ((uintptr_t)wanted < (uintptr_t)found);
}

static int same_region(const void *key, const void *node)
{
    return compare(((const struct pinned *)key)->region, ((const struct pinned *)node)->region);
}

static int covering(const void *key, const void *node)
{
    const struct extent *wanted = key, *found = node;
    return wanted->start < found->start ? -1 : wanted->end > found->end;
}

static int same_allocation(const void *key, const void *node)
{
    const struct pinned *wanted = key, *found = node;
    return wanted->btl == found->btl ? covering(key, node) : compare(wanted->btl, found->btl);
}

static int within(const void *key, const void *node)
{
    return -covering(node, key);
}

static int overlapping(const void *key, const void *node)
{
    const struct extent *wanted = key, *found = node;
    return wanted->end <= found->start ? -1 : wanted->start >= found->end;
}

typedef int relation(const void *key, const void *node);

static struct pinned *find(void *const *tree, const void *key, relation *related)
{
    struct pinned *const *node = tfind(key, tree, related);
    return node ? *node : NULL;
}

/* ---- Entries ---- */

static size_t bytes_of(const struct pinned *entry)
{
    return entry->extent.end - entry->extent.start;
}

static void begin_idling(struct rcache *cache, struct pinned *entry)
{
    list_append(&cache->idle, &entry->idle);
    cache->kept.regions++;
    cache->kept.bytes += bytes_of(entry);
}

static void end_idling(struct rcache *cache, struct pinned *entry)
{
    list_remove(&entry->idle);
    cache->kept.regions--;
    cache->kept.bytes -= bytes_of(entry);
}

static void unpin(const struct rcache *cache, const struct pinned *entry)
{
    if (entry->btl)
        entry->btl->ops->deregister_device_memory(entry->btl, entry->region);
    else
        cache->driver.unpin(cache->driver.context, entry->region);
}

/* Enters a new registration, with one user. Null if it has no region, or without memory. */
static struct pinned *add(struct rcache *cache, struct pinned made)
{
    struct pinned *entry = made.region ? malloc(sizeof *entry) : NULL;
    made.users = 1;
    if (entry && tsearch(memcpy(entry, &made, sizeof made), &cache->by_region, same_region))
        return entry;
    if (made.region)
        unpin(cache, &made);
    free(entry);
    return NULL;
}

static void destroy(struct rcache *cache, struct pinned *entry)
{
    if (entry->index)
        tdelete(entry, entry->index, entry->btl ? same_allocation : covering);
    tdelete(entry, &cache->by_region, same_region);
    unpin(cache, entry);
    free(entry);
}

static void evict(struct rcache *cache, struct pinned *entry)
{
    end_idling(cache, entry);
    destroy(cache, entry);
}

static void evict_oldest(struct rcache *cache)
{
    evict(cache, CONTAINER_OF(cache->idle.next, struct pinned, idle));
}

static void withdraw(struct rcache *cache, void **index, struct extent extent, relation *related)
{
    for (struct pinned *entry; (entry = find(index, &extent, related));) {
        tdelete(entry, index, covering);
        entry->index = NULL;
        if (entry->users == 0)
            evict(cache, entry);
    }
}

static void withdraw_all(struct rcache *cache, struct extent extent)
{
    for (size_t use = 0; use < LENGTH_OF(cache->indexes); use++)
        withdraw(cache, &cache->indexes[use], extent, overlapping);
}

static struct extent read_by(struct extent extent, enum btl_use use)
{
    return use == BTL_SOURCE ? extent : (struct extent){0, 0};
}

static bool may_join(const struct rcache *cache, const struct pinned *entry, struct extent extent,
                     enum btl_use use)
{
    return !cache->keeps_apart || !entry->users ||
           (use == BTL_SOURCE && entry->read.start == extent.start &&
            entry->read.end == extent.end);
}

static struct pinned *reuse(struct rcache *cache, struct extent extent, enum btl_use use)
{
    struct pinned *entry = find(&cache->indexes[use], &extent, covering);
    if (!entry && use == BTL_SOURCE)
        entry = find(&cache->indexes[BTL_TARGET], &extent, covering);
    if (!entry || !may_join(cache, entry, extent, use))
        return NULL;
    entry->read = read_by(extent, use);
    if (entry->users++ == 0)
        end_idling(cache, entry);
    return entry;
}

/* Pinning may fail because idle registrations use up a limit. Each retry drops half of them. */
static struct btl_region *pin(struct rcache *cache, void *address, size_t bytes, enum btl_use use)
{
    for (;;) {
        struct btl_region *region = cache->driver.pin(cache->driver.context, address, bytes, use);
        if (region || cache->kept.regions == 0)
            return region;
        for (size_t half = cache->kept.regions / 2; cache->kept.regions > half;)
            evict_oldest(cache);
    }
}

/* ---- The interface ---- */

struct rcache *rcache_open(struct rcache_driver driver, struct rcache_limits limits)
{
    struct rcache *cache = malloc(sizeof *cache);
    if (!cache)
        return NULL;
    *cache = (struct rcache){.driver = driver, .limits = limits};
    list_init(&cache->idle);
    cache->watching =
        driver.pin && limits.regions > 0 && limits.bytes > 0 && memory_events_open(&cache->reader);
    return cache;
}

void rcache_close(struct rcache *cache)
{
    if (!cache)
        return;
    while (cache->by_region)
        destroy(cache, *(struct pinned **)cache->by_region);
    if (cache->watching)
        memory_events_close();
    free(cache);
}

enum btl_pinning rcache_pinning(const struct rcache *cache)
{
    return cache->watching && cache->limits.regions ? BTL_PINS_CACHED : BTL_PINS_EACH_TIME;
}

struct btl_region *rcache_acquire(struct rcache *cache, void *address, size_t bytes,
                                  enum btl_use use)
{
    struct extent extent = {(uintptr_t)address, (uintptr_t)address + bytes};
    bool cacheable = cache->watching && extent.start < extent.end && memory_events_settle();
    if (cacheable) {
        for (struct extent lost; memory_events_next(&cache->reader, &lost);)
            withdraw_all(cache, lost);
        const struct pinned *hit = reuse(cache, extent, use);
        if (hit)
            return hit->region;
    }
    /* Watched before it is pinned, so that no change falls between the two. */
    cacheable = cacheable && bytes <= cache->limits.bytes && memory_events_watch(extent);

    struct pinned *entry = add(cache, (struct pinned){.extent = extent,
                                                      .region = pin(cache, address, bytes, use),
                                                      .read = read_by(extent, use)});
    if (entry && cacheable) {
        void **index = &cache->indexes[use];
        withdraw(cache, index, extent, within);
        withdraw(cache, index, extent, covering); /* one that was in use and could not be shared */
        entry->index = tsearch(entry, index, covering) ? index : NULL;
    }
    return entry ? entry->region : NULL;
}

struct btl_region *rcache_acquire_device(struct rcache *cache, struct btl *btl,
                                         const struct btl_device_memory *memory,
                                         const void *address,
                                         bool (*was_freed)(const void *address, uint64_t id))
{
    struct pinned wanted = {{memory->id, memory->id + 1}, btl, .address = address};
    struct pinned *entry = find(&cache->by_device_id, &wanted, same_allocation);
    if (entry) {
        if (entry->users++ == 0)
            end_idling(cache, entry);
        return entry->region;
    }
    LIST_EACH (struct pinned, idle, &cache->idle, idle)
        if (idle->btl && was_freed(idle->address, idle->extent.start))
            evict(cache, idle);
    wanted.region = btl->ops->register_device_memory(btl, memory);
    if ((entry = add(cache, wanted)) && tsearch(entry, &cache->by_device_id, same_allocation))
        entry->index = &cache->by_device_id;
    return entry ? entry->region : NULL;
}

bool rcache_release(struct rcache *cache, struct btl_region *region)
{
    struct pinned *entry = find(&cache->by_region, &(struct pinned){.region = region}, same_region);
    if (!entry || --entry->users > 0)
        return entry;
    if (!entry->index) {
        destroy(cache, entry);
        return true;
    }
    begin_idling(cache, entry);
    while (cache->kept.regions > cache->limits.regions || cache->kept.bytes > cache->limits.bytes)
        evict_oldest(cache);
    return true;
}

void rcache_keep_apart(struct rcache *cache)
{
    cache->keeps_apart = true;
}

void rcache_keep_nothing(struct rcache *cache)
{
    if (!cache)
        return;
    cache->limits = (struct rcache_limits){0, 0};
    withdraw_all(cache, (struct extent){0, UINTPTR_MAX});
}
