/* A peer's rails: adopting new connections, noticing their loss, and closing them. */
#include "btl/tcp/tcp.h"
#include "opal/sys/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/sockios.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static void init_rail(struct tcp *tcp, struct tcp_peer *peer, struct tcp_rail *rail)
{
    *rail = (struct tcp_rail){.endpoint = {.reserve = tcp_reserve,
                                           .commit = tcp_commit,
                                           .btl = &tcp->btl,
                                           .can_get = true,
                                           .can_put = true,
                                           .is_connecting = true},
                              .peer = peer,
                              .socket = -1};
    list_init(&rail->chunks);
    list_init(&rail->accesses);
    list_init(&rail->in_stalled);
}

struct tcp_peer *tcp_peer_of(struct tcp *tcp, uint32_t process)
{
    struct tcp_peer *peer = tcp->peers.by_process[process];
    if (!peer && (peer = btl_peers_add(&tcp->peers, process, sizeof *peer)))
        init_rail(tcp, peer, &peer->first);
    return peer;
}

/* The engine then sends again whatever a rail takes with it. */
static bool is_bonded(const struct tcp_peer *peer)
{
    return peer->first.endpoint.may_gain_rails;
}

static bool has_rail_in(const struct tcp_peer *peer, enum tcp_state state,
                        const struct tcp_rail *apart_from)
{
    bool found = false;
    for (const struct tcp_rail *rail = &peer->first; rail; rail = tcp_next_rail(rail))
        found |= rail != apart_from && rail->state == state;
    return found;
}

/* ---- New connections ---- */

bool tcp_listen_to(struct tcp_rail *rail)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = rail};
    rail->awaits_room = false;
    if (epoll_ctl(tcp_of(rail->endpoint.btl)->epoll, EPOLL_CTL_ADD, rail->socket, &event) == 0)
        return true;
    btl_peer_fail(&rail->peer->base, "cannot watch the connection to it: %s", strerror(errno));
    return false;
}

void tcp_add_rail(struct tcp_peer *peer, int socket, uint8_t number)
{
    struct tcp *tcp = tcp_of(peer->first.endpoint.btl);
    if (number == 0 && peer->first.state == TCP_DEAD) { /* given up before its verdict came */
        close(socket);
        return;
    }
    struct tcp_rail *rail = peer->base.has_failed ? NULL
                            : number == 0         ? &peer->first
                                                  : malloc(sizeof *rail);
    if (!rail || (rail == &peer->first && rail->state != TCP_UNCONNECTED)) {
        close(socket); /* which the peer will notice */
        btl_peer_fail(&peer->base, "a connection to it could not be set up");
        return;
    }
    if (rail != &peer->first) {
        struct btl_endpoint **place = &peer->first.endpoint.next_rail;
        while (*place && (*place)->rail < number)
            place = &(*place)->next_rail;
        init_rail(tcp, peer, rail);
        rail->endpoint.rail = number;
        rail->endpoint.next_rail = *place;
        *place = &rail->endpoint;
    }
    rail->socket = socket;
    rail->state = TCP_OPEN;
    tcp->rail_count++;
    if (!tcp_listen_to(rail))
        return;
    rail->endpoint.is_connecting = false;
    if (is_bonded(peer))
        tcp->btl.host->on_rail(tcp->btl.host, peer->base.process, &rail->endpoint, NULL);
    if (tcp->btl.host->verbose) {
        struct tcp_port own = tcp_own_end(rail->socket), far = tcp_far_end(rail->socket);
        tcp->btl.host->note(tcp->btl.host, "tcp rail %d to rank %" PRIu32 ": %s to %s", number,
                            peer->base.process, tcp_port_name(&own).text, tcp_port_name(&far).text);
    }
}

/* ---- Loss ---- */

void tcp_end_rail(struct tcp_rail *rail, enum tcp_state state)
{
    struct tcp *tcp = tcp_of(rail->endpoint.btl);
    tcp_drop_output(rail);
    int socket = rail->socket;
    rail->socket = -1;
    rail->state = state;
    if (tcp->favourite == rail)
        tcp->favourite = NULL;
    if (socket >= 0) {
        /* The kernel must not go on to send pages that are about to be the program's again. */
        if (state == TCP_DEAD && rail->has_piped)
            setsockopt(socket, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                       sizeof(struct linger));
        /* A child that has yet to exec may hold the socket too, so closing is not enough. */
        epoll_ctl(tcp->epoll, EPOLL_CTL_DEL, socket, NULL);
        shutdown(socket, SHUT_RDWR);
        close(socket);
    }
    if (rail->target)
        rail->target->writers--;
    rail->target = NULL;
}

