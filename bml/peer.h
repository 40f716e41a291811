/* A peer: a process that this one has had to do with, the route to it, and the one queue of work
 * that waits for room on that route. A peer is made at first use, and lasts until the BML closes,
 * or until its job has ended if that is another. */
#ifndef TERN_BML_PEER_H
#define TERN_BML_PEER_H

#include "bml/client.h"
#include "opal/util/list.h"

enum bml_outcome {
    BML_FINISHED, /* the work is off the queue, and may already be freed */
    BML_BLOCKED,  /* it stays first, and nothing behind it runs */
    BML_YIELDED,  /* it has more to do, after the work behind it */
    BML_DEFERRED, /* it waits for something else, and the work behind it may run */
};

/* Something to send when the transport has room. It also runs if the peer turns out to be
 * unreachable or fails, and must then finish. */
struct bml_work {
    struct link link;
    enum bml_outcome (*run)(struct bml_work *work);
};

enum __attribute__((packed)) bml_peer_state {
    BML_UNCONNECTED, /* not yet tried, or the last try failed; each use tries again */
    BML_RESOLVING,   /* the launcher has been asked for its modex entry; work waits in the queue */
    BML_CONNECTED,
    BML_FAILING, /* given up on, but it may still be reading or writing our buffers */
    BML_FAILED,
};

struct bml_peer {
    /* Messages shorter than this may bypass the queue. It is 0 unless the peer is connected and the
     * queue is empty, so that the fast path needs only this one test. */
    size_t bypass_limit;
    struct ring_endpoint *ring; /* the endpoint if it has BTL_RING; else one that is always full */
    struct btl_endpoint *endpoint;
    struct bml *bml;
    enum bml_peer_state state;
    bool backlogged, bypass_is_paused;
    uint32_t process;                    /* its index in the process table */
    void *client_state[BML_MAX_CLIENTS]; /* by id */
    uint32_t node;                       /* names its host; EXCHANGE_NO_NODE until that is known */
    struct bml_peer *next;

    size_t idle_limit; /* `bypass_limit` when nothing is in the way */
    struct link queue, in_backlog;
    size_t bytes_in_turn; /* of eager messages in the queue's current turn: see BYTES_PER_TURN */
    struct link parked;   /* work that was deferred while the endpoint is connecting */
    struct link controls; /* control packets that found the transport full, in order */
    struct bml_work send_controls; /* first in the queue while there are any */

    struct bml_rails *rails;     /* once there are several */
    struct btl_endpoint *device; /* see devices.h */
    bool sought_device;
    struct bml_layouts *layouts; /* see mapped.c */

    /* See failure.h. */
    bool is_gone;        /* its transport has reported it lost */
    uint32_t losses;     /* its share of the BML's count */
    uint64_t watched_in; /* the liveness check that last watched it */
    struct bml_work clean_up;
    enum tern_status status; /* what operations with it fail with, and why */
    char failure[STATUS_TEXT_MAX];
};

static inline bool bml_is_connected(const struct bml_peer *peer)
{
    return peer->state == BML_CONNECTED;
}

/* Whether work for the peer has a chance. If not, `status` says why. */
static inline bool bml_accepts_work(const struct bml_peer *peer)
{
    return peer->state == BML_CONNECTED || peer->state == BML_RESOLVING;
}

/* ---- connect.c ---- */

/* Returns the peer, having started to connect to it if need be; null without memory. It does not
 * wait for the peer, nor for the launcher unless that has just refused a look-up. */
COLD struct bml_peer *bml_connect(struct bml *bml, uint32_t process);

/* The same, but it waits for the launcher. It is for a peer whose packet has come: left in the
 * transport, the packet would be lost if the peer ended meanwhile. */
COLD struct bml_peer *bml_connect_now(struct bml *bml, uint32_t process);

/* One attempt, for a peer that is not connected. */
COLD void bml_try_to_connect(struct bml_peer *peer, bool may_wait);

/* ---- queue.c ---- */

/* Sets the length below which a client's messages may bypass the queue when it is empty. */
void bml_set_bypass_limit(struct bml_peer *peer, size_t limit);

/* Until it is resumed, every message takes its turn in the queue. */
static inline void bml_pause_bypass(struct bml_peer *peer)
{
    peer->bypass_is_paused = true;
    peer->bypass_limit = 0;
}

void bml_resume_bypass(struct bml_peer *peer);

/* Runs the work at once if nothing is ahead of it, and queues it unless that finishes it. */
void bml_submit(struct bml_peer *peer, struct bml_work *work);

/* Queues the work for a later poll. */
void bml_enqueue(struct bml_peer *peer, struct bml_work *work);

static inline void bml_withdraw(struct bml_work *work)
{
    list_remove(&work->link);
}

/* Has each poll give the peer's queue a turn, until it is empty. */
void bml_add_to_backlog(struct bml_peer *peer);

/* Gives every queue a turn. True if anything moved. */
bool bml_run_backlog(struct bml *bml);

/* ---- control.c ---- */

/* Sends a copy of a short packet that belongs to no request. Control packets keep their own order,
 * but go ahead of queued work: the peer may be waiting for one. */
void bml_send_control(struct bml_peer *peer, const void *packet, size_t bytes);

/* The same, behind the queued work instead. Neither runs any other work. */
void bml_queue_control(struct bml_peer *peer, const void *packet, size_t bytes);

/* Retries the packets that bml_send_control had to keep. A packet's handler may call it, so as not
 * to wait for the end of the poll. */
void bml_hurry_controls(struct bml_peer *peer);

#endif
