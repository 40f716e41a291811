#include "btl/base/rcache.h"

#include "btl/base/caches.h"
#include "btl/base/forks.h"
#include "btl/base/memory_events.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct pinned {
    struct extent extent; /* for device memory, its id and the next number */
    struct btl *btl;      /* that registered device memory; null for host memory */
    const void *address;  /* within device memory */
    uint64_t buffer_id;   /* for host memory that CUDA has pinned, in place of a watch; or 0 */
    struct btl_region *region;
    void **index; /* the tree in which it can be found; if null, it goes with its last user */
    size_t users;
    struct extent used; /* by its last user, and by all if they are kept apart */
    enum btl_use use;   /* likewise */
    struct link idle;
};

struct rcache {
    struct rcache_driver driver;
    struct rcache_limits limits, kept;
    bool watching, keeps_apart, shows_to_children, yields_to_gpu;
    struct btl_cache member;
    struct btl_caches *caches; /* that it is a member of; or null */
    struct memory_events_reader reader;
    /* Trees of tsearch. In a host index no extent covers another, so starts and ends sort alike. */
    void *indexes[BTL_TARGET + 1], *by_device_id, *by_region;
    struct link idle; /* least recently used first */
};

static const struct extent EVERYTHING = {0, UINTPTR_MAX};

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

static struct btl_region *add_user(struct rcache *cache, struct pinned *entry)
{
    if (entry->users++ == 0)
        end_idling(cache, entry);
    return entry->region;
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

static bool may_join(const struct rcache *cache, const struct pinned *entry, struct extent extent,
                     enum btl_use use)
{
    return !cache->keeps_apart || !entry->users ||
           (entry->use == use && entry->used.start == extent.start &&
            entry->used.end == extent.end);
}

/* ---- Host memory ---- */

static void read_logs(struct rcache *cache)
{
    for (struct extent lost; cache->watching && memory_events_next(&cache->reader, &lost);)
        withdraw_all(cache, lost);
}

static uint64_t buffer_id_of(const struct rcache *cache, struct extent extent)
{
    return cache->caches
               ? cache->caches->pinned_id((const void *)extent.start, extent.end - extent.start)
               : 0;
}

static struct pinned *find_covering(struct rcache *cache, struct extent extent, enum btl_use use)
{
    struct pinned *entry = find(&cache->indexes[use], &extent, covering);
    return entry || use == BTL_TARGET ? entry
                                      : find(&cache->indexes[BTL_TARGET], &extent, covering);
}

/* An entry whose pages are still those of the range; or null. */
static struct pinned *find_current(struct rcache *cache, struct extent extent, enum btl_use use)
{
    read_logs(cache);
    struct pinned *entry = find_covering(cache, extent, use);
    if (!entry || (entry->buffer_id && entry->buffer_id == buffer_id_of(cache, extent)))
        return entry;
    enum memory_check found = entry->buffer_id ? MEMORY_UNWATCHED : memory_events_check(extent);
    if (found == MEMORY_UNWATCHED)
        withdraw_all(cache, extent);
    read_logs(cache);
    entry = found == MEMORY_SETTLED ? find_covering(cache, extent, use) : NULL;
    return entry && !entry->buffer_id ? entry : NULL;
}

/* Before the range is pinned, so that no change falls between the two. */
static bool watch(struct rcache *cache, struct extent extent)
{
    bool is_watched = cache->watching && memory_events_watch(extent);
    read_logs(cache);
    return is_watched && memory_events_are_over(&cache->reader, extent);
}

static bool shed(struct btl_cache *member)
{
    struct rcache *cache = CONTAINER_OF(member, struct rcache, member);
    size_t before = cache->kept.regions;
    while (cache->kept.regions > before / 2)
        evict_oldest(cache);
    return before > 0;
}

/* The limit on locked memory is the process's, so other adapters' caches give way too. */
static bool make_way(struct rcache *cache)
{
    bool has_shed = shed(&cache->member);
    if (cache->caches)
        LIST_EACH (struct btl_cache, other, &cache->caches->all, link)
            has_shed |= other != &cache->member && other->shed(other);
    return has_shed;
}

/* Pinning may fail because idle registrations use up a limit. But some libraries also refuse any
 * memory that cannot be written. */
static struct btl_region *pin_making_way(struct rcache *cache, struct extent extent,
                                         enum btl_use use)
{
    for (bool is_first = true;; is_first = false) {
        struct btl_region *region = cache->driver.pin(cache->driver.context, (void *)extent.start,
                                                      extent.end - extent.start, use);
        if (region || (is_first && !mappings_may_be_writable(extent)) || !make_way(cache))
            return region;
    }
}

static struct btl_region *pin(struct rcache *cache, struct extent extent, enum btl_use use)
{
    if (cache->shows_to_children && !forks_hold())
        return NULL;
    struct btl_region *region = pin_making_way(cache, extent, use);
    if (cache->shows_to_children)
        forks_resume(region ? extent : (struct extent){0});
    return region;
}

static void decide_on_watching(struct rcache *cache)
{
    const char **why_not = &cache->member.why_not;
    if (cache->watching) {
        withdraw_all(cache, EVERYTHING);
        memory_events_close(&cache->reader);
    }
    if (!cache->driver.pin || !cache->limits.regions || !cache->limits.bytes)
        *why_not = "the cache's limit is 0";
    else if (cache->yields_to_gpu)
        *why_not = "a GPU may use ordinary memory through HMM";
    else
        *why_not = memory_events_open(&cache->reader);
    cache->watching = !*why_not;
    if (cache->member.btl)
        cache->member.btl->pinning = cache->watching ? BTL_PINS_CACHED : BTL_PINS_EACH_TIME;
}

static bool gpu_has_changed(const struct rcache *cache)
{
    return cache->caches && cache->caches->gpu_uses_hmm() != cache->yields_to_gpu;
}

static void tidy(struct btl_cache *member)
{
    struct rcache *cache = CONTAINER_OF(member, struct rcache, member);
    if (gpu_has_changed(cache)) {
        cache->yields_to_gpu = !cache->yields_to_gpu;
        decide_on_watching(cache);
        if (member->btl)
            member->btl->host->note(member->btl->host, "registrations are %s%s",
                                    cache->watching ? "cached from now on"
                                                    : "no longer cached, as ",
                                    cache->watching ? "" : member->why_not);
    }
    read_logs(cache);
    LIST_EACH (struct pinned, idle, &cache->idle, idle)
        if (idle->buffer_id && idle->buffer_id != buffer_id_of(cache, idle->extent))
            evict(cache, idle);
}

/* ---- The interface ---- */

struct rcache *rcache_open(struct rcache_driver driver, struct rcache_limits limits)
{
    struct rcache *cache = malloc(sizeof *cache);
    if (!cache)
        return NULL;
    *cache = (struct rcache){driver, limits, .member = {.tidy = tidy, .shed = shed}};
    list_init(&cache->idle);
    decide_on_watching(cache);
    return cache;
}

void rcache_serve(struct rcache *cache, struct btl *btl)
{
    /* What a program has freed stays pinned for a while, so a host's ranks keep at most a quarter
     * of its memory.
     */
    size_t memory = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    size_t ranks = size_max(btl->host->exchange->local_count, 1);
    cache->limits.bytes = size_min(cache->limits.bytes, memory / 4 / ranks);
    if ((cache->caches = btl->host->caches))
        list_append(&cache->caches->all, &cache->member.link);
    tidy(&cache->member);
    cache->member.btl = btl;
    btl->pinning = cache->watching ? BTL_PINS_CACHED : BTL_PINS_EACH_TIME;
}

void rcache_close(struct rcache *cache)
{
    if (!cache)
        return;
    while (cache->by_region)
        destroy(cache, *(struct pinned **)cache->by_region);
    if (cache->watching)
        memory_events_close(&cache->reader);
    if (cache->caches)
        list_remove(&cache->member.link);
    free(cache);
}

struct btl_region *rcache_acquire(struct rcache *cache, void *address, size_t bytes,
                                  enum btl_use use)
{
    /* The watches end only when every cache has stopped. */
    if (gpu_has_changed(cache))
        LIST_EACH (struct btl_cache, each, &cache->caches->all, link)
            each->tidy(each);
    struct extent extent = {(uintptr_t)address, (uintptr_t)address + bytes};
    bool fits = extent.start < extent.end && bytes <= cache->limits.bytes && cache->limits.regions;
    struct pinned *entry = fits ? find_current(cache, extent, use) : NULL;
    if (entry && may_join(cache, entry, extent, use)) {
        entry->used = extent;
        entry->use = use;
        return add_user(cache, entry);
    }

