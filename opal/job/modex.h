/* A modex blob: all the keys and values that one process has put, as one run of bytes that can
 * travel between hosts. And a cache of the blobs that have been fetched from other ranks, which
 * holds an entry only for each rank that was asked for. */
#ifndef TERN_OPAL_JOB_MODEX_H
#define TERN_OPAL_JOB_MODEX_H

#include "opal/job/exchange.h"

#include <stdatomic.h>
#include <stdbool.h>

struct modex_blob {
    char *data; /* from malloc; null while empty */
    size_t bytes;
};

struct modex_item {
    const char *key;
    const void *value;
    size_t bytes;
};

enum tern_status modex_put(struct modex_blob *blob, const char *key, const void *value,
                           size_t bytes);

/* As an exchange's get. The latest put of a key wins. `rank` is for the error message. */
enum tern_status modex_get(struct modex_blob blob, uint32_t rank, const char *key, void *value,
                           size_t *bytes);

/* Copies an item's value to the caller of an exchange's get, if it has room. */
enum tern_status modex_copy_value(struct modex_item item, void *value, size_t *bytes);

/* An exchange's `node_of` that needs no help from the launcher: a node's id is its lowest rank,
 * which each rank publishes with modex_put_node. PMIx's own PMIX_NODEID is not used, as a client
 * may have to ask its server for that of a remote rank. */
enum tern_status modex_put_node(struct exchange *exchange);
uint32_t modex_node_of(struct exchange *exchange, uint32_t rank);

/* ---- The cache. Only modex_complete may be called from another thread. ---- */

struct modex_fetch {
    uint32_t rank;
    _Atomic enum tern_status status; /* TERN_PENDING until modex_complete */
    atomic_int holders;              /* the cache, and whoever is to call modex_complete */
    struct modex_blob blob;
    char key[32]; /* for a launcher's library that reads the key until it has answered */
};

/* Starts as all zeros. */
struct modex_cache {
    void *by_rank; /* a tsearch tree of fetches */
};

/* As an exchange's fetch. If `rank` has no fetch yet, `start` begins one, and sees to it that
 * modex_complete is called once. With a null `start` the rank stays pending. A failed fetch is
 * reported once and forgotten. */
enum tern_status modex_cache_fetch(struct modex_cache *cache, uint32_t rank,
                                   void (*start)(struct modex_cache *, struct modex_fetch *));

/* Ends a fetch, and copies the blob if `status` is TERN_OK. */
void modex_complete(struct modex_fetch *fetch, enum tern_status status, struct modex_blob blob);

/* Null unless the rank's fetch has succeeded. */
const struct modex_blob *modex_cache_find(const struct modex_cache *cache, uint32_t rank);

/* Forgets every fetch, as a fence must. One that is pending is freed when it completes. */
void modex_cache_clear(struct modex_cache *cache);

#endif
