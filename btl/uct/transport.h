/* The transport over UCT. A lane is one UCT interface, and a channel is an endpoint on a lane.
 *
 * UCX calls back from within its own sends and progress, where endpoints must not be made or
 * destroyed. So a callback delivers a packet that is next in order, and otherwise only takes note
 * and marks the peer busy; poll then does the rest for the busy peers. */
#ifndef TERN_BTL_UCT_TRANSPORT_H
#define TERN_BTL_UCT_TRANSPORT_H

#include "btl/base/peers.h"
#include "btl/base/rcache.h"
#include "btl/base/sequence.h"
#include "btl/uct/complaints.h"
#include "btl/uct/filter.h"
#include "btl/uct/library.h"
#include "btl/uct/verbs.h"

#include <string.h>

/* What a lane or a channel is used for. */
enum role {
    MESSAGES,
    MEMORY,    /* gets and puts */
    WIRE_UP,   /* swaps the addresses of endpoints that connect only to each other; or resets */
    KEEPALIVE, /* over tcp: an idle connection, since the kernel sends keepalives only on those */
    ROLES,
};

/* An active message's id. Its first 8 bytes are the sender's rank above a sequence number, masked
 * with the receiver's secret, so that a message from outside the job names no rank or is out of
 * sequence. */
enum kind {
    KIND_PACKET,
    KIND_OFFER,   /* the address of an endpoint */
    KIND_READY,   /* that endpoint is connected to yours */
    KIND_GOODBYE, /* the sender is closing */
    KIND_RESET,   /* the sender wants nothing more; heeded at once, even after a gap */
    KINDS,
};

enum {
    HEADER_BYTES = sizeof(uint64_t),
    PACKET_MAX = 64 << 10,
    ENDPOINT_ADDRESS_MAX = 128,
    SHORT_PACKET_MAX = 256, /* longer ones are built in a registered buffer */
    LAST_POLLS = 64,        /* to receive what a peer sent before it ended */
    SEQUENCE_WINDOW = 1 << 16,
    HELD_MAX = 1024, /* packets behind a refused one, past which UCX is left to hold the rest */
};

struct settings {
    struct filter filter;
    bool names_devices; /* btl_uct_devices does */
    const char *library_dir;
    size_t eager_limit;
    struct rcache_limits cache;
    bool fork_safe, force_registration, force_single_copy, force_connect_to_ep;
};

struct domain {
    struct link link;
    uct_component_h component;
    uct_md_h md;
    uct_md_attr_t attr;
    uct_tl_resource_desc_t *resources;
    unsigned resource_count;
};

struct lane {
    uct_iface_h iface; /* null: not open */
    const struct domain *domain;
    uct_tl_resource_desc_t resource;
    uct_iface_attr_t attr;
    struct verbs_guard *guard;
};

struct channel {
    uct_ep_h ep;
    const struct lane *lane;
    struct peer *peer;
    size_t max_short; /* with the header */
    enum role role;
    bool shares_memory, owes_keepalive;
    bool broken;  /* UCX has reported an error, or it was cancelled */
    bool waiting; /* UCX holds `request` until there is room */
    uct_pending_req_t request;
};

/* A message that waits to be sent or delivered. */
struct packet {
    struct sequence_item item;
    struct peer *peer;
    struct channel *channel; /* to send it on */
    enum kind kind;
    size_t bytes;
    uint64_t data[];
};

/* A packet's space in registered memory. It is free when nothing holds it. */
struct buffer {
    uct_completion_t completion;
    struct buffers *pool;
    struct buffer *next_free;
    uct_mem_h handle;
    unsigned holds; /* by UCX, and by the engine's `keep` */
    _Alignas(CACHE_LINE) uint64_t header;
    uint64_t data[];
};

struct buffers {
    struct buffer *free; /* the one used last comes first, as it is in the processor's cache */
    struct link chunks;
    size_t may_add;
};

/* A remote key is the region's range as a btl_segment, and then UCX's packed key. The range is
 * checked here, as the hardware would answer a bad access by breaking the connection. */
