/* A peer's life: connecting, being watched, and the three ways to end: failure, dismissal, and
 * goodbye.
 *
 * Where endpoints connect only to each other, each side sends an OFFER, connects when it has the
 * other's, and then sends READY. Packets wait for the peer's READY: hardware would give up on an
 * endpoint whose owner is outside MPI and has yet to connect it. */
#include "btl/uct/transport.h"
#include "opal/sys/clock.h"

#include <stdarg.h>
#include <stdlib.h>

enum {
    LAST_POLLS = 64, /* for what a failed peer sent before */
    LOOKOUT_CONNECTING = 100 * MILLISECOND,
};

/* ---- Connecting ---- */

enum tern_status peer_add(struct transport *transport, uint32_t rank)
{
    uint32_t own_rank = transport->btl.host->exchange->rank;
    struct address address;
    if (rank == own_rank || !address_find(transport, rank, &address))
        return TERN_UNREACHABLE;
    struct peer *peer = malloc(sizeof *peer);
    if (!peer)
        return TERN_NO_MEMORY;
    *peer = (struct peer){
        .endpoint = {.reserve = send_reserve, .commit = send_commit, .btl = &transport->btl},
        .transport = transport,
        .rank = rank,
        .mask = address.secret ^ (uint64_t)own_rank << 32};
    if (address.lanes[MEMORY].device) {
        const struct lane *lane = transport->lane_for[MEMORY];
        peer->memory = &peer->channels[lane == transport->lane_for[MESSAGES] ? MESSAGES : MEMORY];
        peer->endpoint.can_get = lane_has(lane, UCT_IFACE_FLAG_GET_ZCOPY);
        peer->endpoint.can_put = lane_has(lane, UCT_IFACE_FLAG_PUT_ZCOPY);
    }
    list_init(&peer->outbox);
    list_init(&peer->held);
    list_init(&peer->accesses);
    list_append(&transport->all_peers, &peer->in_all);
    peer_mark_busy(peer);
    transport->peers[rank] = peer;
    return TERN_OK;
}

static bool check(struct peer *peer, ucs_status_t status)
{
    if (status != UCS_OK)
        peer_fail(peer, "UCX cannot connect to it: %s", ucx.ucs_status_string(status));
    return status == UCS_OK;
}

static bool find_address(struct peer *peer, struct address *address)
{
    return check(peer,
                 address_find(peer->transport, peer->rank, address) ? UCS_OK : UCS_ERR_UNREACHABLE);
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
                                             address.lanes[MESSAGES].device, offer)) &&
        peer->stage == STAGE_OFFERED) {
        peer->stage = STAGE_JOINED;
        send_control(peer, &peer->channels[WIRE_UP], KIND_READY, "", 0);
    }
}

void peer_on_control(struct peer *peer, const struct parcel *parcel)
{
    if (parcel->kind == KIND_GOODBYE) {
        peer_dismiss(peer);
        peer->departed = true;
        peer->watched = false; /* its last packets may have ended the wait */
    } else if (parcel->kind == KIND_OFFER && peer->stage == STAGE_OFFERED &&
               parcel->bytes == ENDPOINT_ADDRESS_MAX) {
        join(peer, (const void *)parcel->data);
    } else if (parcel->kind == KIND_READY && peer->stage == STAGE_JOINED) {
        peer->stage = STAGE_OPEN;
    } else {
        peer_fail(peer, "it broke the rules of connecting");
    }
}

/* The channel that works without the peer's help. */
static struct channel *control_channel(struct peer *peer)
{
    return &peer->channels[peer->transport->connects_to_ep ? WIRE_UP : MESSAGES];
}

/* ---- Watching ---- */

/* A channel that waits for credit may have nothing in flight to fail, so it is checked too. Newer
 * releases have no check for dc. A put of no bytes, which needs no key, is what the check was; and
 * dc itself keeps asking for the credit that it waits for. */
static ucs_status_t knock(const struct channel *channel)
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

