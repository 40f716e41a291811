#include "opal/heap/arena.h"
#include "opal/heap/directory.h"
#include "opal/heap/file.h"
#include "opal/heap/owned.h"
#include "opal/heap/pages.h"

#include "opal/util/compiler.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static struct {
    pthread_mutex_t lock;
    size_t cache_limit;
    size_t given_back; /* and not yet needed again */
    size_t colour;
} arena = {.lock = PTHREAD_MUTEX_INITIALIZER, .cache_limit = HEAP_CACHE_AT_FIRST};

void heap_arena_lock(void)
{
    pthread_mutex_lock(&arena.lock);
}

void heap_arena_unlock(void)
{
    pthread_mutex_unlock(&arena.lock);
}

/* Lets go of the lock meanwhile, since a gigabyte takes a tenth of a second. */
static void give_back(struct heap_block *block)
{
    bool shared = block->segment->shared;
    block->state = BLOCK_DISCARDING;
    heap_arena_unlock();
    heap_discard(block->start, block->bytes, shared);
    heap_arena_lock();
    arena.given_back = size_min(arena.given_back + block->bytes, HEAP_CACHE_AT_MOST);
    heap_blocks_put(block, BLOCK_EMPTY);
}

static void trim_cache(size_t limit)
{
    while (heap_blocks.cached_bytes > limit)
        give_back(heap_blocks_evict(size_round_up(heap_blocks.cached_bytes - limit, HEAP_GRANULE)));
}

/* Segments grow with the heap, so that it needs few mappings and little spare address space. */
static struct heap_block *take_from_new_segment(size_t bytes, size_t alignment)
{
    size_t needed = size_round_up(bytes, HEAP_GRANULE);
    size_t ample = size_min(heap_blocks.mapped_bytes / 8, HEAP_CACHE_AT_MOST);
    ample -= ample % HEAP_GRANULE;
    if (!(ample > needed && heap_blocks_grow(ample, alignment)) &&
        !heap_blocks_grow(needed, alignment))
        return NULL;
    return heap_blocks_take(BLOCK_EMPTY, bytes, alignment);
}

static struct heap_block *take_empty(size_t bytes, size_t alignment)
{
    struct heap_block *block = heap_blocks_take(BLOCK_EMPTY, bytes, alignment);
    if (!block && !(block = take_from_new_segment(bytes, alignment))) {
        trim_cache(0);
        if (!(block = heap_blocks_take(BLOCK_EMPTY, bytes, alignment)))
            block = take_from_new_segment(bytes, alignment);
    }
    if (block && bytes <= HEAP_CACHE_AT_MOST) {
        size_t again = size_min(bytes, arena.given_back);
        arena.given_back -= again;
        arena.cache_limit = size_min(arena.cache_limit + again, HEAP_CACHE_AT_MOST);
    }
    return block;
}

/* Arrays that start at the same place in a page compete for the same cache sets. So a block starts
 * some way into its first page, where rounding up has left room. */
static size_t next_colour(size_t room, size_t alignment)
{
    if (room < alignment)
        return 0;
    arena.colour += (size_t)7 * CACHE_LINE;
    return arena.colour % (room + 1) & ~(alignment - 1);
}

/* Makes room for `bytes`, of which the owner has asked for `wanted`. */
static void *allocate(size_t bytes, size_t wanted, size_t alignment, bool zeroed)
{
    if ((uint64_t)(bytes | alignment) >> HEAP_ADDRESS_BITS)
        return NULL;
    size_t pages = size_round_up(size_max(bytes, 1), page_size());
    /* A huge block gets a whole segment, which no small neighbour can then keep mapped. */
    size_t span = pages > HEAP_CACHE_AT_MOST ? size_round_up(pages, HEAP_GRANULE) : pages;
    heap_arena_lock();
    struct heap_block *block = heap_blocks_take(BLOCK_CACHED, span, alignment);
    bool recycled = block;
    char *address = NULL;
    if (block || (block = take_empty(span, alignment))) {
        address = block->address =
            block->start + next_colour(pages - size_max(bytes, 1), alignment);
        block->largest = wanted;
        block->has_stack = false;
        heap_owned_add(block);
    }
    heap_arena_unlock();
    if (zeroed && recycled)
        memset(address, 0, bytes);
    return address;
}

