/* The receiver's state machine.
 *
 *   RTS --> RECEIVE_UNMATCHED --match--> RECEIVE_MOVING ---------> RECEIVE_DRAINING --> FIN, done
 *                  |                      |          ^   all has       no get or chunk is under
 *                  v cancelled            +----------+   arrived, or   way, and a failed peer can
 *               dropped                  data arrives,   the peer      no longer put
 *                                        or a fall-back  fails
 *
 * The match fixes a plan of protocols: see plan.c. The receive is whole when the spans that have
 * arrived cover it, in whatever order and by whichever protocol they came. */
#include "pml/rndv/receive.h"

#include "bml/failure.h"
#include "opal/sys/clock.h"
#include "pml/cancel/cancel.h"
#include "pml/match/match.h"
#include "pml/rndv/staging.h"

#include <stdlib.h>

static void stop_protocol(struct rndv_receive *receive)
{
    if ((*receive->protocol)->stop)
        (*receive->protocol)->stop(receive);
}

void rndv_receive_free(struct rndv_receive *receive)
{
    if (receive->state == RECEIVE_MOVING)
        stop_protocol(receive);
    piece_deregister_all(receive);
    bml_deregister(receive->peer, receive->get.region);
    spans_destroy(&receive->unrequested);
    spans_destroy(&receive->arrived);
    ids_release(&rndv_of(receive->peer->bml)->receives, receive->id);
    free(receive->staged);
    free(receive);
}

static void send_fin(const struct rndv_receive *receive, enum pml_protocol protocol,
                     uint64_t nanoseconds)
{
    if (receive->send_id)
        pml_send_notice(receive->peer, (struct wire_notice){.head.kind = WIRE_FIN,
                                                            .protocol = protocol,
                                                            .send_id = receive->send_id,
                                                            .nanoseconds = nanoseconds});
}

/* ---- RECEIVE_DRAINING ---- */

/* Messages from one peer take turns, so time spent behind another is not this one's. */
static uint64_t time_for_sender(struct rndv_receive *receive)
{
    uint64_t *last = &rndv_peer_of(receive->peer)->last_timed;
    uint64_t began = size_max(receive->matched, *last);
    piece_deregister_all(receive);
    *last = clock_nanoseconds();
    return *last - began + 1;
}

static enum btl_verdict finish(struct rndv_receive *receive, bool is_whole)
{
    struct bml_peer *peer = receive->peer;
    struct pml_request *request = receive->request;
    /* A chunk is only a part of a message, and is not counted. */
    enum pml_protocol protocol =
        receive->rts.kind == WIRE_CHUNK_RTS ? PML_AUTO : (*receive->protocol)->counts_as;
    send_fin(receive, protocol, UNLIKELY(receive->matched) ? time_for_sender(receive) : 0);
    if (is_whole)
        PML_EVENT(pml_of(peer->bml), transferred, request, protocol);
    else
        request->result.status = peer->status;
    if (receive->began)
        peer->endpoint->btl->ops->record_method(peer->endpoint, receive->method, receive->bytes,
                                                receive->began);
    if (receive->period)
        period_count(receive->period, receive->option, receive->bytes, clock_nanoseconds);
    rndv_receive_free(receive);
    pml_complete_active(request);
    return match_verdict_after_completion(pml_of(peer->bml));
}

/* ---- RECEIVE_MOVING ---- */

static void note_protocol(const struct rndv_receive *receive)
{
    const struct rndv_protocol *protocol = *receive->protocol;
    const struct btl_host *host = &receive->peer->bml->host;
    uint8_t *noted = &rndv_peer_of(receive->peer)->protocols_noted;
    if (LIKELY(!host->verbose))
        return;
    bool is_mapped = protocol == &rndv_mapped_get || protocol == &rndv_mapped_put;
    unsigned bit = 1U << (protocol->counts_as + (is_mapped ? PML_PUT - PML_COPY : 0));
    if (*noted & bit)
        return;
    *noted |= (uint8_t)bit;
    host->note(host, "receives %zu bytes from rank %u by %s", receive->bytes,
               (unsigned)receive->peer->process, protocol->name);
}

enum btl_verdict rndv_advance(struct rndv_receive *receive)
{
    const struct bml_peer *peer = receive->peer;
    bool is_whole = spans_cover(&receive->arrived, (struct span){0, receive->bytes});
    if (receive->state == RECEIVE_MOVING && !is_whole && bml_is_connected(peer)) {
        piece_drop_finished(receive, false);
        while (!(*receive->protocol)->advance(receive)) { /* the last in a plan never gives up */
            stop_protocol(receive);
            receive->protocol++;
            note_protocol(receive);
        }
        return BTL_TAKEN;
    }
    if (receive->state == RECEIVE_MOVING)
        stop_protocol(receive);
    receive->state = RECEIVE_DRAINING;
    if (receive->writers || (!is_whole && peer->state != BML_FAILED))
        return BTL_TAKEN;
    return finish(receive, is_whole);
}

