/* The receiver's side of the eager protocol. */
#include "bml/failure.h"
#include "bml/memory.h"
#include "pml/base/bounce.h"
#include "pml/cancel/cancel.h"
#include "pml/eager/state.h"
#include "pml/match/match.h"

static NOINLINE bool accept_on_device(struct pml_request *receive, const void *payload,
                                      size_t bytes, bool is_partial)
{
    struct bml_peer *peer = receive->peer;
    pml_activate(receive);
    bounce_unpack(receive, 0, payload, bytes);
    if (is_partial && bml_is_connected(peer)) {
        eager_peer_of(peer)->partial.receive = receive;
        return false;
    }
    if (is_partial)
        receive->result.status = peer->status;
    return bounce_complete(receive);
}

/* Gives a matched receive the `present` bytes that have come so far. True if it is done. */
static ALWAYS_INLINE bool accept(struct pml_request *receive, const struct pml_arrival *arrival,
                                 struct pml_envelope envelope, const void *payload, size_t present)
{
    struct bml_peer *peer = arrival->peer;
    size_t wanted = match_bind(receive, arrival, envelope);
    PML_EVENT(pml_of(peer->bml), matched, receive, envelope, true, present);
    if (arrival->send_id)
        eager_acknowledge(peer, arrival->send_id);
    size_t bytes = size_min(present, wanted);
    if (UNLIKELY(receive->data.layout) && dt_is_on_device(&receive->data))
        return accept_on_device(receive, payload, bytes, present < arrival->bytes);
    if (pml_suits_stream_copy(peer, &receive->data, bytes) &&
        !list_is_empty(match_posted(pml_of(peer->bml))))
        peer->endpoint->btl->stream_copy(receive->data.base, payload, bytes);
    else
        pml_unpack(receive, 0, payload, bytes);
    if (UNLIKELY(present < arrival->bytes)) {
        if (bml_is_connected(peer)) {
            eager_peer_of(peer)->partial.receive = receive;
            pml_activate(receive);
            return false;
        }
        receive->result.status = peer->status;
    }
    pml_complete(pml_of(peer->bml), receive);
    return true;
}

/* ---- A message's first packet ---- */

static ALWAYS_INLINE struct pml_arrival
arrival_of(struct bml_peer *peer, const struct wire_match *header, size_t bytes, uint64_t send_id)
{
    return (struct pml_arrival){peer, &eager_protocol, bytes,
                                cancel_id_of_arrival(peer, header->head.flags), send_id};
}

static ALWAYS_INLINE enum btl_verdict arrive(const struct pml_arrival *arrival,
                                             struct pml_envelope envelope, const void *payload,
                                             size_t present)
{
    struct bml_peer *peer = arrival->peer;
    struct match_outcome outcome = match_arrive(arrival, envelope);
    if (UNLIKELY(outcome.is_refused))
        return BTL_REFUSED;
    if (present < arrival->bytes)
        eager_peer_of(peer)->partial =
            (struct eager_partial){present, arrival->bytes - present, NULL, outcome.message};
    if (outcome.message) {
        outcome.message->present = present;
        copy_bytes(match_payload(outcome.message), payload, present);
        if (UNLIKELY(arrival->send_id == WIRE_ON_CREDIT))
            eager_peer_of(peer)->held_on_credit++;
    } else if (outcome.receive && accept(outcome.receive, arrival, envelope, payload, present)) {
        return match_verdict_after_completion(pml_of(peer->bml));
    }
    return BTL_TAKEN;
}

FLATTEN enum btl_verdict eager_on_whole(struct bml_peer *peer, const void *packet, size_t bytes)
{
    const struct wire_match *header = packet;
    size_t data_at = header->head.flags & WIRE_PADDED ? WIRE_DATA_AT : sizeof *header;
    if (UNLIKELY(bytes < data_at))
        return bml_reject(peer, "less data than its padding");
    struct pml_arrival arrival = arrival_of(peer, header, bytes - data_at, 0);
    return arrive(&arrival, wire_envelope_of(header), (const char *)packet + data_at,
                  arrival.bytes);
}

FLATTEN enum btl_verdict eager_on_first(struct bml_peer *peer, const void *packet, size_t bytes)
{
    const struct wire_long_match *header = packet;
    size_t data_at = header->match.head.flags & WIRE_PADDED ? WIRE_DATA_AT : sizeof *header;
    if (eager_peer_of(peer)->partial.remaining)
        return bml_reject(peer, "a message in the middle of another");
    if (header->bytes > PTRDIFF_MAX || bytes < data_at || bytes - data_at > header->bytes)
        return bml_reject(peer, "more data than its envelope says");
    struct pml_arrival arrival = arrival_of(peer, &header->match, header->bytes, header->send_id);
    return arrive(&arrival, wire_envelope_of(&header->match), (const char *)packet + data_at,
                  bytes - data_at);
}

