/* Sending. A packet goes to the socket as it is committed, unless a poll is running: then all that
 * the poll gives rise to goes in one call at its end. What the socket has no room for is queued,
 * and so is a packet for a rail that is still connecting. A later poll sends those: the
 * program's, or else the progress thread's.
 *
 * A burst of short packets turns on Nagle's algorithm, so that the kernel joins those that come
 * while one is unacknowledged. The receiver acknowledges as soon as it wants more, so nothing waits
 * for a timer or for this process.
 *
 * A packet of the greatest length is a little longer than a segment. In a stream of them, the
 * kernel is told to keep each one's last bytes for the next one's segment. They leave anyway when
 * the bytes before them are acknowledged, which the receiver sees to. */
#include "btl/tcp/tcp.h"
#include "opal/sys/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    PACKET_CHUNK = sizeof(struct tcp_frame) + TCP_MAX_PACKET,
    HEADER_CHUNK = 256,
    MOST_QUEUED = 2 * TCP_FRAGMENT,
    MOST_QUEUED_EARLY = 4 << 20, /* the most that Linux lets a socket's buffer hold by default */
    EARLY_BUDGET = 32 << 20,
    SEGMENTS_PER_CALL = 64,
    LEAST_BURST = 4,
    SHORT_PACKET = 4 << 10,
    LEAST_PIPED = 48 << 10,
    MOST_COPIED = 1 << 20, /* a buffer that fits the cache is copied faster than it is pinned */
    LEAST_STREAM = 3,
    STREAM_GAP = 20 * MICROSECOND,
    STREAM_POLLS = 2, /* the engine polls once between two long sends */
};

static struct tcp_chunk *new_chunk(size_t capacity)
{
    struct tcp_chunk *chunk = malloc(sizeof *chunk + capacity);
    if (chunk)
        *chunk = (struct tcp_chunk){.capacity = capacity};
    return chunk;
}

static struct tcp_chunk *chunk_at(struct link *link)
{
    return CONTAINER_OF(link, struct tcp_chunk, link);
}

static size_t borrowed_bytes(const struct tcp_chunk *chunk)
{
    return chunk->borrowed[0].iov_len + chunk->borrowed[1].iov_len;
}

/* ---- The queue ---- */

static void count_queued(struct tcp_rail *rail, ptrdiff_t change)
{
    rail->queued += (size_t)change;
    tcp_of(rail->endpoint.btl)->queued += (size_t)change;
}

static void drop_first(struct tcp_rail *rail)
{
    struct tcp *tcp = tcp_of(rail->endpoint.btl);
    struct tcp_chunk *chunk = chunk_at(list_take_first(&rail->chunks));
    if (tcp->piping == rail)
        tcp->piping = NULL;
    count_queued(rail, -(ptrdiff_t)(chunk->end - chunk->begin));
    if (chunk->lender)
        chunk->lender->readers--;
    free(chunk);
    if (list_is_empty(&rail->chunks))
        list_remove(&rail->in_sending);
}

void tcp_drop_output(struct tcp_rail *rail)
{
    struct tcp *tcp = tcp_of(rail->endpoint.btl);
    if (tcp->piping == rail)
        tcp_pipe_close(&tcp->pipe);
    while (!list_is_empty(&rail->chunks))
        drop_first(rail);
}

static void add_chunk(struct tcp *tcp, struct tcp_rail *rail, struct tcp_chunk *chunk)
{
    if (list_is_empty(&rail->chunks))
        list_append(&tcp->sending, &rail->in_sending);
    list_append(&rail->chunks, &chunk->link);
    count_queued(rail, (ptrdiff_t)(chunk->end - chunk->begin));
}

/* Copies to the end of the queue. Null without memory. */
static struct tcp_chunk *append(struct tcp *tcp, struct tcp_rail *rail, const void *from,
                                size_t bytes)
{
    struct tcp_chunk *last = chunk_at(rail->chunks.previous);
    if (list_is_empty(&rail->chunks) || last->lender || last->capacity - last->end < bytes) {
        last = new_chunk(
            size_max(bytes, size_max(size_min(rail->queued, PACKET_CHUNK), HEADER_CHUNK)));
        if (!last)
            return NULL;
        add_chunk(tcp, rail, last);
    }
    memcpy(last->bytes + last->end, from, bytes);
    last->end += bytes;
    count_queued(rail, (ptrdiff_t)bytes);
    return last;
}

static void consume(struct tcp_rail *rail, size_t bytes)
{
    while (!list_is_empty(&rail->chunks)) {
        struct tcp_chunk *chunk = chunk_at(rail->chunks.next);
        size_t own = size_min(bytes, chunk->end - chunk->begin);
        bytes -= own;
        count_queued(rail, -(ptrdiff_t)own);
        chunk->begin += own;
        for (size_t i = 0; i < BORROWED_PARTS; i++) {
            struct iovec *part = &chunk->borrowed[i];
            size_t gone = size_min(bytes, part->iov_len);
            *part =
                (struct iovec){address_add(part->iov_base, (ptrdiff_t)gone), part->iov_len - gone};
            bytes -= gone;
        }
        if (chunk->begin < chunk->end || borrowed_bytes(chunk))
            return;
        drop_first(rail);
    }
}

