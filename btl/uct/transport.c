/* The module's face to the engine: parameters, opening, polling and closing. */
#include "btl/uct/transport.h"

#include "btl/descriptors.h"
#include "opal/sys/clock.h"

#include <poll.h>
#include <stdlib.h>

enum { HEADROOM = 64 }; /* for the engine's header, beside a fragment */
enum { TCP_SOCKETS_PER_PEER = 4 };

#define AT(member) offsetof(struct settings, member)
static const struct param params[] = {
    {"btl_uct_transports", PARAM_TEXT, AT(transports), "posix,dc,rc,ud",
     .help = "The UCX transports that may be used, in order of preference. A name such as rc "
             "stands for rc_mlx5 and rc_verbs. UCX's tcp lets anyone who can connect write to a "
             "rank's memory."},
    {"btl_uct_memory_domains", PARAM_TEXT, AT(memory_domains), "",
     .help = "The UCX memory domains that may be used, such as mlx5_0. Empty means all."},
    {"btl_uct_devices", PARAM_TEXT, AT(devices), "",
     .help = "The network devices that may be used, such as mlx5_0:1 or eth1. Empty means all, "
             "but for tcp only lo within one host, and never lo between hosts."},
    {"btl_uct_eager_limit", PARAM_SIZE, AT(eager_limit), "16k", .max = 1 << 30,
     .help = "The longest message that is sent before its receive is known."},
    {"btl_uct_rcache_max_regions", PARAM_SIZE, AT(cache.regions), "1024", .max = 1 << 20,
     .help = "How many registrations are kept for reuse. 0 keeps none."},
    {"btl_uct_rcache_max_bytes", PARAM_SIZE, AT(cache.bytes), "1g", .max = SIZE_MAX / 2,
     .help = "How much memory those may cover."},
    {"btl_uct_library_dir", PARAM_TEXT, AT(library_dir), "",
     .help = "The folder of UCX's libraries. Empty means the one that configure found."},
    {"btl_uct_force_registration", PARAM_BOOL, AT(force_registration), "false",
     .help = "For tests: register memory, check keys and confirm puts, as on RDMA hardware."},
    {"btl_uct_force_single_copy", PARAM_BOOL, AT(force_single_copy), "false",
     .help = "For tests: get and put by cma, if it is listed, although nothing can stop those."},
    {"btl_uct_force_connect_to_ep", PARAM_BOOL, AT(force_connect_to_ep), "false",
     .help = "For tests: connect endpoint to endpoint by way of a second transport, as rc does."},
};
static const struct param_table param_table = {params, LENGTH_OF(params)};

static enum tern_status transport_start(struct btl *btl, btl_address_of *address_of)
{
    ((struct transport *)btl)->address_of = address_of;
    return TERN_OK;
}

/* A peer may also come by its first packet, so addresses are always looked up. */
static enum tern_status transport_connect(struct btl *btl, uint32_t process, const void *address,
                                          size_t bytes, struct btl_endpoint **endpoint)
{
    (void)address, (void)bytes;
    struct transport *transport = (struct transport *)btl;
    enum tern_status status = transport->peers[process] ? TERN_OK : peer_add(transport, process);
    if (status == TERN_NO_MEMORY)
        btl->host->describe("out of memory");
    if (status != TERN_OK)
        return status;
    if (!transport->in_ucx)
        peer_open_channels(transport->peers[process]);
    *endpoint = &transport->peers[process]->endpoint;
    return TERN_OK;
}

/* Each peer once: one that is still busy marks itself again. */
static NOINLINE bool attend_to_peers(struct transport *transport)
{
    bool moved = false;
    transport->choked = false;
    for (const struct link *last = transport->busy.previous, *link = NULL; link != last;) {
        link = transport->busy.next;
        struct peer *peer = CONTAINER_OF(link, struct peer, in_busy);
        list_remove(&peer->in_busy);
        peer->busy = false;
        moved |= peer_attend(peer);
    }
    if (transport->may_have_new_sockets)
        descriptors_sweep();
    transport->may_have_new_sockets = false;
    return moved;
}

/* Peers come first too, so that one abandoned since the last poll is cut off before UCX runs. */
static bool transport_poll(struct btl *btl)
{
    struct transport *transport = (struct transport *)btl;
    bool moved = false;
    if (UNLIKELY(!list_is_empty(&transport->busy))) {
        moved = attend_to_peers(transport);
        if (transport->choked)
            return moved;
    }
    moved |= transport_progress(transport);
    if (UNLIKELY(!list_is_empty(&transport->busy)))
        moved |= attend_to_peers(transport);
    return moved;
}

/* UCX's tcp keeps its descriptor ready for as long as a peer has yet to answer a connection. */
static bool awaits_tcp_connection(const struct transport *transport)
{
    for (const struct link *link = transport->busy.next; link != &transport->busy;
         link = link->next) {
        const struct channel *channel =
            &CONTAINER_OF(link, struct peer, in_busy)->channels[WIRE_UP];
        if (channel->waiting && lane_is_tcp(channel->lane))
            return true;
    }
    return false;
}

static struct btl_sleep transport_arm(struct btl *btl)
{
    struct transport *transport = (struct transport *)btl;
    if (transport->choked || awaits_tcp_connection(transport))
        return (struct btl_sleep){-1, MILLISECOND};
    struct btl_sleep sleep = {transport->descriptor, lanes_arm(transport)};
    if ((transport->starved || !list_is_empty(&transport->busy)) && sleep.nanoseconds > MILLISECOND)
        sleep.nanoseconds = MILLISECOND;
    transport->starved = false;
    return sleep;
}

static void transport_watch(struct btl_endpoint *endpoint)
{
    struct peer *peer = (struct peer *)endpoint;
    peer->watched = true;
    peer_mark_busy(peer);
}

