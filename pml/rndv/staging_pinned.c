#include "pml/rndv/staging_pinned.h"

#include "opal/heap/heap.h"
#include "opal/sys/clock.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_BLOCKS = 256, MOST_SEEN = 256 };

/* A block that has been used since then is not given up for another. Otherwise a program that
 * cycles through more than the limit would pin a block for every message. */
static const uint64_t LEAST_IDLE = UINT64_C(5) * SECOND;
enum { PINNING_RETRY = SECOND };

/* A pool keeps its pages, so its id serves as its stamp. */
static const uint64_t POOL_STAMP = UINT64_C(1) << 63;

struct pinned_block {
    struct link link;
    const struct bml_peer *peer;
    struct accelerator_context *context;
    struct wire_block name;
    char *base;
    size_t users;
    bool is_stale;
    uint64_t last_used;
};

struct pinned {
    struct link blocks; /* most recently used last */
    size_t count, bytes;
    uint64_t next_attempt; /* after a failure */
    int pagemap;           /* -1 if it cannot be read */

    /* As the owner: the program's buffers of the latest messages. */
    struct seen {
        const struct bml_peer *peer;
        struct wire_block name;
        uint64_t first_message;
    } seen[MOST_SEEN];
    size_t seen_count; /* ever */
};

/* Null without memory. */
static struct pinned *pinned_of(const struct bml_peer *peer)
{
    struct rndv *rndv = rndv_of(peer->bml);
    if (!rndv->pinned && (rndv->pinned = calloc(1, sizeof *rndv->pinned))) {
        list_init(&rndv->pinned->blocks);
        rndv->pinned->pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    }
    return rndv->pinned;
}

static bool is_same_place(struct wire_block one, struct wire_block other)
{
    return one.offset == other.offset && one.bytes == other.bytes;
}

static bool is_same(struct wire_block one, struct wire_block other)
{
    return is_same_place(one, other) && one.stamp == other.stamp;
}

/* ---- The owner ---- */

/* Describes the pages that hold a range, but for their stamp. */
static bool describe(struct wire_pinnable *memory, const struct bml_peer *peer, struct iovec range,
                     const char *chunk)
{
    size_t page = (size_t)getpagesize(), lead = (uintptr_t)range.iov_base % page;
    const char *first = (const char *)range.iov_base - lead;
    *memory = (struct wire_pinnable){.block.bytes = size_round_up(lead + range.iov_len, page),
                                     .at = (uint64_t)(chunk - first)};
    return memory->block.bytes <= accelerator_settings.shared_bytes &&
           heap_locate(first, memory->block.bytes, &memory->block.offset) &&
           peer->endpoint->btl->ops->share_heap(peer->endpoint) >= BTL_OFFERED;
}

bool pinned_describe_buffer(struct wire_pinnable *memory, const struct bml_peer *peer,
                            const char *buffer)
{
    /* The buffers for sending are in its first half. */
    struct accelerator_pool pool = accelerator_pool_of(buffer);
    if (!describe(memory, peer, (struct iovec){pool.base, pool.bytes / 2}, buffer))
        return false;
    memory->block.stamp = POOL_STAMP | pool.id;
    return true;
}

static bool was_seen_before(struct pinned *pinned, struct seen now)
{
    for (size_t i = 0; i < size_min(pinned->seen_count, MOST_SEEN); i++)
        if (is_same(pinned->seen[i].name, now.name) && pinned->seen[i].peer == now.peer)
            return pinned->seen[i].first_message != now.first_message;
    pinned->seen[pinned->seen_count++ % MOST_SEEN] = now;
    return false;
}

bool pinned_describe_data(struct wire_pinnable *memory, const struct bml_peer *peer,
                          struct dt_buffer data, size_t offset, uint64_t message)
{
    if (data.layout ||
        !describe(memory, peer, (struct iovec){data.base, data.bytes}, (char *)data.base + offset))
        return false;
    memory->block.stamp = heap_stamp(data.base, data.bytes);
    struct pinned *pinned = pinned_of(peer);
    return pinned && was_seen_before(pinned, (struct seen){peer, memory->block, message});
}

/* ---- The other rank ---- */

static void drop(struct pinned *pinned, struct pinned_block *block)
{
    if (accelerator_unpin(block->context, block->base))
        munmap(block->base, block->name.bytes);
    pinned->count--;
    pinned->bytes -= block->name.bytes;
    list_remove(&block->link);
    free(block);
}

static bool is_pool(struct wire_block name)
{
    return name.stamp & POOL_STAMP;
}

/* No stamp shows that the program itself has given pages back, by MADV_REMOVE. But that takes them
 * out of this process's page table too, and nothing here touches the block after it is pinned. */
