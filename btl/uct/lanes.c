/* For each role, the first transport in the user's list that suits it. All are on one device. */
#include "btl/uct/transport.h"

#include "btl/uct/memlock.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

static void close_lane(struct lane *lane)
{
    if (lane->iface)
        ucx.uct_iface_close(lane->iface);
    *lane = (struct lane){0};
}

static bool open_lane(struct transport *transport, struct lane *lane)
{
    uct_iface_params_t params = {
        .field_mask = UCT_IFACE_PARAM_FIELD_OPEN_MODE | UCT_IFACE_PARAM_FIELD_DEVICE |
                      UCT_IFACE_PARAM_FIELD_STATS_ROOT | UCT_IFACE_PARAM_FIELD_RX_HEADROOM |
                      UCT_IFACE_PARAM_FIELD_CPU_MASK | UCT_IFACE_PARAM_FIELD_ERR_HANDLER |
                      UCT_IFACE_PARAM_FIELD_ERR_HANDLER_ARG |
                      UCT_IFACE_PARAM_FIELD_ERR_HANDLER_FLAGS,
        .open_mode = UCT_IFACE_OPEN_MODE_DEVICE,
        .mode.device = {lane->resource.tl_name, lane->resource.dev_name},
        .err_handler = channel_on_error,
        .err_handler_arg = transport,
        .async_event_cb = sleep_on_event,
        .async_event_arg = transport,
        .am_alignment = CACHE_LINE,
        .am_align_offset = CACHE_LINE - sizeof(uint64_t)};
    /* Left alone, UCX aligns its own header, of a byte or two. This way that header and the start
     * of the message still share a cache line. */
    if (lane_is_hardware(lane))
        params.field_mask |=
            UCT_IFACE_PARAM_FIELD_AM_ALIGNMENT | UCT_IFACE_PARAM_FIELD_AM_ALIGN_OFFSET;
    if (lane_is_ud(lane))
        params.field_mask |=
            UCT_IFACE_PARAM_FIELD_ASYNC_EVENT_CB | UCT_IFACE_PARAM_FIELD_ASYNC_EVENT_ARG;
    uct_md_h md = lane->domain->md;
    uct_iface_config_t *config;
    ucs_status_t status =
        ucx.uct_md_iface_config_read(md, lane->resource.tl_name, NULL, NULL, &config);
    if (status == UCS_OK) {
        status = ucx.uct_iface_open(md, transport->worker, &params, config, &lane->iface);
        ucx.uct_config_release(config);
    }
    if (status == UCS_OK)
        status = ucx.uct_iface_query(lane->iface, &lane->attr);
    if (status == UCS_OK && lane_has(lane, UCT_IFACE_FLAG_AM_BCOPY | UCT_IFACE_FLAG_CB_SYNC))
        for (enum kind kind = KIND_PACKET; status == UCS_OK && kind < KINDS; kind++)
            status = ucx.uct_iface_set_am_handler(lane->iface, kind, receive_handlers[kind],
                                                  transport, 0);
    if (status != UCS_OK)
        transport->btl.host->note(transport->btl.host, "uct cannot open %s on %s: %s",
                                  lane->resource.tl_name, lane->resource.dev_name,
                                  ucx.ucs_status_string(status));
    return status == UCS_OK;
}

bool lane_is_worth_opening(const struct transport *transport, const struct lane *lane,
                           enum role role)
{
    const struct btl_host *host = transport->btl.host;
    const struct filter *filter = &transport->settings.filter;
    const char *device = lane->resource.dev_name;
    bool one_host = host->exchange->local_count == host->exchange->size;
    if ((host->hardware_only && !lane_is_hardware(lane)) ||
        (*transport->device && strcmp(device, transport->device) != 0) ||
        (role != MESSAGES &&
         lane->resource.dev_type != transport->lanes[MESSAGES].resource.dev_type))
        return false;
    bool is_rc = strncmp(lane->resource.tl_name, "rc_", strlen("rc_")) == 0;
    if ((role == WIRE_UP && is_rc) || (role == MEMORY && !lane_shares_memory(lane)))
        return false;
    /* Nothing stops a copy that another process of the host has begun. */
    if (lane_shares_memory(lane))
        return one_host && (role == MEMORY ? transport->settings.force_single_copy
                                           : strcmp(lane->resource.tl_name, "cma") != 0);
    if (lane_is_tcp(lane) && !filter_names_devices(filter) &&
        one_host != (strcmp(device, "lo") == 0))
        return false;
    return lane->resource.dev_type == UCT_DEVICE_TYPE_NET && filter_allows_device(filter, device);
}

