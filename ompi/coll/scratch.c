#include "ompi/coll/scratch.h"

#include <stdatomic.h>
#include <stdlib.h>

struct scratch_block {
    struct scratch_block *next;
    unsigned order; /* it has room for 2^order bytes, unless that is above LARGEST_KEPT */
    alignas(CACHE_LINE) char bytes[];
};

enum { SMALLEST_KEPT = 12, LARGEST_KEPT = 24, KEPT_PER_ORDER = 2 };

/* A block belongs to whoever swaps it out; acquire and release hand its contents over. */
static struct scratch_block *_Atomic kept[LARGEST_KEPT + 1][KEPT_PER_ORDER];

static struct scratch_block *swap(unsigned order, size_t slot, struct scratch_block *block)
{
    return atomic_exchange_explicit(&kept[order][slot], block, memory_order_acq_rel);
}

void *scratch_take_block(struct scratch *scratch, size_t bytes)
{
    unsigned order = SMALLEST_KEPT;
    while (order <= LARGEST_KEPT && bytes > (size_t)1 << order)
        order++;
    struct scratch_block *block = NULL;
    if (order <= LARGEST_KEPT) {
        bytes = (size_t)1 << order;
        for (size_t slot = 0; slot < KEPT_PER_ORDER && !block; slot++)
            block = swap(order, slot, NULL);
    }
    if (!block && bytes < PTRDIFF_MAX / 2)
        block = aligned_alloc(CACHE_LINE, size_round_up(sizeof *block + bytes, CACHE_LINE));
    if (!block)
        return NULL;
    block->order = order;
    block->next = scratch->blocks;
    scratch->blocks = block;
    return block->bytes;
}

void scratch_give_blocks(struct scratch_block *blocks)
{
    while (blocks) {
        struct scratch_block *block = blocks;
        unsigned order = block->order;
        blocks = block->next;
        for (size_t slot = 0; order <= LARGEST_KEPT && slot < KEPT_PER_ORDER && block; slot++)
            block = swap(order, slot, block);
        free(block);
    }
}

void scratch_close(void)
{
    for (unsigned order = SMALLEST_KEPT; order <= LARGEST_KEPT; order++)
        for (size_t slot = 0; slot < KEPT_PER_ORDER; slot++)
            free(swap(order, slot, NULL));
}
