/* Opening, stopping and closing UCT's endpoints, and what an error on one means. */
#include "btl/uct/transport.h"
#include "opal/sys/clock.h"

#include <search.h>

static int by_endpoint(const void *one, const void *other)
{
    uintptr_t a = (uintptr_t)((const struct channel *)one)->ep;
    uintptr_t b = (uintptr_t)((const struct channel *)other)->ep;
    return (a > b) - (a < b);
}

/* Both ends must get the same. A sum of the ranks would put all pairs at one distance on one path.
 */
static unsigned first_path(const struct peer *peer)
{
    uint64_t own = peer->transport->btl.host->exchange->rank, other = peer->base.process;
    uint64_t pair = own < other ? own << 20 ^ other : other << 20 ^ own;
    return (unsigned)(pair * UINT64_C(0x9e3779b97f4a7c15) >> 40);
}

ucs_status_t channel_open(struct channel *channel, struct peer *peer, enum role role,
                          const struct address *address, unsigned path)
{
    struct transport *transport = peer->transport;
    const struct lane *lane = transport->lane_for[role];
    uct_ep_params_t params = {.field_mask = UCT_EP_PARAM_FIELD_IFACE, .iface = lane->iface};
    if (address) {
        params.field_mask |= UCT_EP_PARAM_FIELD_DEV_ADDR | UCT_EP_PARAM_FIELD_IFACE_ADDR;
        params.dev_addr = address->lanes[role].device;
        params.iface_addr = address->lanes[role].iface;
    }
    if (role != WIRE_UP && lane_paths(lane) > 1) {
        params.field_mask |= UCT_EP_PARAM_FIELD_PATH_INDEX;
        params.path_index = (first_path(peer) + path) % lane_paths(lane);
    }
    uct_ep_h ep;
    ucs_status_t status = ucx.uct_ep_create(&params, &ep);
    if (status != UCS_OK)
        return status;
    *channel = (struct channel){.ep = ep,
                                .lane = lane,
                                .peer = peer,
                                .role = role,
                                .max_short = transport_max_short(transport, lane),
                                .shares_memory = lane_shares_memory(lane)};
    if (tsearch(channel, &transport->channels, by_endpoint))
        return UCS_OK;
    channel_close(channel);
    return UCS_ERR_NO_MEMORY;
}

static void forget_request(uct_pending_req_t *request, void *argument)
{
    (void)request, (void)argument;
}

static void stop_waiting(struct channel *channel)
{
    uct_ep_pending_purge(channel->ep, forget_request, NULL);
    channel->waiting = false;
}

void channel_close(struct channel *channel)
{
    if (!channel->ep)
        return;
    if (channel->waiting)
        stop_waiting(channel);
    tdelete(channel, &channel->peer->transport->channels, by_endpoint);
    ucx.uct_ep_destroy(channel->ep);
    *channel = (struct channel){0};
}

static bool flushes(const struct channel *channel, unsigned flags)
{
    ucs_status_t status = uct_ep_flush(channel->ep, flags, NULL);
    return status != UCS_INPROGRESS && status != UCS_ERR_NO_RESOURCE;
}

bool channel_is_flushed(const struct channel *channel)
{
    return !channel->ep || channel->shares_memory || (!channel->waiting && flushes(channel, 0));
}

bool channel_cancel(struct channel *channel)
{
    if (!channel->ep)
        return true;
    stop_waiting(channel);
    channel->broken = true;
    if (flushes(channel, UCT_FLUSH_FLAG_CANCEL))
        channel_close(channel);
    return !channel->ep;
}

/* Any other result makes UCX abort the process. */
ucs_status_t channel_on_error(void *transport, uct_ep_h ep, ucs_status_t status)
{
    struct channel *const *found =
        tfind(&(struct channel){.ep = ep}, &((struct transport *)transport)->channels, by_endpoint);
    if (!found)
        return UCS_OK;
    struct channel *channel = *found;
    struct peer *peer = channel->peer;
    channel->broken = true;
    if (status == UCS_ERR_ENDPOINT_TIMEOUT)
        peer->transport->last_timeout = clock_nanoseconds();
    if (channel->role == MEMORY && channel->shares_memory) /* CMA is often denied */
        peer->endpoint.can_get = peer->endpoint.can_put = false;
    else if (channel->role == MEMORY && status != UCS_ERR_ENDPOINT_TIMEOUT) /* a key has ended */
        btl_peer_mark_busy(&peer->base);
    else
        peer_fail_unreached(peer, "it has ended, or the link to it is down", status);
    return UCS_OK;
}
