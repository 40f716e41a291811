/* Authenticating a connection, and agreeing whether it becomes a rail. It takes three greetings:
 *
 *   hello    the connecting process sends the first secret that the accepting one published
 *   reply    the accepting process sends its second secret
 *   verdict  the lower rank of the two gives the connection a rail's number, or refuses it
 *
 * As only one end decides, both may connect at once. It allows `btl_tcp_links` connections for each
 * interface of either host, so that separate rails are really separate.
 *
 * Either process may be stopped in a debugger for any time, while its kernel goes on answering. So
 * only the kernel times a handshake out, except for an accepted connection that sends no hello. */
#include "btl/tcp/tcp.h"
#include "opal/sys/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum { IS_BIG_ENDIAN = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ };

enum { RTO_MAX_MS_OPTION = 44 }; /* TCP_RTO_MAX_MS, since Linux 6.15 */

/* Keep-alive probes find a dead link while we are silent, and TCP_USER_TIMEOUT while we are not. */
void tcp_set_timeouts(int socket, uint64_t timeout)
{
    uint64_t seconds = timeout / SECOND, interval = size_max(seconds / 8, 1);
    tcp_set_option(socket, TCP_USER_TIMEOUT, timeout / MILLISECOND);
    tcp_set_option(socket, TCP_KEEPIDLE, size_max(seconds / 2, 1));
    tcp_set_option(socket, TCP_KEEPINTVL, interval);
    tcp_set_option(socket, TCP_KEEPCNT, size_max(seconds / 2 / interval, 1));
    setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    /* Else probes of a full window back off to two minutes. The kernel's 15 retries still have to
     * outlast the timeout. */
    tcp_set_option(socket, RTO_MAX_MS_OPTION, size_min(size_max(seconds / 4, 1), 120) * 1000);
}

static bool await(const struct tcp *tcp, int operation, int socket,
                  const struct tcp_handshake *handshake, uint32_t events)
{
    struct epoll_event event = {events, {.u64 = (uintptr_t)handshake}};
    return epoll_ctl(tcp->connector.epoll, operation, socket, &event) == 0;
}

bool tcp_handshake_begin(struct tcp *tcp, int socket, struct tcp_dial *dial,
                         struct tcp_candidate *candidate)
{
    struct tcp_handshake *handshake = calloc(1, sizeof *handshake);
    if (!handshake || !await(tcp, EPOLL_CTL_ADD, socket, handshake, dial ? EPOLLOUT : EPOLLIN)) {
        int error = errno;
        close(socket);
        free(handshake);
        errno = error;
        return false;
    }
    *handshake = (struct tcp_handshake){.socket = socket,
                                        .phase = dial ? TCP_CONNECTING : TCP_AWAITS_HELLO,
                                        .process = dial ? dial->process : 0,
                                        .began = clock_nanoseconds(),
                                        .dial = dial,
                                        .candidate = candidate};
    tcp_set_option(socket, TCP_NODELAY, 1);
    list_append(&tcp->connector.handshakes, &handshake->link);
    if (dial)
        dial->pending++;
    return true;
}

static void end(struct tcp *tcp, struct tcp_handshake *handshake)
{
    epoll_ctl(tcp->connector.epoll, EPOLL_CTL_DEL, handshake->socket, NULL);
    list_remove(&handshake->link);
    if (handshake->dial)
        handshake->dial->pending--;
}

void tcp_handshake_drop(struct tcp *tcp, struct tcp_handshake *handshake, int error,
                        const char *fault)
{
    if (handshake->candidate) {
        /* The peer hangs up if this process is stopped before its hello, which is no fault. */
        if (clock_nanoseconds() - handshake->began >= tcp->btl.host->timeout)
            handshake->candidate->hang_ups = 0;
        handshake->candidate->error = error == EPIPE ? ECONNRESET : error;
        handshake->candidate->fault = fault;
    }
    end(tcp, handshake);
    close(handshake->socket);
    free(handshake);
}

void tcp_handshakes_cancel(struct tcp *tcp, const struct tcp_dial *dial)
{
    LIST_EACH (struct tcp_handshake, handshake, &tcp->connector.handshakes, link)
        if (handshake->dial == dial)
            tcp_handshake_drop(tcp, handshake, 0, NULL);
}

bool tcp_awaits_verdict(const struct tcp *tcp, uint32_t process)
{
    LIST_EACH (const struct tcp_handshake, handshake, &tcp->connector.handshakes, link)
        if (handshake->process == process && handshake->phase == TCP_AWAITS_VERDICT)
            return true;
    return false;
}

static uint8_t own_interface(const struct tcp *tcp, const struct tcp_handshake *handshake)
{
    struct tcp_port own_end = tcp_own_end(handshake->socket);
    const struct tcp_port *port = tcp_ports_find(&tcp->ports, &own_end);
    return port ? port->interface : TCP_NO_INTERFACE;
}

/* A new socket always has room for a greeting. */
static bool greet(const struct tcp *tcp, const struct tcp_handshake *handshake,
                  struct tcp_secret secret, uint8_t rail)
{
    struct tcp_greeting greeting = {.secret = secret,
                                    .version = TCP_WIRE_VERSION,
                                    .is_big_endian = IS_BIG_ENDIAN,
                                    .interface = own_interface(tcp, handshake),
                                    .rail = rail,
                                    .from = tcp->btl.host->exchange->rank,
                                    .to = handshake->process,
                                    .is_check =
                                        handshake->dial && handshake->dial->check.is_wanted};
    return send(handshake->socket, &greeting, sizeof greeting, MSG_NOSIGNAL) == sizeof greeting;
}

static bool same_secret(struct tcp_secret a, struct tcp_secret b)
{
    return ((a.words[0] ^ b.words[0]) | (a.words[1] ^ b.words[1])) == 0;
}

