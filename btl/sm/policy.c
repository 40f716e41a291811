/* The choices that depend on the processor, and on how near the two cores are. */
#include "btl/sm/sm.h"
#include "opal/sys/clock.h"
#include "opal/sys/cpus.h"
#include "opal/sys/uncached.h"

#include <string.h>

/* Each uncached fragment ends by waiting for memory, so short ones are slow. */
enum { LEAST_UNCACHED_FRAGMENT = 16 << 10 };

static void update_least_fragment(struct sm_endpoint *peer)
{
    peer->ring.endpoint.least_fragment =
        peer->copier.favourite == SM_STORES_UNCACHED ? LEAST_UNCACHED_FRAGMENT : 0;
}

/* Between AMD's core complexes, a line comes sooner from memory than from the writer's cache. On
 * Zen 5, neither that nor a copy in pieces beats a plain memcpy. */
void sm_policy_init(struct sm_endpoint *peer, enum sm_uncached setting)
{
    bool on_amd = cpus_are_amd();
    unsigned uncached = on_amd && setting == SM_UNCACHED_AUTO ? 1U << SM_STORES_UNCACHED : 0;
    peer->copier = sm_filler_among(on_amd && !cpus_are_zen5() ? 1U << SM_STORES_IN_PIECES | uncached
                                                              : 1U << SM_STORES_PLAIN);
    peer->packer = sm_filler_among(1U << SM_STORES_PLAIN | 1U << SM_STORES_AFTER_MEMSET | uncached);
    if (setting == SM_UNCACHED_ALWAYS)
        peer->copier = peer->packer = sm_filler_among(1U << SM_STORES_UNCACHED);
    update_least_fragment(peer);
    sm_methods_init(&peer->methods);
}

/* The C library leaves the string instruction to longer copies. But on Zen 5 it writes whole lines
 * without fetching them from the other core, and fetches more of them at once. */
static void copy_as_string(void *to, const void *from, size_t bytes)
{
#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(bytes) : : "memory");
#else
    memcpy(to, from, bytes);
#endif
}

/* Such a message and its source would push each other out of the last cache. */
static void copy_past_caches(void *to, const void *from, size_t bytes)
{
    uncached_copy(to, from, bytes);
    uncached_finish();
}

void sm_policy_open(struct sm *sm)
{
    /* Past 2 KiB of payload, warming costs AMD's cores a fifth, and saves Intel's a tenth. */
    sm->longest_warmed = cpus_are_amd() ? (2 << 10) + 2 * CACHE_LINE : SIZE_MAX;
    sm->btl.stream_copy = cpus_are_zen5() ? copy_as_string : NULL;
    sm->btl.bulk_copy = cpus_are_zen5() ? copy_past_caches : NULL;
}

FLATTEN bool sm_fill(struct btl_endpoint *endpoint, const struct btl_source *from, void *to,
                     size_t bytes)
{
    struct sm_endpoint *peer = sm_endpoint_of(endpoint);
    bool filled = sm_filler_fill(from->pack ? &peer->packer : &peer->copier, from, to, bytes);
    update_least_fragment(peer);
    return filled;
}

enum btl_method sm_choose_method(struct btl_endpoint *endpoint, size_t bytes)
{
    return sm_methods_choose(&sm_endpoint_of(endpoint)->methods, bytes);
}

void sm_record_method(struct btl_endpoint *endpoint, enum btl_method method, size_t bytes,
                      uint64_t began)
{
    sm_methods_record(&sm_endpoint_of(endpoint)->methods, method, bytes, began,
                      clock_nanoseconds());
}

/* Allocating a ring costs about as much as this many short messages lose by single copy. */
enum { WORTH_GROWING = 8, ROOMY_RING = 128 << 10 };

bool sm_is_cramped(struct btl_endpoint *endpoint, size_t bytes)
{
    struct sm_endpoint *peer = sm_endpoint_of(endpoint);
    struct sm *sm = sm_of(endpoint->btl);
    size_t wanted = size_min(2 * size_min(bytes, ROOMY_RING / 2), sm->segment.geometry.ring_bytes);
    bool fits = wanted <= peer->ring.writer.size;
    if ((fits && peer->reserved == SM_WHOLE) || !endpoint->can_put)
        return false;
    if (!fits)
        sm_pool_count_demand(sm, peer);
    if (peer->times_cramped < WORTH_GROWING) {
        peer->times_cramped += (uint8_t)size_min(1 + bytes / ROOMY_RING, WORTH_GROWING);
        return true;
    }
    return !fits && !sm_pool_grow(sm, peer, ring_max_packet(size_max(wanted, SM_SMALL_PAGE)));
}

enum btl_method sm_advise_method(struct btl_endpoint *endpoint, size_t bytes)
{
    struct sm_endpoint *peer = sm_endpoint_of(endpoint);
    if (sm_is_cramped(endpoint, bytes))
        return BTL_BY_RDMA;
    return peer->local_rank > sm_of(endpoint->btl)->local_rank
               ? sm_methods_advise(&peer->methods, bytes)
               : BTL_ANY_METHOD;
}
