/* The transport over UCT. A lane is one UCT interface, and a channel is an endpoint on a lane.
 *
 * UCX calls back from within its own sends and progress, where endpoints must not be made or
 * destroyed. So a callback delivers a packet that is next in order, and otherwise only takes note
 * and marks the peer busy; poll then attends to the busy peers. */
#ifndef TERN_BTL_UCT_TRANSPORT_H
#define TERN_BTL_UCT_TRANSPORT_H

#include "btl/rcache.h"
#include "btl/uct/library.h"
#include "opal/util/list.h"

#include <string.h>

enum role {
    MESSAGES,
    MEMORY,  /* gets and puts */
    WIRE_UP, /* swaps the addresses of endpoints that connect only to each other */
    LOOKOUT, /* over tcp: an idle connection, since only such a one is probed by the kernel */
    ROLES,
};

/* An active message's id. Its first 8 bytes are the sender's rank above a sequence number, masked
 * with the receiver's secret, so that a stranger's message names no rank or is out of sequence. */
enum kind {
    KIND_PACKET,
    KIND_OFFER,     /* the address of an endpoint */
    KIND_READY,     /* that endpoint is connected to yours */
    KIND_GOODBYE,   /* the sender is closing */
    KIND_DISMISSAL, /* the sender wants nothing more; heeded at once, even after a gap */
    KINDS,
};

enum {
    HEADER_BYTES = sizeof(uint64_t),
    PACKET_MAX = 64 << 10,
    ENDPOINT_ADDRESS_MAX = 128,
    SEQUENCE_WINDOW = 1 << 16,
    HELD_MAX = 1024, /* packets behind a refused one, past which UCX is left to hold the rest */
};

struct settings {
    const char *transports, *memory_domains, *devices, *library_dir;
    size_t eager_limit;
    struct rcache_limits cache;
    bool force_registration, force_single_copy, force_connect_to_ep;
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
};

struct channel {
    uct_ep_h ep;
    const struct lane *lane;
    size_t max_short; /* with the header */
    bool shares_memory;
    bool broken;  /* UCX has reported an error */
    bool waiting; /* UCX holds `request` until there is room */
    uct_pending_req_t request;
};

/* A message that waits to be sent or delivered. */
struct parcel {
    struct link link;
    struct channel *channel;
    enum kind kind;
    uint32_t sequence;
    size_t bytes;
    uint64_t data[];
};

enum stage {
    STAGE_NEW,
    STAGE_OFFERED,
    STAGE_JOINED, /* our endpoint is connected, but perhaps not the peer's */
    STAGE_OPEN,
    STAGE_FAILED, /* not yet acted on */
    STAGE_ENDING, /* until its gets and puts are over */
    STAGE_ENDED,
};

struct peer {
    struct btl_endpoint endpoint;
    struct transport *transport;
    enum stage stage;
    uint32_t rank, next_out, next_in;
    uint64_t mask; /* its secret, and our rank */
    struct link outbox;
    struct link held; /* in sequence */
    size_t held_count;
    struct channel channels[ROLES];
    struct channel *memory; /* null: no gets or puts */
    struct link accesses;
    struct link in_all, in_busy;
    bool busy, watched, cancelled, reported, said_goodbye;
    bool dismissed, departed; /* it was told to send no more; because it said goodbye */
    uint64_t deadline;        /* of the ending, or of the lookout's connecting */
    uint64_t silent_since;    /* on ud: the probe since which nothing has moved; or 0 */
    uint32_t packets_at_probe;
    char failure[96]; /* empty if it was dismissed */
};

