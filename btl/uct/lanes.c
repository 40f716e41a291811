/* For each role, the first transport in the user's list that suits it, on its best device. */
#include "btl/uct/transport.h"
#include "opal/sys/clock.h"
#include "opal/util/names.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

/* A name also stands for its family: rc for rc_verbs, mlx5_0 for mlx5_0:1. */
static bool name_covers(const char *name, size_t length, const char *full)
{
    return strncmp(name, full, length) == 0 && strchr("_:", full[length]);
}

static bool list_allows(const char *list, const char *full)
{
    size_t length = names_next(&list, 0);
    if (!length)
        return true;
    while (length && !name_covers(list, length, full))
        length = names_next(&list, length);
    return length > 0;
}

/* ---- Memory domains ---- */

static void close_domain(struct domain *domain)
{
    if (domain->resources)
        ucx.uct_release_tl_resource_list(domain->resources);
    if (domain->md)
        ucx.uct_md_close(domain->md);
    list_remove(&domain->link);
    free(domain);
}

static void open_domain(struct transport *transport, uct_component_h component, const char *name)
{
    struct domain *domain = calloc(1, sizeof *domain);
    if (!domain)
        return;
    list_append(&transport->domains, &domain->link);
    domain->component = component;
    uct_md_config_t *config;
    ucs_status_t status = ucx.uct_md_config_read(component, NULL, NULL, &config);
    if (status == UCS_OK) {
        status = ucx.uct_md_open(component, name, config, &domain->md);
        ucx.uct_config_release(config);
    }
    if (status == UCS_OK)
        status = ucx.uct_md_query(domain->md, &domain->attr);
    if (status == UCS_OK)
        status =
            ucx.uct_md_query_tl_resources(domain->md, &domain->resources, &domain->resource_count);
    if (status != UCS_OK) {
        transport->btl.host->note(transport->btl.host, "uct cannot open memory domain %s: %s", name,
                                  ucx.ucs_status_string(status));
        close_domain(domain);
    }
}

/* Under Yama, cma lets every process of the user trace this one as soon as it is asked for its
 * domains. */
static bool may_ask(const struct transport *transport, uct_component_h component)
{
    uct_component_attr_t attr = {.field_mask = UCT_COMPONENT_ATTR_FIELD_NAME};
    return ucx.uct_component_query(component, &attr) == UCS_OK &&
           (strcmp(attr.name, "cma") != 0 || transport->settings.force_single_copy);
}

static void open_domains_of(struct transport *transport, uct_component_h component)
{
    uct_component_attr_t attr = {.field_mask = UCT_COMPONENT_ATTR_FIELD_MD_RESOURCE_COUNT};
    if (ucx.uct_component_query(component, &attr) != UCS_OK || !attr.md_resource_count)
        return;
    attr.field_mask = UCT_COMPONENT_ATTR_FIELD_MD_RESOURCES;
    attr.md_resources = calloc(attr.md_resource_count, sizeof *attr.md_resources);
    if (attr.md_resources && ucx.uct_component_query(component, &attr) == UCS_OK)
        for (unsigned i = 0; i < attr.md_resource_count; i++)
            if (list_allows(transport->settings.memory_domains, attr.md_resources[i].md_name))
                open_domain(transport, component, attr.md_resources[i].md_name);
    free(attr.md_resources);
}

static void open_domains(struct transport *transport)
{
    uct_component_h *components;
    unsigned count;
    if (ucx.uct_query_components(&components, &count) != UCS_OK)
        return;
    for (unsigned i = 0; i < count; i++)
        if (may_ask(transport, components[i]))
            open_domains_of(transport, components[i]);
    ucx.uct_release_component_list(components);
}

static void close_unused_domains(struct transport *transport)
{
    LIST_EACH (struct domain, domain, &transport->domains, link) {
        bool used = false;
        for (enum role role = MESSAGES; role < ROLES; role++)
            used |= transport->lanes[role].domain == domain;
        if (!used)
            close_domain(domain);
    }
}

/* ---- Interfaces ---- */

static void close_lane(struct lane *lane)
{
    if (lane->iface)
        ucx.uct_iface_close(lane->iface);
    *lane = (struct lane){0};
}

