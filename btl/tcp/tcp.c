/* The TCP transport: its parameters, opening, connecting and closing. */
#include "btl/tcp/tcp.h"

#include "btl/components.h"
#include "opal/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <unistd.h>

#define AT(member) offsetof(struct tcp_settings, member)
static const struct param params[] = {
    {"btl_tcp_if_include", PARAM_TEXT, AT(include), "",
     .help = "The only interfaces to use between hosts: names, or networks such as 10.1.0.0/16, "
             "separated by commas."},
    {"btl_tcp_if_exclude", PARAM_TEXT, AT(exclude), "",
     .help = "Interfaces not to use between hosts, in the same form."},
    {"btl_tcp_links", PARAM_SIZE, AT(links), "1", .min = 1, .max = TCP_MAX_RAILS,
     .help = "How many connections to a peer each interface carries."},
    {"btl_tcp_disable_family", PARAM_SIZE, AT(disabled_version), "0", .max = 6,
     .help = "4 or 6 leaves out that version of IP."},
    {"btl_tcp_port_min_v4", PARAM_SIZE, AT(v4.first), "0", .max = UINT16_MAX,
     .help = "The first port to try listening on for IPv4. With 0, the kernel chooses."},
    {"btl_tcp_port_range_v4", PARAM_SIZE, AT(v4.count), "64k", .min = 1, .max = 1 << 16,
     .help = "How many ports to try from there. Each rank of a host needs one."},
    {"btl_tcp_port_min_v6", PARAM_SIZE, AT(v6.first), "0", .max = UINT16_MAX,
     .help = "The first port to try listening on for IPv6. With 0, the kernel chooses."},
    {"btl_tcp_port_range_v6", PARAM_SIZE, AT(v6.count), "64k", .min = 1, .max = 1 << 16,
     .help = "How many ports to try from there. Each rank of a host needs one."},
    {"btl_tcp_eager_limit", PARAM_SIZE, AT(eager_limit), "128k", .max = 1 << 30,
     .help = "The longest message that is sent before its receive is posted."},
    {"btl_tcp_sndbuf", PARAM_SIZE, AT(send_buffer), "0", .max = 1 << 30,
     .help = "Each socket's send buffer. With 0, the kernel tunes it."},
    {"btl_tcp_rcvbuf", PARAM_SIZE, AT(receive_buffer), "0", .max = 1 << 30,
     .help = "Each socket's receive buffer. With 0, the kernel tunes it."},
};
static const struct param_table param_table = {params, LENGTH_OF(params)};

static enum tern_status tcp_connect(struct btl *btl, uint32_t process, const void *published,
                                    size_t bytes, struct btl_endpoint **endpoint)
{
    struct tcp *tcp = tcp_of(btl);
    struct tcp_address address;
    size_t port_bytes = bytes - offsetof(struct tcp_address, ports);
    if (process == btl->host->exchange->rank || port_bytes > sizeof address.ports ||
        port_bytes % sizeof *address.ports)
        return TERN_UNREACHABLE;
    memcpy(&address, published, bytes);
    tcp_take_news(tcp); /* it may have called us */
    struct tcp_peer *peer = tcp_peer_of(tcp, process);
    if (!peer)
        return status_fail(TERN_NO_MEMORY, "out of memory");

    if (peer->first.state == TCP_UNCONNECTED) {
        struct tcp_dial *dial =
            tcp_dial_new(tcp, process, &address, port_bytes / sizeof *address.ports);
        if (!dial)
            return status_fail(TERN_NO_MEMORY, "out of memory");
        peer->dialled_at = clock_nanoseconds();
        pthread_mutex_lock(&tcp->lock);
        list_append(&tcp->keeper.requested, &dial->link);
        pthread_mutex_unlock(&tcp->lock);
        eventfd_write(tcp->keeper.bell, 1);
    }
    *endpoint = &peer->first.endpoint;
    return TERN_OK;
}

