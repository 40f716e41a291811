/* The UCT transport as a module: parameters, opening, polling and closing. */
#include "btl/uct/transport.h"

#include "btl/base/descriptors.h"
#include "btl/uct/memlock.h"
#include "opal/sys/clock.h"

#include <stdlib.h>

enum { HEADROOM = 64 }; /* for the engine's header, beside a fragment */
enum { TCP_SOCKETS_PER_PEER = 4 };

#define AT(member) offsetof(struct settings, member)
static const struct param params[] = {
    {"btl_uct_transports", PARAM_TEXT, AT(filter.transports), DEFAULT_TRANSPORTS,
     .help = "The UCX transports that may be used, in order of preference. A name such as rc "
             "stands for rc_mlx5 and rc_verbs. UCX_TLS narrows the default list. UCX's tcp lets "
             "anyone who can connect write to a rank's memory."},
    {"btl_uct_memory_domains", PARAM_TEXT, AT(filter.domains), "",
     .help = "The UCX memory domains that may be used, such as mlx5_0. Empty means all."},
    {"btl_uct_devices", PARAM_TEXT, AT(filter.devices), "",
     .help = "The network devices that may be used, such as mlx5_0:1 or eth1. A leading ^ "
             "excludes them. Empty means those of UCX_NET_DEVICES. Unless devices are named, tcp "
             "uses only lo within one host, and never lo between hosts."},
    {"btl_uct_eager_limit", PARAM_SIZE, AT(eager_limit), "16k", .max = 1 << 30,
     .help = "The longest message that is sent before its receive is known."},
    {"btl_uct_rcache_max_regions", PARAM_SIZE, AT(cache.regions), "1024", .max = 1 << 20,
     .help = "How many registrations are kept for reuse. 0 keeps none."},
    {"btl_uct_rcache_max_bytes", PARAM_SIZE, AT(cache.bytes), "1g", .max = SIZE_MAX / 2,
     .help = "The most memory that cached registrations may cover."},
    {"btl_uct_fork_safe", PARAM_BOOL, AT(fork_safe), "true",
     .help = "Before Linux 5.13, copy long messages so that a forked child can read every buffer. "
             "If false they are registered, and a child that touches their pages crashes."},
    {"btl_uct_library_dir", PARAM_TEXT, AT(library_dir), "",
     .help = "The directory of UCX's libraries. Empty means the one that configure found."},
    {"btl_uct_force_registration", PARAM_BOOL, AT(force_registration), "false",
     .help = "For tests: register memory and packets, check keys and confirm puts, as on RDMA "
             "hardware."},
    {"btl_uct_force_single_copy", PARAM_BOOL, AT(force_single_copy), "false",
     .help = "For tests: get and put by cma, if it is listed, although a lost peer's transfers "
             "then cannot be stopped."},
    {"btl_uct_force_connect_to_ep", PARAM_BOOL, AT(force_connect_to_ep), "false",
     .help = "For tests: connect endpoint to endpoint by way of a second transport, as rc does."},
};
static const struct param_table param_table = {params, LENGTH_OF(params)};

static enum tern_status transport_start(struct btl *btl, btl_address_of *address_of)
{
    ((struct transport *)btl)->address_of = address_of;
    return TERN_OK;
}

/* A peer is also added when its first packet comes, so peer_add looks the address up itself. */
static enum tern_status transport_connect(struct btl *btl, uint32_t process, const void *address,
                                          size_t bytes, struct btl_endpoint **endpoint)
{
    (void)address, (void)bytes;
    struct transport *transport = (struct transport *)btl;
    if (!btl_peers_include(&transport->peers, process))
        return TERN_UNREACHABLE;
    enum tern_status status =
        transport->peers.by_process[process] ? TERN_OK : peer_add(transport, process);
    if (status != TERN_OK)
        return status == TERN_NO_MEMORY ? btl_fail(btl->host, status, "out of memory") : status;
    struct peer *peer = transport->peers.by_process[process];
    if (!transport->in_ucx)
        peer_connect(peer);
    *endpoint = &peer->endpoint;
    return TERN_OK;
}

