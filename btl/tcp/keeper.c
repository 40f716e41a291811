#include "btl/tcp/sockets.h"
#include "btl/tcp/tcp.h"
#include "opal/sys/clock.h"
#include "opal/sys/thread.h"
#include "opal/util/output.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    MOST_STRANGERS = 128, /* connections that have not knocked; the oldest makes way */
    ACCEPTS_PER_TURN = 16,
    SHORTEST_TICK = MILLISECOND,
    LONGEST_TICK = 32 * MILLISECOND,
    DEAFNESS = 100 * MILLISECOND,
};

/* The fixed descriptors. The listeners follow, and then the handshakes in their list's order. */
enum { AT_BELL, AT_INPUT, AT_LISTENERS };

void tcp_keeper_report(struct tcp *tcp, struct link *list, struct link *item)
{
    pthread_mutex_lock(&tcp->lock);
    list_append(list, item);
    pthread_mutex_unlock(&tcp->lock);
    eventfd_write(tcp->keeper.news, 1);
}

void tcp_keeper_request(struct tcp *tcp, struct tcp_dial *dial)
{
    pthread_mutex_lock(&tcp->lock);
    list_append(&tcp->keeper.requested, &dial->link);
    pthread_mutex_unlock(&tcp->lock);
    eventfd_write(tcp->keeper.bell, 1);
}

/* A caller that is left in the queue takes this rank for stopped, and waits for ever. So once a
 * shortage has lasted for the timeout, callers are turned away. */
static void bear_shortage(struct tcp *tcp, int listener, uint64_t now)
{
    struct tcp_keeper *keeper = &tcp->keeper;
    if (!keeper->warned)
        output_warning(tcp->btl.host->exchange->rank, "tcp cannot accept a connection: %s",
                       sockets_explain(errno).text);
    keeper->warned = true;
    keeper->deaf_until = now + DEAFNESS;
    if (!keeper->starved_since)
        keeper->starved_since = now;
    if (now - keeper->starved_since < tcp->btl.host->timeout)
        return;
    if (keeper->spare >= 0)
        close(keeper->spare);
    for (int caller; (caller = sockets_accept(listener, NULL, NULL, 0)) >= 0;)
        close(caller);
    keeper->spare = eventfd(0, EFD_CLOEXEC);
}

static void accept_calls(struct tcp *tcp, int listener, uint64_t now)
{
    for (size_t i = 0; i < ACCEPTS_PER_TURN; i++) {
        int socket = sockets_accept(listener, NULL, NULL, SOCK_NONBLOCK);
        if (socket < 0) {
            /* accept reports a shortage even if nobody calls, which only the first try rules out.
             */
            if (i == 0 &&
                (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS))
                bear_shortage(tcp, listener, now);
            return;
        }
        tcp->keeper.starved_since = 0;
        tcp_handshake_begin(tcp, socket, NULL, NULL);
    }
}

/* Newest first, so that it is the oldest strangers who go. Returns the next deadline. */
static uint64_t drop_overdue(struct tcp *tcp, uint64_t now)
{
    uint64_t next = UINT64_MAX;
    size_t strangers = 0;
    struct link *list = &tcp->keeper.handshakes;
    for (struct link *link = list->previous, *previous; link != list; link = previous) {
        struct tcp_handshake *handshake = tcp_handshake_at(link);
        previous = link->previous;
        if (handshake->phase != TCP_AWAITS_KNOCK)
            continue;
        uint64_t deadline = handshake->began + tcp->btl.host->timeout;
        if (now >= deadline || ++strangers > MOST_STRANGERS)
            tcp_handshake_drop(tcp, handshake, 0, NULL);
        else
            next = size_min(next, deadline);
    }
    return next;
}

static uint64_t advance_dials(struct tcp *tcp, uint64_t now)
{
    uint64_t next = UINT64_MAX;
    struct link *list = &tcp->keeper.dials;
    for (struct link *link = list->next, *following; link != list; link = following) {
        following = link->next;
        next =
            size_min(next, tcp_dial_advance(tcp, CONTAINER_OF(link, struct tcp_dial, link), now));
    }
    return next;
}

/* Sends for an engine that has not polled since the last tick. Ticks, unlike a wait for room, do
 * not take the processor from an engine that is sending for itself. */
static uint64_t tick(struct tcp *tcp, uint64_t now)
{
    struct tcp_keeper *keeper = &tcp->keeper;
    if (!keeper->ticking)
        return UINT64_MAX;
    if (now < keeper->next_tick)
        return keeper->next_tick;
    unsigned polls = atomic_load_explicit(&tcp->polls, memory_order_relaxed);
    bool sent = polls == keeper->polls_at_tick && tcp_flush_all(tcp);
    keeper->polls_at_tick = polls;
    if (keeper->tick == LONGEST_TICK && list_is_empty(&tcp->sending)) {
        keeper->ticking = false;
        keeper->tick = 0;
    } else {
        keeper->tick =
            sent || !keeper->tick ? SHORTEST_TICK : size_min(2 * keeper->tick, LONGEST_TICK);
    }
    return keeper->next_tick = now + keeper->tick;
}

