/* Polling. While there has been traffic lately, each poll makes one system call: a read of the one
 * busy socket, or else a question to epoll. After that the keeper watches, and a poll is free. */
#include "btl/tcp/tcp.h"
#include "opal/sys/clock.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

enum { EVENTS_PER_CALL = 32, FAVOURITE_STREAK = 4, DIRECT_READS = 7 };

/* For this long, epoll's last answer stands for the other sockets. A program that polls between
 * pieces of work thus gets all that has come, each time. */
enum { FRESH = 20 * MICROSECOND };

static void await_room(const struct tcp *tcp, struct tcp_rail *rail, bool awaits)
{
    struct epoll_event event = {.events = awaits ? EPOLLIN | EPOLLOUT : EPOLLIN, .data.ptr = rail};
    if (rail->awaits_room != awaits &&
        epoll_ctl(tcp->epoll, EPOLL_CTL_MOD, rail->socket, &event) == 0)
        rail->awaits_room = awaits;
}

static bool receive(struct tcp *tcp, struct tcp_rail *rail)
{
    if (!tcp_receive(rail))
        return false;
    tcp->streak = rail == tcp->favourite ? tcp->streak + 1 : 0;
    tcp->favourite = rail;
    return true;
}

/* True if there may be more: the list of events was full, or there is a new rail. */
static bool serve_events(struct tcp *tcp, bool *moved)
{
    struct epoll_event events[EVENTS_PER_CALL];
    size_t rails = tcp->rail_count;
    int count = epoll_wait(tcp->epoll, events, EVENTS_PER_CALL, 0);
    for (int i = 0; i < count; i++) {
        struct tcp_rail *rail = events[i].data.ptr;
        if (!rail)
            tcp_take_news(tcp);
        else if (events[i].events & EPOLLOUT)
            await_room(tcp, rail, false);
        *moved |= !rail || events[i].events & EPOLLOUT;
        if (rail && !rail->stalled && events[i].events & ~(uint32_t)EPOLLOUT)
            *moved |= receive(tcp, rail);
    }
    return count == EVENTS_PER_CALL || tcp->rail_count > rails;
}

/* epoll takes ready sockets in turn, so these calls come to each. */
static bool ask_epoll(struct tcp *tcp)
{
    bool moved = false;
    for (size_t calls = 0; serve_events(tcp, &moved); calls++)
        if (calls > 2 * (tcp->rail_count / EVENTS_PER_CALL + 1))
            break;
    return moved;
}

static bool take_input(struct tcp *tcp)
{
    bool moved = false;
    for (struct link *link = tcp->stalled.next, *next; link != &tcp->stalled; link = next) {
        next = link->next;
        moved |= tcp_receive(CONTAINER_OF(link, struct tcp_rail, in_stalled));
    }
    uint64_t now = clock_nanoseconds();
    if ((moved || tcp->streak >= FAVOURITE_STREAK) && now - tcp->asked_at < FRESH &&
        tcp->direct_reads++ < DIRECT_READS)
        return moved || receive(tcp, tcp->favourite);
    tcp->direct_reads = 0;
    tcp->asked_at = now;
    return ask_epoll(tcp) || moved;
}

static void cool(struct tcp *tcp)
{
    pthread_mutex_lock(&tcp->lock);
    bool rings = !tcp->keeper.watching;
    tcp->keeper.watching = true;
    pthread_mutex_unlock(&tcp->lock);
    if (rings)
        eventfd_write(tcp->keeper.bell, 1);
}

static NOINLINE bool poll_sockets(struct tcp *tcp)
{
    if (atomic_load_explicit(&tcp->attention, memory_order_relaxed)) {
        atomic_store_explicit(&tcp->attention, false, memory_order_relaxed);
        tcp->direct_reads = DIRECT_READS;
        tcp->warmth += !tcp->warmth;
    }
    unsigned polls = atomic_load_explicit(&tcp->polls, memory_order_relaxed);
    atomic_store_explicit(&tcp->polls, polls + 1, memory_order_relaxed);

    if (tcp->burst)
        tcp_end_burst(tcp);
    tcp->batching = true;
    bool moved = take_input(tcp);
    if (!list_is_empty(&tcp->failed)) {
        tcp_report_failures(tcp);
        moved = true;
    }
    tcp->batching = false;
    if (tcp->has_queued)
        moved |= tcp_push(tcp);

    if (moved || !list_is_empty(&tcp->stalled))
        tcp->warmth = TCP_WARM_POLLS;
    else if (--tcp->warmth == 0)
        cool(tcp);
    return moved;
}

bool tcp_poll(struct btl *btl)
{
    struct tcp *tcp = tcp_of(btl);
    return (tcp->warmth || atomic_load_explicit(&tcp->attention, memory_order_relaxed)) &&
           poll_sockets(tcp);
}

struct btl_sleep tcp_arm(struct btl *btl)
{
    struct tcp *tcp = tcp_of(btl);
    /* The polls before and after the sleep are both to ask epoll. */
    tcp->streak = 0;
    tcp->warmth = (unsigned)size_max(tcp->warmth, 2);
    pthread_mutex_lock(&tcp->lock);
    for (struct link *link = tcp->sending.next; link != &tcp->sending; link = link->next)
        await_room(tcp, CONTAINER_OF(link, struct tcp_rail, in_sending), true);
    pthread_mutex_unlock(&tcp->lock);
    return (struct btl_sleep){tcp->epoll, list_is_empty(&tcp->stalled) ? UINT64_MAX : MILLISECOND};
}
