/* Receiving. Frames are read into the rail's buffer and checked there; the bytes of a get or put
 * go from the socket straight to their place. */
#include "btl/tcp/tcp.h"
#include "opal/sys/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

enum {
    LONGEST_FRAME = sizeof(struct tcp_frame) + TCP_MAX_PACKET,
    BUFFER_BYTES = 2 * LONGEST_FRAME,
    READ_AHEAD = 2 << 10, /* how far to read past a frame that a get's or put's data may follow */
    UNCOUNTED_READS = 8,
    LATE_END = 20 * MICROSECOND,
};

enum step { STEP_ON, STEP_NEEDS_BYTES, STEP_ENOUGH, STEP_REFUSED };

static enum step reject(struct tcp_rail *rail, const char *fault)
{
    btl_peer_fail(&rail->peer->base, "it sent %s", fault);
    return STEP_ENOUGH;
}

static enum step answer(struct tcp_rail *rail, enum tcp_kind kind, struct tcp_region *lender,
                        struct iovec borrowed)
{
    struct tcp_frame frame = {.bytes = (uint32_t)borrowed.iov_len, .kind = kind};
    struct btl_host *host = rail->endpoint.btl->host;
    if (tcp_send(rail, &frame, sizeof frame, lender, borrowed))
        return STEP_ON;
    host->short_of_memory(host, rail->peer->base.process);
    if (!tcp_send(rail, &frame, sizeof frame, lender, borrowed)) {
        host->out_of_memory(host, rail->peer->base.process, "an answer to it");
        btl_peer_fail(&rail->peer->base, "out of memory for an answer to it");
    }
    return STEP_ON;
}

static void note_landed(struct tcp_rail *rail, size_t bytes)
{
    rail->landing.iov_base = address_add(rail->landing.iov_base, (ptrdiff_t)bytes);
    rail->landing.iov_len -= bytes;
    if (rail->landing.iov_len)
        return;
    if (!rail->target) {
        rail->awaits_seal = true;
        return;
    }
    rail->target->writers--;
    rail->target = NULL;
    answer(rail, TCP_PUT_ACK, NULL, (struct iovec){0});
}

static void compact(struct tcp_rail *rail)
{
    memmove(rail->buffer, rail->buffer + rail->begin, rail->end - rail->begin);
    rail->end -= rail->begin;
    rail->begin = 0;
}

/* Begins a get's or put's data, and copies the part that was read along with its header. */
static enum step land(struct tcp_rail *rail, struct iovec place)
{
    size_t bytes = size_min(place.iov_len, rail->end - rail->begin);
    memcpy(place.iov_base, rail->buffer + rail->begin, bytes);
    rail->begin += bytes;
    if (rail->begin % sizeof(struct tcp_frame))
        compact(rail);
    rail->landing = place;
    note_landed(rail, bytes);
    return STEP_ON;
}

static enum step on_request(struct tcp_rail *rail, const struct tcp_request *request)
{
    struct tcp_region *region = tcp_find_region(tcp_of(rail->endpoint.btl), request);
    struct iovec place = {(void *)(uintptr_t)request->address, request->frame.bytes};
    if (!region)
        return reject(rail, "a get or put for memory that was not offered for it");
    if (request->frame.kind == TCP_GET)
        return answer(rail, TCP_GOT, region, place);
    region->writers++;
    rail->target = region;
    return land(rail, place);
}

static enum step on_answer(struct tcp_rail *rail, const struct tcp_frame *frame)
{
    const struct tcp_access *access =
        rail->access_count ? CONTAINER_OF(rail->accesses.next, struct tcp_access, link) : NULL;
    if (!access || access->answer != frame->kind ||
        frame->bytes != (frame->kind == TCP_GOT ? access->local.iov_len : 0))
        return reject(rail, "an answer to no get or put");
    if (frame->kind == TCP_GOT)
        return land(rail, access->local);
    tcp_complete_access(rail, TERN_OK);
    return STEP_ON;
}

static enum step on_seal(struct tcp_rail *rail)
{
    const struct tcp_access *access = CONTAINER_OF(rail->accesses.next, struct tcp_access, link);
    if (memcmp(rail->buffer + rail->begin, &access->seal, sizeof access->seal) != 0) {
        btl_peer_fail(&rail->peer->base, "it has given up on this rank");
        return STEP_ENOUGH;
    }
    rail->begin += sizeof access->seal;
    rail->awaits_seal = false;
    tcp_complete_access(rail, TERN_OK);
    return STEP_ON;
}

/* What has to be in the buffer to handle the next frame, as far as is known. */
static size_t bytes_needed(const struct tcp_rail *rail)
{
    const struct tcp_frame *frame = (const void *)(rail->buffer + rail->begin);
    _Static_assert(sizeof *frame == sizeof(uint64_t), "a seal is as long as a header");
    if (rail->awaits_seal || rail->end - rail->begin < sizeof *frame)
        return sizeof *frame;
    if (frame->kind == TCP_PACKET && frame->bytes <= TCP_MAX_PACKET)
        return sizeof *frame + size_round_up(frame->bytes, sizeof *frame);
    return frame->kind == TCP_GET || frame->kind == TCP_PUT ? sizeof(struct tcp_request)
                                                            : sizeof *frame;
}

