#include "opal/job/pmi1_kvs.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Launchers cut or reject values well short of the 1024 characters that they advertise. So a value
 * travels as chunks of hexadecimal digits, each after a letter that says if it is the last. */
enum { CHUNK_BYTES = 256, MORE_CHUNKS = 'm', LAST_CHUNK = 'z' };
#define CHUNK_KEY "%s-%" PRIu32 "-%zu"
static const char hex_digits[] = "0123456789abcdef";

/* ---- Reading one value ---- */

/* Turns a chunk's text into its bytes. False if the text is not one that publish makes. */
static bool decode_chunk(const char *text, unsigned char data[CHUNK_BYTES], size_t *length)
{
    if (*text != MORE_CHUNKS && *text != LAST_CHUNK)
        return false;
    size_t digits = strspn(++text, hex_digits);
    if (text[digits] || digits % 2 || digits / 2 > CHUNK_BYTES)
        return false;
    *length = digits / 2;
    for (size_t at = 0; at < *length; at++, text += 2)
        data[at] = (unsigned char)((strchr(hex_digits, text[0]) - hex_digits) << 4 |
                                   (strchr(hex_digits, text[1]) - hex_digits));
    return true;
}

static enum tern_status request_chunk(struct pmi1_kvs *kvs, const struct pmi1_lookup *lookup)
{
    return pmi1_send(&kvs->socket, "cmd=get kvsname=%s key=" CHUNK_KEY "\n", kvs->name, lookup->key,
                     lookup->rank, lookup->chunks);
}

/* As pmi1_receive, but TERN_RETRY if the value has another chunk. */
static enum tern_status receive_chunk(struct pmi1_kvs *kvs, struct pmi1_lookup *lookup, bool wait)
{
    enum tern_status status = pmi1_receive(&kvs->socket, "get_result", wait);
    if (status != TERN_OK)
        return status;
    char *data = realloc(lookup->value.data, lookup->value.bytes + CHUNK_BYTES);
    if (!data)
        return status_fail(TERN_NO_MEMORY, "no memory to look up '%s'", lookup->key);
    lookup->value.data = data;
    char text[WIRE_VALUE_MAX];
    size_t length = 0;
    if (!wire_field(kvs->socket.reply, "value", text, sizeof text) ||
        !decode_chunk(text, (unsigned char *)data + lookup->value.bytes, &length))
        return status_fail(TERN_FAILED, "the launcher garbled rank %" PRIu32 "'s '%s'",
                           lookup->rank, lookup->key);
    lookup->value.bytes += length;
    lookup->chunks++;
    return *text == MORE_CHUNKS ? TERN_RETRY : TERN_OK;
}

/* The caller frees the value, also after a failure. */
static enum tern_status read_value(struct pmi1_kvs *kvs, struct pmi1_lookup *lookup)
{
    enum tern_status status = TERN_RETRY;
    while (status == TERN_RETRY && (status = request_chunk(kvs, lookup)) == TERN_OK)
        status = receive_chunk(kvs, lookup, true);
    return status;
}

/* ---- Fetching all of a rank's values, without waiting ---- */

static void begin_fetch(struct modex_cache *cache, struct modex_fetch *fetch)
{
    struct pmi1_kvs *kvs = CONTAINER_OF(cache, struct pmi1_kvs, cache);
    kvs->fetcher = (struct pmi1_fetcher){.fetch = fetch,
                                         .lookup = {.rank = fetch->rank, .key = kvs->list_key}};
}

static void end_fetch(struct pmi1_fetcher *fetcher, enum tern_status status)
{
    /* Only keys that exist were asked for, so a refusal is a failure. */
    modex_complete(fetcher->fetch, status == TERN_NOT_FOUND ? TERN_FAILED : status,
                   fetcher->values);
    free(fetcher->lookup.value.data);
    free(fetcher->keys.data);
    free(fetcher->values.data);
    *fetcher = (struct pmi1_fetcher){0};
}

/* Stores the value that has been read. TERN_RETRY if there is another key to read. */
static enum tern_status turn_to_next_key(struct pmi1_fetcher *fetcher)
{
    struct pmi1_lookup *lookup = &fetcher->lookup;
    if (!fetcher->next_key) {
        fetcher->keys = lookup->value;
        lookup->value.data = NULL;
    } else if (modex_put(&fetcher->values, lookup->key, lookup->value.data, lookup->value.bytes) !=
               TERN_OK) {
        return TERN_NO_MEMORY;
    }
    struct modex_item item;
    if (!modex_next(fetcher->keys, &fetcher->next_key, &item))
        return fetcher->next_key == fetcher->keys.bytes ? TERN_OK : TERN_FAILED;
    lookup->key = item.key;
    lookup->chunks = lookup->value.bytes = 0;
    return TERN_RETRY;
}

/* Takes the reply to the fetcher's request, if it has sent one. Every blocking operation first does
 * this with `wait`, which leaves the socket free. The fetcher goes on at the next fetch. */