struct region {
    struct btl_region base; /* its key is empty while it is not registered */
    uct_mem_h handle;
    size_t locked_bytes;
    struct link on_device;
    struct btl_device_memory memory;
};

enum stage {
    STAGE_NEW,
    STAGE_OFFERED, /* our OFFER is sent */
    STAGE_JOINED,  /* our endpoint is connected, but perhaps not the peer's */
    STAGE_OPEN,
    STAGE_FAILED, /* not yet acted on */
    STAGE_ENDING, /* until its gets and puts are over */
    STAGE_ENDED,
};

struct peer {
    struct btl_peer base;
    struct btl_endpoint endpoint;
    struct transport *transport;
    enum stage stage;
    uint64_t mask; /* its secret, and our rank */
    struct sequence_out out;
    struct sequence_in in;
    struct channel channels[ROLES];
    /* On dc, gets and puts have a channel for each of the lane's paths, and take them in turn. */
    struct channel *paths;
    unsigned path_count, next_path;
    struct link accesses;
    bool watched; /* a liveness check is due */
    bool said_goodbye, has_no_keys;
    bool is_unreached;     /* so nothing more is sent to it */
    bool was_reset;        /* by peer_reset */
    uint64_t deadline;     /* of the ending, or of the keepalive channel's connecting */
    uint64_t silent_since; /* on ud and dc: the check since which nothing has moved; or 0 */
    uint32_t packets_at_check;
};

struct transport {
    struct btl btl;
    struct btl_ops ops;
    uct_worker_h worker;
    struct buffer *reserved; /* null if the space last reserved is `outgoing` */
    size_t short_packet;     /* longer ones get a buffer */
    struct buffers buffers;
    struct btl_peers peers;
    uint64_t secret;
    uint32_t size;
    bool in_ucx;
    bool found_no_room;  /* in shared memory, since the last sleep */
    bool holds_too_much; /* a peer has HELD_MAX packets behind a refused one */
    unsigned idle_naps;
    uint64_t last_timeout; /* when a channel last ran out of retries; or 0 */
    bool connects_to_ep, may_have_new_sockets;
    const struct lane *lane_for[ROLES]; /* roles may share a lane, or have none */
    struct lane lanes[ROLES];
    struct link domains;
    char device[UCT_DEVICE_NAME_MAX]; /* of every lane; empty for shared memory */
    bool uses_offers;
    void *channels;      /* a tree of tsearch, by endpoint */
    struct link orphans; /* gets and puts that UCX never gave back */
    ucs_async_context_t *async;
    int descriptor, epoll; /* to sleep on; `epoll` is that, if it has to join several lanes */
    int doorbell;          /* an eventfd, for a lane that has a callback and no descriptor */
    btl_address_of *address_of;
    struct rcache *cache;           /* null: memory needs no registration */
    struct btl_region unregistered; /* stands for all memory then */
    struct link device_regions;
    bool has_ended_keys;
    size_t queue_length, locked_bytes; /* as memlock.h gave them; the second only on hardware */
    bool fork_copies_pinned_pages, spares_host_memory, is_hushing;
    struct complaint complaint; /* UCX's first, while it opened */
    struct settings settings;
    uint64_t outgoing[PACKET_MAX / sizeof(uint64_t)], incoming[PACKET_MAX / sizeof(uint64_t)];
};

static inline bool lane_has(const struct lane *lane, uint64_t flags)
{
    return (lane->attr.cap.flags & flags) == flags;
}

static inline bool lane_shares_memory(const struct lane *lane)
{
    return lane->resource.dev_type == UCT_DEVICE_TYPE_SHM;
}

static inline bool lane_is_tcp(const struct lane *lane)
{
    return strcmp(lane->resource.tl_name, "tcp") == 0;
}

/* Its packets are acknowledged by a thread of the peer's process. */
static inline bool lane_is_ud(const struct lane *lane)
{
    return strncmp(lane->resource.tl_name, "ud_", strlen("ud_")) == 0;
}

