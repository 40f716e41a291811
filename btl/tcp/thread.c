#include "opal/sys/thread.h"
#include "btl/tcp/sockets.h"
#include "btl/tcp/tcp.h"
#include "opal/sys/clock.h"
#include "opal/util/output.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    MOST_UNAUTHENTICATED = 128, /* connections without a hello; past this the oldest are closed */
    ACCEPTS_PER_TURN = 16,
    SHORTEST_TICK = MILLISECOND,
    LONGEST_TICK = 32 * MILLISECOND,
    ACCEPT_PAUSE = 100 * MILLISECOND,
};

/* The fixed descriptors. The listeners follow, and then the handshakes in their list's order. */
enum { AT_WAKE_EVENT, AT_INPUT, AT_LISTENERS };

void tcp_thread_report(struct tcp *tcp, struct link *list, struct link *item)
{
    list_append(list, item);
    eventfd_write(tcp->thread.report_event, 1);
}

void tcp_thread_request(struct tcp *tcp, struct tcp_dial *dial)
{
    pthread_mutex_lock(&tcp->lock);
    list_append(&tcp->thread.requested, &dial->link);
    pthread_mutex_unlock(&tcp->lock);
    eventfd_write(tcp->thread.wake_event, 1);
}

/* Descriptors or memory have run out. A peer whose connection stays in the listen queue takes this
 * rank for stopped, and waits for ever. So after the timeout, connections are refused. */
static void on_shortage(struct tcp *tcp, int listener, uint64_t now)
{
    struct tcp_thread *thread = &tcp->thread;
    if (!thread->warned)
        output_warning(tcp->btl.host->exchange->rank, "tcp cannot accept a connection: %s",
                       sockets_explain(errno).text);
    thread->warned = true;
    thread->paused_until = now + ACCEPT_PAUSE;
    if (!thread->shortage_since)
        thread->shortage_since = now;
    if (now - thread->shortage_since < tcp->btl.host->timeout)
        return;
    if (thread->spare >= 0)
        close(thread->spare);
    for (int refused; (refused = sockets_accept(listener, NULL, NULL, 0)) >= 0;)
        close(refused);
    thread->spare = eventfd(0, EFD_CLOEXEC);
}

static void accept_connections(struct tcp *tcp, int listener, uint64_t now)
{
    for (size_t i = 0; i < ACCEPTS_PER_TURN; i++) {
        int socket = sockets_accept(listener, NULL, NULL, SOCK_NONBLOCK);
        if (socket < 0) {
            /* accept also reports a shortage if the queue is empty, as it may be after the first.
             */
            if (i == 0 &&
                (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS))
                on_shortage(tcp, listener, now);
            return;
        }
        tcp->thread.shortage_since = 0;
        tcp_handshake_begin(tcp, socket, NULL, NULL);
    }
}

/* Closes connections that have sent no hello in time, and the oldest if there are too many. Returns
 * the next deadline. */
