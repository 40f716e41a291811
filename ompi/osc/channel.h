/* A channel: the active messages between this process and one peer, for all their windows.
 *
 * It has a queue of *requests*, from this process as an origin, and one of *replies*, which never
 * wait for anything but room in the transport. A queue holds *items*. A *batch* is a packet of
 * short records, and a *stream* is one long operation, which goes from its buffer as fragments.
 *
 * Requests are numbered. The peer carries them out in order, and acknowledges a number if asked:
 * that is what a flush waits for. Within a host it is always asked, and is summoned if it is slow.
 */
#ifndef TERN_OMPI_OSC_CHANNEL_H
#define TERN_OMPI_OSC_CHANNEL_H

#include "datatype/view.h"
#include "ompi/osc/window.h"
#include "ompi/osc/wire.h"
#include "ompi/request/request.h"

/* A buffer that outlives its call, and perhaps its datatype. It must not be moved. */
struct osc_held {
    struct dt_buffer buffer;
    struct dt_layout layout; /* referenced */
    struct dt_on_device on_device;
};

void osc_hold(struct osc_held *held, const struct dt_buffer *buffer);

static inline void osc_let_go(const struct osc_held *held)
{
    if (held->layout.node)
        dt_layout_release(&held->layout);
}

/* Takes null too. */
void osc_finish_request(struct request *request, int error);

struct osc_item {
    struct link link;
    struct osc_packet head; /* of its last packet */
    uint64_t number;
    struct osc_target *target; /* of a request */
    size_t position; /* in a batch's records, or a stream's data: the rest is to be done */
    size_t amount;   /* the sum of the lengths of its records; in a batch, from `position` on */
    bool is_batch;
    bool may_offer, by_single_copy; /* see offer.c */
};

struct osc_batch {
    struct osc_item item;
    size_t bytes;
    _Alignas(uint64_t) char records[];
};

struct osc_stream {
    struct osc_item item;
    struct osc_record record; /* these two are the pattern for each fragment's */
    struct osc_extent extent;
    struct osc_held data;
    size_t unit;               /* a fragment holds whole ones */
    bool is_void;              /* it has no data, or that could not be read */
    struct osc_window *window; /* whose memory an answer comes from; or null */
    struct request *request;   /* done when the buffer is free; or null */
    char copy[];               /* the data of an answer that cannot be read later */
};

/* A get or a fetching update that waits for its answer. */
struct osc_fetch {
    struct link link;
    struct osc_held result;
    uint64_t number; /* of the item that asks for it */
    size_t received;
    bool is_paced;     /* a stream asks for it, within `unanswered_bytes` */
    bool is_read_late; /* the target may read its window after it has done later requests */
    int error;
    struct osc_window *window;
    struct request *request; /* may be null */
};

struct osc_channel {
    struct bml_peer *peer;
    struct link in_all, in_active;
    struct link requests, replies;
    struct bml_work work;
    bool is_backlogged;   /* the work is in the peer's queue */
    bool is_local;        /* the peer polls only inside MPI, or when it is summoned */
    bool has_single_copy; /* gets and puts need no key, and are done when they return */
    bool has_failed;
    size_t batch_room;
    struct osc_batch *open;               /* the last request, while it waits for more records */
    uint64_t issued, asked, acknowledged; /* numbers of requests */
    size_t item_count;

    struct link fetches;
    size_t fetch_count, late_reads, unanswered_bytes;
    struct link transfers, keys; /* see rdma.h */
    uint64_t last_transfer;
    size_t transfer_count;
    struct osc_layouts *layouts;
    bool is_refusing; /* the rest of the peer's current operation */

    /* Within a host: how long nothing has moved. */
    unsigned idle_polls;
    uint64_t idle_since;
    bool is_drowsy; /* polls are now far apart, so each reads the clock */
    bool has_summoned;

    /* See offer.c. */
    struct osc_item *offer;
    uint64_t offered_before, last_seen;
    bool is_offer_sent, is_recalling;
};

/* The peer is connected. Null without memory. */
struct osc_channel *osc_channel_of(struct bml_peer *peer);

/* Null if there is none yet. */
static inline struct osc_channel *osc_find_channel(const struct bml_peer *peer)
{
    return *(struct osc_channel **)peer->client_state[CLIENT_OWNER];
}

/* Gives the target a channel to a peer that has not failed. It may release the lock. */
COLD int osc_connect_slowly(struct osc_target *target);

static inline int osc_connect(struct osc_target *target)
{
    return LIKELY(target->channel && bml_is_connected(target->channel->peer))
               ? MPI_SUCCESS
               : osc_connect_slowly(target);
}

/* Both end all that is under way: for a peer that has failed, and for the end of the engine. */
void osc_fail_channel(struct osc_channel *channel);
void osc_free_channel(struct osc_channel *channel);

/* ---- Requests ---- */

/* Null if there is none. */
static inline struct osc_item *osc_first_request(const struct osc_channel *channel)
{
    return list_item(&channel->requests, channel->requests.next, offsetof(struct osc_item, link));
}

static inline bool osc_fits_batch(const struct osc_channel *channel,
                                  const struct osc_record *record)
{
    return record->payload <= OSC_SHORT && osc_record_bytes(record) <= channel->batch_room;
}

/* Copies a record that fits into the open batch, and returns the copy; null without memory. The
 * caller writes what follows it, and then commits it, or does nothing. */
struct osc_record *osc_reserve_request(struct osc_target *target, const struct osc_record *record,
                                       bool may_offer);
void osc_commit_request(struct osc_channel *channel, const struct osc_record *record);

/* Both steps, for a record without an extent. It is sent at once. */
int osc_send_request(struct osc_target *target, struct osc_record record, const void *payload);

/* A stream of the whole buffer, with room for a copy; null without memory. */
struct osc_stream *osc_new_stream(const struct osc_record *record, const struct dt_buffer *data,
                                  size_t copy_bytes);
void osc_queue_request(struct osc_target *target, struct osc_stream *stream);

/* Lets the next push send it. */
static inline void osc_close_batch(struct osc_channel *channel)
{
    osc.open_batches -= channel->open != NULL;
    channel->open = NULL;
}

/* Closes the open batch, and has the peer acknowledge all requests so far. */
void osc_ask_for_ack(struct osc_channel *channel);

/* ---- Replies. Without memory for one, the peer fails ---- */

/* Adds a copy of a record that fits a batch, and returns that for its payload; or null. */
struct osc_record *osc_add_reply(struct osc_channel *channel, const struct osc_record *record);

/* The stream may be null, for want of memory. */
void osc_queue_reply(struct osc_channel *channel, struct osc_stream *stream);
void osc_acknowledge(struct osc_channel *channel, uint32_t number);

/* The window's memory is about to be the program's again. */
void osc_void_answers(const struct osc_window *window);

/* ---- Progress ---- */

/* Sends what can go, and leaves the rest to later polls. The open batch stays. */
void osc_push(struct osc_channel *channel);

static inline void osc_activate(struct osc_channel *channel)
{
    list_join(&osc.active_channels, &channel->in_active);
    osc_become_busy();
}

/* For each poll while the channel is active. True if anything moved. */
bool osc_tend_channel(struct osc_channel *channel);

/* False if the number is none that was asked for. */
bool osc_on_ack(struct osc_channel *channel, uint32_t number);

/* Takes the item off its queue, and frees it. */
void osc_end_item(struct osc_channel *channel, struct osc_item *item, int error);

#endif