/* In the place of ud's own timeout. Its window soon closes on a peer that acknowledges nothing. */
static void time_silence(struct peer *peer, const struct channel *channel)
{
    struct btl_host *host = peer->transport->btl.host;
    uint64_t now = clock_nanoseconds();
    uint32_t packets = peer->next_in + peer->next_out;
    if (!peer->silent_since || packets != peer->packets_at_probe || is_flushed(channel))
        peer->silent_since = now;
    peer->packets_at_probe = packets;
    if (now - peer->silent_since >= host->timeout / 4 &&
        host->rules_out_stop(host, peer->rank, peer->silent_since) &&
        now - peer->silent_since >= host->timeout / 2)
        peer_fail(peer, "it does not answer over ud (see parameter btl_base_timeout)");
}

/* Every way is answered by the peer's kernel, adapter or UCX's thread, even outside MPI. */
static void probe(struct peer *peer)
{
    const struct lane *lookout = peer->transport->lane_for[LOOKOUT];
    struct address address;
    if (!lookout) {
        const struct channel *channel =
            peer->stage == STAGE_OPEN ? &peer->channels[MESSAGES] : control_channel(peer);
        if (lane_is_ud(channel->lane))
            time_silence(peer, channel);
        ucs_status_t status = knock(channel);
        if (UCS_STATUS_IS_ERR(status) && status != UCS_ERR_NO_RESOURCE)
            peer_fail(peer, "it does not answer: %s", ucx.ucs_status_string(status));
    } else if (peer->channels[LOOKOUT].ep) {
        uct_iface_progress(lookout->iface);
    } else if (find_address(peer, &address) && check(peer, open_channel(peer, LOOKOUT, &address))) {
        peer->deadline = clock_nanoseconds() + LOOKOUT_CONNECTING;
    }
}

/* The lookout must have said all that it has to say before the link goes, or it is not idle. */
static void settle_lookout(struct peer *peer)
{
    uct_iface_progress(peer->channels[LOOKOUT].lane->iface);
    if (clock_nanoseconds() < peer->deadline)
        peer_mark_busy(peer);
    else
        peer->deadline = 0;
}

/* ---- Ending ---- */

void peer_fail(struct peer *peer, const char *format, ...)
{
    if (peer->stage >= STAGE_FAILED)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(peer->failure, sizeof peer->failure, format, arguments);
    va_end(arguments);
    peer->stage = STAGE_FAILED;
    peer_mark_busy(peer);
}

void peer_dismiss(struct peer *peer)
{
    peer_fail(peer, "dismissed");
    *peer->failure = '\0';
    peer->dismissed = true;
}

/* Any other result makes UCX abort the process. */
ucs_status_t peer_on_error(void *transport, uct_ep_h ep, ucs_status_t status)
{
    struct link *peers = &((struct transport *)transport)->all_peers;
    for (struct link *link = peers->next; link != peers; link = link->next) {
        struct peer *peer = CONTAINER_OF(link, struct peer, in_all);
        for (enum role role = MESSAGES; role < ROLES; role++) {
            if (peer->channels[role].ep != ep)
                continue;
            peer->channels[role].broken = true;
            /* A channel for memory alone may just be denied, as CMA often is. */
            if (role == MEMORY)
                peer->endpoint.can_get = peer->endpoint.can_put = false;
            else
                peer_fail(peer, "it has ended, or the link to it is down (UCX: %s)",
                          ucx.ucs_status_string(status));
        }
    }
    return UCS_OK;
}

