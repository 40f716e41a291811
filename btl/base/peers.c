#include "btl/base/peers.h"

#include "opal/sys/clock.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

bool btl_peers_init(struct btl_peers *peers, struct btl_host *host,
                    void (*on_failure)(struct btl_peer *peer))
{
    *peers = (struct btl_peers){host, calloc(host->exchange->size, sizeof(void *)),
                                .on_failure = on_failure};
    list_init(&peers->all);
    list_init(&peers->busy);
    return peers->by_process;
}

void btl_peers_destroy(struct btl_peers *peers, void (*release)(struct btl_peer *peer))
{
    LIST_EACH (struct btl_peer, peer, &peers->all, in_all) {
        release(peer);
        list_remove(&peer->in_all);
        list_remove(&peer->in_busy);
        free(peer->failure);
        free(peer);
    }
    free(peers->by_process);
}

void *btl_peers_add(struct btl_peers *peers, uint32_t process, size_t bytes)
{
    struct btl_peer *peer = calloc(1, bytes);
    if (!peer)
        return NULL;
    *peer = (struct btl_peer){.peers = peers, .process = process};
    list_init(&peer->in_busy);
    list_append(&peers->all, &peer->in_all);
    return peers->by_process[process] = peer;
}

void btl_peer_fail(struct btl_peer *peer, const char *format, ...)
{
    if (peer->has_failed)
        return;
    peer->has_failed = true;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&peer->failure, format, arguments) < 0)
        peer->failure = NULL;
    va_end(arguments);
    peer->peers->on_failure(peer);
}

bool btl_peer_report_loss(struct btl_peer *peer)
{
    if (peer->is_reported || peer->peers->closing)
        return false;
    peer->is_reported = true;
    const char *reason = peer->failure ? peer->failure : "its connection failed";
    peer->peers->host->lost(peer->peers->host, peer->process, peer->has_left ? NULL : reason);
    return true;
}

/* The engine is asked early, because its answer takes up to half the timeout. */
bool btl_peer_is_overdue(const struct btl_peer *peer, uint64_t since, uint64_t silence,
                         uint64_t limit)
{
    struct btl_host *host = peer->peers->host;
    return silence >= limit / 4 && host->rules_out_stop(host, peer->process, since) &&
           silence >= limit;
}

uint64_t btl_next_nap(const struct btl_host *host, unsigned *idle_naps)
{
    enum { NAPS_PER_DOUBLING = 4, DOUBLINGS = 6, LONGEST = 50 * MILLISECOND };
    if (!host->in_background)
        return MILLISECOND;
    unsigned doublings = *idle_naps / NAPS_PER_DOUBLING;
    *idle_naps += doublings < DOUBLINGS;
    return size_min((uint64_t)MILLISECOND << doublings, LONGEST);
}

void btl_poll_or_sleep(struct btl *btl)
{
    if (btl->host->poll_others)
        btl->host->poll_others(btl->host);
    if (btl->ops->poll(btl))
        return;
    struct btl_sleep sleep = btl->ops->arm(btl);
    poll(&(struct pollfd){sleep.descriptor, POLLIN, 0}, 1, sleep.nanoseconds > 0);
}

bool btl_peers_close(struct btl_peers *peers, struct btl *btl,
                     bool (*say_goodbye)(struct btl_peer *peer, bool check_liveness))
{
    peers->closing = true;
    for (uint64_t began = clock_nanoseconds(), last_check = began;; btl_poll_or_sleep(btl)) {
        uint64_t now = clock_nanoseconds();
        bool done = true, waiting = false, check_liveness = now - last_check >= SECOND;
        if (check_liveness)
            last_check = now;
        LIST_EACH (struct btl_peer, peer, &peers->all, in_all)
            if (!say_goodbye(peer, check_liveness)) {
                done = false;
                waiting |= !btl_peer_is_overdue(peer, began, now - began, peers->host->timeout);
            }
        if (!waiting)
            return done;
    }
}
