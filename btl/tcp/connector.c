#include "btl/tcp/sockets.h"
#include "btl/tcp/tcp.h"
#include "opal/sys/clock.h"
#include "opal/util/output.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum {
    MOST_UNAUTHENTICATED = 128, /* connections without a hello; past this the oldest are closed */
    ACCEPTS_PER_TURN = 16,
    EVENTS_PER_TURN = 2 * MOST_UNAUTHENTICATED, /* so that a hello is read before it is too old */
    ACCEPT_PAUSE = 100 * MILLISECOND,
};

/* An event's data is one of these, or else a handshake's address. */
enum { FIRST_LISTENER = 0, TIMER = FIRST_LISTENER + TCP_MAX_PORTS };

/* ---- Accepting ---- */

static bool watch_listeners(struct tcp *tcp, int operation, uint32_t events)
{
    bool done = true;
    for (size_t i = 0; i < tcp->ports.count; i++)
        done &= epoll_ctl(tcp->connector.epoll, operation, tcp->ports.listeners[i],
                          &(struct epoll_event){events, {.u64 = FIRST_LISTENER + i}}) == 0;
    return done;
}

/* Descriptors or memory have run out. A peer whose connection stays in the listen queue takes this
 * rank for stopped, and waits for ever. So after the timeout, connections are refused. */
static void on_shortage(struct tcp *tcp, int listener)
{
    struct tcp_connector *connector = &tcp->connector;
    uint64_t now = clock_nanoseconds();
    if (!connector->warned)
        output_warning(tcp->btl.host->exchange->rank, "tcp cannot accept a connection: %s",
                       sockets_explain(errno).text);
    connector->warned = true;
    connector->paused_until = now + ACCEPT_PAUSE;
    watch_listeners(tcp, EPOLL_CTL_MOD, 0);
    if (!connector->shortage_since)
        connector->shortage_since = now;
    if (now - connector->shortage_since < tcp->btl.host->timeout)
        return;
    if (connector->spare >= 0)
        close(connector->spare);
    for (int refused; (refused = sockets_accept(listener, NULL, NULL, 0)) >= 0;)
        close(refused);
    connector->spare = eventfd(0, EFD_CLOEXEC);
}

static void accept_connections(struct tcp *tcp, int listener)
{
    for (size_t i = 0; i < ACCEPTS_PER_TURN; i++) {
        int socket = sockets_accept(listener, NULL, NULL, SOCK_NONBLOCK);
        if (socket < 0) {
            /* accept also reports a shortage if the queue is empty, as it may be after the first.
             */
            if (i == 0 &&
                (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS))
                on_shortage(tcp, listener);
            return;
        }
        tcp->connector.shortage_since = 0;
        tcp_handshake_begin(tcp, socket, NULL, NULL);
    }
}

/* ---- Deadlines. Each function returns its next one ---- */

static uint64_t resume_accepting(struct tcp *tcp, uint64_t now)
{
    if (now < tcp->connector.paused_until)
        return tcp->connector.paused_until;
    if (tcp->connector.paused_until)
        watch_listeners(tcp, EPOLL_CTL_MOD, EPOLLIN);
    tcp->connector.paused_until = 0;
    return UINT64_MAX;
}

/* Closes connections that have sent no hello in time, and the oldest if there are too many. */
static uint64_t drop_overdue(struct tcp *tcp, uint64_t now)
{
    uint64_t next = UINT64_MAX;
    size_t unauthenticated = 0;
    struct link *list = &tcp->connector.handshakes;
    for (struct link *link = list->previous, *previous; link != list; link = previous) {
        struct tcp_handshake *handshake = CONTAINER_OF(link, struct tcp_handshake, link);
        previous = link->previous;
        if (handshake->phase != TCP_AWAITS_HELLO)
            continue;
        uint64_t deadline = handshake->began + tcp->btl.host->timeout;
        if (now >= deadline || ++unauthenticated > MOST_UNAUTHENTICATED)
            tcp_handshake_drop(tcp, handshake, 0, NULL);
        else
            next = size_min(next, deadline);
    }
    return next;
}

