#include "opal/heap/blocks.h"
#include "opal/heap/directory.h"
#include "opal/heap/pages.h"

#include "opal/util/compiler.h"

enum {
    BINS = 64,
    TRIES_IN_A_BIN = 8,
    RECORDS_AT_ONCE = 512,
    LONG_END = 64 << 20,
};

struct heap_blocks heap_blocks = {
    .segments = {&heap_blocks.segments, &heap_blocks.segments},
    .cached = {&heap_blocks.cached, &heap_blocks.cached},
};

/* The cached blocks and the empty ones. A list is valid while its bit is set. */
static struct bins {
    uint64_t occupied;
    struct link lists[BINS];
} bins_of[BLOCK_EMPTY + 1];

static union record {
    struct heap_block block;
    struct heap_segment segment;
    union record *next;
} * spare_records;

static void delete_record(void *memory)
{
    union record *record = memory;
    record->next = spare_records;
    spare_records = record;
}

static union record *new_record(void)
{
    if (!spare_records) {
        union record *fresh = pages_map(RECORDS_AT_ONCE * sizeof *fresh);
        if (!fresh)
            return NULL;
        for (size_t i = 0; i < RECORDS_AT_ONCE; i++)
            delete_record(&fresh[i]);
    }
    union record *record = spare_records;
    spare_records = record->next;
    return record;
}

struct heap_block *heap_block_new(void)
{
    union record *record = new_record();
    if (!record)
        return NULL;
    record->block = (struct heap_block){0};
    return &record->block;
}

void heap_block_delete(struct heap_block *block)
{
    delete_record(block);
}

/* Four bins for each doubling, from 4 KiB to 256 MiB. */
static size_t bin_of(size_t bytes)
{
    size_t doubling = 63 - (size_t)__builtin_clzll(bytes);
    return size_min((doubling - 12) * 4 + (bytes >> (doubling - 2)) % 4, BINS - 1);
}

static void enlist(struct heap_block *block)
{
    if (block->state == BLOCK_CACHED) {
        list_append(&heap_blocks.cached, &block->age);
        heap_blocks.cached_bytes += block->bytes;
    }
    if (block->segment->retired)
        return;
    struct bins *bins = &bins_of[block->state];
    size_t bin = bin_of(block->bytes);
    if (!(bins->occupied >> bin & 1))
        list_init(&bins->lists[bin]);
    bins->occupied |= UINT64_C(1) << bin;
    /* At the front: what was freed last is most likely still in the processor's cache. */
    list_append(bins->lists[bin].next, &block->bin);
}

static void leave_bin(struct heap_block *block)
{
    struct bins *bins = &bins_of[block->state];
    size_t bin = bin_of(block->bytes);
    list_remove(&block->bin);
    if (list_is_empty(&bins->lists[bin]))
        bins->occupied &= ~(UINT64_C(1) << bin);
}

static void delist(struct heap_block *block)
{
    if (block->state == BLOCK_CACHED) {
        list_remove(&block->age);
        heap_blocks.cached_bytes -= block->bytes;
    }
    if (!block->segment->retired)
        leave_bin(block);
}

struct heap_block *heap_blocks_cut(struct heap_block *block, size_t bytes)
{
    struct heap_block *rest = heap_block_new();
    if (!rest)
        return NULL;
    rest->segment = block->segment;
    rest->start = block->start + bytes;
    rest->bytes = block->bytes - bytes;
    rest->state = block->state;
    list_append(block->neighbours.next, &rest->neighbours);
    block->bytes = bytes;
    return rest;
}

