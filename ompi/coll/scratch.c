#include "ompi/coll/scratch.h"

#include "opal/heap/arena.h"
#include "opal/heap/heap.h"

#include <stdatomic.h>
#include <stdlib.h>

struct scratch_block {
    struct scratch_block *next;
    unsigned order; /* it has room for 2^order bytes, unless that is above LARGEST_KEPT */
    alignas(CACHE_LINE) char bytes[];
};

enum { SMALLEST_KEPT = 12, LARGEST_KEPT = 24, KEPT_PER_ORDER = 2 };

/* From this order a block is in the heap, so that the host's other ranks can copy to and from it.
 */
enum { SMALLEST_MAPPED = 15 };

static struct scratch_block *allocate(unsigned order, size_t bytes)
{
    bytes = size_round_up(sizeof(struct scratch_block) + bytes, CACHE_LINE);
    if (order < SMALLEST_MAPPED)
        return aligned_alloc(CACHE_LINE, bytes);
    /* Shared pages cost more to get and to give back than one use of them saves. */
    return bytes <= HEAP_CACHE_AT_MOST ? heap_allocate(bytes, CACHE_LINE)
                                       : heap_allocate_private(bytes, CACHE_LINE);
}

static void release(struct scratch_block *block)
{
    if (block && block->order >= SMALLEST_MAPPED)
        heap_free(block);
    else
        free(block);
}

/* A block belongs to whoever swaps it out; acquire and release hand its contents over. */
static struct scratch_block *_Atomic kept[LARGEST_KEPT + 1][KEPT_PER_ORDER];

static struct scratch_block *swap(unsigned order, size_t slot, struct scratch_block *block)
{
    return atomic_exchange_explicit(&kept[order][slot], block, memory_order_acq_rel);
}

void *scratch_take_block(struct scratch *scratch, size_t bytes)
{
    unsigned order = SMALLEST_KEPT;
    size_t used = size_round_up(bytes, SCRATCH_ALIGNMENT);
    while (order <= LARGEST_KEPT && bytes > (size_t)1 << order)
        order++;
    struct scratch_block *block = NULL;
    if (order <= LARGEST_KEPT) {
        bytes = (size_t)1 << order;
        for (size_t slot = 0; slot < KEPT_PER_ORDER && !block; slot++)
            block = swap(order, slot, NULL);
    }
    if (!block && bytes < PTRDIFF_MAX / 2)
        block = allocate(order, bytes);
    if (!block)
        return NULL;
    block->order = order;
    block->next = scratch->blocks;
    scratch->blocks = block;
    if (order == SMALLEST_KEPT && bytes - used > scratch->left) {
        scratch->next = block->bytes + used;
        scratch->left = bytes - used;
    }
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
        release(block);
    }
}

void scratch_close(void)
{
    for (unsigned order = SMALLEST_KEPT; order <= LARGEST_KEPT; order++)
        for (size_t slot = 0; slot < KEPT_PER_ORDER; slot++)
            release(swap(order, slot, NULL));
}