/* Visits each peer once. One that still has work marks itself busy again. */
static NOINLINE bool progress_busy_peers(struct transport *transport)
{
    bool moved = false;
    transport->holds_too_much = false;
    for (const struct link *last = transport->peers.busy.previous, *link = NULL; link != last;) {
        link = transport->peers.busy.next;
        struct peer *peer = CONTAINER_OF(link, struct peer, base.in_busy);
        list_leave(&peer->base.in_busy);
        moved |= peer_progress(peer);
    }
    if (transport->has_ended_keys)
        regions_renew_device_keys(transport);
    if (transport->may_have_new_sockets)
        descriptors_sweep();
    transport->may_have_new_sockets = false;
    return moved;
}

/* Busy peers also come first, so that one that was abandoned is disconnected before UCX runs. */
static bool transport_poll(struct btl *btl)
{
    struct transport *transport = (struct transport *)btl;
    bool moved = false;
    if (UNLIKELY(!list_is_empty(&transport->peers.busy))) {
        moved = progress_busy_peers(transport);
        if (transport->holds_too_much)
            return moved;
    }
    moved |= transport_progress(transport);
    if (UNLIKELY(!list_is_empty(&transport->peers.busy)))
        moved |= progress_busy_peers(transport);
    if (moved) {
        transport->idle_naps = 0;
        atomic_store_explicit(&complaints_has_moved, true, memory_order_relaxed);
    }
    return moved;
}

/* UCX's tcp keeps its descriptor ready for as long as a peer has yet to answer a connection. */
static bool awaits_tcp_connection(const struct transport *transport)
{
    LIST_EACH (const struct peer, peer, &transport->peers.busy, base.in_busy)
        if (peer->channels[WIRE_UP].waiting && lane_is_tcp(peer->channels[WIRE_UP].lane))
            return true;
    return false;
}

static struct btl_sleep transport_arm(struct btl *btl)
{
    struct transport *transport = (struct transport *)btl;
    if (transport->holds_too_much || awaits_tcp_connection(transport))
        return (struct btl_sleep){-1, btl_next_nap(btl->host, &transport->idle_naps)};
    struct btl_sleep sleep = {transport->descriptor, sleep_arm(transport)};
    bool retries = transport->found_no_room || !list_is_empty(&transport->peers.busy);
    if (sleep.nanoseconds && (retries || sleep.nanoseconds != UINT64_MAX))
        sleep.nanoseconds = btl_next_nap(btl->host, &transport->idle_naps);
    transport->found_no_room = false;
    return sleep;
}

/* UCX's tcp writes to memory whenever UCX runs, so a peer that cannot be cut off at once must be
 * the first that poll visits. */
static void transport_abandon(struct btl_endpoint *endpoint)
{
    struct peer *peer = peer_of(endpoint);
    peer_reset(peer);
    if (!peer->transport->in_ucx)
        peer_cut_off(peer);
    list_leave(&peer->base.in_busy);
    list_append(peer->transport->peers.busy.next, &peer->base.in_busy);
    rcache_end_keys(peer->transport->cache);
}

static void transport_close(struct btl *btl)
{
    struct transport *transport = (struct transport *)btl;
    /* Peers that have said goodbye already are gone, and must not be sent one. */
    transport->peers.closing = true;
    size_t polls = transport->address_of ? LAST_POLLS + transport->size : 0;
    while (polls > 0 && transport_poll(btl))
        polls--;
    btl_peers_close(&transport->peers, btl, peer_say_goodbye);
    descriptors_disown();
    btl_peers_destroy(&transport->peers, peer_release);
    lanes_close_interfaces(transport);
    access_free_orphans(transport);
    buffers_close(transport);
    rcache_close(transport->cache);
    lanes_close_domains(transport);
    if (transport->is_hushing)
        complaints_resume(btl->host);
    filter_free(&transport->settings.filter);
    free(transport);
}

