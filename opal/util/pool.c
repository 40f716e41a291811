#include "opal/util/pool.h"

#include <stdlib.h>

void pool_init(struct pool *pool, size_t item_bytes, size_t items_per_slab)
{
    *pool = (struct pool){.item_bytes = size_round_up(item_bytes, CACHE_LINE),
                          .items_per_slab = items_per_slab};
}

void pool_destroy(struct pool *pool)
{
    while (pool->slabs) {
        struct pool_item *slab = pool->slabs;
        pool->slabs = slab->next;
        free(slab);
    }
    pool->idle = NULL;
}

void *pool_grow_and_take(struct pool *pool)
{
    /* A slab's first cache line holds the link to the next slab. */
    struct pool_item *slab =
        aligned_alloc(CACHE_LINE, CACHE_LINE + pool->items_per_slab * pool->item_bytes);
    if (!slab)
        return NULL;
    slab->next = pool->slabs;
    pool->slabs = slab;

    char *items = (char *)slab + CACHE_LINE;
    for (size_t i = pool->items_per_slab - 1; i > 0; i--)
        pool_give(pool, items + i * pool->item_bytes);
    return items;
}

size_t pool_count(const struct pool *pool, bool (*test)(const void *item))
{
    size_t count = 0;
    for (const struct pool_item *slab = pool->slabs; slab; slab = slab->next)
        for (size_t i = 0; i < pool->items_per_slab; i++)
            count += test((const char *)slab + CACHE_LINE + i * pool->item_bytes);
    return count;
}
