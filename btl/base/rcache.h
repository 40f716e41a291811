/* A bounded cache of memory registrations, for hardware that makes them costly. It never hands out
 * a registration of memory that has since been freed, and it hooks no allocator. Host memory is
 * found by address, and watched through the kernel; a range that cannot be watched is registered
 * afresh for each use, unless CUDA has pinned it. That and device memory are known by their
 * allocation's id, which is never reused. Calls on one cache never overlap. */
#ifndef TERN_BTL_BASE_RCACHE_H
#define TERN_BTL_BASE_RCACHE_H

#include "btl/btl.h"

struct rcache;

/* For host memory. A cache of device memory alone needs none. */
struct rcache_driver {
    void *context;
    /* Registers exactly this range, and makes a region with its key. Null if it cannot. */
    struct btl_region *(*pin)(void *context, void *address, size_t bytes, enum btl_use use);
    void (*unpin)(void *context, struct btl_region *region);
};

/* Registrations that are not in use are kept within both limits; 0 keeps none. */
struct rcache_limits {
    size_t regions, bytes;
};

/* Null without memory. */
struct rcache *rcache_open(struct rcache_driver driver, struct rcache_limits limits);
/* Makes it a transport's cache, which keeps `btl->pinning` true from now on. The engine then has it
 * unpin freed memory, and stop watching where that would take memory away from a GPU. */
void rcache_serve(struct rcache *cache, struct btl *btl);
/* Unpins everything. `cache` may be null, as for rcache_end_keys. */
void rcache_close(struct rcache *cache);

/* A region that covers the range, and perhaps more. Null if pinning fails even with the cache
 * emptied. One that was pinned as a target may be handed out as a source. */
struct btl_region *rcache_acquire(struct rcache *cache, void *address, size_t bytes,
                                  enum btl_use use);
/* The region of a whole allocation, from that transport's `register_device_memory`; or null. Before
 * a new one is made, idle ones go if `was_freed` says so, as a region may keep its memory from
 * being reused. It is asked with the `address` and the id that each was first acquired with. */
struct btl_region *rcache_acquire_device(struct rcache *cache, struct btl *btl,
                                         const struct btl_device_memory *memory,
                                         const void *address,
                                         bool (*was_freed)(const void *address, uint64_t id));
/* Has those idle regions go now. */
void rcache_drop_freed(struct rcache *cache, bool (*was_freed)(const void *address, uint64_t id));
/* Ends one use. False if the region is not from this cache. */
bool rcache_release(struct rcache *cache, struct btl_region *region);

/* Every key to host memory that exists now ends with its last use. For when a peer has been given
 * up on: it may come back, and reach for memory that the program has got back. It learns no later
 * key, so caching goes on. */
void rcache_end_keys(struct rcache *cache);

/* From now on, users share a region at one time only if all read, or all write, the very same
 * range. So when an operation is given up, no other keeps its key alive for a buffer that the
 * program has got back. */
void rcache_keep_apart(struct rcache *cache);

/* For a driver on libibverbs, where the kernel copies pinned pages for a forked child: the child
 * gets every registered page. Nothing new is registered while the process forks. */
void rcache_show_to_children(struct rcache *cache);

#endif
