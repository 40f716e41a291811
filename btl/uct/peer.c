/* Connecting to a peer, and the three ways in which it ends: by a failure, by our reset, or by its
 * goodbye.
 *
 * Where endpoints connect only to each other, each side sends an OFFER, connects when it has the
 * other's, and then sends READY. Packets wait for the peer's READY: hardware would give up on an
 * endpoint whose owner is outside MPI and has yet to connect it. */
#include "btl/uct/transport.h"
#include "opal/sys/clock.h"

#include <stdlib.h>

/* ---- Connecting ---- */

enum tern_status peer_add(struct transport *transport, uint32_t rank)
{
    uint32_t own_rank = transport->btl.host->exchange->rank;
    struct address address;
    if (rank == own_rank || !address_find(transport, rank, &address))
        return TERN_UNREACHABLE;
    struct peer *peer = btl_peers_add(&transport->peers, rank, sizeof *peer);
    if (!peer)
        return TERN_NO_MEMORY;
    peer->endpoint = (struct btl_endpoint){send_reserve, send_commit, .btl = &transport->btl};
    peer->transport = transport;
    peer->mask = address.secret ^ (uint64_t)own_rank << 32;
    if (address.lanes[MEMORY].device) {
        const struct lane *lane = transport->lane_for[MEMORY];
        peer->endpoint.can_get = lane_has(lane, UCT_IFACE_FLAG_GET_ZCOPY);
        peer->endpoint.can_put = lane_has(lane, UCT_IFACE_FLAG_PUT_ZCOPY);
    }
    list_init(&peer->out.backlog);
    list_init(&peer->in.held);
    list_init(&peer->accesses);
    btl_peer_mark_busy(&peer->base);
    return TERN_OK;
}

static bool check(struct peer *peer, ucs_status_t status)
{
    if (status != UCS_OK)
        btl_peer_fail(&peer->base, "UCX cannot connect to it: %s", ucx.ucs_status_string(status));
    return !peer->base.has_failed;
}

static bool find_address(struct peer *peer, struct address *address)
{
    return check(peer, address_find(peer->transport, peer->base.process, address)
                           ? UCS_OK
                           : UCS_ERR_UNREACHABLE);
}

bool peer_open_channel(struct peer *peer, struct channel *channel, enum role role, unsigned path)
{
    struct address address;
    return find_address(peer, &address) &&
           check(peer, channel_open(channel, peer, role, &address, path));
}

void peer_connect(struct peer *peer)
{
    struct transport *transport = peer->transport;
    struct channel *messages = &peer->channels[MESSAGES], *wire_up = &peer->channels[WIRE_UP];
    struct address address;
    if (peer->stage != STAGE_NEW || !find_address(peer, &address))
        return;
    if (peer->endpoint.can_get && transport->lanes[MEMORY].iface &&
        channel_open(&peer->channels[MEMORY], peer, MEMORY, &address, 0) != UCS_OK)
        peer->endpoint.can_get = peer->endpoint.can_put = false;
    if (!transport->connects_to_ep) {
        if (check(peer, channel_open(messages, peer, MESSAGES, &address, 0)))
            peer->stage = STAGE_OPEN;
        return;
    }
    uint64_t offer[ENDPOINT_ADDRESS_MAX / sizeof(uint64_t)] = {0};
    if (check(peer, channel_open(wire_up, peer, WIRE_UP, &address, 0)) &&
        check(peer, channel_open(messages, peer, MESSAGES, NULL, 0)) &&
        check(peer, ucx.uct_ep_get_address(messages->ep, (void *)offer))) {
        peer->stage = STAGE_OFFERED;
        send_control(peer, wire_up, KIND_OFFER, offer, sizeof offer);
    }
}

static void join(struct peer *peer, const uct_ep_addr_t *offer)
{
    struct address address;
    if (find_address(peer, &address) &&
        check(peer, ucx.uct_ep_connect_to_ep(peer->channels[MESSAGES].ep,
                                             address.lanes[MESSAGES].device, offer))) {
        peer->stage = STAGE_JOINED;
        send_control(peer, &peer->channels[WIRE_UP], KIND_READY, "", 0);
    }
}