static bool suits_role(const struct transport *transport, const struct lane *lane, enum role role)
{
    bool to_iface = lane_has(lane, UCT_IFACE_FLAG_CONNECT_TO_IFACE);
    bool to_ep = lane_has(lane, UCT_IFACE_FLAG_CONNECT_TO_EP) &&
                 lane->attr.ep_addr_len <= ENDPOINT_ADDRESS_MAX;
    if (role == MEMORY)
        return to_iface && lane_has(lane, UCT_IFACE_FLAG_GET_ZCOPY);
    if (!lane_has(lane,
                  UCT_IFACE_FLAG_AM_BCOPY | UCT_IFACE_FLAG_CB_SYNC | UCT_IFACE_FLAG_PENDING) ||
        lane_has(lane, UCT_IFACE_FLAG_AM_DUP) ||
        lane->attr.cap.am.max_bcopy < HEADER_BYTES + BTL_PACKET_MIN)
        return false;
    if (role == WIRE_UP)
        return to_iface;
    return to_ep || (to_iface && !transport->settings.force_connect_to_ep);
}

/* UCX gives priority 0 to the tcp device that has the default route. */
static bool is_better(const struct lane *one, const struct lane *other)
{
    if (one->attr.priority != other->attr.priority)
        return one->attr.priority < other->attr.priority;
    return lane_bandwidth(one) > lane_bandwidth(other);
}

static void consider(struct transport *transport, struct lane candidate, enum role role)
{
    struct lane *best = &transport->lanes[role];
    if ((!best->iface || lane_is_tcp(best)) && open_lane(transport, &candidate) &&
        suits_role(transport, &candidate, role) && (!best->iface || is_better(&candidate, best))) {
        close_lane(best);
        *best = candidate;
    } else {
        close_lane(&candidate);
    }
}

/* The order in which lanes are tried. rc_mlx5 comes before rc_verbs, which is slower. Without an
 * adapter from the engine, hardware is not tried. */
static size_t turn_of(const struct transport *transport, const struct lane *lane, enum role role)
{
    const char *name = lane->resource.tl_name;
    size_t rank = filter_rank(&transport->settings.filter, name, role == WIRE_UP);
    if (rank == SIZE_MAX || !lane_is_worth_opening(transport, lane, role) ||
        (lane_is_hardware(lane) && !*transport->device))
        return SIZE_MAX;
    return 2 * rank + (strstr(name, "_verbs") != NULL);
}

static const struct lane *choose(struct transport *transport, enum role role)
{
    for (size_t turn = 0, next; turn != SIZE_MAX && !transport->lanes[role].iface; turn = next) {
        next = SIZE_MAX;
        LIST_EACH (const struct domain, domain, &transport->domains, link)
            for (unsigned i = 0; i < domain->resource_count; i++) {
                struct lane lane = {.domain = domain, .resource = domain->resources[i]};
                size_t own_turn = turn_of(transport, &lane, role);
                if (own_turn == turn)
                    consider(transport, lane, role);
                else if (own_turn > turn)
                    next = size_min(next, own_turn);
            }
    }
    return transport->lanes[role].iface ? &transport->lanes[role] : NULL;
}

static enum tern_status choose_all(struct transport *transport)
{
    const struct btl_host *host = transport->btl.host;
    const struct lane *lane = transport->lane_for[MESSAGES] = choose(transport, MESSAGES);
    if (!lane && *transport->complaint.text)
        return btl_fail(host, TERN_UNAVAILABLE, "UCX cannot open %s: %s",
                        *transport->device ? transport->device : "a transport",
                        transport->complaint.text);
    if (!lane)
        return btl_fail(
            host, TERN_UNAVAILABLE,
            "UCX has no %stransport for this job among \"%.80s\"; check "
            "btl_uct_transports, _memory_domains and _devices, UCX_TLS and UCX_NET_DEVICES. Its "
            "tcp must be listed to be used",
            host->hardware_only ? "hardware " : "", transport->settings.filter.transports);
    if (!lane_shares_memory(lane))
        memcpy(transport->device, lane->resource.dev_name, sizeof transport->device);
    bool moves_memory =
        lane_has(lane, UCT_IFACE_FLAG_GET_ZCOPY) || lane_has(lane, UCT_IFACE_FLAG_PUT_ZCOPY);
    transport->lane_for[MEMORY] = moves_memory ? lane : choose(transport, MEMORY);