static void begin_ending(struct peer *peer)
{
    struct transport *transport = peer->transport;
    for (size_t i = 0; !peer->dismissed && i < LAST_POLLS && transport_progress(transport); i++)
        continue;
    receive_held(peer);
    parcels_free(&peer->held);
    parcels_free(&peer->outbox);
    peer->held_count = 0;
    peer->stage = STAGE_ENDING;
    peer->deadline = clock_nanoseconds() + transport->btl.host->timeout / 4;
    if (!peer->departed)
        memory_keep_nothing(transport);
    /* A closing peer needs an answer only if it is to be cut off. It may be gone, and dc would
     * retry for seconds, holding up the other peers meanwhile. */
    struct channel *channel = control_channel(peer);
    bool listens = !peer->departed || transport->connects_to_ep;
    if (channel->ep && !channel->broken && listens)
        send_control(peer, channel, KIND_DISMISSAL, "", 0);
}

/* Only an endpoint that is connected to another can be cut off; the rest stay until close. */
static void go_on_ending(struct peer *peer)
{
    bool cuts_off = peer->transport->connects_to_ep;
    struct channel *channel = &peer->channels[MESSAGES];
    if (cuts_off && !peer->cancelled && !list_is_empty(&peer->accesses)) {
        uct_ep_pending_purge(channel->ep, forget_request, NULL);
        channel->waiting = false;
        peer->cancelled =
            uct_ep_flush(channel->ep, UCT_FLUSH_FLAG_CANCEL, NULL) != UCS_ERR_NO_RESOURCE;
        memory_attend(peer);
    }
    if (!list_is_empty(&peer->accesses) && clock_nanoseconds() < peer->deadline) {
        peer_mark_busy(peer);
        return;
    }
    if (cuts_off)
        close_channel(channel);
    memory_give_up(peer);
    peer->stage = STAGE_ENDED;
}

static bool report_loss(struct peer *peer)
{
    struct btl_host *host = peer->transport->btl.host;
    bool is_news = peer->departed ? peer->watched : *peer->failure != '\0';
    if (!is_news || peer->reported || peer->transport->closing)
        return false;
    peer->reported = true;
    host->lost(host, peer->rank, peer->departed ? NULL : peer->failure);
    return true;
}

bool peer_attend(struct peer *peer)
{
    enum stage before = peer->stage;
    peer_open_channels(peer);
    bool moved = receive_held(peer);
    if (peer->stage < STAGE_FAILED && peer->watched) {
        peer->watched = false;
        peer->transport->may_have_new_sockets = true;
        probe(peer);
    }
    if (peer->stage < STAGE_FAILED && peer->deadline)
        settle_lookout(peer);
    if (peer->stage == STAGE_FAILED)
        begin_ending(peer);
    moved |= send_outbox(peer);
    moved |= memory_attend(peer);
    if (peer->stage == STAGE_ENDING)
        go_on_ending(peer);
    if (peer->stage == STAGE_ENDED) {
        moved |= report_loss(peer);
        /* A peer that is merely outside MPI must still learn of its dismissal. */
        if (control_channel(peer)->broken)
            parcels_free(&peer->outbox);
    }
    if (!list_is_empty(&peer->outbox))
        peer_mark_busy(peer);
    peer->transport->may_have_new_sockets |= peer->stage != before;
    return moved || peer->stage != before;
}

bool peer_take_leave(struct peer *peer)
{
    if (peer->stage == STAGE_NEW || peer->stage >= STAGE_FAILED)
        return peer->stage == STAGE_ENDED;
    bool open = peer->stage == STAGE_OPEN;
    if (!peer->said_goodbye)
        send_control(peer, open ? &peer->channels[MESSAGES] : control_channel(peer), KIND_GOODBYE,
                     "", 0);
    peer->said_goodbye = true;
    return list_is_empty(&peer->outbox) && list_is_empty(&peer->accesses) &&
           is_flushed(&peer->channels[WIRE_UP]) && (!open || is_flushed(&peer->channels[MESSAGES]));
}

void peer_free(struct peer *peer)
{
    for (enum role role = MESSAGES; role < ROLES; role++)
        close_channel(&peer->channels[role]);
    memory_give_up(peer);
    parcels_free(&peer->outbox);
    parcels_free(&peer->held);
    list_remove(&peer->in_all);
    if (peer->busy)
        list_remove(&peer->in_busy);
    free(peer);
}
