/* Incoming packets: each is checked, and handed to the part of the engine that it concerns. */
#include "pml/exhaustion.h"
#include "pml/farewell.h"
#include "pml/receive.h"
#include "pml/send.h"
#include "pml/serve.h"
#include "pml/staging/staging.h"
#include "pml/suspects.h"
#include "pml/ticket.h"

static uint64_t ticket_of(const struct pml_peer *peer, const struct wire_envelope *envelope)
{
    return envelope->head.flags & WIRE_TICKET ? peer->tickets_received + 1 : 0;
}

static bool is_whole_message(const struct pml_peer *peer, const struct wire_head *packet,
                             size_t bytes)
{
    return bytes >= sizeof(struct wire_envelope) && packet->kind == WIRE_EAGER &&
           !peer->inflow.remaining;
}

static struct pml_arrival arrival_of(struct pml_peer *peer, const struct wire_envelope *envelope,
                                     size_t bytes)
{
    return (struct pml_arrival){
        .peer = peer, .bytes = bytes - sizeof *envelope, .ticket = ticket_of(peer, envelope)};
}

static ALWAYS_INLINE enum btl_verdict arrive(struct pml *engine, const struct pml_arrival *arrival,
                                             struct match_label label, const void *payload,
                                             size_t present, bool observed)
{
    struct pml_peer *peer = arrival->peer;
    OBSERVE(observed, observer_arrive(arrival, label));
    struct match_receive *posted = match_find_receive(&engine->matcher, label);
    enum btl_verdict verdict = BTL_TAKEN;
    if (!posted) {
        struct pml_message *message = unexpected_add(engine, arrival, label);
        if (UNLIKELY(!message))
            return BTL_REFUSED;
        OBSERVE(observed, observer_queue(message));
        message->present = present;
        copy_bytes(unexpected_payload(message), payload, present);
        if (!arrival->transfer && present < arrival->bytes)
            peer->inflow.message = message;
    } else if (LIKELY(ticket_redeem(peer, arrival->ticket))) {
        match_remove_receive(&engine->matcher, posted);
        if (receive_accept(engine, CONTAINER_OF(posted, struct pml_request, posted), arrival, label,
                           payload, present, observed))
            verdict = pml_verdict_after_completion(engine);
    } else if (arrival->transfer) {
        transfer_free(arrival->transfer);
    }
    peer->tickets_received += arrival->ticket != 0;
    peer->envelopes_received += observed;
    return verdict;
}

static enum btl_verdict on_long_envelope(struct pml_peer *peer,
                                         const struct wire_long_envelope *packet, size_t bytes)
{
    const struct wire_envelope *envelope = &packet->envelope;
    struct pml_arrival arrival = {
        .peer = peer, .bytes = packet->bytes, .ticket = ticket_of(peer, envelope)};
    size_t header = envelope->head.flags & WIRE_PADDED ? WIRE_DATA_AT : sizeof *packet, present = 0;
    if (peer->inflow.remaining || arrival.bytes > PTRDIFF_MAX)
        return pml_reject(peer, "an envelope out of place");

    if (envelope->head.kind != WIRE_EAGER_LONG) {
        enum tern_status status = transfer_new(peer, packet, bytes, &arrival.transfer);
        if (status != TERN_OK)
            return status == TERN_NO_MEMORY ? BTL_REFUSED
                                            : pml_reject(peer, "a bad map of a buffer");
        if (UNLIKELY(envelope->head.flags & WIRE_CHUNK))
            return staging_on_chunk(arrival.transfer, packet);
    } else if (bytes < header || bytes - header > arrival.bytes) {
        return pml_reject(peer, "more data than its envelope says");
    } else {
        present = bytes - header;
        arrival.send_id = packet->send_id;
        peer->inflow = (struct pml_inflow){
            .offset = present, .remaining = arrival.bytes - present, .ticket = arrival.ticket};
    }

    enum btl_verdict verdict =
        arrive(peer->engine, &arrival, wire_label(envelope), address_add(packet, (ptrdiff_t)header),
               present, peer->engine->observed);
    if (verdict == BTL_REFUSED) {
        peer->inflow.remaining = 0;
        if (arrival.transfer)
            transfer_free(arrival.transfer);
    }
    return verdict;
}