static enum step take_frame(struct tcp_rail *rail)
{
    size_t needed = bytes_needed(rail);
    if (rail->end - rail->begin < needed)
        return STEP_NEEDS_BYTES;
    if (rail->awaits_seal)
        return on_seal(rail);
    const struct tcp_frame *frame = (const void *)(rail->buffer + rail->begin);
    if (frame->kind == TCP_PACKET && frame->bytes <= TCP_MAX_PACKET) {
        struct btl_host *host = rail->endpoint.btl->host;
        host->rail = rail->endpoint.rail;
        enum btl_verdict verdict =
            host->deliver(host, rail->peer->base.process, frame + 1, frame->bytes);
        if (verdict == BTL_REFUSED)
            return STEP_REFUSED;
        rail->begin += needed;
        rail->owes_ack = frame->wants_ack;
        return verdict == BTL_TAKEN ? STEP_ON : STEP_ENOUGH;
    }
    rail->begin += needed;
    switch (frame->kind) {
    case TCP_PACKET:
        return reject(rail, "a packet that is too long");
    case TCP_GET:
    case TCP_PUT:
        return on_request(rail, (const void *)frame);
    case TCP_GOT:
    case TCP_PUT_ACK:
        return on_answer(rail, frame);
    case TCP_GOODBYE:
        tcp_end_rail(rail, TCP_LEFT);
        return STEP_ENOUGH;
    }
    return reject(rail, "a frame of no known kind");
}

/* One call of tcp_receive reads all that has come, but ends even if the peer goes on sending. */
struct turn {
    size_t reads, bytes_left;
};

/* False if nothing came, or the turn is over. */
static bool read_more(struct tcp_rail *rail, struct turn *turn)
{
    int unread;
    if (turn->bytes_left && turn->reads++ == UNCOUNTED_READS)
        turn->bytes_left = ioctl(rail->socket, FIONREAD, &unread) == 0 ? (size_t)unread : 0;
    if (!turn->bytes_left)
        return false;
    size_t needed = bytes_needed(rail);
    if (rail->begin == rail->end || rail->begin + LONGEST_FRAME > BUFFER_BYTES)
        compact(rail);
    size_t room = BUFFER_BYTES - rail->end;
    if (tcp_of(rail->endpoint.btl)->region_count)
        room = size_min(room, rail->begin + needed - rail->end + READ_AHEAD);

    struct iovec places[] = {rail->landing, {rail->buffer + rail->end, room}};
    ssize_t got =
        rail->landing.iov_len
            ? recvmsg(rail->socket, &(struct msghdr){.msg_iov = places, .msg_iovlen = 2}, 0)
            : recv(rail->socket, places[1].iov_base, room, 0);
    if (got < 0 && (errno == EAGAIN || errno == EINTR || errno == ENOMEM))
        return false;
    if (got <= 0) {
        tcp_fail_connection(rail, got ? errno : 0);
        return false;
    }
    size_t landed = size_min((size_t)got, rail->landing.iov_len);
    bool drained = (size_t)got < rail->landing.iov_len + room;
    turn->bytes_left = drained ? 0 : turn->bytes_left - size_min((size_t)got, turn->bytes_left);
    rail->end += (size_t)got - landed;
    if (landed)
        note_landed(rail, landed);
    return true;
}

/* The sender's kernel may hold the end of a frame until the rest is acknowledged. That is forced
 * only if the sender's next packet does not bring it soon. True until then. */
static bool awaits_late_end(struct tcp_rail *rail, bool has_grown)
{
    const struct tcp_frame *frame = (const void *)(rail->buffer + rail->begin);
    if (rail->awaits_seal || rail->end - rail->begin < sizeof *frame || !frame->ends_late)
        return false;
    uint64_t now = clock_nanoseconds();
    if (has_grown)
        rail->stuck_since = now;
    if (now - rail->stuck_since < LATE_END)
        return true;
    rail->owes_ack = true;
    return false;
}

bool tcp_receive(struct tcp_rail *rail)
{
    bool moved = false;
    enum step step = STEP_ON;
    if (!rail->buffer && !(rail->buffer = malloc(BUFFER_BYTES))) {
        struct btl_host *host = rail->endpoint.btl->host;
        host->short_of_memory(host, rail->peer->base.process);
        return false;
    }
    struct turn turn = {.bytes_left = SIZE_MAX};
    while (rail->state == TCP_OPEN && step == STEP_ON) {
        step = take_frame(rail);
        if (step == STEP_NEEDS_BYTES && read_more(rail, &turn))
            step = STEP_ON;
        moved |= step == STEP_ON || step == STEP_ENOUGH;
    }
    bool looks_again = step == STEP_NEEDS_BYTES ? awaits_late_end(rail, moved)
                                                : rail->begin < rail->end || turn.bytes_left;
    if (rail->owes_ack && rail->state == TCP_OPEN &&
        (step == STEP_NEEDS_BYTES || rail->begin == rail->end)) {
        tcp_set_option(rail->socket, TCP_QUICKACK, true);
        rail->owes_ack = false;
    }
    if (rail->state == TCP_OPEN && looks_again)
        list_join(&tcp_of(rail->endpoint.btl)->stalled, &rail->in_stalled);
    else if (!list_is_empty(&rail->in_stalled))
        list_leave(&rail->in_stalled);
    return moved;
}