static void mark(struct rndv_receive *receive, struct spans *set, struct span range)
{
    if (!spans_add(set, range))
        bml_fail_for_memory(receive->peer, "a message from it");
}

void rndv_mark_requested(struct rndv_receive *receive, size_t bytes)
{
    spans_drop_first(&receive->unrequested, bytes);
}

void rndv_mark_unrequested(struct rndv_receive *receive, struct span range)
{
    mark(receive, &receive->unrequested, range);
}

void rndv_mark_arrived(struct rndv_receive *receive, struct span range)
{
    mark(receive, &receive->arrived, range);
}

void rndv_receive_hold(struct rndv_receive *receive)
{
    receive->writers++;
}

void rndv_receive_release(struct rndv_receive *receive)
{
    receive->writers--;
    rndv_advance(receive);
}

static void unpack(const struct rndv_receive *receive, struct span range, const void *data)
{
    const struct btl *btl = receive->peer->endpoint->btl;
    const struct dt_buffer *buffer = &receive->request->data;
    if (receive->bytes >= BTL_BULK_MIN && btl->bulk_copy && !buffer->layout)
        btl->bulk_copy(address_add(buffer->base, (ptrdiff_t)range.begin), data, span_bytes(range));
    else
        pml_unpack(receive->request, range.begin, data, span_bytes(range));
}

/* FRAGMENT, PREFIX, PUT_DONE and FAULT each account for a range. */
enum btl_verdict rndv_on_data(struct bml_peer *peer, const void *packet, size_t bytes)
{
    const struct wire_range *header = packet;
    bool is_prefix = header->head.kind == WIRE_PREFIX,
         has_data = is_prefix || header->head.kind == WIRE_FRAGMENT;
    struct rndv_receive *receive =
        ids_find(&rndv_of(peer->bml)->receives,
                 is_prefix ? rndv_peer_of(peer)->prefix_id : header->receive_id);
    if (is_prefix && !receive)
        return BTL_TAKEN;
    struct span range = {header->offset, header->offset + header->bytes};
    if (UNLIKELY(header->head.kind == WIRE_FAULT)) {
        staging_record_fault(peer, header, bytes);
        if (!header->receive_id)
            return BTL_TAKEN;
    }
    if (!receive || receive->peer != peer || receive->state == RECEIVE_UNMATCHED)
        return bml_reject(peer, "data for no receive");
    if (range.begin >= range.end || range.end > receive->bytes)
        return bml_reject(peer, "data outside the receive buffer");
    if (has_data && header->bytes != bytes - WIRE_DATA_AT)
        return bml_reject(peer, "a fragment of the wrong length");
    if (!spans_add(&receive->arrived, range))
        return BTL_REFUSED;

    PML_EVENT(pml_of(peer->bml), moved, receive->request, range);
    if (has_data)
        unpack(receive, range, (const char *)packet + WIRE_DATA_AT);
    else if (header->head.kind == WIRE_FAULT)
        receive->request->result.status = TERN_DEVICE;
    rndv_peer_of(peer)->ranges_arrived++;
    return rndv_advance(receive);
}

/* ---- RECEIVE_UNMATCHED ---- */

static bool wants_fragments(const struct rndv_receive *receive)
{
    return receive->peer->endpoint->btl->capabilities & BTL_IMMEDIATE &&
           receive->request->result.status == TERN_OK && !receive->is_mapped &&
           (*receive->protocol == &rndv_copy ||
            (receive->method == BTL_BY_COPY && !receive->staged));
}

/* Starts to move the first `bytes` of the message into the request's buffer. */
static void start(struct rndv_receive *receive, struct pml_request *request, size_t bytes)
{
    if (UNLIKELY(!receive->send_id)) {
        request->result.status = receive->failure ? TERN_SENDER_FAILED : TERN_DEVICE;
        if (receive->failure)
            request->result.bytes = receive->failure;
        bytes = 0;
    }
    pml_activate(request);
    receive->state = RECEIVE_MOVING;
    receive->request = request;
    receive->bytes = bytes;
    receive->on_device = dt_is_on_device(&request->data);
    receive->protocol = receive->plan;
    receive->plan[0] = &rndv_copy;
    rndv_mark_unrequested(receive, (struct span){0, bytes});
    if (bytes && bml_is_connected(receive->peer)) {
        if (receive->peer->endpoint->btl->pinning != BTL_PINS_NOTHING &&
            receive->rts.flags & WIRE_ADVICE)
            receive->matched = clock_nanoseconds();
        rndv_plan(receive);
        note_protocol(receive);
        receive->takes_prefix = receive->takes_prefix && wants_fragments(receive);
        if (receive->takes_prefix)
            rndv_peer_of(receive->peer)->prefix_id = receive->id;
    }
    rndv_advance(receive);
}

