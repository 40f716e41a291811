/* A bounded cache of memory registrations, for transports whose hardware makes them costly. It
 * never hands out a registration whose pages the process has since unmapped, moved or dropped,
 * and it hooks no allocator. Where it cannot watch a range, it registers that range afresh for
 * each use. Calls on one cache never overlap. */
#ifndef TERN_BTL_RCACHE_H
#define TERN_BTL_RCACHE_H

#include "btl/btl.h"

struct rcache;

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
/* Unpins everything. */
void rcache_close(struct rcache *cache);

/* A region that covers the range, and perhaps more. Null if pinning fails even with the cache
 * emptied. One that was pinned as a target may be handed out as a source. */
struct btl_region *rcache_acquire(struct rcache *cache, void *address, size_t bytes,
                                  enum btl_use use);
void rcache_release(struct rcache *cache, struct btl_region *region);

/* From now on, only users that read the very same range share a region at one time. So when an
 * operation is given up, no other keeps its key alive for a buffer that the program may change. */
void rcache_keep_apart(struct rcache *cache);

/* From now on every key ends with its last use. For when a peer has been given up on: it may come
 * back, and reach for memory that the program has got back. */
void rcache_keep_nothing(struct rcache *cache);

#endif
