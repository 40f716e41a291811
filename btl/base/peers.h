/* A network transport's peers: finding one by rank, recording and reporting its loss, timing its
 * silence, and the goodbye at close. Nothing here takes a lock. */
#ifndef TERN_BTL_BASE_PEERS_H
#define TERN_BTL_BASE_PEERS_H

#include "btl/btl.h"
#include "opal/sys/clock.h"
#include "opal/util/list.h"

/* The first member of a transport's own structure for a peer. */
struct btl_peer {
    struct btl_peers *peers;
    uint32_t process;
    bool has_left; /* it closed in order, so its loss has no reason */
    bool has_failed, is_reported;
    char *failure; /* why; null if there was no memory for the text */
    struct link in_all, in_busy;
};

struct btl_peers {
    struct btl_host *host;
    void **by_process; /* null for an unconnected peer */
    struct link all;
    struct link busy; /* those that the next poll has work for */
    bool closing;     /* the engine hears nothing more */
    void (*on_failure)(struct btl_peer *peer);
};

/* False without memory; the table can be destroyed even then. */
bool btl_peers_init(struct btl_peers *peers, struct btl_host *host,
                    void (*on_failure)(struct btl_peer *peer));
/* Frees each peer, after `release` has freed what the transport keeps in it. */
void btl_peers_destroy(struct btl_peers *peers, void (*release)(struct btl_peer *peer));
/* A new peer of `bytes`, all zeros after its `struct btl_peer`. Null without memory. */
void *btl_peers_add(struct btl_peers *peers, uint32_t process, size_t bytes);

/* The table has the other ranks of the exchange. */
static inline bool btl_peers_include(const struct btl_peers *peers, uint32_t process)
{
    return process < peers->host->exchange->size && process != peers->host->exchange->rank;
}

static inline void btl_peer_mark_busy(struct btl_peer *peer)
{
    list_join(&peer->peers->busy, &peer->in_busy);
}

/* False if the engine refuses the packet for now. During close, packets are dropped. */
static inline bool btl_peer_deliver(const struct btl_peer *peer, const void *packet, size_t bytes)
{
    struct btl_host *host = peer->peers->host;
    return peer->peers->closing || host->deliver(host, peer->process, packet, bytes) != BTL_REFUSED;
}

/* Records the reason and calls `on_failure`, for a peer's first failure only. */
COLD PRINTF_LIKE(2, 3) void btl_peer_fail(struct btl_peer *peer, const char *format, ...);
/* From poll: tells the engine that the peer is lost. False if it has been told, or is closing. */
bool btl_peer_report_loss(struct btl_peer *peer);

/* The liveness check. True if a peer that has been silent since the clock read `since` has reached
 * the limit, and is not merely stopped. `silence` and `limit` share a unit. Ask repeatedly. */
bool btl_peer_is_overdue(const struct btl_peer *peer, uint64_t since, uint64_t silence,
                         uint64_t limit);

/* Closes in order. It polls until `say_goodbye` is true of every peer, which means that the peer
 * has all that was sent or never will, or until the rest are overdue by the host's timeout. A
 * library's queues end with this process, so a stopped peer is waited for. `check_liveness` is true
 * about once a second. Returns false if any peer was overdue. */
bool btl_peers_close(struct btl_peers *peers, struct btl *btl,
                     bool (*say_goodbye)(struct btl_peer *peer, bool check_liveness));
/* For a call that leaves output in the transport's own queue, when the program may go away. */
static inline void btl_leave_output(struct btl_host *host)
{
    host->poll_within(host, UINT64_C(2) * MILLISECOND);
}

/* For an `arm` that no descriptor can serve: how long to sleep. Frequent naps of the progress
 * thread would slow the program, so they grow longer while nothing moves. The transport zeroes
 * `idle_naps` when something does. */
uint64_t btl_next_nap(const struct btl_host *host, unsigned *idle_naps);
/* Polls, and if nothing moved, sleeps for at most a millisecond. */
void btl_poll_or_sleep(struct btl *btl);

#endif
