/* A peer's rails: adopting new connections, noticing their loss, and closing them. */
#include "btl/tcp/tcp.h"
#include "opal/sys/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/sockios.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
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
    if (peer)
        return peer;
    pthread_mutex_lock(&tcp->lock);
    if ((peer = btl_peers_add(&tcp->peers, process, sizeof *peer)))
        init_rail(tcp, peer, &peer->first);
    pthread_mutex_unlock(&tcp->lock);
    return peer;
}

/* ---- New connections ---- */

static void adopt(struct tcp *tcp, const struct tcp_handshake *handshake)
{
    struct tcp_peer *peer = tcp_peer_of(tcp, handshake->process);
    struct tcp_rail *rail = !peer || peer->first.state == TCP_DEAD ? NULL
                            : handshake->rail == 0                 ? &peer->first
                                                                   : malloc(sizeof *rail);
    if (!rail || (rail == &peer->first && rail->state != TCP_UNCONNECTED)) {
        close(handshake->socket); /* which the peer will notice */
        if (peer)
            btl_peer_fail(&peer->base, "a connection to it could not be set up");
        return;
    }
    if (rail != &peer->first) {
        struct btl_endpoint **place = &peer->first.endpoint.next_rail;
        while (*place && tcp_rail_of(*place)->number < handshake->rail)
            place = &(*place)->next_rail;
        init_rail(tcp, peer, rail);
        rail->number = handshake->rail;
        rail->endpoint.next_rail = *place;
        *place = &rail->endpoint;
    }
    pthread_mutex_lock(&tcp->lock);
    rail->socket = handshake->socket;
    rail->state = TCP_OPEN;
    pthread_mutex_unlock(&tcp->lock);
    tcp->rail_count++;
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = rail};
    if (epoll_ctl(tcp->epoll, EPOLL_CTL_ADD, rail->socket, &event) != 0) {
        btl_peer_fail(&peer->base, "cannot watch the connection to it: %s", strerror(errno));
        return;
    }
    rail->endpoint.is_connecting = false;
    if (tcp->btl.host->verbose) {
        struct tcp_port own = tcp_own_end(rail->socket), far = tcp_far_end(rail->socket);
        tcp->btl.host->note(tcp->btl.host, "tcp rail %d to rank %" PRIu32 ": %s to %s",
                            handshake->rail, peer->base.process, tcp_port_name(&own).text,
                            tcp_port_name(&far).text);
    }
}

void tcp_take_reports(struct tcp *tcp)
{
    struct link agreed, failed;
    list_init(&agreed);
    list_init(&failed);
    eventfd_read(tcp->thread.report_event, &(eventfd_t){0});
    pthread_mutex_lock(&tcp->lock);
    list_move_all(&agreed, &tcp->thread.agreed);
    list_move_all(&failed, &tcp->thread.failed);
    pthread_mutex_unlock(&tcp->lock);

    LIST_EACH (struct tcp_handshake, handshake, &agreed, link) {
        adopt(tcp, handshake);
        free(handshake);
    }
    LIST_EACH (struct tcp_dial, dial, &failed, link) {
        struct tcp_peer *peer = tcp->peers.by_process[dial->process];
        char text[STATUS_TEXT_MAX];
        tcp_dial_describe(dial, text, sizeof text);
        if (dial->check.is_wanted)
            peer->is_being_checked = false;
        else if (peer->first.state == TCP_UNCONNECTED)
            btl_peer_fail(&peer->base, "%s", text);
        free(dial);
    }
}

/* ---- Loss ---- */

void tcp_end_rail(struct tcp_rail *rail, enum tcp_state state)
{
    struct tcp *tcp = tcp_of(rail->endpoint.btl);
    pthread_mutex_lock(&tcp->lock);
    tcp_drop_output(rail);
    int socket = rail->state == TCP_OPEN ? rail->socket : -1;
    rail->socket = -1;
    rail->state = state;
    pthread_mutex_unlock(&tcp->lock);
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

void tcp_fail_connection(struct tcp_rail *rail, int error)
{
    struct tcp *tcp = tcp_of(rail->endpoint.btl);
    struct tcp_rail *first = &rail->peer->first;
    pthread_mutex_lock(&tcp->lock);
    error = error ? error : rail->send_error;
    pthread_mutex_unlock(&tcp->lock);
    if (error == EFAULT) {
        btl_peer_fail(&rail->peer->base, "a buffer of a message to or from it is not valid memory");
    } else if (error && error != ECONNRESET && error != EPIPE) {
        btl_peer_fail(&rail->peer->base, "the connection to it failed: %s", strerror(error));
    } else if (first->state == TCP_LEFT) {
        tcp_end_rail(rail, TCP_LEFT);
    } else if (rail == first || first->state != TCP_OPEN) {
        btl_peer_fail(&rail->peer->base, "its connection ended before MPI_Finalize");
    } else {
        /* The first rail may still hold whole messages. It ends when they have been read. */
        tcp_end_rail(rail, TCP_DEAD);
        shutdown(first->socket, SHUT_RD);
    }
}

void tcp_report_failures(struct tcp *tcp)
{
    while (!list_is_empty(&tcp->peers.busy)) {
        struct tcp_peer *peer = CONTAINER_OF(tcp->peers.busy.next, struct tcp_peer, base.in_busy);
        list_leave(&peer->base.in_busy);
        for (struct tcp_rail *rail = &peer->first; rail; rail = tcp_next_rail(rail))
            while (rail->access_count)
                tcp_complete_access(rail, TERN_UNREACHABLE);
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
    for (const struct tcp_rail *rail = &peer->first; rail; rail = tcp_next_rail(rail))
        if (rail->state == TCP_OPEN)
            return false;
    return peer->first.state == TCP_LEFT;
}

void tcp_watch(struct btl_endpoint *endpoint)
{
    struct tcp_peer *peer = tcp_rail_of(endpoint)->peer;
    uint64_t timeout = endpoint->btl->host->timeout;
    if (peer->first.state == TCP_UNCONNECTED) /* it may have connected while nobody polled */
        tcp_take_reports(tcp_of(endpoint->btl));
    if (has_said_goodbye(peer)) {
        peer->base.has_left = true;
        btl_peer_fail(&peer->base, "it has left MPI");
    }
    for (struct tcp_rail *rail = &peer->first; rail; rail = tcp_next_rail(rail))
        if (rail->state == TCP_OPEN && is_unanswered(rail->socket, timeout))
            btl_peer_fail(&peer->base,
                          "its host has not answered for btl_base_timeout, %" PRIu64 " s",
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

static bool has_early_packets(struct tcp *tcp)
{
    bool found = false;
    pthread_mutex_lock(&tcp->lock);
    LIST_EACH (const struct tcp_rail, rail, &tcp->sending, in_sending)
        found |= rail->state == TCP_UNCONNECTED;
    pthread_mutex_unlock(&tcp->lock);
    return found;
}

void tcp_close_peers(struct tcp *tcp)
{
    /* Each dial ends in a report, and the kernel times it out unless the peer is only stopped. */
    for (; has_early_packets(tcp); tcp_take_reports(tcp))
        poll(&(struct pollfd){.fd = tcp->thread.report_event, .events = POLLIN}, 1, -1);
    tcp_thread_stop(tcp);
    tcp_ports_close(&tcp->ports);
    tcp_take_reports(tcp);
    for (bool first = true; visit_open_rails(tcp, first); first = false) {
        poll(&(struct pollfd){.fd = tcp->epoll, .events = POLLIN}, 1, 1);
        tcp_push(tcp);
    }
    btl_peers_destroy(&tcp->peers, release_peer);
}