static enum btl_verdict on_more(struct pml_peer *peer, const void *data, size_t bytes)
{
    struct pml_inflow *inflow = &peer->inflow;
    struct pml_request *request = inflow->request;
    if (bytes == 0 || bytes > inflow->remaining)
        return pml_reject(peer, "more data than its envelope says");
    if (request && inflow->offset < request->data.bytes) {
        OBSERVE(peer->engine->observed, observer_move(request, inflow->offset, bytes));
        receive_unpack(request, inflow->offset, data,
                       size_min(bytes, request->data.bytes - inflow->offset));
    } else if (inflow->message) {
        memcpy(unexpected_payload(inflow->message) + inflow->offset, data, bytes);
        inflow->message->present += bytes;
    }
    inflow->offset += bytes;
    inflow->remaining -= bytes;
    if (inflow->remaining)
        return BTL_TAKEN;

    *inflow = (struct pml_inflow){0};
    if (!request)
        return BTL_TAKEN;
    pml_complete(peer->engine, request);
    return pml_verdict_after_completion(peer->engine);
}

static enum btl_verdict on_fragment(struct pml_peer *peer, const struct wire_data *packet,
                                    size_t bytes)
{
    if (packet->range.bytes != bytes - sizeof *packet)
        return pml_reject(peer, "a fragment of the wrong length");
    return transfer_on_data(peer, &packet->range, packet + 1);
}

static NOINLINE enum btl_verdict dispatch(struct pml_peer *peer, const void *packet, size_t bytes)
{
    static const uint8_t least_bytes[] = {
        [WIRE_EAGER] = sizeof(struct wire_envelope),
        [WIRE_EAGER_LONG] = sizeof(struct wire_long_envelope),
        [WIRE_MORE] = sizeof(struct wire_data),
        [WIRE_ANNOUNCE] = sizeof(struct wire_long_envelope),
        [WIRE_ASK] = sizeof(struct wire_ask),
        [WIRE_FRAGMENT] = sizeof(struct wire_data),
        [WIRE_PUT_DONE] = sizeof(struct wire_range),
        [WIRE_DONE] = sizeof(struct wire_notice),
        [WIRE_CANCEL] = sizeof(struct wire_notice),
        [WIRE_CANCEL_ANSWER] = sizeof(struct wire_notice),
        [WIRE_THROTTLE] = sizeof(struct wire_head),
        [WIRE_CREDIT] = sizeof(struct wire_head),
        [WIRE_SUSPECT] = sizeof(struct wire_suspect),
        [WIRE_FAREWELL] = sizeof(struct wire_head),
        [WIRE_FAILURE] = sizeof(struct wire_long_envelope),
        [WIRE_FAULT] = sizeof(struct wire_range),
    };
    const struct wire_head *head = packet;
    if (bytes < sizeof *head || head->kind >= LENGTH_OF(least_bytes) ||
        bytes < least_bytes[head->kind])
        return pml_reject(peer, "a packet of no known kind");

    switch (head->kind) {
    case WIRE_EAGER:
        break;
    case WIRE_EAGER_LONG:
    case WIRE_ANNOUNCE:
    case WIRE_FAILURE:
        return on_long_envelope(peer, packet, bytes);
    case WIRE_MORE:
        return on_more(peer, address_add(packet, WIRE_DATA_AT), bytes - WIRE_DATA_AT);
    case WIRE_ASK:
        return serve_on_ask(peer, packet, bytes);
    case WIRE_FRAGMENT:
        return on_fragment(peer, packet, bytes);
    case WIRE_PUT_DONE:
        return transfer_on_data(peer, packet, NULL);
    case WIRE_DONE:
        return send_on_done(peer, packet);
    case WIRE_CANCEL:
        return cancel_on_request(peer, packet);
    case WIRE_CANCEL_ANSWER:
        return cancel_on_answer(peer, packet);
    case WIRE_FAULT:
        return staging_on_fault(peer, packet, bytes);
    case WIRE_THROTTLE:
        peer->must_announce = head->flags & WIRE_YES;
        peer->credits = CREDITS;
        pml_update_bypass(peer);
        return BTL_TAKEN;
    case WIRE_CREDIT:
        peer->credits = (uint32_t)size_min(peer->credits + CREDIT_BATCH, CREDITS);
        return BTL_TAKEN;
    case WIRE_FAREWELL:
        return farewell_on_packet(peer, head);
    case WIRE_SUSPECT:
        return suspects_on_packet(peer, packet);
    }
    return pml_reject(peer, "an envelope out of place");
}