static void receive_for_fetch(struct pmi1_kvs *kvs, bool wait)
{
    if (!kvs->fetch_in_flight)
        return;
    enum tern_status status = receive_chunk(kvs, &kvs->fetcher.lookup, wait);
    if (status == TERN_PENDING)
        return;
    kvs->fetch_in_flight = false;
    if (status == TERN_OK)
        status = turn_to_next_key(&kvs->fetcher);
    if (status != TERN_RETRY)
        end_fetch(&kvs->fetcher, status);
}

enum tern_status pmi1_kvs_fetch(struct pmi1_kvs *kvs, uint32_t rank)
{
    if (!kvs->fences)
        return TERN_OK;
    receive_for_fetch(kvs, false);
    enum tern_status status =
        modex_cache_fetch(&kvs->cache, rank, kvs->fetcher.fetch ? NULL : begin_fetch);
    if (status == TERN_PENDING && !kvs->fetch_in_flight) {
        kvs->fetch_in_flight = request_chunk(kvs, &kvs->fetcher.lookup) == TERN_OK;
        if (!kvs->fetch_in_flight)
            end_fetch(&kvs->fetcher, TERN_UNREACHABLE);
    }
    return status;
}

static void forget_fetches(struct pmi1_kvs *kvs)
{
    receive_for_fetch(kvs, true);
    if (kvs->fetcher.fetch)
        end_fetch(&kvs->fetcher, TERN_FAILED);
    modex_cache_clear(&kvs->cache);
}

/* ---- The blocking operations ---- */

static enum tern_status publish(struct pmi1_kvs *kvs, const char *key, const void *value,
                                size_t bytes)
{
    const unsigned char *data = value;
    for (size_t chunk = 0, at = 0;; chunk++) {
        size_t end = size_min(bytes, at + CHUNK_BYTES);
        char text[2 * CHUNK_BYTES + 1] = "";
        for (char *digit = text; at < end; at++) {
            *digit++ = hex_digits[data[at] >> 4];
            *digit++ = hex_digits[data[at] & 0xf];
        }
        enum tern_status status = pmi1_request(
            &kvs->socket, "put_result", "cmd=put kvsname=%s key=" CHUNK_KEY " value=%c%s\n",
            kvs->name, key, kvs->rank, chunk, at < bytes ? MORE_CHUNKS : LAST_CHUNK, text);
        if (status != TERN_OK || at == bytes)
            return status == TERN_NOT_FOUND ? TERN_FAILED : status;
    }
}

enum tern_status pmi1_kvs_put(struct pmi1_kvs *kvs, const char *key, const void *value,
                              size_t bytes)
{
    receive_for_fetch(kvs, true);
    enum tern_status status = publish(kvs, key, value, bytes);
    return status == TERN_OK && kvs->has_joined ? modex_put(&kvs->keys, key, NULL, 0) : status;
}

enum tern_status pmi1_kvs_fence(struct pmi1_kvs *kvs)
{
    forget_fetches(kvs);
    enum tern_status status = TERN_OK;
    if (kvs->has_joined) {
        snprintf(kvs->list_key, sizeof kvs->list_key, "keys.%" PRIu32, ++kvs->fences);
        status = publish(kvs, kvs->list_key, kvs->keys.data, kvs->keys.bytes);
    }
    return status == TERN_OK ? pmi1_request(&kvs->socket, "barrier_out", "cmd=barrier_in\n")
                             : status;
}

/* False also if the key list cannot be read. While joining, only keys that exist are asked for. */
static bool was_never_put(struct pmi1_kvs *kvs, uint32_t rank, const char *key)
{
    if (!kvs->fences)
        return kvs->has_joined;
    struct pmi1_lookup list = {.rank = rank, .key = kvs->list_key};
    bool is_absent = read_value(kvs, &list) == TERN_OK &&
                     modex_get(list.value, rank, key, NULL, &(size_t){0}) == TERN_NOT_FOUND;
    free(list.value.data);
    return is_absent;
}

enum tern_status pmi1_kvs_get(struct pmi1_kvs *kvs, uint32_t rank, const char *key, void *value,
                              size_t *bytes)
{
    const struct modex_blob *fetched = modex_cache_find(&kvs->cache, rank);
    if (fetched)
        return modex_get(*fetched, rank, key, value, bytes);
    receive_for_fetch(kvs, true);
    struct pmi1_lookup lookup = {.rank = rank, .key = key};
    enum tern_status status = read_value(kvs, &lookup);
    if (status == TERN_OK)
        status = modex_copy_value((struct modex_item){key, lookup.value.data, lookup.value.bytes},
                                  value, bytes);
    else if (status == TERN_NOT_FOUND && !was_never_put(kvs, rank, key))
        status = status_fail(TERN_FAILED, "the launcher failed to look up rank %" PRIu32 "'s '%s'",
                             rank, key);
    free(lookup.value.data);
    return status;
}

void pmi1_kvs_close(struct pmi1_kvs *kvs)
{
    forget_fetches(kvs);
    free(kvs->keys.data);
}