/* Lists as many as there is memory for. */
static size_t list_descriptors(struct tcp *tcp, bool watching, bool listening)
{
    struct tcp_keeper *keeper = &tcp->keeper;
    size_t count = AT_LISTENERS, wanted = count + tcp->ports.count + keeper->handshake_count;
    struct pollfd *grown = wanted > keeper->descriptor_room
                               ? realloc(keeper->descriptors, 2 * wanted * sizeof *grown)
                               : NULL;
    if (grown) {
        keeper->descriptors = grown;
        keeper->descriptor_room = 2 * wanted;
    }
    struct pollfd *descriptors = keeper->descriptors;
    descriptors[AT_BELL] = (struct pollfd){keeper->bell, POLLIN, 0};
    descriptors[AT_INPUT] = (struct pollfd){watching ? tcp->epoll : -1, POLLIN, 0};
    for (size_t i = 0; i < tcp->ports.count; i++)
        descriptors[count++] = (struct pollfd){listening ? tcp->ports.listeners[i] : -1, POLLIN, 0};
    for (struct link *link = keeper->handshakes.next;
         link != &keeper->handshakes && count < keeper->descriptor_room; link = link->next)
        descriptors[count++] =
            (struct pollfd){tcp_handshake_at(link)->socket,
                            tcp_handshake_at(link)->phase == TCP_CONNECTING ? POLLOUT : POLLIN, 0};
    return count;
}

static void serve_descriptors(struct tcp *tcp, size_t count)
{
    struct tcp_keeper *keeper = &tcp->keeper;
    const struct pollfd *descriptors = keeper->descriptors;
    if (descriptors[AT_BELL].revents)
        eventfd_read(keeper->bell, &(eventfd_t){0});
    if (descriptors[AT_INPUT].revents) {
        pthread_mutex_lock(&tcp->lock);
        keeper->watching = false;
        atomic_store_explicit(&tcp->attention, true, memory_order_relaxed);
        pthread_mutex_unlock(&tcp->lock);
    }
    struct link *link = keeper->handshakes.next;
    for (size_t i = AT_LISTENERS + tcp->ports.count; i < count; i++) {
        struct tcp_handshake *handshake = tcp_handshake_at(link);
        link = link->next;
        if (descriptors[i].revents)
            tcp_handshake_advance(tcp, handshake);
    }
    for (size_t i = 0; i < tcp->ports.count; i++)
        if (descriptors[AT_LISTENERS + i].revents)
            accept_calls(tcp, tcp->ports.listeners[i], clock_nanoseconds());
}

static void *keep(void *argument)
{
    struct tcp *tcp = argument;
    struct tcp_keeper *keeper = &tcp->keeper;
    for (;;) {
        uint64_t now = clock_nanoseconds();
        pthread_mutex_lock(&tcp->lock);
        list_move_all(&keeper->dials, &keeper->requested);
        bool stopping = keeper->stopping, watching = keeper->watching;
        uint64_t next = tick(tcp, now);
        pthread_mutex_unlock(&tcp->lock);
        if (stopping)
            return NULL;

        next = size_min(next, drop_overdue(tcp, now));
        next = size_min(next, advance_dials(tcp, now));
        bool listening = now >= keeper->deaf_until;
        if (!listening)
            next = size_min(next, keeper->deaf_until);
        uint64_t wait = next > now ? next - now : 0;
        size_t count = list_descriptors(tcp, watching, listening);
        struct timespec limit = {(time_t)(wait / SECOND), (long)(wait % SECOND)};
        if (ppoll(keeper->descriptors, count, &limit, NULL) > 0)
            serve_descriptors(tcp, count);
    }
}

void tcp_keeper_init(struct tcp_keeper *keeper)
{
    *keeper = (struct tcp_keeper){.watching = true,
                                  .spare = eventfd(0, EFD_CLOEXEC),
                                  .descriptor_room = AT_LISTENERS + 2 * TCP_MAX_PORTS,
                                  .bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                  .news = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    struct link *lists[] = {&keeper->requested, &keeper->failed, &keeper->agreed, &keeper->dials,
                            &keeper->handshakes};
    for (size_t i = 0; i < LENGTH_OF(lists); i++)
        list_init(lists[i]);
}

enum tern_status tcp_keeper_start(struct tcp *tcp)
{
    struct tcp_keeper *keeper = &tcp->keeper;
    keeper->contacts = calloc(tcp->btl.host->exchange->size, sizeof(struct tcp_contact *));
    keeper->descriptors = calloc(keeper->descriptor_room, sizeof *keeper->descriptors);
    if (!keeper->contacts || !keeper->descriptors)
        return status_fail(TERN_NO_MEMORY, "out of memory");

    int error = thread_start(&keeper->thread, keep, tcp);
    keeper->running = error == 0;
    return error ? status_fail(TERN_FAILED, "tcp cannot start its thread: %s", strerror(error))
                 : TERN_OK;
}

void tcp_keeper_stop(struct tcp *tcp)
{
    struct tcp_keeper *keeper = &tcp->keeper;
    if (keeper->running) {
        pthread_mutex_lock(&tcp->lock);
        keeper->stopping = true;
        pthread_mutex_unlock(&tcp->lock);
        eventfd_write(keeper->bell, 1);
        pthread_join(keeper->thread, NULL);
    }
    for (struct link *link = keeper->handshakes.next, *next; link != &keeper->handshakes;
         link = next) {
        /* The other end may already count it as a rail, and would take its end for a death. */
        struct tcp_frame goodbye = {.kind = TCP_GOODBYE};
        next = link->next;
        if (tcp_handshake_at(link)->phase >= TCP_AWAITS_ANSWER)
            send(tcp_handshake_at(link)->socket, &goodbye, sizeof goodbye, MSG_NOSIGNAL);
        tcp_handshake_drop(tcp, tcp_handshake_at(link), 0, NULL);
    }
    list_move_all(&keeper->dials, &keeper->failed);
    for (struct link *link = keeper->dials.next, *next; link != &keeper->dials; link = next) {
        next = link->next;
        free(CONTAINER_OF(link, struct tcp_dial, link));
    }
    for (uint32_t process = 0; keeper->contacts && process < tcp->btl.host->exchange->size;
         process++)
        free(keeper->contacts[process]);
    free(keeper->contacts);
    free(keeper->descriptors);
}
