#include "opal/job/pmi1_kvs.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Launchers advertise values of 1024 characters, but some allow only that much for the whole line.
 * So a value travels in chunks, each a letter that says if it is the last, and then base64 without
 * padding. */
enum {
    CHUNK_DIGITS = 768,
    CHUNK_BYTES = CHUNK_DIGITS / 4 * 3,
    MORE_CHUNKS = 'm',
    LAST_CHUNK = 'z'
};
#define CHUNK_KEY "%s-%" PRIu32 "-%zu"
static const char base64[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/* ---- One value ---- */

static void encode(const unsigned char *data, size_t bytes, char *text)
{
    for (size_t bit = 0; bit < 8 * bytes; bit += 6) {
        size_t at = bit / 8;
        unsigned pair = (unsigned)data[at] << 8 | (at + 1 < bytes ? data[at + 1] : 0U);
        *text++ = base64[pair >> (10 - bit % 8) & 63];
    }
}

/* Appends a chunk to a value that has room for it. False if publish makes no such text. */
static bool decode(const char *text, struct modex_blob *value)
{
    if (*text != MORE_CHUNKS && *text != LAST_CHUNK)
        return false;
    size_t digits = strspn(text + 1, base64);
    if (text[1 + digits] || digits > CHUNK_DIGITS ||
        (*text == MORE_CHUNKS && digits < CHUNK_DIGITS))
        return false;
    for (unsigned bits = 0, held = 0; *++text;) {
        bits = (bits & 63) << 6 | (unsigned)(strchr(base64, *text) - base64);
        if ((held += 6) >= 8) {
            held -= 8;
            value->data[value->bytes++] = (char)(bits >> held);
        }
    }
    return true;
}

static enum tern_status publish(struct pmi1_kvs *kvs, const char *key, const void *value,
                                size_t bytes)
{
    for (size_t chunk = 0;; chunk++) {
        size_t at = chunk * CHUNK_BYTES;
        bool is_last = bytes - at <= CHUNK_BYTES;
        char text[CHUNK_DIGITS + 1] = "";
        encode(address_add(value, (ptrdiff_t)at), is_last ? bytes - at : CHUNK_BYTES, text);
        enum tern_status status = pmi1_request(
            &kvs->socket, "put_result", "cmd=put kvsname=%s key=" CHUNK_KEY " value=%c%s\n",
            kvs->name, key, kvs->rank, chunk, is_last ? LAST_CHUNK : MORE_CHUNKS, text);
        if (status != TERN_OK || is_last)
            return status == TERN_NOT_FOUND ? TERN_FAILED : status;
    }
}

/* Adds the chunk in the server's reply to the value. TERN_RETRY if there is another. */
static enum tern_status take_chunk(const char *reply, struct pmi1_lookup *lookup)
{
    char text[WIRE_VALUE_MAX],
        *data = realloc(lookup->value.data, lookup->value.bytes + CHUNK_BYTES);
    if (!data)
        return status_fail(TERN_NO_MEMORY, "no memory to look up '%s'", lookup->key);
    lookup->value.data = data;
    if (!wire_field(reply, "value", text, sizeof text) || !decode(text, &lookup->value))
        return status_fail(TERN_FAILED, "the launcher garbled rank %" PRIu32 "'s '%s'",
                           lookup->rank, lookup->key);
    return *text == MORE_CHUNKS ? TERN_RETRY : TERN_OK;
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

void pmi1_kvs_close(struct pmi1_kvs *kvs)
{
    advance_fetch(kvs, true);
    modex_cache_clear(&kvs->cache);
    free(kvs->published.data);
}