bool heap_blocks_grow(size_t bytes, size_t alignment)
{
    union record *record = new_record();
    if (!record)
        return false;
    struct heap_segment *segment = &record->segment;
    *segment = (struct heap_segment){0};
    struct heap_block *block = heap_block_new();
    if (!block || !heap_segment_map(segment, bytes, alignment)) {
        if (block)
            delete_record(block);
        delete_record(segment);
        return false;
    }
    list_append(&heap_blocks.segments, &segment->link);
    heap_blocks.mapped_bytes += bytes;
    *block = (struct heap_block){
        .segment = segment, .start = segment->start, .bytes = bytes, .state = BLOCK_EMPTY};
    list_init(&segment->blocks);
    list_append(&segment->blocks, &block->neighbours);
    enlist(block);
    return true;
}

static size_t padding(const struct heap_block *block, size_t alignment)
{
    return -(uintptr_t)block->start & (alignment - 1);
}

static struct heap_block *find(const struct bins *bins, size_t bytes, size_t alignment)
{
    size_t lowest = bin_of(bytes);
    for (uint64_t left = bins->occupied >> lowest << lowest; left; left &= left - 1) {
        size_t tries = 0;
        LIST_EACH (struct heap_block, block, &bins->lists[__builtin_ctzll(left)], bin) {
            if (block->bytes >= padding(block, alignment) + bytes)
                return block;
            if (++tries == TRIES_IN_A_BIN)
                break;
        }
    }
    return NULL;
}

struct heap_block *heap_blocks_take(enum heap_state state, size_t bytes, size_t alignment)
{
    struct heap_block *block = find(&bins_of[state], bytes, alignment);
    if (!block)
        return NULL;
    delist(block);
    if (padding(block, alignment)) {
        struct heap_block *aligned = heap_blocks_cut(block, padding(block, alignment));
        enlist(block);
        if (!(block = aligned))
            return NULL;
    }
    struct heap_block *rest = block->bytes > bytes ? heap_blocks_cut(block, bytes) : NULL;
    if (rest)
        enlist(rest);
    block->state = BLOCK_USED;
    return block;
}

struct heap_block *heap_blocks_evict(size_t bytes)
{
    struct heap_block *block = CONTAINER_OF(heap_blocks.cached.next, struct heap_block, age);
    delist(block);
    struct heap_block *end =
        block->bytes > bytes ? heap_blocks_cut(block, block->bytes - bytes) : NULL;
    if (end) {
        enlist(block);
        list_remove(&block->age);
        list_append(heap_blocks.cached.next, &block->age); /* it is still the oldest */
        block = end;
    }
    block->state = BLOCK_DISCARDING;
    return block;
}

static void absorb(struct heap_block *block, struct link *beside)
{
    struct heap_block *other =
        list_item(&block->segment->blocks, beside, offsetof(struct heap_block, neighbours));
    if (!other || other->state != block->state)
        return;
    delist(other);
    list_remove(&other->neighbours);
    if (other->start < block->start)
        block->start = other->start;
    block->bytes += other->bytes;
    delete_record(other);
}

void heap_blocks_put(struct heap_block *block, enum heap_state state)
{
    struct heap_segment *segment = block->segment;
    block->state = state;
    absorb(block, block->neighbours.previous);
    absorb(block, block->neighbours.next);
    if (state == BLOCK_EMPTY && block->neighbours.next == &segment->blocks &&
        (block->bytes == segment->bytes || block->bytes > LONG_END)) {
        size_t surplus = block->bytes - block->bytes % HEAP_GRANULE;
        heap_segment_shorten(segment, surplus);
        heap_blocks.mapped_bytes -= surplus;
        block->bytes -= surplus;
    }
    if (block->bytes) {
        enlist(block);
        return;
    }
    list_remove(&block->neighbours);
    delete_record(block);
    if (!segment->bytes) {
        list_remove(&segment->link);
        delete_record(segment);
    }
}

void heap_blocks_retire(struct heap_segment *segment)
{
    if (segment->retired)
        return;
    LIST_EACH (struct heap_block, block, &segment->blocks, neighbours)
        if (block->state == BLOCK_CACHED || block->state == BLOCK_EMPTY)
            leave_bin(block);
    segment->retired = true;
}
