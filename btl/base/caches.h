/* What joins the registration caches of a process's transports to the engine, and to each other.
 * Modules cannot call the engine, and each has its own copy of rcache.c, so all goes by pointers.
 * The engine's lock guards it. */
#ifndef TERN_BTL_BASE_CACHES_H
#define TERN_BTL_BASE_CACHES_H

#include "btl/btl.h"
#include "opal/util/list.h"

struct btl_cache {
    struct link link;
    struct btl *btl;
    const char *why_not; /* why it keeps no ordinary memory; or null */
    /* Ends the idle registrations of memory that has been freed, and heeds `gpu_uses_hmm`. */
    void (*tidy)(struct btl_cache *cache);
    /* Ends the older half of its idle registrations. False if it has none. */
    bool (*shed)(struct btl_cache *cache);
};

struct btl_caches {
    struct link all;
    /* Whether a GPU may reach ordinary memory by HMM, which refuses a watched mapping. */
    bool (*gpu_uses_hmm)(void);
    /* CUDA's id of the pinned host allocation that holds the range, which is never reused; or 0. */
    uint64_t (*pinned_id)(const void *address, size_t bytes);
};

#endif