    /* Destroying a tcp endpoint stops the peer's puts only if it was connected to an endpoint. */
    bool needs_helper =
        !lane_has(lane, UCT_IFACE_FLAG_CONNECT_TO_IFACE) || transport->settings.force_connect_to_ep;
    transport->connects_to_ep = needs_helper || lane_is_tcp(lane);
    if (transport->connects_to_ep &&
        !(transport->lane_for[WIRE_UP] = needs_helper ? choose(transport, WIRE_UP) : lane))
        return btl_fail(
            host, TERN_UNAVAILABLE,
            "UCX's %s needs a transport such as ud in btl_uct_transports, to connect%s%s",
            lane->resource.tl_name, *transport->complaint.text ? ": " : "",
            transport->complaint.text);
    if (lane_is_tcp(lane)) {
        struct lane *keepalive = &transport->lanes[KEEPALIVE];
        *keepalive = (struct lane){.domain = lane->domain, .resource = lane->resource};
        transport->lane_for[KEEPALIVE] = keepalive;
        if (!open_lane(transport, keepalive))
            return btl_fail(host, TERN_UNAVAILABLE, "UCX cannot open tcp on %s twice",
                            lane->resource.dev_name);
    }
    return TERN_OK;
}

/* ---- Opening and closing ---- */

static void start_lane(const struct transport *transport, struct lane *lane)
{
    if (strcmp(lane->resource.tl_name, "ud_verbs") == 0)
        lane->guard = verbs_guard(lane->domain->md,
                                  sleep_descriptor_of(transport, &transport->lanes[MESSAGES]));
    uct_iface_progress_enable(lane->iface, UCT_PROGRESS_SEND | UCT_PROGRESS_RECV);
}

enum tern_status lanes_open(struct transport *transport)
{
    static const char *const purposes[] = {
        [MESSAGES] = "messages", [MEMORY] = "remote memory", [WIRE_UP] = "connecting endpoints"};
    const struct btl_host *host = transport->btl.host;
    ucs_status_t made =
        ucx.ucs_async_context_create(UCS_ASYNC_MODE_THREAD_MUTEX, &transport->async);
    if (made == UCS_OK)
        made =
            ucx.uct_worker_create(transport->async, UCS_THREAD_MODE_SERIALIZED, &transport->worker);
    if (made != UCS_OK)
        return btl_fail(host, TERN_UNAVAILABLE, "UCX cannot make a worker: %s",
                        ucx.ucs_status_string(made));
    if ((transport->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return btl_fail(host, TERN_UNAVAILABLE, "uct cannot make an eventfd: %s", strerror(errno));
    enum tern_status status =
        offers_choose(transport)
            ? memlock_set_aside(host, transport->queue_length, &transport->locked_bytes)
            : TERN_OK;
    if (status == TERN_OK)
        status = choose_all(transport);
    domains_close_unused(transport);
    if (status != TERN_OK)
        return status;
    if (!sleep_open(transport))
        return btl_fail(host, TERN_UNAVAILABLE, "uct cannot make an epoll set: %s",
                        strerror(errno));
    for (enum role role = MESSAGES; role < KEEPALIVE; role++) {
        const struct lane *lane = transport->lane_for[role];
        if (lane == &transport->lanes[role])
            start_lane(transport, &transport->lanes[role]);
        if (lane)
            host->note(host, "uct uses %s on %s for %s", lane->resource.tl_name,
                       lane->resource.dev_name, purposes[role]);
    }
    return TERN_OK;
}

void lanes_close_interfaces(struct transport *transport)
{
    if (transport->epoll >= 0)
        close(transport->epoll);
    for (enum role role = MESSAGES; role < ROLES; role++) {
        if (transport->lanes[role].iface)
            ucx.uct_iface_close(transport->lanes[role].iface);
    }
    for (enum role role = MESSAGES; role < ROLES; role++)
        verbs_guard_end(transport->lanes[role].guard);
    if (transport->doorbell >= 0)
        close(transport->doorbell);
    if (transport->worker)
        ucx.uct_worker_destroy(transport->worker);
    if (transport->async)
        ucx.ucs_async_context_destroy(transport->async);
}

void lanes_close_domains(struct transport *transport)
{
    memset(transport->lanes, 0, sizeof transport->lanes);
    domains_close_unused(transport);
    offers_release(transport);
    memlock_return(transport->locked_bytes);
}