static const struct btl_ops ops = {.start = transport_start,
                                   .connect = transport_connect,
                                   .poll = transport_poll,
                                   .arm = transport_arm,
                                   .close = transport_close,
                                   .watch = liveness_watch,
                                   .abandon = transport_abandon,
                                   .register_memory = regions_register,
                                   .deregister_memory = regions_deregister,
                                   .get = access_get,
                                   .put = access_put,
                                   .keep = send_keep,
                                   .release = send_release};

static enum tern_status set_up(struct btl *btl)
{
    struct transport *transport = (struct transport *)btl;
    enum tern_status status = library_load(btl->host, transport->settings.library_dir);
    transport->settings.names_devices = filter_names_devices(&transport->settings.filter);
    if (status != TERN_OK)
        return status;
    status = filter_complete(&transport->settings.filter, btl->host);
    complaints_hush(btl->host);
    transport->is_hushing = true;
    if (status != TERN_OK || (status = lanes_open(transport)) != TERN_OK)
        return status;
    const struct lane *lane = transport->lane_for[MESSAGES];
    const uct_iface_attr_t *attr = &lane->attr;
    btl->cost = (struct btl_cost){.latency = attr->latency.c * 1e6,
                                  .overhead = attr->overhead * 1e6,
                                  .bandwidth = lane_bandwidth(lane) / 1e6 + 1};
    btl->eager_limit = transport->settings.eager_limit;
    btl->max_packet = size_min(attr->cap.am.max_bcopy - HEADER_BYTES, PACKET_MAX);
    btl->min_fragment = btl->max_packet - HEADROOM;
    transport->short_packet = SIZE_MAX;
    if (lane_has(lane, UCT_IFACE_FLAG_AM_ZCOPY) &&
        attr->cap.am.max_zcopy >= HEADER_BYTES + btl->max_packet) {
        size_t max_short = size_max(transport_max_short(transport, lane), HEADER_BYTES);
        transport->short_packet = size_min(max_short - HEADER_BYTES, SHORT_PACKET_MAX);
        transport->buffers.may_add = transport->queue_length / 4;
    }
    status = access_open(transport);
    return status == TERN_OK ? address_publish(transport) : status;
}

static enum tern_status transport_open(struct btl_host *host, struct btl **btl)
{
    struct transport *transport = calloc(1, sizeof *transport);
    if (!transport || !btl_peers_init(&transport->peers, host, peer_on_failure)) {
        free(transport);
        return btl_fail(host, TERN_NO_MEMORY, "out of memory");
    }
    transport->ops = ops;
    transport->btl.ops = &transport->ops;
    transport->btl.host = host;
    transport->size = host->exchange->size;
    transport->descriptor = transport->epoll = transport->doorbell = -1;
    transport->queue_length = memlock_queue_length();
    list_init(&transport->domains);
    list_init(&transport->orphans);
    list_init(&transport->device_regions);
    list_init(&transport->buffers.chunks);

    enum tern_status status = host->read_params(&param_table, &transport->settings);
    struct descriptors before = descriptors_list();
    complaints_keep_first(&transport->complaint);
    if (status == TERN_OK)
        status = library_run(&transport->btl, transport->queue_length, set_up);
    complaints_keep_first(NULL);
    bool has_sockets = status == TERN_OK && lane_is_tcp(transport->lane_for[MESSAGES]);
    descriptors_claim(before, has_sockets ? (size_t)TCP_SOCKETS_PER_PEER * transport->size : 0);
    if (status != TERN_OK) {
        transport_close(&transport->btl);
        return status;
    }
    if (lane_is_hardware(transport->lane_for[MESSAGES])) {
        host->wants_witness = true;
        host->is_makeshift = lane_is_ud(transport->lane_for[MESSAGES]);
        descriptors_withhold("/dev/infiniband/uverbs");
    }
    *btl = &transport->btl;
    return TERN_OK;
}

EXPORTED const struct btl_component tern_btl_component = {BTL_INTERFACE_VERSION, BTL_NETWORK, "uct",
                                                          &param_table, transport_open};
