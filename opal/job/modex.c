/* An item of a blob is its key, a null, the value's length in network order, and the value. */
#include "opal/job/modex.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

enum tern_status modex_put(struct modex_blob *blob, const char *key, const void *value,
                           size_t bytes)
{
    uint32_t length = htonl((uint32_t)bytes);
    size_t key_bytes = strlen(key) + 1, total = blob->bytes + key_bytes + sizeof length + bytes;
    char *data = bytes <= UINT32_MAX ? realloc(blob->data, total) : NULL;
    if (!data)
        return status_fail(TERN_NO_MEMORY, "no memory to publish '%s'", key);
    memcpy(data + blob->bytes, key, key_bytes);
    memcpy(data + blob->bytes + key_bytes, &length, sizeof length);
    if (bytes)
        memcpy(data + total - bytes, value, bytes);
    *blob = (struct modex_blob){data, total};
    return TERN_OK;
}

/* Reads the item at `*offset`, 0 at first, and steps past it. False at the end, or at an item that
 * is cut short: `*offset` is then less than the blob's length. */
static bool next_item(struct modex_blob blob, size_t *offset, struct modex_item *item)
{
    if (*offset == blob.bytes)
        return false;
    const char *key = blob.data + *offset;
    uint32_t length = 0;
    size_t value_at = *offset + strnlen(key, blob.bytes - *offset) + 1 + sizeof length;
    if (value_at <= blob.bytes)
        memcpy(&length, blob.data + value_at - sizeof length, sizeof length);
    if (value_at + ntohl(length) > blob.bytes)
        return false;
    *item = (struct modex_item){key, blob.data + value_at, ntohl(length)};
    *offset = value_at + item->bytes;
    return true;
}

enum tern_status modex_copy_value(struct modex_item item, void *value, size_t *bytes)
{
    if (item.bytes > *bytes)
        return status_fail(TERN_TRUNCATED, "the value of '%s' is longer than expected", item.key);
    if (item.bytes)
        memcpy(value, item.value, item.bytes);
    *bytes = item.bytes;
    return TERN_OK;
}

enum tern_status modex_get(struct modex_blob blob, uint32_t rank, const char *key, void *value,
                           size_t *bytes)
{
    struct modex_item item, found = {0};
    size_t offset = 0;
    while (next_item(blob, &offset, &item))
        if (strcmp(item.key, key) == 0)
            found = item;
    if (offset < blob.bytes)
        return status_fail(TERN_FAILED, "the launcher cut short what rank %" PRIu32 " published",
                           rank);
    return found.key ? modex_copy_value(found, value, bytes)
                     : status_fail(TERN_NOT_FOUND, "rank %" PRIu32 " published no '%s'", rank, key);
}

/* ---- Node ids ---- */

static const char node_key[] = "node";

enum tern_status modex_put_node(struct exchange *exchange)
{
    uint32_t node = htonl(exchange->local_ranks[0]);
    return exchange->put(exchange, node_key, &node, sizeof node);
}

uint32_t modex_node_of(struct exchange *exchange, uint32_t rank)
{
    if (exchange_find_local(exchange, rank, &(uint32_t){0}))
        return exchange->local_ranks[0];
    uint32_t node = 0;
    return exchange->get(exchange, rank, node_key, &node, &(size_t){sizeof node}) == TERN_OK
               ? ntohl(node)
               : EXCHANGE_NO_NODE;
}

/* ---- The cache ---- */

/* A fetch begins with its rank, so a pointer to either serves as a key. */
static int compare_ranks(const void *first, const void *second)
{
    uint32_t a = *(const uint32_t *)first, b = *(const uint32_t *)second;
    return (a > b) - (a < b);
}

static struct modex_fetch *find(const struct modex_cache *cache, uint32_t rank)
{
    struct modex_fetch **slot = tfind(&rank, &cache->by_rank, compare_ranks);
    return slot ? *slot : NULL;
}

static void release(void *held)
{
    struct modex_fetch *fetch = held;
    if (atomic_fetch_sub(&fetch->holders, 1) > 1)
        return;
    free(fetch->blob.data);
    free(fetch);
}

static struct modex_fetch *add(struct modex_cache *cache, uint32_t rank)
{
    struct modex_fetch *fetch = malloc(sizeof *fetch);
    if (!fetch)
        return NULL;
    *fetch = (struct modex_fetch){.rank = rank, .status = TERN_PENDING, .holders = 2};
    if (tsearch(fetch, &cache->by_rank, compare_ranks))
        return fetch;
    free(fetch);
    return NULL;
}

enum tern_status modex_cache_fetch(struct modex_cache *cache, uint32_t rank,
                                   void (*start)(struct modex_cache *, struct modex_fetch *))
{
    struct modex_fetch *fetch = find(cache, rank);
    if (!fetch && !start)
        return TERN_PENDING;
    if (!fetch && (fetch = add(cache, rank)))
        start(cache, fetch);
    enum tern_status status = fetch ? fetch->status : TERN_NO_MEMORY;
    if (status == TERN_OK || status == TERN_PENDING)
        return status;
    if (fetch) {
        tdelete(fetch, &cache->by_rank, compare_ranks);
        release(fetch);
    }
    return status_fail(status, "%s to look up rank %" PRIu32 "'s modex entry",
                       status == TERN_NO_MEMORY ? "no memory" : "the launcher failed", rank);
}

void modex_complete(struct modex_fetch *fetch, enum tern_status status, struct modex_blob blob)
{
    if (status == TERN_OK && blob.bytes) {
        char *copy = malloc(blob.bytes);
        if (copy)
            fetch->blob = (struct modex_blob){memcpy(copy, blob.data, blob.bytes), blob.bytes};
        else
            status = TERN_NO_MEMORY;
    }
    fetch->status = status; /* an atomic store, which publishes the blob */
    release(fetch);
}

const struct modex_blob *modex_cache_find(const struct modex_cache *cache, uint32_t rank)
{
    const struct modex_fetch *fetch = find(cache, rank);
    return fetch && fetch->status == TERN_OK ? &fetch->blob : NULL;
}

void modex_cache_clear(struct modex_cache *cache)
{
    tdestroy(cache->by_rank, release);
    cache->by_rank = NULL;
}