void tcp_on_failure(struct btl_peer *base)
{
    struct tcp_peer *peer = (struct tcp_peer *)base;
    btl_peer_mark_busy(base);
    tcp_of(peer->first.endpoint.btl)->active_polls = TCP_ACTIVE_POLLS;
    for (struct tcp_rail *rail = &peer->first; rail; rail = tcp_next_rail(rail))
        tcp_end_rail(rail, TCP_DEAD);
}

void tcp_abandon_rail(struct btl_endpoint *endpoint)
{
    struct tcp_rail *rail = tcp_rail_of(endpoint);
    if (rail->state >= TCP_LEFT)
        return;
    tcp_end_rail(rail, TCP_DEAD);
    btl_peer_mark_busy(&rail->peer->base);
    tcp_of(endpoint->btl)->active_polls = TCP_ACTIVE_POLLS;
}

void tcp_fail_rail(struct tcp_rail *rail, const char *format, ...)
{
    char reason[STATUS_TEXT_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    struct tcp_port own = tcp_own_end(rail->socket);
    if (is_bonded(rail->peer) && has_rail_in(rail->peer, TCP_OPEN, rail) &&
        (rail->socket < 0
             ? asprintf(&rail->failure, "%s", reason)
             : asprintf(&rail->failure, "%s (from %s)", reason, tcp_port_name(&own).text)) >= 0) {
        tcp_abandon_rail(&rail->endpoint);
        return;
    }
    rail->failure = NULL;
    btl_peer_fail(&rail->peer->base, "%s", reason);
}

void tcp_fail_connection(struct tcp_rail *rail, int error)
{
    struct tcp_peer *peer = rail->peer;
    struct tcp_rail *first = &peer->first;
    error = error ? error : rail->send_error;
    if (error == EFAULT) {
        btl_peer_fail(&peer->base, "a buffer of a message to or from it is not valid memory");
    } else if (error && error != ECONNRESET && error != EPIPE) {
        tcp_fail_rail(rail, "the connection to it failed: %s", strerror(error));
    } else if (is_bonded(peer) ? has_rail_in(peer, TCP_LEFT, NULL) : first->state == TCP_LEFT) {
        tcp_end_rail(rail, TCP_LEFT);
    } else if (is_bonded(peer) || rail == first || first->state != TCP_OPEN) {
        tcp_fail_rail(rail, "its connection ended before MPI_Finalize");
    } else {
        /* The first rail may still hold whole messages. It ends when they have been read. */
        tcp_end_rail(rail, TCP_DEAD);
        shutdown(first->socket, SHUT_RD);
    }
}

void tcp_report_failures(struct tcp *tcp)
{
    struct btl_host *host = tcp->btl.host;
    while (!list_is_empty(&tcp->peers.busy)) {
        struct tcp_peer *peer = CONTAINER_OF(tcp->peers.busy.next, struct tcp_peer, base.in_busy);
        list_leave(&peer->base.in_busy);
        for (struct tcp_rail *rail = &peer->first; rail; rail = tcp_next_rail(rail)) {
            while (rail->state == TCP_DEAD && rail->access_count)
                tcp_complete_access(rail, TERN_UNREACHABLE);
            if (rail->failure && !peer->base.has_failed)
                host->on_rail(host, peer->base.process, &rail->endpoint, rail->failure);
            free(rail->failure);
            rail->failure = NULL;
        }
        if (peer->base.has_failed)
            btl_peer_report_loss(&peer->base);
    }
}

/* The peer's kernel acknowledges data, and probes of a full window, even while the peer is outside
 * MPI. */
static bool is_unanswered(int socket, uint64_t timeout)
{
    struct tcp_info info;
    return getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) == 0 &&
           (info.tcpi_retransmits > 1 || info.tcpi_probes > 1) &&
           (uint64_t)info.tcpi_last_ack_recv * MILLISECOND >= timeout;
}

