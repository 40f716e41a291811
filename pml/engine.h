/* The engine's private state. Everything mutable hangs off struct pml and is guarded by its lock,
 * which every function declared in pml/'s private headers expects to be held. */
#ifndef TERN_PML_ENGINE_H
#define TERN_PML_ENGINE_H

#include "bml/backoff.h"
#include "bml/bml.h"
#include "bml/rails.h"
#include "opal/sys/lock.h"
#include "opal/util/ids.h"
#include "opal/util/pool.h"
#include "pml/chooser.h"
#include "pml/filling.h"
#include "pml/observer/hooks.h"
#include "pml/pml.h"
#include "pml/wire.h"

/* The first of a peer's shared words count chunks (see claim.h): one for each bit of
 * `counters_in_use`. */
enum { PML_COUNTERS = 64 };

enum pml_protocol { PML_AUTO, PML_EAGER, PML_COPY, PML_GET, PML_PUT };

enum pml_uncached { PML_UNCACHED_AUTO, PML_UNCACHED_NEVER, PML_UNCACHED_ALWAYS };

struct pml_settings {
    enum pml_protocol protocol;
    enum pml_uncached uncached;
    size_t unexpected_budget, pipeline_depth, rdma_chunk, rdma_min_block, free_list_inc;
};

/* The rest of an eager message that is arriving in several packets. */
struct pml_inflow {
    size_t offset, remaining;
    uint64_t ticket;
    struct pml_request *request; /* where it goes: a receive, an unexpected message, or nowhere */
    struct pml_message *message;
};

/* How long chunks have asked in vain for a staging buffer. */
struct pml_dearth {
    uint64_t nanoseconds, last_asked;
};

/* See exhaustion.h. */
struct pml_exhaustion {
    void *reserve;
    size_t full_budget;
    uint64_t refused_since; /* or 0 */
    unsigned completions;   /* at that time */
};

/* See staging/staging.h. */
struct pml_staging {
    struct link outbound, inbound;   /* chunks */
    struct link unasked;             /* messages that may ask for more */
    struct ids ids;                  /* of inbound chunks */
    struct pml_dearth dearths[2][2]; /* by direction and place */
    char fault[STATUS_TEXT_MAX];     /* the last TERN_DEVICE */
};

struct pml_peer {
    struct bml_route route;
    ptrdiff_t allowance; /* bytes to send before looking out for a THROTTLE */
    uint64_t tickets_sent, tickets_received;
    bool usable; /* connected, and not failed */
    struct pml_inflow inflow;
    struct pml *engine;
    uint32_t process;
    bool contests_tickets;          /* we may cancel by changing their words */
    bool must_announce;             /* it has throttled us */
    bool throttled;                 /* we have throttled it */
    uint32_t credits, credits_owed; /* ours while it throttles us, and its; see unexpected.h */
    uint32_t held_on_credit;
    struct pml_peer *next_throttled;
    struct link controls;          /* packets that found the transport full, in order */
    struct bml_work send_controls; /* first in the queue while there are any */
    struct bml_work clean_up;
    bool may_connect;  /* it never was usable, and may yet be */
    bool is_gone;      /* its transport has reported it lost */
    bool is_abandoned; /* it can no longer touch this process's memory */
    bool was_asked_farewell, wants_farewell, has_farewell; /* see farewell.h */
    enum tern_status status;       /* what operations with it fail with, while it is not usable */
    char failure[STATUS_TEXT_MAX]; /* and why */
    uint64_t watched_in;           /* the patrol that last did so */
    struct pml_peer *next;

    /* Rendezvous, as the sender: what it asked for, in order. */
    struct link asks;
    struct bml_work serve;
    bool serving;                    /* `serve` is queued */
    struct filling copying, packing; /* for contiguous data, and for the rest */

    /* Rendezvous, as the receiver. */
    struct link pulls;      /* transfers with something left to get, in order */
    struct link in_pulling; /* while there are any */
    uint64_t counters_in_use;
    uint64_t chunks_arrived, chunks_seen, quiet_since; /* whether the sender is at work */
    struct chooser chooser;
    struct bml_rails *rails; /* once there are several */
    uint8_t methods_noted;   /* for btl_base_verbose: a bit for each enum method */
    uint8_t paths_noted;     /* and for each enum bml_path */

    uint64_t envelopes_sent, envelopes_received; /* while observed */
};

struct pml {
    struct lock lock;
    bool has_sleepers;       /* unlocking may have to wake a thread, or to tell of events */
    atomic_uint completions; /* changes whenever a request is done */
    atomic_uint arrivals;    /* changes whenever a message becomes unexpected */
    struct pml_peer **peers; /* by process; `stranger` until first use */
    struct link finished;    /* requests whose callbacks are due */
    struct link pulling;     /* peers with pulls */
    size_t device_work;      /* items in the lists of `staging` */
    struct bml bml;
    struct btl_host host;
    struct matcher matcher;
    bool (*take_unexpected)(struct pml *, struct pml_request *, struct match_label pattern);
    struct link abandoned; /* see pml_forget_context */
    struct link taken;     /* by probes, and not yet received */
    struct pool messages;
    size_t unexpected_bytes;
    struct pml_peer *throttled;
    struct ids sends, transfers;
    bool joined_barriers;
    struct pml_settings settings;
    struct backoff_policy backoff;

