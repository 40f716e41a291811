/* The sender's side of the eager protocol. */
#include "bml/failure.h"
#include "btl/ring.h"
#include "opal/accelerator/accelerator.h"
#include "pml/base/bounce.h"
#include "pml/cancel/cancel.h"
#include "pml/eager/state.h"
#include "pml/match/match.h"

/* Bulk data moves faster through a ring if it starts on a cache line. */
enum { LEAST_PADDED = 12 * CACHE_LINE };

/* A GPU's message goes whole from its slot into one packet. */
size_t eager_limit(const struct bml_peer *peer, const struct dt_buffer *data)
{
    enum pml_protocol protocol = pml_of(peer->bml)->settings.protocol;
    size_t limit = protocol == PML_AUTO    ? peer->endpoint->btl->eager_limit
                   : protocol == PML_EAGER ? SIZE_MAX
                                           : 0;
    if (LIKELY(!dt_is_on_device(data)))
        return limit;
    return size_min(size_min(limit, accelerator_settings.eager_bytes),
                    pml_fragment_bytes(peer, SIZE_MAX));
}

/* ---- The fast path ---- */

void eager_update_bypass(struct bml_peer *peer)
{
    const struct pml *engine = pml_of(peer->bml);
    bool is_open =
        !eager_peer_of(peer)->is_throttled && !engine->subscriber && !engine->forced_mode;
    size_t longest =
        size_min(eager_limit(peer, &(struct dt_buffer){0}), pml_fragment_bytes(peer, 0));
    bml_set_bypass_limit(peer, is_open ? longest + 1 : 0);
}

static bool send_padded(struct bml_peer *peer, struct wire_match header,
                        const struct dt_buffer *data)
{
    struct btl_endpoint *endpoint = peer->endpoint;
    size_t bytes = data->bytes;
    char *packet = endpoint->reserve(endpoint, WIRE_DATA_AT + bytes, BTL_ORDERED);
    if (UNLIKELY(!packet))
        return false;
    /* A nonblocking send is likely to be one of several. */
    if (header.head.flags & WIRE_CANCELLABLE && pml_suits_stream_copy(peer, data, bytes))
        endpoint->btl->stream_copy(packet + WIRE_DATA_AT, data->base, bytes);
    else
        pml_pack(peer, data, 0, packet + WIRE_DATA_AT, bytes);
    header.head.flags |= WIRE_PADDED;
    memset(packet, 0, WIRE_DATA_AT);
    memcpy(packet, &header, sizeof header);
    endpoint->commit(endpoint, WIRE_DATA_AT + bytes);
    return true;
}

static NOINLINE bool send_whole(struct bml_peer *peer, struct wire_match header,
                                struct dt_buffer data)
{
    struct btl_endpoint *endpoint = peer->endpoint;
    if (UNLIKELY(pml_fit_fragment(endpoint, data.bytes) < data.bytes || dt_is_on_device(&data)))
        return false;
    if (data.bytes >= LEAST_PADDED && endpoint->btl->capabilities & BTL_RING)
        return send_padded(peer, header, &data);
    struct wire_match *packet =
        endpoint->reserve(endpoint, sizeof *packet + data.bytes, BTL_ORDERED);
    if (UNLIKELY(!packet))
        return false;
    pml_pack(peer, &data, 0, packet + 1, data.bytes);
    *packet = header;
    endpoint->commit(endpoint, sizeof *packet + data.bytes);
    return true;
}

/* For a short message this takes no variable's address and makes no call, since each value that
 * went to the stack would wait behind the store to the ring. */
bool eager_send_now(struct bml_peer *peer, struct pml_envelope envelope,
                    const struct dt_buffer *data, uint8_t flags)
{
    size_t bytes = data->bytes;
    if (UNLIKELY(bytes >= peer->bypass_limit))
        return false;
    struct ring_endpoint *ring = peer->ring;
    struct wire_head head = {WIRE_EAGER, flags, 0};
    if (UNLIKELY(data->layout || bytes > COPY_INLINE_BYTES ||
                 !ring_has_room(&ring->writer, sizeof(struct wire_match) + bytes)))
        return send_whole(peer, wire_match_of(head, envelope),
                          (struct dt_buffer){data->base, data->layout, bytes});
    struct wire_match *packet = ring_space(&ring->writer);
    copy_short(packet + 1, data->base, bytes);
    *packet = wire_match_of(head, envelope);
    ring_send(ring, sizeof *packet + bytes);
    return true;
}

/* ---- Sends that go through the queue ---- */

/* Asks the transport for longer packets if need be. */
static bool fits_one_packet(struct btl_endpoint *endpoint, size_t bytes)
{
    if (pml_fit_fragment(endpoint, bytes) < bytes)
        endpoint->reserve(endpoint, WIRE_DATA_AT + bytes, BTL_ORDERED);
    return pml_fit_fragment(endpoint, bytes) == bytes;
}

