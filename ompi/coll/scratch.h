/* A collective's temporary memory, all given back at once. Small amounts come from the structure
 * itself, and large blocks are kept between calls, so that a loop of collectives neither calls
 * malloc nor faults pages in. */
#ifndef TERN_OMPI_COLL_SCRATCH_H
#define TERN_OMPI_COLL_SCRATCH_H

#include "opal/util/compiler.h"

#include <stdalign.h>

enum { SCRATCH_INLINE_BYTES = 2048, SCRATCH_ALIGNMENT = alignof(max_align_t) };

struct scratch {
    struct scratch_block *blocks;
    char *next; /* in `bytes`, or in the latest block of short requests */
    size_t left;
    alignas(SCRATCH_ALIGNMENT) char bytes[SCRATCH_INLINE_BYTES];
};

void *scratch_take_block(struct scratch *scratch, size_t bytes);
void scratch_give_blocks(struct scratch_block *blocks);

/* For MPI_Finalize: frees the blocks that were kept. */
void scratch_close(void);

static inline void scratch_init(struct scratch *scratch)
{
    scratch->blocks = NULL;
    scratch->next = scratch->bytes;
    scratch->left = sizeof scratch->bytes;
}

/* Null when the system has no memory. */
static inline void *scratch_take(struct scratch *scratch, size_t bytes)
{
    if (UNLIKELY(bytes > scratch->left))
        return scratch_take_block(scratch, bytes);
    void *memory = scratch->next;
    scratch->next += size_round_up(bytes, SCRATCH_ALIGNMENT);
    scratch->left -= size_round_up(bytes, SCRATCH_ALIGNMENT);
    return memory;
}

static inline void scratch_end(struct scratch *scratch)
{
    if (UNLIKELY(scratch->blocks))
        scratch_give_blocks(scratch->blocks);
}

#endif
