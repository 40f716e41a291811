/* A peer's rails: taking them over from the keeper, noticing their loss, and closing them. */
#include "btl/tcp/tcp.h"
#include "opal/sys/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/sockios.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* How long a first message waits for its connection, so that it need not wait for a later call. */
enum { CONNECT_PATIENCE = 250 * MILLISECOND };

static void init_rail(struct tcp *tcp, struct tcp_peer *peer, struct tcp_rail *rail)
{
    *rail = (struct tcp_rail){.endpoint = {.reserve = tcp_reserve,
                                           .commit = tcp_commit,
                                           .btl = &tcp->btl,
                                           .can_get = true,
                                           .can_put = true},
                              .peer = peer,
                              .socket = -1};
    list_init(&rail->chunks);
    list_init(&rail->accesses);
}

struct tcp_peer *tcp_peer_of(struct tcp *tcp, uint32_t process)
{
    struct tcp_peer *peer = tcp->peer_of[process];
    if (peer || !(peer = calloc(1, sizeof *peer)))
        return peer;
    peer->process = process;
    init_rail(tcp, peer, &peer->first);
    list_append(&tcp->peers, &peer->in_peers);
    return tcp->peer_of[process] = peer;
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
            tcp_fail(peer, "a connection to it could not be set up");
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
    rail->socket = handshake->socket;
    rail->state = TCP_OPEN;
    tcp->rail_count++;
    /* It would end a connection whose reader is only busy. tcp_watch takes its place. */
    tcp_set_option(rail->socket, TCP_USER_TIMEOUT, 0);
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = rail};
    if (epoll_ctl(tcp->epoll, EPOLL_CTL_ADD, rail->socket, &event) != 0) {
        tcp_fail(peer, "cannot watch the connection to it: %s", strerror(errno));
    } else if (tcp->btl.host->verbose) {
        struct tcp_port own = tcp_own_end(rail->socket), far = tcp_far_end(rail->socket);
        tcp->btl.host->note(tcp->btl.host, "tcp rail %d to rank %" PRIu32 ": %s to %s",
                            handshake->rail, peer->process, tcp_port_name(&own).text,
                            tcp_port_name(&far).text);
    }
}

void tcp_take_news(struct tcp *tcp)
{
    struct link agreed, failed;
    list_init(&agreed);
    list_init(&failed);
    eventfd_read(tcp->keeper.news, &(eventfd_t){0});
    pthread_mutex_lock(&tcp->lock);
    list_move_all(&agreed, &tcp->keeper.agreed);
    list_move_all(&failed, &tcp->keeper.failed);
    pthread_mutex_unlock(&tcp->lock);

    for (struct link *link = agreed.next, *next; link != &agreed; link = next) {
        struct tcp_handshake *handshake = CONTAINER_OF(link, struct tcp_handshake, link);
        next = link->next;
        adopt(tcp, handshake);
        free(handshake);
    }
    for (struct link *link = failed.next, *next; link != &failed; link = next) {
        struct tcp_dial *dial = CONTAINER_OF(link, struct tcp_dial, link);
        struct tcp_peer *peer = tcp->peer_of[dial->process];
        char text[STATUS_TEXT_MAX];
        next = link->next;
        tcp_dial_describe(dial, text, sizeof text);
        if (dial->check.is_wanted)
            peer->is_being_checked = false;
        else if (peer->first.state == TCP_UNCONNECTED)
            tcp_fail(peer, "%s", text);
        free(dial);
    }
}

void tcp_await_connection(struct tcp *tcp, const struct tcp_peer *peer)
{
    uint64_t deadline = peer->dialled_at + CONNECT_PATIENCE;
    for (uint64_t now;
         peer->first.state == TCP_UNCONNECTED && (now = clock_nanoseconds()) < deadline;) {
        struct pollfd news = {.fd = tcp->keeper.news, .events = POLLIN};
        if (poll(&news, 1, (int)((deadline - now) / MILLISECOND) + 1) > 0)
            tcp_take_news(tcp);
    }
}

/* ---- Loss ---- */

void tcp_end_rail(struct tcp_rail *rail, enum tcp_state state)
{
    struct tcp *tcp = tcp_of(rail->endpoint.btl);
    pthread_mutex_lock(&tcp->lock);
    tcp_drop_output(rail);
    pthread_mutex_unlock(&tcp->lock);
    if (rail->socket >= 0) {
        /* The kernel must not go on to send pages that are about to be the program's again. */
        if (state == TCP_DEAD && rail->has_piped)
            setsockopt(rail->socket, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                       sizeof(struct linger));
        /* A child that has yet to exec may hold the socket too, so closing would not do. */
        epoll_ctl(tcp->epoll, EPOLL_CTL_DEL, rail->socket, NULL);
        shutdown(rail->socket, SHUT_RDWR);
        close(rail->socket);
    }
    if (rail->target)
        rail->target->writers--;
    rail->target = NULL;
    rail->socket = -1;
    rail->state = state;
}

void tcp_fail(struct tcp_peer *peer, const char *format, ...)
{
    struct tcp *tcp = tcp_of(peer->first.endpoint.btl);
    if (peer->first.state == TCP_DEAD)
        return;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&peer->failure, format, arguments) < 0)
        peer->failure = NULL;
    va_end(arguments);
    for (struct tcp_rail *rail = &peer->first; rail; rail = tcp_next_rail(rail))
        tcp_end_rail(rail, TCP_DEAD);
    list_append(&tcp->failed, &peer->in_failed);
    tcp->warmth = TCP_WARM_POLLS;
}

