/* Connecting to a peer, checking its liveness, and the three ways in which it ends: by a failure,
 * by our reset, or by its goodbye.
 *
 * Where endpoints connect only to each other, each side sends an OFFER, connects when it has the
 * other's, and then sends READY. Packets wait for the peer's READY: hardware would give up on an
 * endpoint whose owner is outside MPI and has yet to connect it. */
#include "btl/uct/transport.h"
#include "opal/sys/clock.h"

enum {
    LAST_POLLS = 64, /* to receive what a peer sent before it failed */
    KEEPALIVE_CONNECTING = 100 * MILLISECOND,
};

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
        peer->memory = &peer->channels[lane == transport->lane_for[MESSAGES] ? MESSAGES : MEMORY];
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

/* With no address, the endpoint is left to be connected to another. */
static ucs_status_t open_channel(struct peer *peer, enum role role, const struct address *address)
{
    const struct lane *lane = peer->transport->lane_for[role];
    uct_ep_params_t params = {.field_mask = UCT_EP_PARAM_FIELD_IFACE, .iface = lane->iface};
    if (address) {
        params.field_mask |= UCT_EP_PARAM_FIELD_DEV_ADDR | UCT_EP_PARAM_FIELD_IFACE_ADDR;
        params.dev_addr = address->lanes[role].device;
        params.iface_addr = address->lanes[role].iface;
    }
    uct_ep_h ep;
    ucs_status_t status = ucx.uct_ep_create(&params, &ep);
    if (status == UCS_OK)
        peer->channels[role] = (struct channel){
            .ep = ep,
            .lane = lane,
            .max_short = lane_has(lane, UCT_IFACE_FLAG_AM_SHORT) ? lane->attr.cap.am.max_short : 0,
            .shares_memory = lane_shares_memory(lane)};
    return status;
}

static void forget_request(uct_pending_req_t *request, void *argument)
{
    (void)request, (void)argument;
}

static void close_channel(struct channel *channel)
{
    if (channel->waiting)
        uct_ep_pending_purge(channel->ep, forget_request, NULL);
    if (channel->ep)
        ucx.uct_ep_destroy(channel->ep);
    *channel = (struct channel){0};
}