static void let_leave(struct peer *peer)
{
    peer_reset(peer);
    peer->base.has_left = true;
    peer->watched = false; /* its last packets may have ended the wait */
}

void peer_on_control(struct peer *peer, const struct packet *packet)
{
    if (packet->kind == KIND_GOODBYE) {
        let_leave(peer);
    } else if (packet->kind == KIND_OFFER && peer->stage == STAGE_OFFERED &&
               packet->bytes == ENDPOINT_ADDRESS_MAX) {
        join(peer, (const void *)packet->data);
    } else if (packet->kind == KIND_READY && peer->stage == STAGE_JOINED) {
        peer->stage = STAGE_OPEN;
    } else {
        btl_peer_fail(&peer->base, "it broke the rules of connecting");
    }
}

static bool is_on_dc(const struct peer *peer)
{
    return !peer->transport->connects_to_ep && lane_is_dc(peer->transport->lane_for[MESSAGES]);
}

/* On dc, an endpoint that has been cancelled sends nothing more, so an ending needs a new one. */
struct channel *peer_control_channel(struct peer *peer)
{
    bool is_apart =
        peer->transport->connects_to_ep || (is_on_dc(peer) && peer->stage >= STAGE_ENDING);
    return &peer->channels[is_apart ? WIRE_UP : MESSAGES];
}

/* ---- Ending ---- */

void peer_on_failure(struct btl_peer *base)
{
    ((struct peer *)base)->stage = STAGE_FAILED;
    btl_peer_mark_busy(base);
}

void peer_reset(struct peer *peer)
{
    btl_peer_fail(&peer->base, "it was reset");
    peer->was_reset = true;
}

void peer_fail_unreached(struct peer *peer, const char *reason, ucs_status_t status)
{
    peer->is_unreached |= is_on_dc(peer);
    btl_peer_fail(&peer->base, "%s (UCX: %s)", reason, ucx.ucs_status_string(status));
}

/* An endpoint that is connected to another is destroyed, which stops both directions. On dc nothing
 * keeps the peer out but the end of its keys: the engine ends those to host memory, but keeps a
 * GPU's registered. Cancelling frees the initiators, which would retry for seconds. The other
 * transports' endpoints stay until close. */
bool peer_cut_off(struct peer *peer)
{
    struct channel *messages = &peer->channels[MESSAGES];
    if (peer->transport->connects_to_ep) {
        if (!list_is_empty(&peer->accesses))
            channel_cancel(messages);
        channel_close(messages);
        return true;
    }
    if (!is_on_dc(peer))
        return list_is_empty(&peer->accesses);
    if (!peer->base.has_left && peer->out.next && !peer->has_no_keys)
        regions_end_device_keys(peer->transport);
    peer->has_no_keys = true;
    bool is_over = channel_cancel(messages);
    for (unsigned i = 0; i < peer->path_count; i++)
        is_over &= channel_cancel(&peer->paths[i]);
    return is_over;
}

/* A peer that said goodbye needs a RESET if its wait for our acknowledgement could otherwise go on:
 * if our endpoint is destroyed, or on ud, which acknowledges late. On dc, a send to one that is
 * gone holds an initiator through all retries. */
static void send_reset(struct peer *peer)
{
    const struct transport *transport = peer->transport;
    struct channel *channel = peer_control_channel(peer);
    struct address address;
    if (peer->is_unreached || (peer->base.has_left && !transport->connects_to_ep &&
                               !lane_is_ud(transport->lane_for[MESSAGES])))
        return;
    if (is_on_dc(peer) && address_find(peer->transport, peer->base.process, &address))
        channel_open(channel, peer, MESSAGES, &address, 0);
    if (channel->ep && !channel->broken)
        send_control(peer, channel, KIND_RESET, "", 0);
}