struct transport {
    struct btl btl;
    struct btl_ops ops;
    uct_worker_h worker;
    struct link busy;
    struct peer **peers; /* by rank; null until first use */
    uint64_t secret;
    uint32_t size;
    bool in_ucx, closing;
    bool starved; /* since the last sleep, something found no room */
    bool choked;  /* a peer has HELD_MAX packets behind a refused one */
    bool connects_to_ep, may_have_new_sockets;
    const struct lane *lane_for[ROLES]; /* roles may share a lane, or have none */
    struct lane lanes[ROLES];
    struct link domains, all_peers;
    struct link orphans; /* gets and puts that UCX never gave back */
    ucs_async_context_t *async;
    int descriptor, epoll; /* to sleep on; and ours, if several lanes have one */
    btl_address_of *address_of;
    struct rcache *cache; /* null: memory needs no registration */
    struct btl_region everything;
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

static inline bool lane_is_hardware(const struct lane *lane)
{
    return lane->resource.dev_type == UCT_DEVICE_TYPE_NET && !lane_is_tcp(lane);
}

/* In bytes a second. */
static inline double lane_bandwidth(const struct lane *lane)
{
    return lane->attr.bandwidth.dedicated + lane->attr.bandwidth.shared;
}

static inline void peer_mark_busy(struct peer *peer)
{
    if (!peer->busy)
        list_append(&peer->transport->busy, &peer->in_busy);
    peer->busy = true;
}

static inline bool transport_progress(struct transport *transport)
{
    transport->in_ucx = true;
    bool moved = uct_worker_progress(transport->worker) > 0;
    transport->in_ucx = false;
    return moved;
}

/* ---- lanes.c: choosing and opening UCT's transports, and sleeping on them ---- */

enum tern_status lanes_open(struct transport *transport);
void lanes_close_interfaces(struct transport *transport);
void lanes_close_domains(struct transport *transport);
/* For how many nanoseconds the descriptor can be trusted to wake a sleeper. */
uint64_t lanes_arm(const struct transport *transport);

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

/* ---- peer.c: a peer's life ---- */

enum tern_status peer_add(struct transport *transport, uint32_t rank);
void peer_open_channels(struct peer *peer);
void peer_on_control(struct peer *peer, const struct parcel *parcel);
COLD PRINTF_LIKE(2, 3) void peer_fail(struct peer *peer, const char *format, ...);
void peer_dismiss(struct peer *peer);
ucs_status_t peer_on_error(void *transport, uct_ep_h ep, ucs_status_t status);
/* Does what the peer is busy with. True if anything moved. */
bool peer_attend(struct peer *peer);
/* Says goodbye. True once the peer has all that was sent, or never will. */
bool peer_take_leave(struct peer *peer);
void peer_free(struct peer *peer);

/* ---- send.c ---- */

void *send_reserve(struct btl_endpoint *endpoint, size_t bytes, enum btl_order order);
void send_commit(struct btl_endpoint *endpoint, size_t bytes);
void send_control(struct peer *peer, struct channel *channel, enum kind kind, const void *data,
                  size_t bytes);
bool send_outbox(struct peer *peer);
/* Null without memory, and then the peer has failed. */
struct parcel *parcel_make(struct peer *peer, enum kind kind, uint32_t sequence, const void *data,
                           size_t bytes);
void parcels_free(struct link *parcels);

/* ---- receive.c ---- */

extern const uct_am_callback_t receive_handlers[KINDS];
bool receive_held(struct peer *peer);

/* ---- memory.c: registration, get and put ---- */

enum tern_status memory_open(struct transport *transport);
struct btl_region *memory_register(struct btl *btl, void *address, size_t bytes, enum btl_use use);
void memory_deregister(struct btl *btl, struct btl_region *region);
/* For when a peer is lost. */
void memory_keep_nothing(const struct transport *transport);
enum tern_status memory_get(struct btl_endpoint *endpoint, const struct btl_access *access);
enum tern_status memory_put(struct btl_endpoint *endpoint, const struct btl_access *access);
/* Moves the peer's gets and puts on, and reports those that are over. */
bool memory_attend(struct peer *peer);
/* Reports the rest as failed, and keeps them as orphans. */
void memory_give_up(struct peer *peer);
void memory_free_orphans(struct transport *transport);

#endif
