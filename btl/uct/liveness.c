/* The liveness check. The peer's kernel, its adapter or UCX's thread answers, so the peer need not
 * be inside MPI. */
#include "btl/uct/transport.h"
#include "opal/sys/clock.h"

enum { KEEPALIVE_CONNECTING = 100 * MILLISECOND };

void liveness_watch(struct btl_endpoint *endpoint)
{
    peer_of(endpoint)->watched = true;
    btl_peer_mark_busy(&peer_of(endpoint)->base);
}

/* True if the peer has been stuck, with no packet either way, for half the timeout. */
static bool is_overdue(struct peer *peer, bool is_stuck)
{
    uint64_t now = clock_nanoseconds();
    uint32_t packets = peer->in.next + peer->out.next;
    if (!peer->silent_since || packets != peer->packets_at_check || !is_stuck)
        peer->silent_since = now;
    peer->packets_at_check = packets;
    return btl_peer_is_overdue(&peer->base, peer->silent_since, now - peer->silent_since,
                               peer->base.peers->host->timeout / 2);
}

static bool has_waited_behind_dead_peers(const struct peer *peer)
{
    return peer->transport->last_timeout > peer->silent_since;
}

/* UCX's own check is gone from newer releases, and in older ones takes one peer at a time. A put of
 * no bytes needs no key. But each dead peer holds an initiator through all its retries, so one that
 * has long waited behind them is lost too, even if its turn has just come. Waiting alone proves
 * nothing: a peer that does not poll grants no credit, and holds an initiator once it is full. */
static void check_on_dc(struct peer *peer, struct channel *channel)
{
    bool is_stuck = (channel->waiting && channel->owes_keepalive) ||
                    (has_waited_behind_dead_peers(peer) && !channel_is_flushed(channel));
    if (is_overdue(peer, is_stuck) && has_waited_behind_dead_peers(peer))
        peer_fail_unreached(peer, "nothing can be sent to it over dc", UCS_ERR_TIMED_OUT);
    else
        send_keepalive(channel);
}

/* ud's own timeout is off; its window soon closes on a peer that acknowledges nothing. A channel
 * that waits for credit may have nothing in flight to fail, so it is checked too. */
static void check_on_channel(struct peer *peer, struct channel *channel)
{
    const struct lane *lane = channel->lane;
    if (lane_is_dc(lane)) {
        check_on_dc(peer, channel);
    } else if (verbs_guard_has_tripped(lane->guard)) {
        btl_peer_fail(&peer->base, "this rank's link is down");
    } else if (lane_is_ud(lane) && is_overdue(peer, !channel_is_flushed(channel))) {
        btl_peer_fail(&peer->base, "it does not answer over ud (see parameter btl_base_timeout)");
    } else if (lane_has(lane, UCT_IFACE_FLAG_EP_CHECK)) {
        ucs_status_t status = ucx.uct_ep_check(channel->ep, 0, NULL);
        if (UCS_STATUS_IS_ERR(status) && status != UCS_ERR_NO_RESOURCE)
            btl_peer_fail(&peer->base, "it does not answer: %s", ucx.ucs_status_string(status));
    }
}

static void check(struct peer *peer)
{
    const struct lane *keepalive = peer->transport->lane_for[KEEPALIVE];
    if (!keepalive)
        check_on_channel(peer, peer->stage == STAGE_OPEN ? &peer->channels[MESSAGES]
                                                         : peer_control_channel(peer));
    else if (peer->channels[KEEPALIVE].ep)
        uct_iface_progress(keepalive->iface);
    else if (peer_open_channel(peer, &peer->channels[KEEPALIVE], KEEPALIVE, 0))
        peer->deadline = clock_nanoseconds() + KEEPALIVE_CONNECTING;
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

void liveness_progress(struct peer *peer)
{
    if (peer->stage < STAGE_FAILED && peer->watched) {
        peer->watched = false;
        peer->transport->may_have_new_sockets = true;
        check(peer);
    }
    if (peer->stage < STAGE_FAILED && peer->deadline)
        settle_keepalive(peer);
}