    bool is_watched = fits && watch(cache, extent);
    uint64_t buffer_id = fits && !is_watched ? buffer_id_of(cache, extent) : 0;
    entry = add(cache, (struct pinned){.extent = extent,
                                       .buffer_id = buffer_id,
                                       .region = pin(cache, extent, use),
                                       .used = extent,
                                       .use = use});
    if (entry && (is_watched || buffer_id)) {
        void **index = &cache->indexes[use];
        withdraw(cache, index, extent, within);
        withdraw(cache, index, extent, covering); /* one that was in use and could not be shared */
        entry->index = tsearch(entry, index, covering) ? index : NULL;
    }
    return entry ? entry->region : NULL;
}

void rcache_drop_freed(struct rcache *cache, bool (*was_freed)(const void *address, uint64_t id))
{
    LIST_EACH (struct pinned, idle, &cache->idle, idle)
        if (idle->btl && was_freed(idle->address, idle->extent.start))
            evict(cache, idle);
}

struct btl_region *rcache_acquire_device(struct rcache *cache, struct btl *btl,
                                         const struct btl_device_memory *memory,
                                         const void *address,
                                         bool (*was_freed)(const void *address, uint64_t id))
{
    struct pinned wanted = {{memory->id, memory->id + 1}, btl, .address = address};
    struct pinned *entry = find(&cache->by_device_id, &wanted, same_allocation);
    if (entry)
        return add_user(cache, entry);
    rcache_drop_freed(cache, was_freed);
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

void rcache_show_to_children(struct rcache *cache)
{
    forks_follow();
    cache->shows_to_children = true;
}

void rcache_end_keys(struct rcache *cache)
{
    if (cache)
        withdraw_all(cache, EVERYTHING);
}
