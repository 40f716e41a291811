#include "opal/job/pmi1_kvs.h"

#include "opal/job/chunk.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHUNK_KEY "%s-%" PRIu32 "-%zu"

/* ---- One value ---- */

static enum tern_status publish(struct pmi1_kvs *kvs, const char *key, const void *value,
                                size_t bytes)
{
    enum tern_status status = TERN_OK;
    for (size_t index = 0; status == TERN_OK && index < chunk_count(bytes); index++)
        status = pmi1_request(&kvs->socket, "put_result",
                              "cmd=put kvsname=%s key=" CHUNK_KEY " value=%s\n", kvs->name, key,
                              kvs->rank, index, chunk_encode(value, bytes, index).text);
    return status == TERN_NOT_FOUND ? TERN_FAILED : status;
}

/* Adds the chunk in the server's reply to the value. TERN_RETRY if there is another. */
static enum tern_status take_chunk(const char *reply, struct pmi1_lookup *lookup)
{
    struct chunk chunk;
    enum tern_status status = wire_field(reply, "value", chunk.text, sizeof chunk.text)
                                  ? chunk_decode(chunk.text, &lookup->value)
                                  : TERN_FAILED;
    if (status == TERN_NO_MEMORY)
        return status_fail(status, "no memory to look up '%s'", lookup->key);
    if (status == TERN_FAILED)
        return status_fail(status, "the launcher garbled rank %" PRIu32 "'s '%s'", lookup->rank,
                           lookup->key);
    return status;
}

/* Without `wait` it goes as far as the replies at hand allow, and may give TERN_PENDING. The caller
 * frees the value, also after a failure. */
static enum tern_status read_value(struct pmi1_kvs *kvs, struct pmi1_lookup *lookup, bool wait)
{
    enum tern_status status;
    do {
        status = atomic_exchange(&kvs->awaits_reply, true)
                     ? TERN_OK
                     : pmi1_send(&kvs->socket, "cmd=get kvsname=%s key=" CHUNK_KEY "\n", kvs->name,
                                 lookup->key, lookup->rank, lookup->value.bytes / CHUNK_BYTES);
        if (status == TERN_OK)
            status = pmi1_receive(&kvs->socket, "get_result", wait);
        kvs->awaits_reply = status == TERN_PENDING;
        if (status == TERN_OK)
            status = take_chunk(kvs->socket.reply, lookup);
    } while (status == TERN_RETRY);
    return status == TERN_NOT_FOUND ? TERN_FAILED : status;
}

/* ---- The exchange's operations ---- */

/* With `wait`, this leaves the socket free. */
static void advance_fetch(struct pmi1_kvs *kvs, bool wait)
{
    enum tern_status status = kvs->fetch ? read_value(kvs, &kvs->lookup, wait) : TERN_PENDING;
    if (status == TERN_PENDING)
        return;
    modex_complete(kvs->fetch, status, kvs->lookup.value);
    free(kvs->lookup.value.data);
    kvs->fetch = NULL;
}

static void start_fetch(struct modex_cache *cache, struct modex_fetch *fetch)
{
    struct pmi1_kvs *kvs = CONTAINER_OF(cache, struct pmi1_kvs, cache);
    kvs->fetch = fetch;
    kvs->lookup = (struct pmi1_lookup){.rank = fetch->rank, .key = kvs->blob_key};
    advance_fetch(kvs, false);
}

enum tern_status pmi1_kvs_fetch(struct pmi1_kvs *kvs, uint32_t rank)
{
    advance_fetch(kvs, false);
    return kvs->fences ? modex_cache_fetch(&kvs->cache, rank, kvs->fetch ? NULL : start_fetch)
                       : TERN_OK;
}

enum tern_status pmi1_kvs_put(struct pmi1_kvs *kvs, const char *key, const void *value,
                              size_t bytes)
{
    return kvs->has_joined ? modex_put(&kvs->published, key, value, bytes)
                           : publish(kvs, key, value, bytes);
}

enum tern_status pmi1_kvs_fence(struct pmi1_kvs *kvs)
{
    advance_fetch(kvs, true);
    modex_cache_clear(&kvs->cache);
    enum tern_status status = TERN_OK;
    if (kvs->has_joined) {
        snprintf(kvs->blob_key, sizeof kvs->blob_key, "modex.%" PRIu32, ++kvs->fences);
        status = publish(kvs, kvs->blob_key, kvs->published.data, kvs->published.bytes);
    }
    return status == TERN_OK ? pmi1_request(&kvs->socket, "barrier_out", "cmd=barrier_in\n")
                             : status;
}

enum tern_status pmi1_kvs_get(struct pmi1_kvs *kvs, uint32_t rank, const char *key, void *value,
                              size_t *bytes)
{
    enum tern_status status;
    if (!kvs->has_joined) {
        struct pmi1_lookup lookup = {.rank = rank, .key = key};
        if ((status = read_value(kvs, &lookup, true)) == TERN_OK)
            status = modex_copy_value(
                (struct modex_item){key, lookup.value.data, lookup.value.bytes}, value, bytes);
        free(lookup.value.data);
        return status;
    }
    while ((status = pmi1_kvs_fetch(kvs, rank)) == TERN_PENDING)
        advance_fetch(kvs, true);
    const struct modex_blob *blob = modex_cache_find(&kvs->cache, rank);
    return status == TERN_OK
               ? modex_get(blob ? *blob : (struct modex_blob){0}, rank, key, value, bytes)
               : status;
}

void pmi1_kvs_settle(struct pmi1_kvs *kvs)
{
    advance_fetch(kvs, true);
}

void pmi1_kvs_close(struct pmi1_kvs *kvs)
{
    advance_fetch(kvs, true);
    modex_cache_clear(&kvs->cache);
    free(kvs->published.data);
}