/* Its endpoints take turns on a few initiators, and any peer that has a key can use it. */
static inline bool lane_is_dc(const struct lane *lane)
{
    return strncmp(lane->resource.tl_name, "dc_", strlen("dc_")) == 0;
}

/* One connection uses one port of a bond, and cannot fill the fastest links. */
static inline unsigned lane_paths(const struct lane *lane)
{
    return lane->attr.dev_num_paths ? lane->attr.dev_num_paths : 1;
}

static inline bool lane_is_hardware(const struct lane *lane)
{
    return lane->resource.dev_type == UCT_DEVICE_TYPE_NET && !lane_is_tcp(lane);
}

/* In bytes a second. */
static inline double lane_bandwidth(const struct lane *lane)
{
    return lane->attr.bandwidth.dedicated + lane->attr.bandwidth.shared;
}

static inline struct peer *peer_of(struct btl_endpoint *endpoint)
{
    return CONTAINER_OF(endpoint, struct peer, endpoint);
}

/* With the header. UCX's tcp takes any packet as a short one, which hardware does not. */
static inline size_t transport_max_short(const struct transport *transport, const struct lane *lane)
{
    size_t most = lane_has(lane, UCT_IFACE_FLAG_AM_SHORT) ? lane->attr.cap.am.max_short : 0;
    return transport->settings.force_registration ? size_min(most, SHORT_PACKET_MAX / 2) : most;
}

static inline bool transport_progress(struct transport *transport)
{
    transport->in_ucx = true;
    bool moved = uct_worker_progress(transport->worker) > 0;
    transport->in_ucx = false;
    return moved;
}

/* ---- domains.c ---- */

/* Opens those that the filter allows; of the verbs devices only one, if it is named. */
void domains_open(struct transport *transport, const char *only_adapter);
void domains_close_unused(struct transport *transport);

/* ---- offers.c: letting the engine choose the adapter ---- */

/* Opens the domains, and sets `device` if there is one to choose. True if that is hardware. */
bool offers_choose(struct transport *transport);
void offers_release(struct transport *transport);

/* ---- lanes.c: choosing and opening UCT's transports ---- */

/* Judges a lane by what is known before it is opened, but not by its transport's name. */
bool lane_is_worth_opening(const struct transport *transport, const struct lane *lane,
                           enum role role);
enum tern_status lanes_open(struct transport *transport);
void lanes_close_interfaces(struct transport *transport);
void lanes_close_domains(struct transport *transport);

/* ---- sleep.c ---- */

/* UCX's thread calls this for a lane that has no descriptor. */
void sleep_on_event(void *transport, unsigned flags);
/* -1 if the lane has none. */
int sleep_descriptor_of(const struct transport *transport, const struct lane *lane);
/* Sets `descriptor`. False, with errno set, if that fails. */
bool sleep_open(struct transport *transport);
/* For how many nanoseconds the descriptor can be trusted to wake a sleeper: 0 if there is more to
 * poll, a millisecond if some lane cannot wake it, or else UINT64_MAX. */
uint64_t sleep_arm(const struct transport *transport);

/* ---- address.c: what a process publishes ---- */

struct address {
    uint64_t secret;
    struct {
        const uct_device_addr_t *device; /* null: our lane does not reach the peer's */
        const uct_iface_addr_t *iface;
    } lanes[ROLES];
    unsigned char bytes[BTL_ADDRESS_MAX];
};

enum tern_status address_publish(struct transport *transport);
/* False if the rank cannot be reached. */
bool address_find(struct transport *transport, uint32_t rank, struct address *address);

/* ---- channel.c ---- */

/* With no address, the endpoint is left to be connected to another. `path` counts from the one that
 * this pair of ranks starts on. */
ucs_status_t channel_open(struct channel *channel, struct peer *peer, enum role role,
                          const struct address *address, unsigned path);
/* The next three accept a channel that is not open. */
void channel_close(struct channel *channel);
bool channel_is_flushed(const struct channel *channel);
/* Stops what is in flight, and closes the channel once that is over. Ask until it is true. */
bool channel_cancel(struct channel *channel);
ucs_status_t channel_on_error(void *transport, uct_ep_h ep, ucs_status_t status);