    union {
        struct {
            uint32_t losses;   /* of peers */
            uint32_t observed; /* a boolean: see observer/hooks.h */
        };
        uint64_t is_unusual; /* both in one test */
    };

    /* Lost peers: see patrol.h. */
    size_t losses_swept;
    _Atomic uint64_t next_patrol;
    uint64_t patrols;
    size_t probes_to_watch;
    struct pml_peer *first_peer;
    bool *suspects;                       /* by process; null until needed. See suspects.h */
    bool is_ending, has_heard_of_failure; /* see farewell.h */
    bool is_leaving;

    /* Waiting threads: see wait.c. */
    struct pml_waiter *watcher;
    struct pml_waiter *successor; /* woken to become the watcher */
    bool watcher_asleep;
    struct link sleepers;
    unsigned events_at_last_wake;
    int wake_descriptor;
    atomic_uint slow_calls; /* callbacks that are running on threads of their own */

    struct pml_exhaustion exhaustion;
    struct pml_staging staging;
    const struct pml_sequence *sequence; /* or null */
    struct hangs *hangs;
    struct observer *observer;
    void (*wait)(struct pml *, const struct pml_request *); /* for a request that is not done */
    bool times_waits;    /* both fixed at opening, so read without the lock */
    uint8_t forced_mode; /* enum pml_send_mode: of every send */

    struct pml_peer stranger; /* not usable, with a bypass limit of 0 */
    struct pml_peer unstored; /* the same, for those given up on for want of memory for their own */
};

/* ---- peer.c ---- */

/* Connects on first use, and tries again at each use until that has worked. The result is not
 * `usable` if the peer cannot be reached or has failed, and is null without memory. */
COLD struct pml_peer *pml_connect(struct pml *engine, uint32_t process);

/* Sets the size below which messages take the fast path. */
void pml_update_bypass(struct pml_peer *peer);

/* The longest message to send eagerly, and the payload per packet when `bytes` are streamed. */
size_t pml_eager_limit(const struct pml_peer *peer);
size_t pml_fragment_bytes(const struct pml_peer *peer, size_t bytes);

/* Send a copy of a packet that belongs to no request. These keep their own order, but go ahead of
 * queued sends: the peer may be waiting for one, or need it to make sense of the next envelope. */
void pml_send_control(struct pml_peer *peer, const void *packet, size_t bytes);
void pml_send_notice(struct pml_peer *peer, enum wire_kind kind, uint8_t flags, uint64_t send_id,
                     uint64_t ticket);

/* Sends it behind the queued sends instead. */
void pml_queue_control(struct pml_peer *peer, const void *packet, size_t bytes);

/* ---- failure.c ---- */

/* For a packet that breaks the protocol: fails the peer, and returns BTL_TAKEN. */
COLD enum btl_verdict pml_reject(struct pml_peer *peer, const char *fault);

/* ---- wait.c ---- */

COLD void pml_unlock_and_wake(struct pml *engine);

/* Without the lock: the engine's `wait`, unless waits are timed. */
void pml_wait_for_request(struct pml *engine, const struct pml_request *request);

/* Without the lock, for a probe: waits until the count of arrivals is no longer `seen`. */
void pml_wait_for_arrival(struct pml *engine, const struct pml_group *group,
                          struct match_label pattern, unsigned seen);

/* Takes in what has arrived and sends what is queued. True if anything moved. */
bool pml_advance(struct pml *engine);

static inline void pml_lock(struct pml *engine)
{
    lock_acquire(&engine->lock);
}

static inline void pml_unlock(struct pml *engine)
{
    if (UNLIKELY(engine->has_sleepers))
        observer_unlock(engine);
    else
        lock_release(&engine->lock);
}

/* Only the lock's holder writes an event counter; waiters read it without the lock. */
static inline void pml_count_event(atomic_uint *counter)
{
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + 1,
                          memory_order_release);
}

/* After this the request is its owner's, who may free it at once. */
static ALWAYS_INLINE void pml_complete_as(struct pml *engine, struct pml_request *request,
                                          bool observed)
{
    OBSERVE(observed, observer_complete(engine, request));
    if (UNLIKELY(request->callback))
        list_append(&engine->finished, &request->finished);
    atomic_store_explicit(&request->done, true, memory_order_release);
    pml_count_event(&engine->completions);
}

static inline void pml_complete(struct pml *engine, struct pml_request *request)
{
    pml_complete_as(engine, request, engine->observed);
}

/* The verdict on a packet that completed a request. Reading further would delay its owner, and
 * with no receive posted would only copy messages to the unexpected queue. */
static inline enum btl_verdict pml_verdict_after_completion(const struct pml *engine)
{
    return list_is_empty(&engine->matcher.posted) ? BTL_TAKEN_LAST : BTL_TAKEN;
}

#endif