/* What is wrong with a whole greeting; or null. */
static const char *fault_of(const struct tcp *tcp, const struct tcp_handshake *handshake)
{
    const struct exchange *exchange = tcp->btl.host->exchange;
    const struct tcp_greeting *greeting = &handshake->greeting;
    bool is_hello = handshake->phase == TCP_AWAITS_HELLO;
    if (handshake->phase != TCP_AWAITS_VERDICT &&
        !same_secret(greeting->secret,
                     is_hello ? tcp->ports.address.hello : handshake->dial->reply))
        return "a process outside the job answered";
    if (greeting->version != TCP_WIRE_VERSION || greeting->is_big_endian != IS_BIG_ENDIAN) {
        if (is_hello)
            greet(tcp, handshake, tcp->ports.address.reply,
                  TCP_NO_RAIL); /* so that it can report the reason */
        return "it has another version of Tern, or another byte order";
    }
    bool from_peer = is_hello ? greeting->from < exchange->size && greeting->from != exchange->rank
                              : greeting->from == handshake->process;
    return from_peer && greeting->to == exchange->rank && greeting->interface <= TCP_NO_INTERFACE &&
                   (greeting->rail < TCP_MAX_RAILS || greeting->rail == TCP_NO_RAIL)
               ? NULL
               : "its greeting made no sense";
}

/* Sends the verdict. False if that fails. */
static bool decide(const struct tcp *tcp, struct tcp_handshake *handshake,
                   struct tcp_contact *contact)
{
    uint8_t *own = &contact->per_own_interface[own_interface(tcp, handshake)];
    uint8_t *far = &contact->per_far_interface[handshake->greeting.interface];
    bool wanted =
        contact->rails < TCP_MAX_RAILS && *own < tcp->settings.links && *far < tcp->settings.links;
    handshake->rail = wanted ? contact->rails : TCP_NO_RAIL;
    if (!greet(tcp, handshake, (struct tcp_secret){0}, handshake->rail))
        return false;
    contact->rails += wanted;
    *own += wanted;
    *far += wanted;
    return true;
}

static void conclude(struct tcp *tcp, struct tcp_handshake *handshake, struct tcp_peer *peer)
{
    peer->contact.reached = true; /* a connection is refused only if there is another */
    if (handshake->rail == TCP_NO_RAIL) {
        tcp_handshake_drop(tcp, handshake, 0, NULL);
        return;
    }
    end(tcp, handshake);
    /* Once packets fill the window, this timeout would end a connection whose reader is only busy.
     * tcp_watch replaces it. */
    tcp_set_option(handshake->socket, TCP_USER_TIMEOUT, 0);
    tcp_add_rail(peer, handshake->socket, handshake->rail);
    free(handshake);
}

static void end_check(struct tcp *tcp, struct tcp_handshake *handshake)
{
    if (handshake->dial)
        tcp_dial_note_answer(tcp, handshake);
    else
        greet(tcp, handshake, tcp->ports.address.reply, TCP_NO_RAIL);
    tcp_handshake_drop(tcp, handshake, 0, NULL);
}

static void on_greeting(struct tcp *tcp, struct tcp_handshake *handshake)
{
    const char *fault = fault_of(tcp, handshake);
    if (fault) {
        tcp_handshake_drop(tcp, handshake, 0, fault);
        return;
    }
    handshake->process = handshake->greeting.from;
    handshake->rail = handshake->greeting.rail;
    handshake->received = 0;
    if (handshake->dial ? handshake->dial->check.is_wanted : handshake->greeting.is_check) {
        end_check(tcp, handshake);
        return;
    }
    if (handshake->phase == TCP_AWAITS_HELLO)
        tcp_set_timeouts(handshake->socket, tcp->btl.host->timeout);
    struct tcp_peer *peer = tcp_peer_of(tcp, handshake->process);
    bool decides = tcp->btl.host->exchange->rank < handshake->process;
    if (!peer ||
        (handshake->phase == TCP_AWAITS_HELLO &&
         !greet(tcp, handshake, tcp->ports.address.reply, TCP_NO_RAIL)) ||
        (decides && !decide(tcp, handshake, &peer->contact)))
        tcp_handshake_drop(tcp, handshake, errno, NULL);
    else if (decides || handshake->phase == TCP_AWAITS_VERDICT)
        conclude(tcp, handshake, peer);
    else
        handshake->phase = TCP_AWAITS_VERDICT;
}

static void on_connection(struct tcp *tcp, struct tcp_handshake *handshake)
{
    int error = 0;
    getsockopt(handshake->socket, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    handshake->phase = TCP_AWAITS_REPLY;
    if (error || !await(tcp, EPOLL_CTL_MOD, handshake->socket, handshake, EPOLLIN) ||
        !greet(tcp, handshake, handshake->dial->hello, TCP_NO_RAIL))
        tcp_handshake_drop(tcp, handshake, error ? error : errno, NULL);
}

void tcp_handshake_advance(struct tcp *tcp, struct tcp_handshake *handshake)
{
    if (handshake->phase == TCP_CONNECTING) {
        on_connection(tcp, handshake);
        return;
    }
    /* No further than the greeting: frames may follow it. */
    ssize_t bytes = recv(handshake->socket, (char *)&handshake->greeting + handshake->received,
                         sizeof handshake->greeting - handshake->received, 0);
    if (bytes == 0 || (bytes < 0 && errno != EAGAIN))
        tcp_handshake_drop(tcp, handshake, bytes ? errno : ECONNRESET, NULL);
    else if (bytes > 0 && (handshake->received += (size_t)bytes) == sizeof handshake->greeting)
        on_greeting(tcp, handshake);
}