/* What bml_deliver would do with a sound EAGER packet. */
static NOINLINE FLATTEN enum btl_verdict deliver_whole(struct bml_peer *peer, const void *packet,
                                                       size_t bytes)
{
    enum btl_verdict verdict = eager_on_whole(peer, packet, bytes);
    return UNLIKELY(verdict == BTL_REFUSED) ? bml_refuse(peer->bml, peer->process) : verdict;
}

/* The fast path: a short message for the oldest receive. It makes only tail calls, so the compiler
 * spills no registers. */
FLATTEN enum btl_verdict eager_deliver(struct btl_host *host, uint32_t process, const void *packet,
                                       size_t bytes)
{
    struct pml *engine = CONTAINER_OF(host, struct pml, bml.host);
    struct bml_peer *peer = bml_peer_at(&engine->bml, process);
    const struct wire_match *header = packet;
    if (UNLIKELY(!bml_is_connected(peer) || bytes < sizeof *header ||
                 header->head.kind != WIRE_EAGER))
        return bml_deliver(host, process, packet, bytes);
    if (UNLIKELY(bytes > sizeof *header + COPY_INLINE_BYTES))
        return deliver_whole(peer, packet, bytes);

    struct pml_envelope envelope = wire_envelope_of(header);
    struct pml_request *receive = match_peek_first(engine, envelope);
    if (!receive)
        return deliver_whole(peer, packet, bytes);
    struct pml_arrival arrival = arrival_of(peer, header, bytes - sizeof *header, 0);
    if (UNLIKELY(receive->data.layout || receive->data.bytes < arrival.bytes ||
                 !cancel_claim_quickly(peer, arrival.cancel_id)))
        return deliver_whole(peer, packet, bytes);

    cancel_count_arrival(peer, arrival.cancel_id);
    match_take_first(receive);
    match_bind_as(receive, &arrival, envelope, TERN_OK);
    copy_short(receive->data.base, header + 1, arrival.bytes);
    pml_complete_unobserved(engine, receive);
    return match_verdict_after_completion(engine);
}

/* ---- The rest of a partial message ---- */

static void end_partial(struct pml_request *receive)
{
    if (UNLIKELY(dt_is_on_device(&receive->data)))
        bounce_complete(receive);
    else
        pml_complete_active(receive);
}

enum btl_verdict eager_on_more(struct bml_peer *peer, const void *packet, size_t bytes)
{
    struct eager_partial *partial = &eager_peer_of(peer)->partial;
    struct pml_request *receive = partial->receive;
    const char *data = (const char *)packet + WIRE_DATA_AT;
    size_t offset = partial->offset;
    bytes -= WIRE_DATA_AT;
    if (bytes == 0 || bytes > partial->remaining)
        return bml_reject(peer, "more data than its envelope says");
    if (receive && offset < receive->data.bytes) {
        PML_EVENT(pml_of(peer->bml), moved, receive, (struct span){offset, offset + bytes});
        size_t wanted = size_min(bytes, receive->data.bytes - offset);
        if (UNLIKELY(dt_is_on_device(&receive->data)))
            bounce_unpack(receive, offset, data, wanted);
        else
            pml_unpack(receive, offset, data, wanted);
    } else if (partial->message) {
        memcpy(match_payload(partial->message) + offset, data, bytes);
        partial->message->present += bytes;
    }
    partial->offset += bytes;
    partial->remaining -= bytes;
    if (partial->remaining)
        return BTL_TAKEN;

    *partial = (struct eager_partial){0};
    if (!receive)
        return BTL_TAKEN;
    end_partial(receive);
    return match_verdict_after_completion(pml_of(peer->bml));
}

/* The CANCELLED packet before this one has dropped the message. */
enum btl_verdict eager_on_stop(struct bml_peer *peer, const void *packet, size_t bytes)
{
    (void)packet, (void)bytes;
    struct eager_partial *partial = &eager_peer_of(peer)->partial;
    if (partial->receive || partial->message)
        return bml_reject(peer, "a cancellation of a message that was matched");
    partial->remaining = 0;
    return BTL_TAKEN;
}

void eager_fail_partial(struct bml_peer *peer)
{
    struct pml_request *receive = eager_peer_of(peer)->partial.receive;
    eager_peer_of(peer)->partial = (struct eager_partial){0};
    if (receive) {
        receive->result.status = peer->status;
        end_partial(receive);
    }
}

/* ---- Unexpected messages ---- */

static inline void forget(const struct pml_message *message)
{
    const struct pml_arrival *arrival = &message->arrival;
    if (UNLIKELY(message->present < arrival->bytes))
        eager_peer_of(arrival->peer)->partial.message = NULL;
    if (UNLIKELY(arrival->send_id == WIRE_ON_CREDIT))
        eager_peer_of(arrival->peer)->held_on_credit--;
}

FLATTEN void eager_receive(struct pml_request *receive, struct pml_message *message)
{
    forget(message);
    accept(receive, &message->arrival, message->match.envelope, match_payload(message),
           message->present);
}

void eager_drop(struct pml_message *message, bool acknowledge)
{
    forget(message);
    if (acknowledge && message->arrival.send_id)
        eager_acknowledge(message->arrival.peer, message->arrival.send_id);
}