/* A send that has failed to read its GPU buffer goes by rendezvous, which can tell the receiver. */
bool eager_suits(const struct pml_request *send)
{
    size_t bytes = send->data.bytes;
    return bytes <= eager_limit(send->peer, &send->data) && send->result.status == TERN_OK &&
           (!eager_peer_of(send->peer)->is_throttled || bytes <= TINY_BYTES) &&
           (LIKELY(!dt_is_on_device(&send->data)) || fits_one_packet(send->peer->endpoint, bytes));
}

static size_t next_fragment(const struct pml_request *send, size_t offset)
{
    size_t total = send->data.bytes;
    return pml_fit_fragment(send->peer->endpoint,
                            size_min(total - offset, pml_fragment_bytes(send->peer, total)));
}

/* Both of these return false if they are to be tried again. */
static bool write_first(struct pml_request *send)
{
    struct bml_peer *peer = send->peer;
    struct eager_peer *eager = eager_peer_of(peer);
    size_t total = send->data.bytes;
    bool on_device = dt_is_on_device(&send->data);
    size_t bytes = on_device ? total : next_fragment(send, 0);
    bool padded = bytes >= LEAST_PADDED;
    size_t header = padded ? WIRE_DATA_AT : sizeof(struct wire_long_match);
    struct wire_long_match *packet =
        peer->endpoint->reserve(peer->endpoint, header + bytes, BTL_ORDERED);
    if (!packet)
        return false;
    if (LIKELY(!on_device)) {
        pml_pack(peer, &send->data, 0, (char *)packet + header, bytes);
    } else if (bounce_pack(send, (char *)packet + header)) {
        bounce_end_send(send);
    } else {
        pml_fail_send_on_device(send, 0, (struct span){0});
        return false;
    }

    struct wire_head head = {WIRE_EAGER_FIRST, padded ? WIRE_PADDED : 0, 0};
    if (send->mode & PML_CANCELLABLE) {
        head.flags |= WIRE_CANCELLABLE;
        send->send.cancel_id = cancel_next_id(peer);
    }
    uint64_t send_id = send->awaited ? send->send.id : 0;
    if (UNLIKELY(eager->is_throttled) && !send_id) {
        eager->credits--;
        send_id = WIRE_ON_CREDIT;
    }
    if (padded)
        memset(packet, 0, header);
    *packet = (struct wire_long_match){wire_match_of(head, send->send.envelope), total, send_id};
    PML_EVENT(pml_of(peer->bml), envelope_sent, send, true);
    peer->endpoint->commit(peer->endpoint, header + bytes);
    send->send.written = bytes;
    return true;
}

static bool write_rest(struct pml_request *send)
{
    struct bml_peer *peer = send->peer;
    for (size_t total = send->data.bytes, at; (at = send->send.written) < total;) {
        size_t bytes = next_fragment(send, at);
        struct wire_data *packet =
            peer->endpoint->reserve(peer->endpoint, sizeof *packet + bytes, BTL_ORDERED);
        if (!packet)
            return false;
        pml_pack(peer, &send->data, at, packet + 1, bytes);
        *packet = (struct wire_data){.range.head.kind = WIRE_EAGER_MORE};
        peer->endpoint->commit(peer->endpoint, sizeof *packet + bytes);
        PML_EVENT(pml_of(peer->bml), moved, send, (struct span){at, at + bytes});
        send->send.written += bytes;
    }
    return true;
}

enum bml_outcome eager_send(struct pml_request *send)
{
    const struct eager_peer *eager = eager_peer_of(send->peer);
    if (send->stage == PML_QUEUED) {
        bool is_buffered =
            !(send->mode & PML_SYNCHRONOUS) && (!eager->is_throttled || eager->credits);
        send->awaited = is_buffered ? 0 : PML_AWAITS_ACK;
        if (send->awaited && !pml_name_send(send)) {
            pml_fail_send(send, TERN_NO_MEMORY);
            return BML_FINISHED;
        }
        if (!write_first(send))
            return BML_BLOCKED;
        send->stage = PML_STREAMING;
        send->send.protocol = &eager_protocol;
    }
    if (!write_rest(send))
        return BML_BLOCKED;
    /* The transport holds the message, but the send must fail if the connection does. */
    if (UNLIKELY(send->peer->endpoint->is_connecting) && !send->awaited)
        return BML_DEFERRED;
    send->stage = PML_SENT;
    pml_settle_send(send);
    return BML_FINISHED;
}

void eager_abort_send(struct pml_request *send)
{
    if (send->send.written < send->data.bytes)
        pml_send_head(send->peer, WIRE_EAGER_STOP);
    send->stage = PML_SENT;
    pml_settle_send(send);
}

enum btl_verdict eager_on_ack(struct bml_peer *peer, const void *packet, size_t bytes)
{
    (void)bytes;
    const struct wire_notice *ack = packet;
    struct pml_request *send = pml_find_send(peer, ack->send_id, PML_AWAITS_ACK);
    if (!send)
        return bml_reject(peer, "an acknowledgement of no send");
    send->awaited &= ~PML_AWAITS_ACK;
    pml_settle_send(send);
    return match_verdict_after_completion(pml_of(peer->bml));
}
