/* A free list of items of one size, each on its own cache lines. Taking and returning an item take
 * constant time. Memory goes back to the system only when the pool is destroyed, and the pool
 * overwrites only an idle item's first word, so a stale pointer to an item can still be examined.
 * Not thread-safe. */
#ifndef TERN_OPAL_UTIL_POOL_H
#define TERN_OPAL_UTIL_POOL_H

#include "opal/util/compiler.h"

#include <stdbool.h>

struct pool_item {
    struct pool_item *next;
};

struct pool {
    struct pool_item *idle, *slabs;
    size_t item_bytes, items_per_slab, used_in_newest;
};

void pool_init(struct pool *pool, size_t item_bytes, size_t items_per_slab);
void pool_destroy(struct pool *pool);
COLD void *pool_grow_and_take(struct pool *pool);

/* Visits each item that has ever been taken. */
void pool_visit(const struct pool *pool, void (*visit)(void *item, void *argument), void *argument);

/* Null when the system has no memory. */
static inline void *pool_take(struct pool *pool)
{
    struct pool_item *item = pool->idle;
    if (UNLIKELY(!item))
        return pool_grow_and_take(pool);
    pool->idle = item->next;
    return item;
}

static inline void pool_give(struct pool *pool, void *memory)
{
    struct pool_item *item = memory;
    item->next = pool->idle;
    pool->idle = item;
}

#endif