/* Setting the timer also makes it unreadable again. */
static void set_timer(struct tcp_connector *connector, uint64_t due)
{
    struct itimerspec setting = {.it_value = clock_timespec(due == UINT64_MAX ? 0 : due)};
    if (due != connector->due)
        timerfd_settime(connector->timer, TFD_TIMER_ABSTIME, &setting, NULL);
    connector->due = due;
}

/* ---- The interface ---- */

/* The program may be outside MPI when the next event comes. */
static void have_watched(struct tcp *tcp)
{
    struct btl_host *host = tcp->btl.host;
    if (atomic_exchange_explicit(&tcp->connector.is_unwatched, false, memory_order_relaxed))
        host->watch_descriptor(host, tcp->connector.epoll, &tcp->connector.is_unwatched);
}

bool tcp_connector_serve(struct tcp *tcp)
{
    struct tcp_connector *connector = &tcp->connector;
    struct epoll_event events[EVENTS_PER_TURN];
    int count = epoll_wait(connector->epoll, events, EVENTS_PER_TURN, 0);
    for (int i = 0; i < count; i++)
        if (events[i].data.u64 < TIMER)
            accept_connections(tcp, tcp->ports.listeners[events[i].data.u64 - FIRST_LISTENER]);
        else if (events[i].data.u64 > TIMER)
            tcp_handshake_advance(tcp, (void *)(uintptr_t)events[i].data.u64);
    if (count > 0) {
        uint64_t now = clock_nanoseconds();
        uint64_t next = size_min(resume_accepting(tcp, now), drop_overdue(tcp, now));
        LIST_EACH (struct tcp_dial, dial, &connector->dials, link)
            next = size_min(next, tcp_dial_advance(tcp, dial, now));
        set_timer(connector, next);
    }
    have_watched(tcp);
    return count > 0;
}

void tcp_connector_dial(struct tcp *tcp, struct tcp_dial *dial)
{
    struct tcp_connector *connector = &tcp->connector;
    list_append(&connector->dials, &dial->link);
    uint64_t next = tcp_dial_advance(tcp, dial, clock_nanoseconds());
    set_timer(connector, size_min(next, connector->due));
    have_watched(tcp);
}

bool tcp_connector_init(struct tcp_connector *connector)
{
    *connector = (struct tcp_connector){.epoll = epoll_create1(EPOLL_CLOEXEC),
                                        .timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC),
                                        .spare = eventfd(0, EFD_CLOEXEC),
                                        .due = UINT64_MAX,
                                        .is_unwatched = true};
    list_init(&connector->dials);
    list_init(&connector->handshakes);
    return connector->epoll >= 0 && connector->timer >= 0 &&
           epoll_ctl(connector->epoll, EPOLL_CTL_ADD, connector->timer,
                     &(struct epoll_event){EPOLLIN, {.u64 = TIMER}}) == 0;
}

bool tcp_connector_listen(struct tcp *tcp)
{
    return watch_listeners(tcp, EPOLL_CTL_ADD, EPOLLIN);
}

void tcp_connector_close(struct tcp *tcp)
{
    struct tcp_connector *connector = &tcp->connector;
    LIST_EACH (struct tcp_handshake, handshake, &connector->handshakes, link) {
        /* The other end may already count it as a rail, and would take its end for a death. */
        struct tcp_frame goodbye = {.kind = TCP_GOODBYE};
        if (handshake->phase >= TCP_AWAITS_REPLY)
            send(handshake->socket, &goodbye, sizeof goodbye, MSG_NOSIGNAL);
        tcp_handshake_drop(tcp, handshake, 0, NULL);
    }
    LIST_EACH (struct tcp_dial, dial, &connector->dials, link)
        free(dial);
    epoll_ctl(tcp->epoll, EPOLL_CTL_DEL, connector->epoll, NULL);
    const int descriptors[] = {connector->epoll, connector->timer, connector->spare};
    for (size_t i = 0; i < LENGTH_OF(descriptors); i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
}