static void begin_ending(struct peer *peer)
{
    struct transport *transport = peer->transport;
    for (size_t i = 0; !peer->was_reset && i < LAST_POLLS && transport_progress(transport); i++)
        continue;
    receive_held(peer);
    packets_free(&peer->in.held);
    packets_free(&peer->out.backlog);
    sequence_forget(&peer->in);
    peer->stage = STAGE_ENDING;
    peer->deadline = clock_nanoseconds() + transport->btl.host->timeout / 4;
    if (!peer->base.has_left)
        rcache_end_keys(transport->cache);
    peer_cut_off(peer);
    send_reset(peer);
}

static void continue_ending(struct peer *peer)
{
    if (!peer_cut_off(peer) && clock_nanoseconds() < peer->deadline) {
        btl_peer_mark_busy(&peer->base);
        return;
    }
    access_progress(peer);
    access_orphan_all(peer);
    peer->stage = STAGE_ENDED;
}

bool peer_progress(struct peer *peer)
{
    enum stage before = peer->stage;
    peer_connect(peer);
    bool moved = receive_held(peer);
    liveness_progress(peer);
    if (peer->stage == STAGE_FAILED)
        begin_ending(peer);
    moved |= send_backlog(peer);
    moved |= access_progress(peer);
    if (peer->stage == STAGE_ENDING)
        continue_ending(peer);
    if (peer->stage == STAGE_ENDED) {
        /* A goodbye is news only to an operation that waits for the peer. */
        if (peer->base.has_left ? peer->watched : !peer->was_reset)
            moved |= btl_peer_report_loss(&peer->base);
        /* A peer that is merely outside MPI must still get its RESET. */
        if (peer_control_channel(peer)->broken)
            packets_free(&peer->out.backlog);
    }
    /* Over a dead link a RESET would wait for good, so it costs no polls until there is room. */
    bool is_dormant = peer->stage == STAGE_ENDED && peer_control_channel(peer)->waiting;
    if (!list_is_empty(&peer->out.backlog) && !is_dormant)
        btl_peer_mark_busy(&peer->base);
    peer->transport->may_have_new_sockets |= peer->stage != before;
    return moved || peer->stage != before;
}

/* On tcp only the peer's own ending will do, which follows from the goodbye. A flush there is a
 * put, and UCX aborts the process if both ends flush and one of them then closes. */
static bool has_delivered(const struct channel *channel)
{
    return !(channel->ep && lane_is_tcp(channel->lane)) && channel_is_flushed(channel);
}

/* A peer with which no packet was exchanged may well have closed without a word. It gets no
 * goodbye, or if it has had our OFFER, one that is waited for only until the first check. */
bool peer_say_goodbye(struct btl_peer *base, bool checks)
{
    struct peer *peer = (struct peer *)base;
    bool is_untouched = !peer->in.next && !peer->out.next;
    if (peer->stage < STAGE_FAILED && (is_untouched || (peer->stage < STAGE_OPEN && checks))) {
        peer->is_unreached = true;
        let_leave(peer);
    }
    if (peer->stage == STAGE_NEW || peer->stage >= STAGE_FAILED)
        return peer->stage == STAGE_ENDED;
    bool open = peer->stage == STAGE_OPEN;
    if (!peer->said_goodbye)
        send_control(peer, open ? &peer->channels[MESSAGES] : peer_control_channel(peer),
                     KIND_GOODBYE, "", 0);
    peer->said_goodbye = true;
    bool done = list_is_empty(&peer->out.backlog) && list_is_empty(&peer->accesses) &&
                has_delivered(&peer->channels[WIRE_UP]) &&
                (!open || has_delivered(&peer->channels[MESSAGES]));
    if (!done && checks)
        liveness_watch(&peer->endpoint);
    return done;
}

void peer_release(struct btl_peer *base)
{
    struct peer *peer = (struct peer *)base;
    for (enum role role = MESSAGES; role < ROLES; role++)
        channel_close(&peer->channels[role]);
    for (unsigned i = 0; i < peer->path_count; i++)
        channel_close(&peer->paths[i]);
    free(peer->paths);
    access_orphan_all(peer);
    packets_free(&peer->out.backlog);
    packets_free(&peer->in.held);
}
