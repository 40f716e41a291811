#include "opal/heap/owned.h"
#include "opal/heap/pages.h"

#include <stdint.h>

enum { FIRST_BITS = 8 };

static struct heap_block *first_buckets[1 << FIRST_BITS];
static struct table {
    struct heap_block **buckets;
    unsigned bits;
} table = {first_buckets, FIRST_BITS};
static size_t count;

static struct heap_block **bucket_of(const void *address)
{
    return &table.buckets[(uintptr_t)address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - table.bits)];
}

static void insert(struct heap_block *block)
{
    struct heap_block **bucket = bucket_of(block->address);
    block->next_in_bucket = *bucket;
    *bucket = block;
}

/* Without memory the chains just get longer. */
static void grow(void)
{
    struct table old = table;
    struct heap_block **buckets = pages_map(sizeof(void *) << (old.bits + 2));
    if (!buckets)
        return;
    table = (struct table){buckets, old.bits + 2};
    for (size_t i = 0; i < (size_t)1 << old.bits; i++)
        for (struct heap_block *block = old.buckets[i], *next; block; block = next) {
            next = block->next_in_bucket;
            insert(block);
        }
    if (old.buckets != first_buckets)
        munmap((void *)old.buckets, sizeof(void *) << old.bits);
}

void heap_owned_add(struct heap_block *block)
{
    if (++count >> table.bits)
        grow();
    insert(block);
}

static struct heap_block **link_to(const void *address)
{
    struct heap_block **link = bucket_of(address);
    while (*link && (*link)->address != address)
        link = &(*link)->next_in_bucket;
    return link;
}

struct heap_block *heap_owned_find(const void *address)
{
    return *link_to(address);
}

struct heap_block *heap_owned_remove(const void *address)
{
    struct heap_block **link = link_to(address), *block = *link;
    if (block) {
        *link = block->next_in_bucket;
        count--;
    }
    return block;
}