/* A failure is left for the reading side to report: a goodbye may come before the end. */
static void note_error(struct tcp_rail *rail)
{
    if (errno == EAGAIN || errno == EINTR || errno == ENOBUFS || errno == ENOMEM)
        return;
    rail->send_error = errno;
    if (errno != EPIPE && errno != ECONNRESET)
        shutdown(rail->socket, SHUT_RDWR);
    tcp_drop_output(rail);
}

/* Sends the queue up to the first bytes that go by the pipe. */
static ssize_t send_copies(const struct tcp_rail *rail, size_t *offered)
{
    struct iovec segments[SEGMENTS_PER_CALL];
    size_t count = 0;
    bool more = false;
    for (struct link *link = rail->chunks.next;
         link != &rail->chunks && count + BORROWED_PARTS < SEGMENTS_PER_CALL && !more;
         link = link->next) {
        struct tcp_chunk *chunk = chunk_at(link);
        more = chunk->by_pipe;
        segments[count++] = (struct iovec){chunk->bytes + chunk->begin, chunk->end - chunk->begin};
        for (size_t i = 0; chunk->lender && !more && i < BORROWED_PARTS; i++)
            segments[count++] = chunk->borrowed[i];
        *offered += chunk->end - chunk->begin + (more ? 0 : borrowed_bytes(chunk));
    }
    struct msghdr message = {.msg_iov = segments, .msg_iovlen = count};
    return sendmsg(rail->socket, &message, MSG_NOSIGNAL | (more ? MSG_MORE : 0));
}

/* The rails share one pipe, and those that find it in use copy instead. A chunk keeps the pipe to
 * its end, since a seal that was copied would say nothing about the borrowed pages before it. */
static ssize_t send_some(struct tcp_rail *rail, size_t *offered)
{
    struct tcp *tcp = tcp_of(rail->endpoint.btl);
    struct tcp_chunk *first = chunk_at(rail->chunks.next);
    const struct iovec *parts = first->borrowed;
    if (first->by_pipe && first->begin == first->end && tcp->piping != rail) {
        first->by_pipe = !tcp->piping && tcp_pipe_fill(&tcp->pipe, parts, BORROWED_PARTS);
        if (first->by_pipe)
            tcp->piping = rail;
    }
    if (tcp->piping != rail)
        return send_copies(rail, offered);
    rail->has_piped = true;
    if (!tcp->pipe.held && !tcp_pipe_fill(&tcp->pipe, parts, BORROWED_PARTS)) {
        const struct iovec *part = parts->iov_len ? parts : parts + 1;
        *offered = part->iov_len;
        return send(rail->socket, part->iov_base, part->iov_len, MSG_NOSIGNAL);
    }
    *offered = tcp->pipe.held;
    return tcp_pipe_send(&tcp->pipe, rail->socket, *offered < borrowed_bytes(first));
}

static bool flush(struct tcp_rail *rail)
{
    bool moved = false;
    while (rail->socket >= 0 && !list_is_empty(&rail->chunks)) {
        size_t offered = 0;
        ssize_t sent = send_some(rail, &offered);
        if (sent < 0) {
            note_error(rail);
            break;
        }
        moved = true;
        consume(rail, (size_t)sent);
        if ((size_t)sent < offered)
            break;
    }
    return moved;
}

/* ---- Packets and frames ---- */

/* The end of each call that sends. The program may not call MPI again for long. */
static void follow_up(struct tcp *tcp)
{
    tcp->active_polls = TCP_ACTIVE_POLLS;
    if (!list_is_empty(&tcp->sending) && !tcp->batching)
        btl_leave_output(tcp->btl.host);
}

bool tcp_push(struct tcp *tcp)
{
    bool moved = false;
    LIST_EACH (struct tcp_rail, rail, &tcp->sending, in_sending)
        moved |= flush(rail);
    follow_up(tcp);
    return moved;
}

/* The queue of an unconnected rail stands in for its socket's buffer, as long as all the queues
 * together are within a budget. */
static bool has_early_room(const struct tcp *tcp, const struct tcp_rail *rail)
{
    return rail->state == TCP_UNCONNECTED && rail->queued < MOST_QUEUED_EARLY &&
           tcp->queued < EARLY_BUDGET;
}

static bool has_room(struct tcp *tcp, struct tcp_rail *rail)
{
    if (rail->queued >= MOST_QUEUED)
        flush(rail);
    bool room = (rail->queued < MOST_QUEUED || has_early_room(tcp, rail)) && !rail->send_error;
    follow_up(tcp);
    return room;
}

void *tcp_reserve(struct btl_endpoint *endpoint, size_t bytes, enum btl_order order)
{
    (void)bytes, (void)order;
    struct tcp *tcp = tcp_of(endpoint->btl);
    struct tcp_rail *rail = tcp_rail_of(endpoint);
    if (rail->state <= TCP_OPEN ? !has_room(tcp, rail) : rail->state != TCP_LEFT)
        return NULL;
    if (!tcp->spare && !(tcp->spare = new_chunk(PACKET_CHUNK))) {
        tcp->btl.host->short_of_memory(tcp->btl.host, rail->peer->base.process);
        return NULL;
    }
    return tcp->spare->bytes + sizeof(struct tcp_frame);
}

