/* An example transport for the ranks of one host, over Unix sockets that keep packets whole and in
 * order. Each direction has a connection of its own, so it doesn't matter who starts.
 *
 *     make && mpirun --mca btl self,unix --mca btl_base_module_path . -n 2 PROGRAM */
#include <btl/btl.h>

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { PACKET_BYTES = 16 << 10, PACKETS_PER_POLL = 16, RETRY_NANOSECONDS = 100000 };
enum { SOCKET_TYPE = SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC };

/* Anyone on the host can find the socket, but only the job's ranks learn the secret. */
struct address {
    uint64_t secret;
    socklen_t name_bytes;
    struct sockaddr_un name;
};

/* A connection's first packet. */
struct hello {
    uint64_t secret, process;
};

struct outgoing {
    struct btl_endpoint endpoint;
    struct outgoing *next;
    int socket;
    uint32_t process;
    enum { ALIVE, GONE, REPORTED } state;
    _Alignas(8) char packet[PACKET_BYTES];
};

struct incoming {
    struct incoming *next;
    int socket;
    bool greeted;
    uint32_t process;
};

struct transport {
    struct btl btl;
    struct address address;
    int listener, epoll;
    bool was_full, has_gone_peers;
    struct outgoing *outgoing;
    struct incoming *incoming;
    _Alignas(8) char packet[PACKET_BYTES];
};

static const struct param params[] = {
    {"btl_unix_eager_limit", PARAM_SIZE, offsetof(struct transport, btl.eager_limit), "32k",
     .max = 1 << 30, .help = "The longest message that is sent before its receive is posted."},
};
static const struct param_table param_table = {params, LENGTH_OF(params)};

/* ---- Sending ---- */

static short state_of(int socket)
{
    struct pollfd query = {.fd = socket, .events = POLLOUT};
    poll(&query, 1, 0);
    return query.revents;
}

/* Commit cannot fail, so this is the place to find out whether the socket has room. */
static void *unix_reserve(struct btl_endpoint *endpoint, size_t bytes, enum btl_order order)
{
    (void)bytes, (void)order;
    struct outgoing *out = (struct outgoing *)endpoint;
    if (state_of(out->socket) & (POLLOUT | POLLHUP))
        return out->packet;
    ((struct transport *)endpoint->btl)->was_full = true;
    return NULL;
}

static void unix_commit(struct btl_endpoint *endpoint, size_t bytes)
{
    const struct outgoing *out = (struct outgoing *)endpoint;
    /* Nothing may follow a packet that was dropped. unix_watch will see the shutdown. */
    if (send(out->socket, out->packet, bytes, MSG_NOSIGNAL) < 0)
        shutdown(out->socket, SHUT_RDWR);
}

static bool is_on_this_host(const struct exchange *exchange, uint32_t process)
{
    for (uint32_t i = 0; i < exchange->local_count; i++)
        if (exchange->local_ranks[i] == process)
            return true;
    return false;
}

static enum tern_status unix_connect(struct btl *btl, uint32_t process, const void *address,
                                     size_t bytes, struct btl_endpoint **endpoint)
{
    struct transport *transport = (struct transport *)btl;
    struct address peer;
    if (bytes != sizeof peer || !is_on_this_host(btl->host->exchange, process))
        return TERN_UNREACHABLE;
    memcpy(&peer, address, sizeof peer);

    const struct hello hello = {peer.secret, btl->host->exchange->rank};
    struct outgoing *out = malloc(sizeof *out);
    int link = out ? socket(AF_UNIX, SOCKET_TYPE, 0) : -1;
    if (link < 0) {
        btl->host->describe("unix: cannot make a socket: %s", strerror(errno));
        free(out);
        return TERN_NO_MEMORY;
    }
    /* A peer that has finished and left may still have packets waiting here, so this is no
     * failure yet. */
    if (connect(link, (struct sockaddr *)&peer.name, peer.name_bytes) != 0 ||
        send(link, &hello, sizeof hello, MSG_NOSIGNAL) < 0)
        shutdown(link, SHUT_RDWR);
    *out =
        (struct outgoing){.endpoint = {.reserve = unix_reserve, .commit = unix_commit, .btl = btl},
                          .next = transport->outgoing,
                          .socket = link,
                          .process = process};
    transport->outgoing = out;
    *endpoint = &out->endpoint;
    return TERN_OK;
}

/* ---- Receiving ---- */

static bool listen_to(const struct transport *transport, int socket, struct incoming *in)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = in};
    return epoll_ctl(transport->epoll, EPOLL_CTL_ADD, socket, &event) == 0;
}

static void accept_one(struct transport *transport)
{
    struct incoming *in = calloc(1, sizeof *in);
    int link = in ? accept4(transport->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC) : -1;
    if (link >= 0 && listen_to(transport, link, in)) {
        *in = (struct incoming){.next = transport->incoming, .socket = link};
        transport->incoming = in;
        return;
    }
    if (link >= 0)
        close(link);
    free(in);
}

static void drop(struct transport *transport, struct incoming *in)
{
    struct incoming **place = &transport->incoming;
    while (*place != in)
        place = &(*place)->next;
    *place = in->next;
    epoll_ctl(transport->epoll, EPOLL_CTL_DEL, in->socket, NULL);
    close(in->socket);
    free(in);
}

