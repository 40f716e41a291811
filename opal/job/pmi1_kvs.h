/* The exchange's put, fence, get and fetch, over a PMI-1 key-value store (KVS).
 *
 * Launchers give the same refusal for an absent key and for a look-up that went wrong. So at each
 * fence a rank also publishes a list of its keys. A get reads that list to tell the two apart, and
 * a fetch reads it to know which keys to ask for. */
#ifndef TERN_OPAL_JOB_PMI1_KVS_H
#define TERN_OPAL_JOB_PMI1_KVS_H

#include "opal/job/modex.h"
#include "opal/job/pmi1_socket.h"

/* The reading of one value, which takes a request for each chunk. */
struct pmi1_lookup {
    uint32_t rank;
    const char *key;
    size_t chunks; /* received so far */
    struct modex_blob value;
};

/* The one fetch that is using the socket. Others start when it has completed. */
struct pmi1_fetcher {
    struct modex_fetch *fetch; /* null if there is none */
    struct pmi1_lookup lookup; /* first of the key list, then of each key in it */
    struct modex_blob keys, values;
    size_t next_key; /* an offset in `keys` */
};

struct pmi1_kvs {
    struct pmi1_socket socket;
    char name[WIRE_NAME_MAX];
    uint32_t rank;
    bool has_joined;             /* keys that are put while joining are not listed */
    struct modex_blob keys;      /* this rank's key list: items without values */
    char list_key[WIRE_KEY_MAX]; /* of the lists published at the last fence; empty before it */
    uint32_t fences;
    struct modex_cache cache;
    struct pmi1_fetcher fetcher;
    atomic_bool fetch_in_flight; /* its request is unanswered; an aborting thread reads this */
};

enum tern_status pmi1_kvs_put(struct pmi1_kvs *kvs, const char *key, const void *value,
                              size_t bytes);
enum tern_status pmi1_kvs_fence(struct pmi1_kvs *kvs);
enum tern_status pmi1_kvs_get(struct pmi1_kvs *kvs, uint32_t rank, const char *key, void *value,
                              size_t *bytes);
enum tern_status pmi1_kvs_fetch(struct pmi1_kvs *kvs, uint32_t rank);

/* Waits for the reply to a fetch's request, and frees all but the socket. */
void pmi1_kvs_close(struct pmi1_kvs *kvs);

#endif
