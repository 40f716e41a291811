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

/* A slab's first cache line holds the link to the next slab. */
static char *item_at(const struct pool *pool, const struct pool_item *slab, size_t index)
{
    return (char *)slab + CACHE_LINE + index * pool->item_bytes;
}

/* Items are handed out one by one, so that a page is touched only when it is needed. */
void *pool_grow_and_take(struct pool *pool)
{
    if (!pool->slabs || pool->used_in_newest == pool->items_per_slab) {
        struct pool_item *slab =
            aligned_alloc(CACHE_LINE, CACHE_LINE + pool->items_per_slab * pool->item_bytes);
        if (!slab)
            return NULL;
        slab->next = pool->slabs;
        pool->slabs = slab;
        pool->used_in_newest = 0;
    }
    return item_at(pool, pool->slabs, pool->used_in_newest++);
}

void pool_visit(const struct pool *pool, void (*visit)(void *item, void *argument), void *argument)
{
    size_t used = pool->used_in_newest;
    for (const struct pool_item *slab = pool->slabs; slab; slab = slab->next) {
        for (size_t i = 0; i < used; i++)
            visit(item_at(pool, slab, i), argument);
        used = pool->items_per_slab;
    }
}
