/* The exchange's put, fence, get and fetch, over a PMI-1 key-value store (KVS).
 *
 * At each fence a rank publishes all that it has put as one blob. So one round trip usually brings
 * all of a rank's keys, and since the blob is sure to exist, a refusal is always a failure.
 *
 * While the ranks join, each key is a value of its own instead: job_compare_hosts reads one of many
 * keys from each rank, and only keys that exist. */
#ifndef TERN_OPAL_JOB_PMI1_KVS_H
#define TERN_OPAL_JOB_PMI1_KVS_H

#include "opal/job/modex.h"
#include "opal/job/pmi1_socket.h"

/* The reading of one value, which takes a request for each chunk. */
struct pmi1_lookup {
    uint32_t rank;
    const char *key;
    struct modex_blob value; /* the chunks received so far */
};

struct pmi1_kvs {
    struct pmi1_socket socket;
    char name[WIRE_NAME_MAX];
    uint32_t rank;
    bool has_joined;
    struct modex_blob published;
    char blob_key[WIRE_KEY_MAX]; /* of the blobs of the last fence */
    uint32_t fences;
    struct modex_cache cache;
    /* A server takes one request at a time, so other fetches start when this one has ended. */
    struct modex_fetch *fetch; /* null if there is none */
    struct pmi1_lookup lookup; /* of that fetch */
    atomic_bool awaits_reply;  /* to a look-up; an aborting thread reads this */
};

enum tern_status pmi1_kvs_put(struct pmi1_kvs *kvs, const char *key, const void *value,
                              size_t bytes);
enum tern_status pmi1_kvs_fence(struct pmi1_kvs *kvs);
enum tern_status pmi1_kvs_get(struct pmi1_kvs *kvs, uint32_t rank, const char *key, void *value,
                              size_t *bytes);
enum tern_status pmi1_kvs_fetch(struct pmi1_kvs *kvs, uint32_t rank);

/* Finishes the fetch that is under way, so that the socket is free for another request. */
void pmi1_kvs_settle(struct pmi1_kvs *kvs);

/* The same, and then frees all but the socket. */
void pmi1_kvs_close(struct pmi1_kvs *kvs);

#endif
