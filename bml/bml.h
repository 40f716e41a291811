/* The BML is what every protocol shares: the table of processes, a route and a queue for each peer,
 * the dispatch of packets by kind, progress, waiting, and the failure of peers. Protocols are its
 * clients: see client.h.
 *
 * One lock guards the BML, its transports and all its clients' state. A function in this directory
 * expects it to be held unless it says otherwise. */
#ifndef TERN_BML_BML_H
#define TERN_BML_BML_H

#include "bml/backoff.h"
#include "bml/helpers.h"
#include "bml/mesh.h"
#include "bml/peer.h"
#include "btl/base/caches.h"
#include "opal/job/host_table.h"
#include "opal/sys/biased_lock.h"

enum { BML_WIRE_VERSION = 9 }; /* changes with the layout of any packet or shared structure */

/* See process.h. */
struct bml_processes {
    struct bml_peer **peers; /* by index; `&bml->unconnected` until first use */
    uint32_t room;
    struct link jobs;            /* the other jobs, in the order of their indices */
    uint64_t own_job;            /* the id of this one; 0 until it meets another */
    uint32_t own_node;           /* never EXCHANGE_NO_NODE */
    struct bml_peer *first_peer; /* of a list of those that have been made */
    size_t resolving;            /* how many are BML_RESOLVING */
    bool launcher_is_late;       /* see bml_hurry_route */
    struct host_table hosts;     /* of this job; made on first use */
};

/* See junction.h. */
struct bml_junctions {
    struct link all;
    size_t opening;
    struct bml_hub *hubs[2]; /* for the host and for networks: see hub.h; null until needed */
    bool (*is_in_use)(uint32_t first, uint32_t count);
};

/* See wait.c. */
struct bml_waiters {
    bool needs_waking; /* unlocking has more to do than to release the lock */
    bool poller_asleep;
    struct bml_waiter *poller, *successor; /* the second has been woken to become the first */
    struct link sleepers;
    unsigned events_at_last_wake;
    int wake_descriptor;
    void (*after_unlock)(void);
    void (*name_call)(char *name); /* see bml_ask_for_name */
    struct backoff_policy backoff;
};

/* See failure.h and suspects.h. */
struct bml_liveness {
    uint32_t losses; /* counts each peer that has been given a lasting error */
    bool is_leaving; /* this process is in MPI_Finalize, so the end of a peer is no news */
    _Atomic uint64_t next_tick;
    uint64_t next_check, checks;
    bool *suspects; /* by rank; null until needed */
};

/* See memory.h. */
struct bml_memory {
    void *reserve;
    uint64_t refused_since; /* or 0 */
    unsigned completions;   /* at that time */
};

/* See standing.h. */
struct bml_standings {
    struct link claimed, idle;
    uint64_t newest_pool;
};

struct bml {
    struct biased_lock lock; /* its owner is the program, unless that is `threaded` */
    bool threaded;           /* several of the program's threads may call at once */
    /* Waiters test their conditions again when one of these changes: see bml_count_event. */
    atomic_uint completions, arrivals;
    unsigned busy, deferred; /* a bit for each client that wants that hook called */
    struct link backlog;     /* the peers that have work in their queues */
    struct bml_processes processes;
    struct bml_waiters waiters;
    struct bml_liveness liveness;
    struct bml_memory memory;
    struct bml_background background;
    struct bml_workers workers;

    void *client_state[BML_MAX_CLIENTS]; /* by id */
    size_t client_count;
    const struct bml_client *clients[BML_MAX_CLIENTS];
    struct bml_handler handlers[BML_PACKET_KINDS];

    struct bml_mesh mesh; /* this job's, which also has what is polled beside it */
    struct btl_host host;
    struct bml_junctions junctions;
    struct btl_caches caches;
    struct btl *for_devices;       /* joins that mesh once it is used */
    struct rcache *device_regions; /* null until first used */
    size_t layout_bytes;           /* see mapped.c */
    struct bml_standings standing;
    unsigned notices; /* a bit for each topic: see notices.h */

    /* Every component that has carried packets in any mesh. The list only grows. */
    const struct btl_component *carriers[BML_MAX_TRANSPORTS];
    _Atomic size_t carrier_count;

    /* Entries of the process table that stand for many processes, and have no clients' state. */
    struct bml_peer unconnected, failed_without_memory;
};

/* Opens the clients, whose ids are their indices, and then the transports that the parameters
 * select. Collective over the job, and without the lock. `bml` starts as all zeros, and the caller
 * closes it even after a failure. */
enum tern_status bml_open(struct bml *bml, struct exchange *exchange, bool threaded,
                          const struct bml_client *const clients[], size_t count);
/* Before closing, poll until this is true. */
bool bml_has_delivered(struct bml *bml);
void bml_close(struct bml *bml);

/* The transports' `deliver`: calls the packet's handler. A client may put a fast path of its own in
 * `host.deliver`, which passes on to this whatever it does not take. */
enum btl_verdict bml_deliver(struct btl_host *host, uint32_t process, const void *packet,
                             size_t bytes);

/* The component's index in `bml->carriers`, where it is added if need be. */
size_t bml_carrier_index(struct bml *bml, const struct btl_component *component);

/* Connects a process whose packet has come. If that fails, it gives the packet's verdict. */
bool bml_admit(struct btl_host *host, uint32_t process, enum btl_verdict *verdict);

static inline struct bml_peer *bml_peer_at(const struct bml *bml, uint32_t process)
{
    return bml->processes.peers[process];
}

/* Before a second thread uses the engine: from now on any may, at any time. */
void bml_admit_threads(struct bml *bml);

static inline void bml_lock(struct bml *bml)
{
    biased_lock_acquire(&bml->lock);
}

COLD void bml_unlock_and_wake(struct bml *bml);

static inline void bml_unlock(struct bml *bml)
{
    if (UNLIKELY(bml->waiters.needs_waking))
        bml_unlock_and_wake(bml);
    else
        biased_lock_release(&bml->lock);
}

/* Only the lock's holder writes an event counter; waiters read it without the lock. */
static inline void bml_count_event(atomic_uint *counter)
{
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + 1,
                          memory_order_release);
}

#endif