static uint64_t drop_overdue(struct tcp *tcp, uint64_t now)
{
    uint64_t next = UINT64_MAX;
    size_t unauthenticated = 0;
    struct link *list = &tcp->thread.handshakes;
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

static uint64_t advance_dials(struct tcp *tcp, uint64_t now)
{
    uint64_t next = UINT64_MAX;
    LIST_EACH (struct tcp_dial, dial, &tcp->thread.dials, link)
        next = size_min(next, tcp_dial_advance(tcp, dial, now));
    return next;
}

/* Sends what is queued if the engine has not polled since the last tick. Waiting for room in the
 * sockets instead would take the processor from an engine that is sending by itself. */
static uint64_t tick(struct tcp *tcp, uint64_t now)
{
    struct tcp_thread *thread = &tcp->thread;
    if (!thread->ticking)
        return UINT64_MAX;
    if (now < thread->next_tick)
        return thread->next_tick;
    unsigned polls = atomic_load_explicit(&tcp->polls, memory_order_relaxed);
    bool sent = polls == thread->polls_at_tick && tcp_flush_all(tcp);
    thread->polls_at_tick = polls;
    if (thread->tick == LONGEST_TICK && list_is_empty(&tcp->sending)) {
        thread->ticking = false;
        thread->tick = 0;
    } else {
        thread->tick =
            sent || !thread->tick ? SHORTEST_TICK : size_min(2 * thread->tick, LONGEST_TICK);
    }
    return thread->next_tick = now + thread->tick;
}

/* Fills `descriptors`, as far as there is memory, and returns their number. */
static size_t list_descriptors(struct tcp *tcp, bool watching, bool listening)
{
    struct tcp_thread *thread = &tcp->thread;
    size_t count = AT_LISTENERS, wanted = count + tcp->ports.count + thread->handshake_count;
    struct pollfd *grown = wanted > thread->descriptor_room
                               ? realloc(thread->descriptors, 2 * wanted * sizeof *grown)
                               : NULL;
    if (grown) {
        thread->descriptors = grown;
        thread->descriptor_room = 2 * wanted;
    }
    struct pollfd *descriptors = thread->descriptors;
    descriptors[AT_WAKE_EVENT] = (struct pollfd){thread->wake_event, POLLIN, 0};
    descriptors[AT_INPUT] = (struct pollfd){watching ? tcp->epoll : -1, POLLIN, 0};
    for (size_t i = 0; i < tcp->ports.count; i++)
        descriptors[count++] = (struct pollfd){listening ? tcp->ports.listeners[i] : -1, POLLIN, 0};
    LIST_EACH (const struct tcp_handshake, handshake, &thread->handshakes, link)
        if (count < thread->descriptor_room)
            descriptors[count++] = (struct pollfd){
                handshake->socket, handshake->phase == TCP_CONNECTING ? POLLOUT : POLLIN, 0};
    return count;
}

static void serve_descriptors(struct tcp *tcp, size_t count)
{
    struct tcp_thread *thread = &tcp->thread;
    const struct pollfd *descriptors = thread->descriptors;
    if (descriptors[AT_WAKE_EVENT].revents)
        eventfd_read(thread->wake_event, &(eventfd_t){0});
    if (descriptors[AT_INPUT].revents) {
        pthread_mutex_lock(&tcp->lock);
        thread->watching = false;
        atomic_store_explicit(&tcp->has_input, true, memory_order_relaxed);
        pthread_mutex_unlock(&tcp->lock);
    }
    struct link *link = thread->handshakes.next;
    for (size_t i = AT_LISTENERS + tcp->ports.count; i < count; i++) {
        struct tcp_handshake *handshake = CONTAINER_OF(link, struct tcp_handshake, link);
        link = link->next;
        if (descriptors[i].revents)
            tcp_handshake_advance(tcp, handshake);
    }
    for (size_t i = 0; i < tcp->ports.count; i++)
        if (descriptors[AT_LISTENERS + i].revents)
            accept_connections(tcp, tcp->ports.listeners[i], clock_nanoseconds());
}

static void *run(void *argument)
{
    struct tcp *tcp = argument;
    struct tcp_thread *thread = &tcp->thread;
    for (;;) {
        uint64_t now = clock_nanoseconds();
        pthread_mutex_lock(&tcp->lock);
        list_move_all(&thread->dials, &thread->requested);
        bool stopping = thread->stopping, watching = thread->watching;
        uint64_t next = tick(tcp, now);
        pthread_mutex_unlock(&tcp->lock);
        if (stopping)
            return NULL;

        next = size_min(next, drop_overdue(tcp, now));
        next = size_min(next, advance_dials(tcp, now));
        bool listening = now >= thread->paused_until;
        if (!listening)
            next = size_min(next, thread->paused_until);
        uint64_t wait = next > now ? next - now : 0;
        size_t count = list_descriptors(tcp, watching, listening);
        struct timespec limit = {(time_t)(wait / SECOND), (long)(wait % SECOND)};
        if (ppoll(thread->descriptors, count, &limit, NULL) > 0)
            serve_descriptors(tcp, count);
    }
}

void tcp_thread_init(struct tcp_thread *thread)
{
    *thread = (struct tcp_thread){.watching = true,
                                  .spare = eventfd(0, EFD_CLOEXEC),
                                  .descriptor_room = AT_LISTENERS + 2 * TCP_MAX_PORTS,
                                  .wake_event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                  .report_event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    struct link *lists[] = {&thread->requested, &thread->failed, &thread->agreed, &thread->dials,
                            &thread->handshakes};
    for (size_t i = 0; i < LENGTH_OF(lists); i++)
        list_init(lists[i]);
}

enum tern_status tcp_thread_start(struct tcp *tcp)
{
    struct tcp_thread *thread = &tcp->thread;
    thread->contacts = calloc(tcp->btl.host->exchange->size, sizeof(struct tcp_contact *));
    thread->descriptors = calloc(thread->descriptor_room, sizeof *thread->descriptors);
    if (!thread->contacts || !thread->descriptors)
        return status_fail(TERN_NO_MEMORY, "out of memory");

    int error = thread_start(&thread->handle, run, tcp);
    thread->running = error == 0;
    return error ? status_fail(TERN_FAILED, "tcp cannot start its thread: %s", strerror(error))
                 : TERN_OK;
}

void tcp_thread_stop(struct tcp *tcp)
{
    struct tcp_thread *thread = &tcp->thread;
    if (thread->running) {
        pthread_mutex_lock(&tcp->lock);
        thread->stopping = true;
        pthread_mutex_unlock(&tcp->lock);
        eventfd_write(thread->wake_event, 1);
        pthread_join(thread->handle, NULL);
    }
    LIST_EACH (struct tcp_handshake, handshake, &thread->handshakes, link) {
        /* The other end may already count it as a rail, and would take its end for a death. */
        struct tcp_frame goodbye = {.kind = TCP_GOODBYE};
        if (handshake->phase >= TCP_AWAITS_REPLY)
            send(handshake->socket, &goodbye, sizeof goodbye, MSG_NOSIGNAL);
        tcp_handshake_drop(tcp, handshake, 0, NULL);
    }
    list_move_all(&thread->dials, &thread->failed);
    LIST_EACH (struct tcp_dial, dial, &thread->dials, link)
        free(dial);
    for (uint32_t process = 0; thread->contacts && process < tcp->btl.host->exchange->size;
         process++)
        free(thread->contacts[process]);
    free(thread->contacts);
    free(thread->descriptors);
}