/* Each rail has its own goodbye, behind its last packets. */
static bool has_said_goodbye(const struct tcp_peer *peer)
{
    return (is_bonded(peer) ? has_rail_in(peer, TCP_LEFT, NULL) : peer->first.state == TCP_LEFT) &&
           !has_rail_in(peer, TCP_OPEN, NULL);
}

void tcp_watch(struct btl_endpoint *endpoint)
{
    struct tcp_peer *peer = tcp_rail_of(endpoint)->peer;
    uint64_t timeout = endpoint->btl->host->timeout;
    if (has_said_goodbye(peer)) {
        peer->base.has_left = true;
        btl_peer_fail(&peer->base, "it has left MPI");
    }
    for (struct tcp_rail *rail = &peer->first; rail; rail = tcp_next_rail(rail))
        if (rail->state == TCP_OPEN && is_unanswered(rail->socket, timeout))
            tcp_fail_rail(rail, "its host has not answered for btl_base_timeout, %" PRIu64 " s",
                          timeout / SECOND);
}

void tcp_abandon(struct btl_endpoint *endpoint)
{
    btl_peer_fail(&tcp_rail_of(endpoint)->peer->base, "it was given up");
}

/* ---- Closing ---- */

/* Closing a socket with unread input discards its unsent output, so wait until there is none. That
 * has no deadline, as either rank may be stopped meanwhile. */
static bool has_delivered(struct tcp_rail *rail)
{
    char ignored[4096];
    ssize_t got;
    while ((got = recv(rail->socket, ignored, sizeof ignored, 0)) > 0)
        continue;
    int unacknowledged = 0;
    return got == 0 || errno != EAGAIN ||
           (list_is_empty(&rail->chunks) &&
            (ioctl(rail->socket, SIOCOUTQ, &unacknowledged) != 0 || unacknowledged == 0));
}

static void release_peer(struct btl_peer *base)
{
    struct tcp_peer *peer = (struct tcp_peer *)base;
    for (struct tcp_rail *rail = &peer->first, *next; rail; rail = next) {
        next = tcp_next_rail(rail);
        tcp_end_rail(rail, TCP_DEAD);
        LIST_EACH (struct tcp_access, access, &rail->accesses, link)
            free(access);
        free(rail->buffer);
        free(rail->failure);
        if (rail != &peer->first)
            free(rail);
    }
}

/* Returns whether any rail still has something to deliver. */
static bool visit_open_rails(struct tcp *tcp, bool first_time)
{
    bool waiting = false;
    LIST_EACH (struct tcp_peer, peer, &tcp->peers.all, base.in_all)
        for (struct tcp_rail *rail = &peer->first; rail; rail = tcp_next_rail(rail)) {
            struct tcp_frame goodbye = {.kind = TCP_GOODBYE};
            if (rail->state == TCP_OPEN && first_time)
                tcp_send(rail, &goodbye, sizeof goodbye, NULL, (struct iovec){0});
            if (rail->state == TCP_OPEN &&
                (has_delivered(rail) || is_unanswered(rail->socket, tcp->btl.host->timeout)))
                tcp_end_rail(rail, TCP_LEFT);
            waiting |= rail->state == TCP_OPEN;
        }
    return waiting;
}

static bool has_early_packets(const struct tcp *tcp)
{
    LIST_EACH (const struct tcp_rail, rail, &tcp->sending, in_sending)
        if (rail->state == TCP_UNCONNECTED)
            return true;
    return false;
}

void tcp_close_peers(struct tcp *tcp)
{
    /* The kernel times each dial out, unless the peer is only stopped. */
    for (; has_early_packets(tcp); tcp_push(tcp)) {
        poll(&(struct pollfd){.fd = tcp->connector.epoll, .events = POLLIN}, 1, -1);
        tcp_connector_serve(tcp);
    }
    tcp_drop_favourite(tcp);
    tcp_connector_close(tcp);
    tcp_ports_close(&tcp->ports);
    for (bool first = true; visit_open_rails(tcp, first); first = false) {
        poll(&(struct pollfd){.fd = tcp->epoll, .events = POLLIN}, 1, 1);
        tcp_push(tcp);
    }
    btl_peers_destroy(&tcp->peers, release_peer);
}