static void tcp_close(struct btl *btl)
{
    struct tcp *tcp = tcp_of(btl);
    tcp_keeper_stop(tcp);
    tcp_ports_close(&tcp->ports);
    tcp_leave_peers(tcp);
    const int descriptors[] = {tcp->epoll, tcp->keeper.bell, tcp->keeper.news};
    for (size_t i = 0; i < LENGTH_OF(descriptors); i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    tcp_pipe_close(&tcp->pipe);
    pthread_mutex_destroy(&tcp->lock);
    ids_destroy(&tcp->regions);
    free(tcp->spare);
    free(tcp->peer_of);
    free(tcp);
}

static const struct btl_ops ops = {.connect = tcp_connect,
                                   .poll = tcp_poll,
                                   .arm = tcp_arm,
                                   .close = tcp_close,
                                   .watch = tcp_watch,
                                   .abandon = tcp_abandon,
                                   .register_memory = tcp_register,
                                   .deregister_memory = tcp_deregister,
                                   .get = tcp_get,
                                   .put = tcp_put};

static bool randomise(void *place, size_t bytes)
{
    return getrandom(place, bytes, 0) == (ssize_t)bytes;
}

static enum tern_status set_up(struct tcp *tcp)
{
    const struct btl_host *host = tcp->btl.host;
    struct tcp_address *address = &tcp->ports.address;
    if (tcp->epoll < 0 || tcp->keeper.bell < 0 || tcp->keeper.news < 0 ||
        epoll_ctl(tcp->epoll, EPOLL_CTL_ADD, tcp->keeper.news,
                  &(struct epoll_event){.events = EPOLLIN}) != 0 ||
        !randomise(address, offsetof(struct tcp_address, ports)) ||
        !randomise(&tcp->next_secret, sizeof tcp->next_secret) ||
        !(tcp->peer_of = calloc(host->exchange->size, sizeof(struct tcp_peer *))))
        return status_fail(TERN_FAILED, "tcp cannot start: %s", strerror(errno));
    enum tern_status status = tcp_ports_open(
        &tcp->ports, &tcp->settings, host->exchange->local_count < host->exchange->size, host);
    tcp->btl.address_bytes =
        offsetof(struct tcp_address, ports) + tcp->ports.count * sizeof *address->ports;
    memcpy(tcp->btl.address, address, tcp->btl.address_bytes);
    return status == TERN_OK ? tcp_keeper_start(tcp) : status;
}

static enum tern_status tcp_open(struct btl_host *host, struct btl **btl)
{
    struct tcp_settings settings;
    enum tern_status status = param_read(&param_table, &settings);
    if (status != TERN_OK)
        return status;
    if (settings.disabled_version && settings.disabled_version != 4 &&
        settings.disabled_version != 6)
        return status_fail(TERN_BAD_VALUE, "parameter btl_tcp_disable_family must be 0, 4 or 6");
    struct tcp *tcp = malloc(sizeof *tcp);
    if (!tcp)
        return status_fail(TERN_NO_MEMORY, "out of memory");
    *tcp = (struct tcp){.btl = {.ops = &ops,
                                .host = host,
                                .cost = {.latency = 15, .overhead = 2, .bandwidth = 1000},
                                .eager_limit = settings.eager_limit,
                                .max_packet = TCP_MAX_PACKET,
                                .min_fragment = TCP_FRAGMENT,
                                .max_segments = 1,
                                .max_access = TCP_MAX_ACCESS},
                        .epoll = epoll_create1(EPOLL_CLOEXEC),
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .settings = settings};
    struct link *lists[] = {&tcp->stalled, &tcp->failed, &tcp->peers, &tcp->sending};
    for (size_t i = 0; i < LENGTH_OF(lists); i++)
        list_init(lists[i]);
    tcp_keeper_init(&tcp->keeper);
    status = set_up(tcp);
    if (status == TERN_OK)
        *btl = &tcp->btl;
    else
        tcp_close(&tcp->btl);
    return status;
}

const struct btl_component btl_tcp_component = {BTL_INTERFACE_VERSION, BTL_NETWORK, "tcp",
                                                &param_table, tcp_open};