void tcp_fail_connection(struct tcp_rail *rail, int error)
{
    struct tcp *tcp = tcp_of(rail->endpoint.btl);
    struct tcp_rail *first = &rail->peer->first;
    pthread_mutex_lock(&tcp->lock);
    error = error ? error : rail->send_error;
    pthread_mutex_unlock(&tcp->lock);
    if (error == EFAULT) {
        tcp_fail(rail->peer, "a buffer of a message to or from it is not valid memory");
    } else if (error && error != ECONNRESET && error != EPIPE) {
        tcp_fail(rail->peer, "the connection to it failed: %s", strerror(error));
    } else if (first->state == TCP_LEFT) {
        tcp_end_rail(rail, TCP_LEFT);
    } else if (rail == first || first->state != TCP_OPEN) {
        tcp_fail(rail->peer, "its connection ended before MPI_Finalize");
    } else {
        /* The first rail may still hold whole messages. It ends when they have been read. */
        tcp_end_rail(rail, TCP_DEAD);
        shutdown(first->socket, SHUT_RD);
    }
}

void tcp_report_failures(struct tcp *tcp)
{
    while (!list_is_empty(&tcp->failed)) {
        struct tcp_peer *peer = CONTAINER_OF(tcp->failed.next, struct tcp_peer, in_failed);
        list_remove(&peer->in_failed);
        for (struct tcp_rail *rail = &peer->first; rail; rail = tcp_next_rail(rail))
            while (rail->access_count)
                tcp_complete_access(rail, TERN_UNREACHABLE);
        const char *reason = peer->failure ? peer->failure : "its connection failed";
        tcp->btl.host->lost(tcp->btl.host, peer->process, peer->has_left ? NULL : reason);
    }
}

/* Its host acknowledges data, and probes of a full window, even while the peer is outside MPI. */
static bool is_unanswered(int socket, uint64_t timeout)
{
    struct tcp_info info;
    return getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) == 0 &&
           (info.tcpi_retransmits > 1 || info.tcpi_probes > 1) &&
           (uint64_t)info.tcpi_last_ack_recv * MILLISECOND >= timeout;
}

/* Each rail has its own goodbye, behind its last packets. */
static bool has_said_all(const struct tcp_peer *peer)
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
    if (peer->first.state == TCP_UNCONNECTED) /* it may have come while nobody polled */
        tcp_take_news(tcp_of(endpoint->btl));
    if (has_said_all(peer)) {
        peer->has_left = true;
        tcp_fail(peer, "it has left MPI");
    }
    for (struct tcp_rail *rail = &peer->first; rail; rail = tcp_next_rail(rail))
        if (rail->state == TCP_OPEN && is_unanswered(rail->socket, timeout))
            tcp_fail(peer, "its host has not answered for btl_base_timeout, %" PRIu64 " s",
                     timeout / SECOND);
}

void tcp_abandon(struct btl_endpoint *endpoint)
{
    tcp_fail(tcp_rail_of(endpoint)->peer, "it was given up");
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

static void free_peer(struct tcp_peer *peer)
{
    for (struct tcp_rail *rail = &peer->first, *next; rail; rail = next) {
        next = tcp_next_rail(rail);
        tcp_end_rail(rail, TCP_DEAD);
        for (struct link *link = rail->accesses.next, *later; link != &rail->accesses;
             link = later) {
            later = link->next;
            free(CONTAINER_OF(link, struct tcp_access, link));
        }
        free(rail->buffer);
        if (rail != &peer->first)
            free(rail);
    }
    free(peer->failure);
    free(peer);
}

/* Returns whether any rail still has something to deliver. */
static bool visit_open_rails(struct tcp *tcp, bool first_time)
{
    bool waiting = false;
    for (struct link *link = tcp->peers.next, *next; link != &tcp->peers; link = next) {
        next = link->next;
        for (struct tcp_rail *rail = &CONTAINER_OF(link, struct tcp_peer, in_peers)->first; rail;
             rail = tcp_next_rail(rail)) {
            struct tcp_frame goodbye = {.kind = TCP_GOODBYE};
            if (rail->state == TCP_OPEN && first_time)
                tcp_send(rail, &goodbye, sizeof goodbye, NULL, (struct iovec){0});
            if (rail->state == TCP_OPEN &&
                (has_delivered(rail) || is_unanswered(rail->socket, tcp->btl.host->timeout)))
                tcp_end_rail(rail, TCP_LEFT);
            waiting |= rail->state == TCP_OPEN;
        }
    }
    return waiting;
}

void tcp_leave_peers(struct tcp *tcp)
{
    tcp_take_news(tcp);
    for (bool first = true; visit_open_rails(tcp, first); first = false) {
        poll(&(struct pollfd){.fd = tcp->epoll, .events = POLLIN}, 1, 1);
        tcp_push(tcp);
    }
    for (struct link *link = tcp->peers.next, *next; link != &tcp->peers; link = next) {
        next = link->next;
        free_peer(CONTAINER_OF(link, struct tcp_peer, in_peers));
    }
}
