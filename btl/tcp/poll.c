/* Polling. While there has been traffic lately, each poll makes one system call: a read of the one
 * busy socket, or else epoll_wait. After that the progress thread watches, and a poll is free.
 *
 * A socket that has long had all the input is the favourite. It leaves the epoll set, whose
 * wake-up slows each packet's delivery, and every poll reads it. */
#include "btl/tcp/tcp.h"
#include "opal/sys/clock.h"

enum { EVENTS_PER_CALL = 32, LEAST_STREAK = 4, FAVOURITE_STREAK = 64, DIRECT_READS = 7 };

/* For this long after asking epoll, a poll may read only the busy socket. A program that polls
 * between pieces of work takes longer, and so gets the input of all sockets each time. */
enum { FRESH = 20 * MICROSECOND };

/* Each read takes the socket's lock from the kernel's delivery, and may send an acknowledgement. So
 * while much of a get or put is still to come, there is a rest between reads. */
enum { MUCH_TO_COME = 2 * TCP_FRAGMENT, REST = 4 * MICROSECOND };

static void await_room(const struct tcp *tcp, struct tcp_rail *rail, bool awaits)
{
    struct epoll_event event = {.events = awaits ? EPOLLIN | EPOLLOUT : EPOLLIN, .data.ptr = rail};
    if (rail->awaits_room != awaits &&
        epoll_ctl(tcp->epoll, EPOLL_CTL_MOD, rail->socket, &event) == 0)
        rail->awaits_room = awaits;
}

void tcp_drop_favourite(struct tcp *tcp)
{
    struct tcp_rail *rail = tcp->favourite;
    tcp->favourite = NULL;
    tcp->streak = 0;
    if (rail)
        tcp_listen_to(rail);
}

static void extend_streak(struct tcp *tcp, struct tcp_rail *rail)
{
    if (tcp->streak < FAVOURITE_STREAK && ++tcp->streak == FAVOURITE_STREAK &&
        rail->state == TCP_OPEN && epoll_ctl(tcp->epoll, EPOLL_CTL_DEL, rail->socket, NULL) == 0)
        tcp->favourite = rail;
}

static bool receive(struct tcp *tcp, struct tcp_rail *rail)
{
    bool rests =
        tcp->rests_until && rail == tcp->last_input && clock_nanoseconds() < tcp->rests_until;
    if (rests || !tcp_receive(rail))
        return false;
    if (rail == tcp->last_input)
        extend_streak(tcp, rail);
    else
        tcp_drop_favourite(tcp);
    tcp->last_input = rail;
    tcp->rests_until = rail->landing.iov_len > MUCH_TO_COME ? clock_nanoseconds() + REST : 0;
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
            *moved |= tcp_connector_serve(tcp);
        else if (events[i].events & EPOLLOUT)
            await_room(tcp, rail, false);
        *moved |= (events[i].events & EPOLLOUT) != 0;
        if (rail && list_is_empty(&rail->in_stalled) && events[i].events & ~(uint32_t)EPOLLOUT)
            *moved |= receive(tcp, rail);
    }
    return count == EVENTS_PER_CALL || tcp->rail_count > rails;
}

/* epoll returns ready sockets in rotation, so this many calls reach each of them. */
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
    LIST_EACH (struct tcp_rail, rail, &tcp->stalled, in_stalled)
        moved |= tcp_receive(rail);
    uint64_t now = clock_nanoseconds();
    if ((moved || tcp->streak >= LEAST_STREAK) && now - tcp->asked_at < FRESH &&
        tcp->direct_reads++ < DIRECT_READS)
        return moved || receive(tcp, tcp->last_input);
    tcp->direct_reads = 0;
    tcp->asked_at = now;
    if (tcp->favourite && list_is_empty(&tcp->favourite->in_stalled))
        moved |= receive(tcp, tcp->favourite);
    return ask_epoll(tcp) || moved;
}

static void go_idle(struct tcp *tcp)
{
    tcp_drop_favourite(tcp);
    tcp->btl.host->watch_descriptor(tcp->btl.host, tcp->epoll, &tcp->has_input);
}

static NOINLINE bool poll_sockets(struct tcp *tcp)
{
    if (atomic_load_explicit(&tcp->has_input, memory_order_relaxed)) {
        atomic_store_explicit(&tcp->has_input, false, memory_order_relaxed);
        tcp->direct_reads = DIRECT_READS;
        tcp->active_polls += !tcp->active_polls;
    }

    if (tcp->burst)
        tcp_end_burst(tcp);
    if (tcp->stream.polls_left == 1)
        tcp_end_stream(tcp);
    else if (tcp->stream.polls_left)
        tcp->stream.polls_left--;
    tcp->batching = true;
    bool moved = take_input(tcp);
    if (atomic_load_explicit(&tcp->connector.is_unwatched, memory_order_relaxed))
        moved |= tcp_connector_serve(tcp);
    if (!list_is_empty(&tcp->peers.busy)) {
        tcp_report_failures(tcp);
        moved = true;
    }
    tcp->batching = false;
    if (!list_is_empty(&tcp->sending))
        moved |= tcp_push(tcp);

    if (moved || !list_is_empty(&tcp->stalled))
        tcp->active_polls = TCP_ACTIVE_POLLS;
    else if (--tcp->active_polls == 0)
        go_idle(tcp);
    return moved;
}

bool tcp_poll(struct btl *btl)
{
    struct tcp *tcp = tcp_of(btl);
    return (tcp->active_polls || atomic_load_explicit(&tcp->has_input, memory_order_relaxed)) &&
           poll_sockets(tcp);
}

struct btl_sleep tcp_arm(struct btl *btl)
{
    struct tcp *tcp = tcp_of(btl);
    /* The polls before and after the sleep are both to ask epoll. */
    tcp_drop_favourite(tcp);
    tcp->rests_until = 0;
    tcp->active_polls = (unsigned)size_max(tcp->active_polls, 2);
    LIST_EACH (struct tcp_rail, rail, &tcp->sending, in_sending)
        if (rail->state == TCP_OPEN)
            await_room(tcp, rail, true);
    return (struct btl_sleep){tcp->epoll, list_is_empty(&tcp->stalled) ? UINT64_MAX : MILLISECOND};
}