static enum btl_verdict deliver(struct pml *engine, uint32_t process, const void *packet,
                                size_t bytes, bool observed)
{
    struct pml_peer *peer = engine->peers[process];
    if (UNLIKELY(!peer->usable)) {
        peer = pml_connect(engine, process);
        if (!peer || !peer->usable)
            return peer && !peer->may_connect ? BTL_TAKEN : BTL_REFUSED;
    }
    if (!is_whole_message(peer, packet, bytes))
        return dispatch(peer, packet, bytes);
    const struct wire_envelope *envelope = packet;
    struct pml_arrival arrival = arrival_of(peer, envelope, bytes);
    return arrive(engine, &arrival, wire_label(envelope), envelope + 1, arrival.bytes, observed);
}

static NOINLINE FLATTEN enum btl_verdict deliver_any(struct pml *engine, uint32_t process,
                                                     const void *packet, size_t bytes)
{
    enum btl_verdict verdict = deliver(engine, process, packet, bytes, false);
    return UNLIKELY(verdict == BTL_REFUSED) ? exhaustion_refuse(engine, process) : verdict;
}

enum btl_verdict pml_deliver_observed(struct btl_host *host, uint32_t process, const void *packet,
                                      size_t bytes)
{
    struct pml *engine = CONTAINER_OF(host, struct pml, host);
    enum btl_verdict verdict = deliver(engine, process, packet, bytes, true);
    return verdict == BTL_REFUSED ? exhaustion_refuse(engine, process) : verdict;
}

/* The fast path: a short message for the oldest receive. It calls nothing, so it saves nothing. */
enum btl_verdict pml_deliver(struct btl_host *host, uint32_t process, const void *packet,
                             size_t bytes)
{
    struct pml *engine = CONTAINER_OF(host, struct pml, host);
    struct pml_peer *peer = engine->peers[process];
    const struct wire_envelope *envelope = packet;
    if (UNLIKELY(!peer->usable || !is_whole_message(peer, packet, bytes) ||
                 bytes > sizeof *envelope + COPY_INLINE_BYTES))
        return deliver_any(engine, process, packet, bytes);

    struct pml_arrival arrival = arrival_of(peer, envelope, bytes);
    struct match_label label = wire_label(envelope);
    struct match_receive *posted = match_first_receive(&engine->matcher, label);
    if (!posted || posted->indexed)
        return deliver_any(engine, process, packet, bytes);
    struct pml_request *request = CONTAINER_OF(posted, struct pml_request, posted);
    struct dt_buffer data = request->data;
    if (UNLIKELY(data.layout || data.bytes < arrival.bytes ||
                 !ticket_redeem_quickly(peer, arrival.ticket)))
        return deliver_any(engine, process, packet, bytes);

    peer->tickets_received += arrival.ticket != 0;
    list_remove(&posted->order);
    receive_note_match(request, &arrival, label, TERN_OK);
    copy_short(data.base, envelope + 1, arrival.bytes);
    pml_complete_as(engine, request, false);
    return pml_verdict_after_completion(engine);
}