static void match(struct rndv_receive *receive, struct pml_request *request,
                  const struct pml_arrival *arrival, struct pml_envelope envelope)
{
    size_t bytes = match_bind(request, arrival, envelope);
    /* The chunks of a message from a GPU are written by requests of their own. */
    PML_EVENT(pml_of(receive->peer->bml), matched, request, envelope, false,
              receive->rts.flags & WIRE_ON_DEVICE ? bytes : 0);
    start(receive, request, bytes);
}

void rndv_receive_message(struct pml_request *request, struct pml_message *message)
{
    match(message->payload.state, request, &message->arrival, message->match.envelope);
}

void rndv_drop_message(struct pml_message *message, bool acknowledge)
{
    if (acknowledge)
        send_fin(message->payload.state, PML_AUTO, 0);
    rndv_receive_free(message->payload.state);
}

/* Null without memory. */
static struct rndv_receive *receive_new(struct bml_peer *peer, const struct wire_long_match *rts,
                                        size_t source_bytes)
{
    struct rndv_receive *receive = malloc(sizeof *receive + source_bytes);
    uint64_t id = receive ? ids_add(&rndv_of(peer->bml)->receives, receive) : 0;
    if (!id) {
        free(receive);
        return NULL;
    }
    *receive =
        (struct rndv_receive){RECEIVE_UNMATCHED, peer, id, rts->send_id, .rts = rts->match.head};
    if (UNLIKELY(rts->match.head.kind == WIRE_FAILURE)) {
        pml_of(peer->bml)->has_heard_of_failure = true;
        receive->failure = (uint32_t)rts->send_id;
        receive->send_id = 0;
    }
    list_init(&receive->pieces);
    memcpy(receive->source_memory, rts + 1, source_bytes);
    return receive;
}

bool rndv_share_buffered(struct pml_request *request, const struct pml_arrival *arrival,
                         const struct wire_buffered *buffered)
{
    /* Nobody would send the FIN if the program left the receive under way. */
    if (!arrival->peer->bml->background.is_enabled && pml_may_be_left(request))
        return false;
    struct bml_mapped mapped;
    struct rndv_receive *receive =
        size_min(arrival->bytes, request->data.bytes) >= RNDV_LEAST_SHARED &&
                bml_describe_mapped(&mapped, arrival->peer, &request->data, BTL_OFFERED)
            ? receive_new(arrival->peer, &buffered->rts, sizeof buffered->offset)
            : NULL;
    if (!receive)
        return false;
    bml_remote_read(&receive->source, receive->source_memory, sizeof buffered->offset,
                    BML_MAPPED_KEY, (struct span){0, arrival->bytes});
    match(receive, request, arrival, wire_envelope_of(&buffered->rts.match));
    return true;
}

/* A chunk is not matched: it names the request that is waiting for it. */
static enum btl_verdict on_chunk(struct rndv_receive *receive, const struct wire_long_match *rts)
{
    struct bml_peer *peer = receive->peer;
    struct pml_request *request = staging_take_chunk(peer, rts);
    if (request) {
        start(receive, request, rts->bytes);
        return BTL_TAKEN;
    }
    rndv_receive_free(receive);
    return bml_reject(peer, "a chunk that was not asked for");
}

/* For RTS, CHUNK_RTS and FAILURE. */
enum btl_verdict rndv_on_rts(struct bml_peer *peer, const void *packet, size_t bytes)
{
    const struct wire_long_match *rts = packet;
    const struct wire_head *head = &rts->match.head;
    struct rndv_receive *receive = receive_new(peer, rts, bytes - sizeof *rts);
    if (!receive)
        return BTL_REFUSED;
    if (rts->bytes > PTRDIFF_MAX ||
        !bml_remote_read(&receive->source, receive->source_memory, bytes - sizeof *rts,
                         head->key_bytes, (struct span){0, rts->bytes})) {
        rndv_receive_free(receive);
        return bml_reject(peer, "a bad length or remote iovec");
    }
    rndv_peer_of(peer)->prefix_id = 0;
    if (UNLIKELY(head->kind == WIRE_CHUNK_RTS))
        return on_chunk(receive, rts);

    struct pml_envelope envelope = wire_envelope_of(&rts->match);
    struct pml_arrival arrival = {peer, &rndv_protocol_ops, rts->bytes,
                                  cancel_id_of_arrival(peer, head->flags), receive->send_id};
    struct match_outcome outcome = match_arrive(&arrival, envelope);
    if (outcome.receive) {
        receive->takes_prefix = true; /* unless the plan has no use for one */
        match(receive, outcome.receive, &arrival, envelope);
    } else if (outcome.message) {
        outcome.message->present = 0;
        outcome.message->payload.state = receive;
    } else {
        rndv_receive_free(receive);
    }
    return outcome.is_refused ? BTL_REFUSED : BTL_TAKEN;
}