void *heap_arena_allocate(size_t bytes, size_t alignment, bool zeroed)
{
    return allocate(bytes, bytes, alignment, zeroed);
}

bool heap_arena_adopt(void *address)
{
    heap_arena_lock();
    struct heap_block *block = heap_block_new();
    if (block) {
        block->address = address;
        heap_owned_add(block);
    }
    heap_arena_unlock();
    return block;
}

static void release(struct heap_block *block)
{
    if (block->state == BLOCK_FROZEN)
        return;
    if (block->bytes > arena.cache_limit || block->segment->retired) {
        give_back(block);
    } else {
        heap_blocks_put(block, BLOCK_CACHED);
        trim_cache(arena.cache_limit);
    }
}

bool heap_arena_free(void *address)
{
    heap_arena_lock();
    struct heap_block *block = heap_owned_remove(address);
    bool adopted = block && !block->segment;
    if (adopted)
        heap_block_delete(block);
    else if (block)
        release(block);
    heap_arena_unlock();
    if (adopted)
        free(address);
    return block;
}

static size_t capacity_of(const struct heap_block *block)
{
    return block && block->segment ? (size_t)(block->start + block->bytes - block->address) : 0;
}

size_t heap_arena_capacity(const void *address)
{
    heap_arena_lock();
    size_t bytes = capacity_of(heap_owned_find(address));
    heap_arena_unlock();
    return bytes;
}

/* Only a real shrink frees the end, so a size that goes up and down a little is not copied. */
static void resize_in_place(struct heap_block *block, size_t bytes)
{
    block->largest = size_max(block->largest, bytes);
    size_t needed = size_round_up((size_t)(block->address - block->start) + bytes, page_size());
    if (bytes > block->largest - block->largest / 8 || needed == block->bytes)
        return;
    block->largest = bytes;
    struct heap_block *end = heap_blocks_cut(block, needed);
    if (end)
        release(end);
}

/* Leaves holes as they are, and frees as it goes, so that the two blocks need little more memory
 * than one. `to` is zeroed. */
static void move_huge(char *to, char *from, size_t bytes)
{
    bool shared = heap_directory_find(from) > 0;
    int descriptor = shared ? heap_file_find() : -1;
    char *end = from + bytes;
    for (struct heap_run run = {from, from}; heap_file_next_run(descriptor, run.end, end, &run);)
        for (char *at = run.start; at < run.end;) {
            size_t step =
                size_min(HEAP_GRANULE - (uintptr_t)at % HEAP_GRANULE, (size_t)(run.end - at));
            memcpy(to + (at - from), at, step);
            if (step == HEAP_GRANULE)
                heap_discard(at, step, shared);
            at += step;
        }
}

static void *move_to_smaller(void *address, size_t bytes)
{
    void *smaller = allocate(bytes, bytes, CACHE_LINE, false);
    if (!smaller)
        return address;
    memcpy(smaller, address, bytes);
    heap_arena_free(address);
    return smaller;
}

static void *move_to_larger(void *address, size_t capacity, size_t bytes)
{
    /* The spare half takes only address space, and keeps the cost of growing linear. */
    bool huge = capacity > HEAP_CACHE_AT_MOST;
    size_t ample = capacity + capacity / 2;
    char *larger = ample > bytes ? allocate(ample, bytes, CACHE_LINE, huge) : NULL;
    if (!larger && !(larger = allocate(bytes, bytes, CACHE_LINE, huge)))
        return NULL;
    if (huge)
        move_huge(larger, address, capacity);
    else
        memcpy(larger, address, capacity);
    heap_arena_free(address);
    return larger;
}

void *heap_arena_resize(void *address, size_t bytes)
{
    heap_arena_lock();
    struct heap_block *block = heap_owned_find(address);
    size_t capacity = capacity_of(block);
    /* A program that trims each of many buffers would leave gaps that are just too short for the
     * next one. A huge block's end is unmapped instead. */
    bool leaves_gap = bytes < capacity / 4 && capacity <= HEAP_CACHE_AT_MOST;
    if (bytes <= capacity && !leaves_gap)
        resize_in_place(block, bytes);
    heap_arena_unlock();
    if (bytes > capacity)
        return move_to_larger(address, capacity, bytes);
    return leaves_gap ? move_to_smaller(address, bytes) : address;
}