static bool greet(const struct transport *transport, struct incoming *in, size_t bytes)
{
    struct hello hello;
    memcpy(&hello, transport->packet, sizeof hello);
    in->process = (uint32_t)hello.process;
    in->greeted = bytes == sizeof hello && hello.secret == transport->address.secret &&
                  hello.process < transport->btl.host->exchange->size;
    return in->greeted;
}

/* A packet stays in its socket until the engine has taken it. */
static void receive_one(struct transport *transport, struct incoming *in)
{
    struct btl_host *host = transport->btl.host;
    ssize_t bytes = recv(in->socket, transport->packet, PACKET_BYTES, MSG_PEEK);
    bool is_hello = !in->greeted;
    if (bytes < 0 && errno == EAGAIN)
        return;
    if (bytes <= 0 || (is_hello && !greet(transport, in, (size_t)bytes)))
        drop(transport, in);
    else if (is_hello ||
             host->deliver(host, in->process, transport->packet, (size_t)bytes) != BTL_REFUSED)
        recv(in->socket, NULL, 0, 0);
}

/* ---- Progress ---- */

static void unix_watch(struct btl_endpoint *endpoint)
{
    struct outgoing *out = (struct outgoing *)endpoint;
    if (out->state == ALIVE && state_of(out->socket) & POLLHUP) {
        out->state = GONE;
        ((struct transport *)endpoint->btl)->has_gone_peers = true;
    }
}

static void report_gone_peers(struct transport *transport)
{
    transport->has_gone_peers = false;
    for (struct outgoing *out = transport->outgoing; out; out = out->next)
        if (out->state == GONE) {
            out->state = REPORTED;
            transport->btl.host->lost(transport->btl.host, out->process, "its socket is closed");
        }
}

static bool unix_poll(struct btl *btl)
{
    struct transport *transport = (struct transport *)btl;
    struct epoll_event ready[PACKETS_PER_POLL];
    int count = epoll_wait(transport->epoll, ready, PACKETS_PER_POLL, 0);
    for (int i = 0; i < count; i++)
        if (ready[i].data.ptr)
            receive_one(transport, ready[i].data.ptr);
        else
            accept_one(transport);
    /* Only now has everything that they sent been delivered. */
    if (count == 0 && transport->has_gone_peers) {
        report_gone_peers(transport);
        return true;
    }
    return count > 0;
}

/* The descriptor tells of arrivals only, so a sender that waits for room takes short naps. */
static struct btl_sleep unix_arm(struct btl *btl)
{
    struct transport *transport = (struct transport *)btl;
    bool soon = transport->was_full || transport->has_gone_peers;
    transport->was_full = false;
    return (struct btl_sleep){transport->epoll, soon ? RETRY_NANOSECONDS : UINT64_MAX};
}

/* ---- Opening and closing ---- */

/* What was committed is in the peers' sockets already. */
static void unix_close(struct btl *btl)
{
    struct transport *transport = (struct transport *)btl;
    while (transport->incoming)
        drop(transport, transport->incoming);
    for (struct outgoing *out; (out = transport->outgoing); free(out)) {
        transport->outgoing = out->next;
        close(out->socket);
    }
    close(transport->listener);
    close(transport->epoll);
    free(transport);
}

static const struct btl_ops ops = {.connect = unix_connect,
                                   .poll = unix_poll,
                                   .arm = unix_arm,
                                   .close = unix_close,
                                   .watch = unix_watch};

/* Binding to no name makes the kernel choose one, which leaves no file behind. */
static bool start_listening(struct transport *transport)
{
    struct address *address = &transport->address;
    struct sockaddr *name = (struct sockaddr *)&address->name;
    address->name.sun_family = AF_UNIX;
    address->name_bytes = sizeof address->name;
    transport->epoll = epoll_create1(EPOLL_CLOEXEC);
    transport->listener = socket(AF_UNIX, SOCKET_TYPE, 0);
    return getrandom(&address->secret, sizeof address->secret, 0) == sizeof address->secret &&
           bind(transport->listener, name, sizeof(sa_family_t)) == 0 &&
           getsockname(transport->listener, name, &address->name_bytes) == 0 &&
           listen(transport->listener, SOMAXCONN) == 0 &&
           listen_to(transport, transport->listener, NULL);
}

static enum tern_status unix_open(struct btl_host *host, struct btl **btl)
{
    struct transport *transport = calloc(1, sizeof *transport);
    if (!transport) {
        host->describe("unix: out of memory");
        return TERN_NO_MEMORY;
    }
    transport->btl = (struct btl){.ops = &ops,
                                  .host = host,
                                  .cost = {.latency = 5, .overhead = 2, .bandwidth = 2000},
                                  .max_packet = PACKET_BYTES,
                                  .min_fragment = PACKET_BYTES,
                                  .address_bytes = sizeof transport->address};
    enum tern_status status = TERN_UNAVAILABLE;
    if (start_listening(transport))
        status = host->read_params(&param_table, transport);
    else
        host->describe("cannot listen on a Unix socket: %s", strerror(errno));
    if (status != TERN_OK) {
        unix_close(&transport->btl);
        return status;
    }
    memcpy(transport->btl.address, &transport->address, sizeof transport->address);
    *btl = &transport->btl;
    return TERN_OK;
}

EXPORTED const struct btl_component tern_btl_component = {BTL_INTERFACE_VERSION, BTL_HOST, "unix",
                                                          &param_table, unix_open};
