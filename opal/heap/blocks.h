/* Divides segments into blocks of whole pages, and finds free ones by size. The records lie apart
 * from the memory, where neither a peer nor an overrun can reach them. Everything here is called
 * with the heap's lock. */
#ifndef TERN_OPAL_HEAP_BLOCKS_H
#define TERN_OPAL_HEAP_BLOCKS_H

#include "opal/heap/segment.h"

enum heap_state {
    BLOCK_CACHED, /* free, and may have pages */
    BLOCK_EMPTY,  /* free, and has none */
    BLOCK_USED,
    BLOCK_DISCARDING, /* a thread is giving its pages back, without the lock */
    BLOCK_FROZEN,     /* a forked child reads its part of the file, which must never change */
};

struct heap_block {
    struct heap_segment *segment; /* null for memory from malloc */
    struct link neighbours;
    char *start;
    size_t bytes;
    enum heap_state state;
    struct link bin; /* while it is free */
    struct link age; /* while it is cached */

    /* While its owner has it. */
    char *address;
    size_t largest; /* the most bytes asked for since it was last cut */
    bool has_stack;
    struct heap_block *next_in_bucket;
};

struct heap_blocks {
    struct link segments;
    struct link cached; /* oldest first */
    size_t mapped_bytes, cached_bytes;
};
extern struct heap_blocks heap_blocks;

/* A zeroed record, or null. */
struct heap_block *heap_block_new(void);
void heap_block_delete(struct heap_block *block);

/* Adds a segment as one empty block. False without memory. */
bool heap_blocks_grow(size_t bytes, size_t alignment);
/* A used block of at least `bytes`, cut from one in that state; or null. */
struct heap_block *heap_blocks_take(enum heap_state state, size_t bytes, size_t alignment);
/* Cuts a block that is in no bin down to `bytes`. Returns the rest, or null without memory. */
struct heap_block *heap_blocks_cut(struct heap_block *block, size_t bytes);
/* The oldest cached block, or its last `bytes`, to be discarded. There is one. */
struct heap_block *heap_blocks_evict(size_t bytes);
/* Frees a block and joins it to its like on both sides. A segment that is then empty is unmapped,
 * and so is a long empty end.
 */
void heap_blocks_put(struct heap_block *block, enum heap_state state);
/* Withdraws the segment's free blocks for good. It goes when they are all empty. */
void heap_blocks_retire(struct heap_segment *segment);

#endif