/* Queues the spare chunk's bytes. Short ones are copied, so that many go in one segment. */
static void queue_spare(struct tcp *tcp, struct tcp_rail *rail, size_t begin, size_t end)
{
    if (end - begin < PACKET_CHUNK / 4 && append(tcp, rail, tcp->spare->bytes + begin, end - begin))
        return;
    tcp->spare->begin = begin;
    tcp->spare->end = end;
    add_chunk(tcp, rail, tcp->spare);
    tcp->spare = NULL;
}

void tcp_end_burst(struct tcp *tcp)
{
    if (tcp->burst > LEAST_BURST && tcp->bursting->state == TCP_OPEN)
        tcp_set_option(tcp->bursting->socket, TCP_NODELAY, true);
    tcp->burst = 0;
}

/* Returns whether a later packet may be held behind this one. */
static bool join_burst(struct tcp *tcp, struct tcp_rail *rail, size_t bytes)
{
    if (rail != tcp->bursting || bytes > SHORT_PACKET || tcp->batching)
        tcp_end_burst(tcp);
    tcp->bursting = rail;
    if (tcp->burst++ == LEAST_BURST)
        tcp_set_option(rail->socket, TCP_NODELAY, false);
    return tcp->burst >= LEAST_BURST;
}

void tcp_end_stream(struct tcp *tcp)
{
    struct tcp_stream *stream = &tcp->stream;
    if (stream->polls_left && stream->rail->state == TCP_OPEN)
        tcp_set_option(stream->rail->socket, TCP_CORK, false); /* which pushes */
    stream->packets = stream->polls_left = 0;
}

/* For a packet that goes straight to the socket. Returns whether its last bytes may be held. */
static bool join_stream(struct tcp *tcp, struct tcp_rail *rail, size_t total)
{
    struct tcp_stream *stream = &tcp->stream;
    if (rail != stream->rail)
        tcp_end_stream(tcp);
    bool follows = total > TCP_FRAGMENT && clock_nanoseconds() - stream->sent_at < STREAM_GAP;
    stream->rail = rail;
    stream->packets = follows ? stream->packets + 1 : 1;
    stream->polls_left = stream->packets >= LEAST_STREAM ? STREAM_POLLS : 0;
    return stream->polls_left;
}

void tcp_commit(struct btl_endpoint *endpoint, size_t bytes)
{
    struct tcp *tcp = tcp_of(endpoint->btl);
    struct tcp_rail *rail = tcp_rail_of(endpoint);
    bool is_open = LIKELY(rail->state == TCP_OPEN);
    if (!is_open && rail->state != TCP_UNCONNECTED)
        return;
    bool direct = is_open && list_is_empty(&rail->chunks) && !tcp->batching;
    size_t total = sizeof(struct tcp_frame) + size_round_up(bytes, sizeof(struct tcp_frame));
    struct tcp_frame frame = {.bytes = (uint32_t)bytes,
                              .kind = TCP_PACKET,
                              .wants_ack = is_open && join_burst(tcp, rail, bytes),
                              .ends_late = direct && join_stream(tcp, rail, total)};
    memcpy(tcp->spare->bytes, &frame, sizeof frame);
    memset(tcp->spare->bytes + sizeof frame + bytes, 0, total - sizeof frame - bytes);

    int flags = MSG_NOSIGNAL | (frame.ends_late ? MSG_MORE : 0);
    ssize_t sent = direct ? send(rail->socket, tcp->spare->bytes, total, flags) : 0;
    if (sent < 0)
        note_error(rail);
    if (total > TCP_FRAGMENT)
        tcp->stream.sent_at = clock_nanoseconds();
    if (sent < (ssize_t)total && !rail->send_error)
        queue_spare(tcp, rail, sent < 0 ? 0 : (size_t)sent, total);
    if (!direct && !tcp->batching)
        flush(rail);
    follow_up(tcp);
}

bool tcp_send(struct tcp_rail *rail, const struct tcp_frame *header, size_t header_bytes,
              struct tcp_region *lender, struct iovec borrowed)
{
    struct tcp *tcp = tcp_of(rail->endpoint.btl);
    tcp_end_burst(tcp);
    struct tcp_chunk *chunk = append(tcp, rail, header, header_bytes);
    if (chunk && lender) {
        chunk->lender = lender;
        chunk->borrowed[0] = borrowed;
        if (header->kind == TCP_GOT)
            chunk->borrowed[1] = (struct iovec){&lender->key.secret, sizeof lender->key.secret};
        chunk->by_pipe = borrowed.iov_len >= LEAST_PIPED && lender->range.bytes > MOST_COPIED &&
                         tcp->pipe.state != TCP_PIPE_REFUSED;
        lender->readers++;
    }
    if (!tcp->batching)
        flush(rail);
    follow_up(tcp);
    return chunk != NULL;
}