static bool open_lane(struct transport *transport, struct lane *lane)
{
    const uct_iface_params_t params = {
        .field_mask = UCT_IFACE_PARAM_FIELD_OPEN_MODE | UCT_IFACE_PARAM_FIELD_DEVICE |
                      UCT_IFACE_PARAM_FIELD_STATS_ROOT | UCT_IFACE_PARAM_FIELD_RX_HEADROOM |
                      UCT_IFACE_PARAM_FIELD_CPU_MASK | UCT_IFACE_PARAM_FIELD_ERR_HANDLER |
                      UCT_IFACE_PARAM_FIELD_ERR_HANDLER_ARG |
                      UCT_IFACE_PARAM_FIELD_ERR_HANDLER_FLAGS,
        .open_mode = UCT_IFACE_OPEN_MODE_DEVICE,
        .mode.device = {lane->resource.tl_name, lane->resource.dev_name},
        .err_handler = peer_on_error,
        .err_handler_arg = transport};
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

/* Rules a lane out by what is known before it is opened. */
static bool is_worth_opening(const struct transport *transport, const struct lane *lane,
                             enum role role)
{
    const struct btl_host *host = transport->btl.host;
    const char *device = lane->resource.dev_name, *devices = transport->settings.devices;
    bool one_host = host->exchange->local_count == host->exchange->size;
    if (host->hardware_only && !lane_is_hardware(lane))
        return false;
    if (role != MESSAGES && lane->resource.dev_type != transport->lanes[MESSAGES].resource.dev_type)
        return false;
    /* Nothing stops a copy that another process of the host has begun. */
    if (lane_shares_memory(lane))
        return one_host && (role != MEMORY || transport->settings.force_single_copy);
    if (lane_is_tcp(lane) && !*devices)
        return one_host == (strcmp(device, "lo") == 0);
    return lane->resource.dev_type == UCT_DEVICE_TYPE_NET && list_allows(devices, device);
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

/* UCX gives priority 0 to the tcp device that has the default route. On one adapter, it is their
 * overhead that tells rc_mlx5 from rc_verbs. */
static bool is_better(const struct lane *one, const struct lane *other)
{
    if (lane_is_tcp(one) && one->attr.priority != other->attr.priority)
        return one->attr.priority < other->attr.priority;
    if (strcmp(one->resource.dev_name, other->resource.dev_name) == 0)
        return one->attr.overhead < other->attr.overhead;
    return lane_bandwidth(one) > lane_bandwidth(other);
}

static void consider(struct transport *transport, struct lane candidate, enum role role)
{
    struct lane *best = &transport->lanes[role];
    if (is_worth_opening(transport, &candidate, role) && open_lane(transport, &candidate) &&
        suits_role(transport, &candidate, role) && (!best->iface || is_better(&candidate, best))) {
        close_lane(best);
        *best = candidate;
    } else {
        close_lane(&candidate);
    }
}

static const struct lane *choose(struct transport *transport, enum role role)
{
    const char *name = transport->settings.transports;
    for (size_t length = 0; (length = names_next(&name, length));) {
        LIST_EACH (const struct domain, domain, &transport->domains, link)
            for (unsigned i = 0; i < domain->resource_count; i++)
                if (name_covers(name, length, domain->resources[i].tl_name))
                    consider(transport,
                             (struct lane){.domain = domain, .resource = domain->resources[i]},
                             role);
        if (transport->lanes[role].iface)
            return &transport->lanes[role];
    }
    return NULL;
}

static enum tern_status choose_all(struct transport *transport)
{
    const struct btl_host *host = transport->btl.host;
    const struct lane *lane = transport->lane_for[MESSAGES] = choose(transport, MESSAGES);
    if (!lane)
        return btl_fail(
            host, TERN_UNAVAILABLE,
            "UCX has no %stransport for this job among \"%.80s\"; check "
            "btl_uct_transports, _memory_domains and _devices. Its tcp must be listed to be used",
            host->hardware_only ? "hardware " : "", transport->settings.transports);
    bool moves_memory =
        lane_has(lane, UCT_IFACE_FLAG_GET_ZCOPY) || lane_has(lane, UCT_IFACE_FLAG_PUT_ZCOPY);
    transport->lane_for[MEMORY] = moves_memory ? lane : choose(transport, MEMORY);

    /* Destroying a tcp endpoint stops the peer's puts only if it was connected to an endpoint. */
    bool needs_helper =
        !lane_has(lane, UCT_IFACE_FLAG_CONNECT_TO_IFACE) || transport->settings.force_connect_to_ep;
    transport->connects_to_ep = needs_helper || lane_is_tcp(lane);
    if (transport->connects_to_ep &&
        !(transport->lane_for[WIRE_UP] = needs_helper ? choose(transport, WIRE_UP) : lane))
        return btl_fail(host, TERN_UNAVAILABLE,
                        "UCX's %s needs a transport such as ud in btl_uct_transports, to connect",
                        lane->resource.tl_name);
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

/* ---- Sleep ---- */

static int descriptor_of(const struct lane *lane)
{
    int descriptor;
    return lane->iface && lane->attr.cap.event_flags & UCT_IFACE_FLAG_EVENT_FD &&
                   ucx.uct_iface_event_fd_get(lane->iface, &descriptor) == UCS_OK
               ? descriptor
               : -1;
}

/* A lone descriptor is used as it is: an epoll set around it would slow every packet. */
static bool gather_descriptors(struct transport *transport)
{
    if (descriptor_of(&transport->lanes[MEMORY]) < 0 &&
        descriptor_of(&transport->lanes[WIRE_UP]) < 0) {
        transport->descriptor = descriptor_of(&transport->lanes[MESSAGES]);
        return true;
    }
    transport->descriptor = transport->epoll = epoll_create1(EPOLL_CLOEXEC);
    for (enum role role = MESSAGES; transport->epoll >= 0 && role < KEEPALIVE; role++) {
        int descriptor = descriptor_of(&transport->lanes[role]);
        if (descriptor >= 0 && epoll_ctl(transport->epoll, EPOLL_CTL_ADD, descriptor,
                                         &(struct epoll_event){.events = EPOLLIN}) != 0)
            return false;
    }
    return transport->epoll >= 0;
}

static uint64_t arm(const struct lane *lane, bool receives)
{
    uint64_t offered = lane->attr.cap.event_flags;
    /* Shared memory has no event for room to send, and refuses to be armed for one when full. */
    bool sends = !lane_shares_memory(lane);
    if (!sends && !receives)
        return UINT64_MAX;
    if (descriptor_of(lane) < 0 || (sends && !(offered & UCT_IFACE_FLAG_EVENT_SEND_COMP)) ||
        (receives && !(offered & UCT_IFACE_FLAG_EVENT_RECV)))
        return MILLISECOND;
    ucs_status_t status = ucx.uct_iface_event_arm(lane->iface, (sends ? UCT_EVENT_SEND_COMP : 0) |
                                                                   (receives ? UCT_EVENT_RECV : 0));
    return status == UCS_OK ? UINT64_MAX : status == UCS_ERR_BUSY ? 0 : MILLISECOND;
}

uint64_t lanes_arm(const struct transport *transport)
{
    uint64_t shortest = UINT64_MAX;
    for (enum role role = MESSAGES; role < KEEPALIVE; role++) {
        const struct lane *lane = &transport->lanes[role];
        uint64_t nanoseconds = lane->iface ? arm(lane, role != MEMORY) : UINT64_MAX;
        shortest = nanoseconds < shortest ? nanoseconds : shortest;
    }
    return shortest;
}

/* ---- Opening and closing ---- */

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
    open_domains(transport);
    enum tern_status status = choose_all(transport);
    close_unused_domains(transport);
    if (status != TERN_OK)
        return status;
    if (!gather_descriptors(transport))
        return btl_fail(host, TERN_UNAVAILABLE, "uct cannot make an epoll set: %s",
                        strerror(errno));
    for (enum role role = MESSAGES; role < KEEPALIVE; role++) {
        const struct lane *lane = transport->lane_for[role];
        if (lane == &transport->lanes[role])
            uct_iface_progress_enable(lane->iface, UCT_PROGRESS_SEND | UCT_PROGRESS_RECV);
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
    if (transport->worker)
        ucx.uct_worker_destroy(transport->worker);
    if (transport->async)
        ucx.ucs_async_context_destroy(transport->async);
}

void lanes_close_domains(struct transport *transport)
{
    memset(transport->lanes, 0, sizeof transport->lanes);
    close_unused_domains(transport);
}
