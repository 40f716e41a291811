/* The TCP transport: opening, connecting and closing. */
#include "btl/tcp/tcp.h"

#include "btl/base/secret.h"
#include "btl/components.h"
#include "btl/tcp/sockets.h"
#include "opal/sys/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static enum tern_status dial_peer(struct tcp *tcp, uint32_t process, const void *published,
                                  size_t bytes, bool is_check)
{
    struct tcp_address address;
    memcpy(&address, published, bytes);
    struct tcp_dial *dial = tcp_dial_new(tcp, process, &address, tcp_port_count(bytes));
    if (!dial)
        return status_fail(TERN_NO_MEMORY, "out of memory");
    dial->check.is_wanted = is_check;
    tcp_connector_dial(tcp, dial);
    return TERN_OK;
}

/* Whether at least two interfaces have an address that the other end lacks. One that both have,
 * such as docker0's or any on a shared host, is no way to the peer. */
static bool has_two_interfaces(const struct tcp_ports *own, const struct tcp_ports *other)
{
    uint32_t interfaces = 0;
    for (const struct tcp_port *port = own->address.ports; port < own->address.ports + own->count;
         port++)
        if (!port->is_loopback && port->interface < TCP_MAX_PORTS && !tcp_ports_find(other, port))
            interfaces |= UINT32_C(1) << port->interface;
    return interfaces & (interfaces - 1);
}

/* The peer comes to the same answer. */
static bool has_separate_paths(const struct tcp *tcp, const void *address, size_t bytes)
{
    struct tcp_ports far = {.count = tcp_port_count(bytes)};
    memcpy(&far.address, address, bytes);
    return has_two_interfaces(&tcp->ports, &far) && has_two_interfaces(&far, &tcp->ports);
}

static enum tern_status tcp_connect(struct btl *btl, uint32_t process, const void *address,
                                    size_t bytes, struct btl_endpoint **endpoint)
{
    struct tcp *tcp = tcp_of(btl);
    if (!btl_peers_include(&tcp->peers, process) || !tcp_port_count(bytes))
        return TERN_UNREACHABLE;
    struct tcp_peer *peer = tcp_peer_of(tcp, process);
    if (!peer)
        return status_fail(TERN_NO_MEMORY, "out of memory");
    *endpoint = &peer->first.endpoint;
    (*endpoint)->may_gain_rails = btl->host->on_rail && has_separate_paths(tcp, address, bytes);
    return peer->first.state == TCP_UNCONNECTED ? dial_peer(tcp, process, address, bytes, false)
                                                : TERN_OK;
}

/* The kernel of a stopped process accepts a connection, and then nothing answers on it. So a check
 * dials the peer, and ends once it has proved unreachable, or has answered promptly throughout. */
static bool tcp_rules_out_stop(struct btl *btl, uint32_t process, uint64_t since,
                               btl_address_of *address_of)
{
    enum { MOST_FAILED_LOOK_UPS = 10 }; /* the launcher may be behind the same dead link */
    struct tcp *tcp = tcp_of(btl);
    if (!btl_peers_include(&tcp->peers, process))
        return true;          /* as for a peer without an address */
    tcp_connector_serve(tcp); /* there are no polls while another transport closes */
    struct tcp_peer *peer = tcp_peer_of(tcp, process);
    if (!peer || peer->is_being_checked)
        return false;
    if (peer->checked_from > since)
        return true;
    unsigned char address[BTL_ADDRESS_MAX];
    size_t bytes = address_of(btl, process, address);
    if (bytes == BTL_ADDRESS_UNKNOWN && ++peer->failed_look_ups <= MOST_FAILED_LOOK_UPS)
        return false;
    peer->failed_look_ups = 0;
    if (bytes != BTL_ADDRESS_UNKNOWN && tcp_port_count(bytes)) {
        peer->is_being_checked = true; /* until the dial ends, which may be at once */
        if (dial_peer(tcp, process, address, bytes, true) != TERN_OK)
            return peer->is_being_checked = false;
    }
    peer->checked_from = clock_nanoseconds();
    return !peer->is_being_checked;
}

