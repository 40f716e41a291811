/* The private state of pml/rndv/. */
#ifndef TERN_PML_RNDV_STATE_H
#define TERN_PML_RNDV_STATE_H

#include "bml/mapped.h"
#include "opal/util/pool.h"
#include "pml/base/packet.h"
#include "pml/rndv/period.h"
#include "pml/rndv/registration.h"
#include "pml/rndv/rndv.h"

/* A shorter message is through a ring before the FIN of a mapped one could come back. */
enum { RNDV_LEAST_MAPPED = 6 << 10 };

enum { RNDV_PERIOD_CLASSES = 2 };

/* How long chunks have waited for a staging buffer from an exhausted pool. */
struct pool_wait {
    uint64_t nanoseconds, last_asked;
};

struct rndv {
    struct ids sends, receives; /* struct rndv_send and struct rndv_receive */
    struct pool send_pool;
    struct link getting;    /* the peers with something left to get */
    size_t shared_receives; /* that have one of the counters of claim.h */
    size_t moved_bytes;     /* see buffered.c */
    struct link moved;      /* the peers whose data has moved */
    struct link buffering;  /* the peers that may not have opened every buffered RTS */
    struct registrations registrations;

    /* See staging.h. */
    struct link outbound, inbound;     /* chunks */
    struct link requesting;            /* staged receives that may request more chunks */
    struct ids chunks;                 /* the inbound ones */
    struct ids offers;                 /* the outbound ones that the receiver may read */
    struct pinned *pinned;             /* see staging_pinned.h; null until needed */
    struct pool_wait pool_waits[2][2]; /* by direction and kind of buffer */
};

struct rndv_peer {
    struct bml_peer *peer;

    /* As the sender: see serve.c. */
    struct link requests; /* the CTS packets that are being served, in order */
    struct bml_work serve;
    bool is_serving; /* `serve` is queued */

    /* As the receiver: see get.c. */
    struct link gets;         /* receives with something left to get, in order */
    struct link in_getting;   /* while there are any */
    uint64_t counters_in_use; /* a bit for each of claim.h's */
    uint64_t ranges_arrived, ranges_seen, quiet_since; /* whether the sender is at work */

    /* As the sender and as the receiver: see buffered.c. */
    struct link in_buffering, in_moved;
    struct link unopened; /* sends, in order */
    uint64_t buffered_sent, buffered_taken, unopened_since;
    bool has_answered; /* since the last poll */
    void *moved;       /* the copy of their data; or null */
    size_t unopened_bytes, moved_bytes;
    uint64_t moved_end; /* its end, as an offset in the heap's file */

    /* As the sender of buffered messages, and as the receiver of others by class of size. */
    struct period buffered_period, periods[RNDV_PERIOD_CLASSES];

    /* As the sender and as the receiver: see prefix.h. */
    bool wants_prefix;
    uint64_t prefix_id; /* the receive of the last RTS, if it takes one; else 0 */

    uint64_t last_timed; /* as the receiver, when the last message ended that its sender timed */

    uint8_t protocols_noted, paths_noted; /* for btl_base_verbose: a bit for each */
};

extern const struct pml_protocol_ops rndv_protocol_ops;

static inline struct rndv *rndv_of(const struct bml *bml)
{
    return bml->client_state[CLIENT_RNDV];
}

static inline struct rndv_peer *rndv_peer_of(const struct bml_peer *peer)
{
    return peer->client_state[CLIENT_RNDV];
}

static inline const struct pml_settings *rndv_settings(const struct bml_peer *peer)
{
    return &pml_of(peer->bml)->settings;
}

/* Adds an item to one of the lists of struct rndv, which are polled until all are empty. */
static inline void rndv_add_polled(struct bml *bml, struct link *list, struct link *item)
{
    list_append(list, item);
    bml->busy |= 1U << CLIENT_RNDV;
}

/* Whether a buffer is worth reaching in place, by gets and puts. */
static inline bool rndv_suits_rdma(const struct bml_peer *peer, const struct dt_buffer *data)
{
    if (UNLIKELY(dt_is_device_contiguous(data)))
        return peer->device && (peer->device->can_get || peer->device->can_put);
    return peer->endpoint->btl->ops->register_memory && data->bytes > 0 &&
           (!data->layout || dt_mean_block(data) >= rndv_settings(peer)->rdma_min_block);
}

_Static_assert(sizeof(struct wire_cts) <= BML_HEADER_ROOM, "");

/* Lists as much of a range as one packet can describe. */
static inline void rndv_iovec_for_packet(struct bml_iovec *iovec, const struct bml_peer *peer,
                                         const struct dt_buffer *data, struct span range)
{
    size_t room = peer->endpoint->btl->max_packet - sizeof(struct wire_cts) - BTL_KEY_MAX;
    bml_iovec_of(iovec, data, range, size_min(room / sizeof(struct btl_segment), BML_MAX_SEGMENTS));
}

#endif