void peer_open_channels(struct peer *peer)
{
    struct address address;
    if (peer->stage != STAGE_NEW || !find_address(peer, &address))
        return;
    if (peer->memory == &peer->channels[MEMORY] && open_channel(peer, MEMORY, &address) != UCS_OK)
        peer->endpoint.can_get = peer->endpoint.can_put = false;
    if (!peer->transport->connects_to_ep) {
        if (check(peer, open_channel(peer, MESSAGES, &address)))
            peer->stage = STAGE_OPEN;
        return;
    }
    uint64_t offer[ENDPOINT_ADDRESS_MAX / sizeof(uint64_t)] = {0};
    if (check(peer, open_channel(peer, WIRE_UP, &address)) &&
        check(peer, open_channel(peer, MESSAGES, NULL)) &&
        check(peer, ucx.uct_ep_get_address(peer->channels[MESSAGES].ep, (void *)offer))) {
        peer->stage = STAGE_OFFERED;
        send_control(peer, &peer->channels[WIRE_UP], KIND_OFFER, offer, sizeof offer);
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

void peer_on_control(struct peer *peer, const struct packet *packet)
{
    if (packet->kind == KIND_GOODBYE) {
        peer_reset(peer);
        peer->base.has_left = true;
        peer->watched = false; /* its last packets may have ended the wait */
    } else if (packet->kind == KIND_OFFER && peer->stage == STAGE_OFFERED &&
               packet->bytes == ENDPOINT_ADDRESS_MAX) {
        join(peer, (const void *)packet->data);
    } else if (packet->kind == KIND_READY && peer->stage == STAGE_JOINED) {
        peer->stage = STAGE_OPEN;
    } else {
        btl_peer_fail(&peer->base, "it broke the rules of connecting");
    }
}

/* The channel that works without the peer's help. */
static struct channel *control_channel(struct peer *peer)
{
    return &peer->channels[peer->transport->connects_to_ep ? WIRE_UP : MESSAGES];
}

/* ---- Liveness ---- */

void peer_watch(struct btl_endpoint *endpoint)
{
    peer_of(endpoint)->watched = true;
    btl_peer_mark_busy(&peer_of(endpoint)->base);
}

/* A channel that waits for credit may have nothing in flight to fail, so it is checked too. Newer
 * releases of UCX have no check for dc, so this does what theirs did: a put of no bytes, which
 * needs no key. A dc channel that waits for credit needs none, as it keeps asking for the credit.
 */
static ucs_status_t send_keepalive(const struct channel *channel)
{
    if (lane_has(channel->lane, UCT_IFACE_FLAG_EP_CHECK))
        return ucx.uct_ep_check(channel->ep, 0, NULL);
    if (lane_is_hardware(channel->lane) && lane_has(channel->lane, UCT_IFACE_FLAG_PUT_SHORT) &&
        !channel->waiting)
        return uct_ep_put_short(channel->ep, "", 0, 0, 0);
    return UCS_OK;
}

static bool is_flushed(const struct channel *channel)
{
    if (!channel->ep || channel->shares_memory)
        return true;
    ucs_status_t status = channel->waiting ? UCS_INPROGRESS : uct_ep_flush(channel->ep, 0, NULL);
    return status != UCS_INPROGRESS && status != UCS_ERR_NO_RESOURCE;
}

/* Replaces ud's own timeout. Its window soon closes on a peer that acknowledges nothing. */
static void time_silence(struct peer *peer, const struct channel *channel)
{
    uint64_t now = clock_nanoseconds();
    uint32_t packets = peer->in.next + peer->out.next;
    if (!peer->silent_since || packets != peer->packets_at_check || is_flushed(channel))
        peer->silent_since = now;
    peer->packets_at_check = packets;
    if (btl_peer_is_overdue(&peer->base, peer->silent_since, now - peer->silent_since,
                            peer->base.peers->host->timeout / 2))
        btl_peer_fail(&peer->base, "it does not answer over ud (see parameter btl_base_timeout)");
}

/* The peer's kernel, adapter or UCX's thread answers these, even while it is outside MPI. */
static void check_liveness(struct peer *peer)
{
    const struct lane *keepalive = peer->transport->lane_for[KEEPALIVE];
    struct address address;
    if (!keepalive) {
        const struct channel *channel =
            peer->stage == STAGE_OPEN ? &peer->channels[MESSAGES] : control_channel(peer);
        if (lane_is_ud(channel->lane))
            time_silence(peer, channel);
        ucs_status_t status = send_keepalive(channel);
        if (UCS_STATUS_IS_ERR(status) && status != UCS_ERR_NO_RESOURCE)
            btl_peer_fail(&peer->base, "it does not answer: %s", ucx.ucs_status_string(status));
    } else if (peer->channels[KEEPALIVE].ep) {
        uct_iface_progress(keepalive->iface);
    } else if (find_address(peer, &address) &&
               check(peer, open_channel(peer, KEEPALIVE, &address))) {
        peer->deadline = clock_nanoseconds() + KEEPALIVE_CONNECTING;
    }
}

/* Lets the keepalive channel finish its handshake. The kernel probes it only once it is idle. */
static void settle_keepalive(struct peer *peer)
{
    uct_iface_progress(peer->channels[KEEPALIVE].lane->iface);
    if (clock_nanoseconds() < peer->deadline)
        btl_peer_mark_busy(&peer->base);
    else
        peer->deadline = 0;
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

/* Any other result makes UCX abort the process. */
ucs_status_t peer_on_error(void *transport, uct_ep_h ep, ucs_status_t status)
{
    LIST_EACH (struct peer, peer, &((struct transport *)transport)->peers.all, base.in_all)
        for (enum role role = MESSAGES; role < ROLES; role++) {
            if (peer->channels[role].ep != ep)
                continue;
            peer->channels[role].broken = true;
            /* A channel for memory alone may just be denied, as CMA often is. */
            if (role == MEMORY)
                peer->endpoint.can_get = peer->endpoint.can_put = false;
            else
                btl_peer_fail(&peer->base, "it has ended, or the link to it is down (UCX: %s)",
                              ucx.ucs_status_string(status));
        }
    return UCS_OK;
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
    /* A peer that said goodbye needs a RESET only if our endpoint is to be destroyed. It may be
     * gone, and dc would retry for seconds, holding up the other peers meanwhile. */
    struct channel *channel = control_channel(peer);
    bool listens = !peer->base.has_left || transport->connects_to_ep;
    if (channel->ep && !channel->broken && listens)
        send_control(peer, channel, KIND_RESET, "", 0);
}

/* Only an endpoint that is connected to another can be destroyed now; the rest stay until close. */
static void continue_ending(struct peer *peer)
{
    bool cuts_off = peer->transport->connects_to_ep;
    struct channel *channel = &peer->channels[MESSAGES];
    if (cuts_off && !peer->cancelled && !list_is_empty(&peer->accesses)) {
        uct_ep_pending_purge(channel->ep, forget_request, NULL);
        channel->waiting = false;
        peer->cancelled =
            uct_ep_flush(channel->ep, UCT_FLUSH_FLAG_CANCEL, NULL) != UCS_ERR_NO_RESOURCE;
        memory_progress(peer);
    }
    if (!list_is_empty(&peer->accesses) && clock_nanoseconds() < peer->deadline) {
        btl_peer_mark_busy(&peer->base);
        return;
    }
    if (cuts_off)
        close_channel(channel);
    memory_orphan_accesses(peer);
    peer->stage = STAGE_ENDED;
}

bool peer_progress(struct peer *peer)
{
    enum stage before = peer->stage;
    peer_open_channels(peer);
    bool moved = receive_held(peer);
    if (peer->stage < STAGE_FAILED && peer->watched) {
        peer->watched = false;
        peer->transport->may_have_new_sockets = true;
        check_liveness(peer);
    }
    if (peer->stage < STAGE_FAILED && peer->deadline)
        settle_keepalive(peer);
    if (peer->stage == STAGE_FAILED)
        begin_ending(peer);
    moved |= send_backlog(peer);
    moved |= memory_progress(peer);
    if (peer->stage == STAGE_ENDING)
        continue_ending(peer);
    if (peer->stage == STAGE_ENDED) {
        /* A goodbye is news only to an operation that waits for the peer. */
        if (peer->base.has_left ? peer->watched : !peer->was_reset)
            moved |= btl_peer_report_loss(&peer->base);
        /* A peer that is merely outside MPI must still get its RESET. */
        if (control_channel(peer)->broken)
            packets_free(&peer->out.backlog);
    }
    if (!list_is_empty(&peer->out.backlog))
        btl_peer_mark_busy(&peer->base);
    peer->transport->may_have_new_sockets |= peer->stage != before;
    return moved || peer->stage != before;
}

bool peer_say_goodbye(struct btl_peer *base, bool checks)
{
    struct peer *peer = (struct peer *)base;
    if (peer->stage == STAGE_NEW || peer->stage >= STAGE_FAILED)
        return peer->stage == STAGE_ENDED;
    bool open = peer->stage == STAGE_OPEN;
    if (!peer->said_goodbye)
        send_control(peer, open ? &peer->channels[MESSAGES] : control_channel(peer), KIND_GOODBYE,
                     "", 0);
    peer->said_goodbye = true;
    bool done = list_is_empty(&peer->out.backlog) && list_is_empty(&peer->accesses) &&
                is_flushed(&peer->channels[WIRE_UP]) &&
                (!open || is_flushed(&peer->channels[MESSAGES]));
    if (!done && checks)
        peer_watch(&peer->endpoint);
    return done;
}

void peer_release(struct btl_peer *base)
{
    struct peer *peer = (struct peer *)base;
    for (enum role role = MESSAGES; role < ROLES; role++)
        close_channel(&peer->channels[role]);
    memory_orphan_accesses(peer);
    packets_free(&peer->out.backlog);
    packets_free(&peer->in.held);
}