static void tcp_close(struct btl *btl)
{
    struct tcp *tcp = tcp_of(btl);
    tcp_close_peers(tcp);
    if (tcp->epoll >= 0)
        close(tcp->epoll);
    tcp_pipe_close(&tcp->pipe);
    ids_destroy(&tcp->regions);
    free(tcp->spare);
    free(tcp);
}

static const struct btl_ops ops = {.connect = tcp_connect,
                                   .poll = tcp_poll,
                                   .arm = tcp_arm,
                                   .close = tcp_close,
                                   .watch = tcp_watch,
                                   .abandon = tcp_abandon,
                                   .rules_out_stop = tcp_rules_out_stop,
                                   .register_memory = tcp_register,
                                   .deregister_memory = tcp_deregister,
                                   .get = tcp_get,
                                   .put = tcp_put,
                                   .abandon_rail = tcp_abandon_rail};

static enum tern_status set_up(struct tcp *tcp)
{
    const struct btl_host *host = tcp->btl.host;
    struct tcp_address *address = &tcp->ports.address;
    bool can_connect = tcp_connector_init(&tcp->connector);
    if (!btl_peers_init(&tcp->peers, tcp->btl.host, tcp_on_failure) || !can_connect ||
        tcp->epoll < 0 ||
        epoll_ctl(tcp->epoll, EPOLL_CTL_ADD, tcp->connector.epoll,
                  &(struct epoll_event){.events = EPOLLIN}) != 0 ||
        !secret_draw(address, offsetof(struct tcp_address, ports)) ||
        !secret_draw(&tcp->next_secret, sizeof tcp->next_secret))
        return status_fail(TERN_FAILED, "tcp cannot start: %s", sockets_explain(errno).text);
    enum tern_status status = tcp_ports_open(
        &tcp->ports, &tcp->settings, host->exchange->local_count < host->exchange->size, host);
    tcp->btl.address_bytes =
        offsetof(struct tcp_address, ports) + tcp->ports.count * sizeof *address->ports;
    memcpy(tcp->btl.address, address, tcp->btl.address_bytes);
    if (status != TERN_OK)
        return status;
    const struct exchange *exchange = host->exchange;
    if (exchange->local_count && exchange->local_ranks[0] == exchange->rank)
        tcp_warn_of_unmatched_entries(&tcp->settings, exchange->rank);
    return tcp_connector_listen(tcp)
               ? TERN_OK
               : status_fail(TERN_FAILED, "tcp cannot watch its ports: %s", strerror(errno));
}

static enum tern_status tcp_open(struct btl_host *host, struct btl **btl)
{
    struct tcp_settings settings;
    enum tern_status status = tcp_settings_read(&settings);
    if (status != TERN_OK)
        return status;
    sockets_make_room();
    struct tcp *tcp = malloc(sizeof *tcp);
    if (!tcp)
        return status_fail(TERN_NO_MEMORY, "out of memory");
    *tcp = (struct tcp){.btl = {.ops = &ops,
                                .host = host,
                                .capabilities = BTL_FALL_BACK,
                                .cost = {.latency = 15, .overhead = 2, .bandwidth = 1000},
                                .eager_limit = settings.eager_limit,
                                .max_packet = TCP_MAX_PACKET,
                                .min_fragment = TCP_FRAGMENT,
                                .max_segments = 1,
                                .max_access = TCP_MAX_ACCESS},
                        .active_polls = 1,
                        .epoll = epoll_create1(EPOLL_CLOEXEC),
                        .settings = settings};
    list_init(&tcp->stalled);
    list_init(&tcp->sending);
    status = set_up(tcp);
    if (status == TERN_OK)
        *btl = &tcp->btl;
    else
        tcp_close(&tcp->btl);
    return status;
}

const struct btl_component btl_tcp_component = {BTL_INTERFACE_VERSION, BTL_NETWORK, "tcp",
                                                &tcp_param_table, tcp_open};