static bool has_its_pages(const struct pinned *pinned, const struct pinned_block *block,
                          struct span range)
{
    static const uint64_t PRESENT = UINT64_C(1) << 63;
    size_t page = (size_t)getpagesize(), base = (uintptr_t)block->base;
    size_t at = (base + range.begin) / page, end = (base + range.end - 1) / page + 1;
    for (size_t count; !is_pool(block->name) && at < end; at += count) {
        uint64_t entries[256], common = PRESENT;
        count = size_min(end - at, LENGTH_OF(entries));
        size_t bytes = count * sizeof *entries;
        if (pread(pinned->pagemap, entries, bytes, (off_t)(at * sizeof *entries)) != (ssize_t)bytes)
            return false;
        for (size_t i = 0; i < count; i++)
            common &= entries[i];
        if (!common)
            return false;
    }
    return true;
}

/* Drops the blocks at that place whose pages have changed, or whose context has been reset. */
static struct pinned_block *find(struct pinned *pinned, const struct bml_peer *peer,
                                 const struct accelerator_context *context, struct wire_block name,
                                 struct span range)
{
    LIST_EACH (struct pinned_block, block, &pinned->blocks, link) {
        if (block->peer != peer || !is_same_place(block->name, name))
            continue;
        block->is_stale |= block->name.stamp != name.stamp ||
                           !has_its_pages(pinned, block, range) ||
                           (!block->users && !accelerator_is_pinned(block->base));
        if (!block->is_stale && block->context == context)
            return block;
        if (block->is_stale && !block->users)
            drop(pinned, block);
    }
    return NULL;
}

static bool has_room(const struct pinned *pinned, size_t bytes)
{
    return pinned->count < MOST_BLOCKS &&
           pinned->bytes + bytes <= accelerator_settings.shared_bytes;
}

static bool make_room(struct pinned *pinned, size_t bytes, uint64_t now)
{
    LIST_EACH (struct pinned_block, block, &pinned->blocks, link) {
        if (has_room(pinned, bytes) || now - block->last_used < LEAST_IDLE)
            break;
        if (!block->users)
            drop(pinned, block);
    }
    return has_room(pinned, bytes);
}

/* With an old size of 0, mremap makes a second mapping of the same shared pages. */
static char *map_for_good(struct btl_endpoint *endpoint, struct wire_block name)
{
    void *window = endpoint->btl->ops->map(endpoint, name.offset, name.bytes);
    void *base = window ? mremap(window, 0, name.bytes, MREMAP_MAYMOVE) : MAP_FAILED;
    return base == MAP_FAILED ? NULL : base;
}

static struct pinned_block *add(struct pinned *pinned, struct bml_peer *peer,
                                struct accelerator_context *context, struct wire_block name,
                                uint64_t now)
{
    struct pinned_block *block = now >= pinned->next_attempt && make_room(pinned, name.bytes, now)
                                     ? malloc(sizeof *block)
                                     : NULL;
    char *base = block ? map_for_good(peer->endpoint, name) : NULL;
    if (!base) {
        free(block);
        return NULL;
    }
    *block = (struct pinned_block){.peer = peer, .context = context, .name = name, .base = base};
    list_append(&pinned->blocks, &block->link);
    pinned->count++;
    pinned->bytes += name.bytes;
    for (size_t at = 0; !is_pool(name) && at < name.bytes; at += (size_t)getpagesize())
        (void)((volatile char *)base)[at]; /* a driver need not enter pages in the page table */
    if (has_its_pages(pinned, block, (struct span){0, name.bytes}) &&
        accelerator_pin(context, base, name.bytes))
        return block;
    drop(pinned, block);
    pinned->next_attempt = now + PINNING_RETRY;
    return NULL;
}

struct pinned_block *pinned_acquire(struct bml_peer *peer, struct accelerator_context *context,
                                    const struct wire_pinnable *memory, size_t bytes,
                                    char **address)
{
    struct wire_block name = memory->block;
    struct pinned *pinned = pinned_suits(peer) ? pinned_of(peer) : NULL;
    if (!pinned || name.bytes > accelerator_settings.shared_bytes || memory->at > name.bytes ||
        bytes > name.bytes - memory->at || (pinned->pagemap < 0 && !is_pool(name)))
        return NULL;
    uint64_t now = clock_coarse_nanoseconds();
    struct pinned_block *block =
        find(pinned, peer, context, name, (struct span){memory->at, memory->at + bytes});
    if (!block && !(block = add(pinned, peer, context, name, now)))
        return NULL;
    list_remove(&block->link);
    list_append(&pinned->blocks, &block->link);
    block->users++;
    block->last_used = now;
    *address = block->base + memory->at;
    return block;
}

void pinned_release(struct pinned_block *block)
{
    block->users--;
}

void pinned_forget(struct rndv *rndv, const struct bml_peer *peer)
{
    if (!rndv->pinned)
        return;
    LIST_EACH (struct pinned_block, block, &rndv->pinned->blocks, link)
        if (!block->users && (!peer || block->peer == peer))
            drop(rndv->pinned, block);
}

void pinned_close(struct rndv *rndv)
{
    pinned_forget(rndv, NULL);
    if (rndv->pinned && rndv->pinned->pagemap >= 0)
        close(rndv->pinned->pagemap);
    free(rndv->pinned);
}