/* ---- peer.c: connecting and ending ---- */

enum tern_status peer_add(struct transport *transport, uint32_t rank);
void peer_connect(struct peer *peer);
/* To the peer's interface. If this fails, so does the peer. */
bool peer_open_channel(struct peer *peer, struct channel *channel, enum role role, unsigned path);
/* The channel that works without the peer's help. */
struct channel *peer_control_channel(struct peer *peer);
void peer_on_control(struct peer *peer, const struct packet *packet);
void peer_on_failure(struct btl_peer *base);
void peer_fail_unreached(struct peer *peer, const char *reason, ucs_status_t status);
/* Ends the peer, and tells it so, but reports no failure. */
void peer_reset(struct peer *peer);
/* Stops all gets and puts with a peer that has failed, both ours and its own. True once UCX has let
 * go of ours. Not from within UCX. */
bool peer_cut_off(struct peer *peer);
/* Does the work that the peer was marked busy for. True if anything moved. */
bool peer_progress(struct peer *peer);
/* For btl_peers_close and btl_peers_destroy. */
bool peer_say_goodbye(struct btl_peer *base, bool checks);
void peer_release(struct btl_peer *base);

/* ---- liveness.c ---- */

void liveness_watch(struct btl_endpoint *endpoint);
void liveness_progress(struct peer *peer);

/* ---- buffers.c ---- */

/* The first free buffer of an empty pool; null if it cannot grow. */
struct buffer *buffers_grow(struct transport *transport);
/* After the interfaces are closed. */
void buffers_close(struct transport *transport);

static inline void buffer_release(struct buffer *buffer)
{
    if (--buffer->holds == 0) {
        buffer->next_free = buffer->pool->free;
        buffer->pool->free = buffer;
    }
}

/* ---- send.c ---- */

void *send_reserve(struct btl_endpoint *endpoint, size_t bytes, enum btl_order order);
void send_commit(struct btl_endpoint *endpoint, size_t bytes);
bool send_keep(struct btl_endpoint *endpoint);
void send_release(struct btl *btl, void *packet);
void send_control(struct peer *peer, struct channel *channel, enum kind kind, const void *data,
                  size_t bytes);
/* A put of no bytes, now or when the channel next has room. */
void send_keepalive(struct channel *channel);
bool send_backlog(struct peer *peer);
/* Null without memory, and then the peer has failed. */
struct packet *packet_make(struct peer *peer, enum kind kind, uint32_t sequence, const void *data,
                           size_t bytes);
void packets_free(struct link *packets);

/* ---- receive.c ---- */

extern const uct_am_callback_t receive_handlers[KINDS];
bool receive_held(struct peer *peer);

/* ---- regions.c: registration ---- */

/* For a transport that has a lane for MEMORY, which this may take away. */
enum tern_status regions_open(struct transport *transport);
struct btl_region *regions_register(struct btl *btl, void *address, size_t bytes, enum btl_use use);
void regions_deregister(struct btl *btl, struct btl_region *region);
bool regions_have_keys(const struct transport *transport);
size_t regions_key_bytes(const struct transport *transport);
/* No get or put works with the old keys. The second, which may fail, is left to the end of a poll,
 * as several peers are often lost together. */
void regions_end_device_keys(struct transport *transport);
void regions_renew_device_keys(struct transport *transport);

/* ---- access.c: gets and puts ---- */

enum tern_status access_open(struct transport *transport);
enum tern_status access_get(struct btl_endpoint *endpoint, const struct btl_access *access);
enum tern_status access_put(struct btl_endpoint *endpoint, const struct btl_access *access);
/* Moves the peer's gets and puts on, and reports those that are over. */
bool access_progress(struct peer *peer);
/* Reports the rest as failed, and keeps them as orphans. */
void access_orphan_all(struct peer *peer);
void access_free_orphans(struct transport *transport);

#endif