/* An adapter is stopped by the end of the keys. Over tcp, the peer must be the first that the next
 * poll attends to, since attending to another may run UCX. */
static void transport_abandon(struct btl_endpoint *endpoint)
{
    struct peer *peer = (struct peer *)endpoint;
    peer_dismiss(peer);
    if (peer->busy) {
        list_remove(&peer->in_busy);
        list_append(peer->transport->busy.next, &peer->in_busy);
    }
    memory_keep_nothing(peer->transport);
}

static bool take_leave(struct transport *transport, bool watches)
{
    bool done = true;
    for (struct link *link = transport->all_peers.next; link != &transport->all_peers;
         link = link->next) {
        struct peer *peer = CONTAINER_OF(link, struct peer, in_all);
        if (peer_take_leave(peer))
            continue;
        done = false;
        if (watches)
            transport_watch(&peer->endpoint);
    }
    return done;
}

/* What UCX has yet to send ends with this process, so a stopped peer is waited for. */
static bool is_out_of_time(struct transport *transport, uint64_t began, uint64_t now)
{
    struct btl_host *host = transport->btl.host;
    bool may_be_stopped = false;
    if (now - began < host->timeout / 4)
        return false;
    for (struct link *link = transport->all_peers.next; link != &transport->all_peers;
         link = link->next) {
        struct peer *peer = CONTAINER_OF(link, struct peer, in_all);
        if (peer->stage < STAGE_FAILED && !peer_take_leave(peer))
            may_be_stopped |= !host->rules_out_stop(host, peer->rank, began);
    }
    return now - began >= host->timeout && !may_be_stopped;
}

static void flush(struct transport *transport)
{
    uint64_t began = clock_nanoseconds(), now = began, next_watch = now + SECOND;
    while (!take_leave(transport, now >= next_watch) && !is_out_of_time(transport, began, now)) {
        if (now >= next_watch)
            next_watch = now + SECOND;
        if (!transport_poll(&transport->btl)) {
            struct btl_sleep sleep = transport_arm(&transport->btl);
            poll(&(struct pollfd){sleep.descriptor, POLLIN, 0}, 1, sleep.nanoseconds > 0);
        }
        now = clock_nanoseconds();
    }
}

static void transport_close(struct btl *btl)
{
    struct transport *transport = (struct transport *)btl;
    transport->closing = true;
    flush(transport);
    descriptors_disown();
    while (!list_is_empty(&transport->all_peers))
        peer_free(CONTAINER_OF(transport->all_peers.next, struct peer, in_all));
    lanes_close_interfaces(transport);
    memory_free_orphans(transport);
    if (transport->cache)
        rcache_close(transport->cache);
    lanes_close_domains(transport);
    free(transport->peers);
    free(transport);
}

static const struct btl_ops ops = {.start = transport_start,
                                   .connect = transport_connect,
                                   .poll = transport_poll,
                                   .arm = transport_arm,
                                   .close = transport_close,
                                   .watch = transport_watch,
                                   .abandon = transport_abandon,
                                   .register_memory = memory_register,
                                   .deregister_memory = memory_deregister,
                                   .get = memory_get,
                                   .put = memory_put};

static enum tern_status set_up(struct btl *btl)
{
    struct transport *transport = (struct transport *)btl;
    enum tern_status status = lanes_open(transport);
    if (status != TERN_OK)
        return status;
    const struct lane *lane = transport->lane_for[MESSAGES];
    const uct_iface_attr_t *attr = &lane->attr;
    btl->cost = (struct btl_cost){.latency = attr->latency.c * 1e6,
                                  .overhead = attr->overhead * 1e6,
                                  .bandwidth = lane_bandwidth(lane) / 1e6 + 1};
    btl->eager_limit = transport->settings.eager_limit;
    btl->max_packet = size_min(attr->cap.am.max_bcopy - HEADER_BYTES, PACKET_MAX);
    btl->min_fragment = btl->max_packet - HEADROOM;
    status = memory_open(transport);
    return status == TERN_OK ? address_publish(transport) : status;
}

static enum tern_status transport_open(struct btl_host *host, struct btl **btl)
{
    struct transport *transport = calloc(1, sizeof *transport);
    struct peer **peers = calloc(host->exchange->size, sizeof(struct peer *));
    if (!transport || !peers) {
        free(transport);
        free(peers);
        host->describe("out of memory");
        return TERN_NO_MEMORY;
    }
    transport->ops = ops;
    transport->btl.ops = &transport->ops;
    transport->btl.host = host;
    transport->peers = peers;
    transport->size = host->exchange->size;
    transport->descriptor = transport->epoll = -1;
    list_init(&transport->busy);
    list_init(&transport->domains);
    list_init(&transport->all_peers);
    list_init(&transport->orphans);

    enum tern_status status = host->read_params(&param_table, &transport->settings);
    struct descriptors before = descriptors_list();
    if (status == TERN_OK)
        status = library_run(&transport->btl, transport->settings.library_dir, set_up);
    bool has_sockets = status == TERN_OK && lane_is_tcp(transport->lane_for[MESSAGES]);
    descriptors_claim(before, has_sockets ? (size_t)TCP_SOCKETS_PER_PEER * transport->size : 0);
    if (status != TERN_OK) {
        transport_close(&transport->btl);
        return status;
    }
    if (lane_is_hardware(transport->lane_for[MESSAGES])) {
        host->wants_witness = true;
        descriptors_withhold("/dev/infiniband/uverbs");
    }
    *btl = &transport->btl;
    return TERN_OK;
}

EXPORTED const struct btl_component tern_btl_component = {BTL_INTERFACE_VERSION, BTL_NETWORK, "uct",
                                                          &param_table, transport_open};
