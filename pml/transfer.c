#include "pml/transfer.h"

#include "opal/sys/clock.h"
#include "pml/failure.h"
#include "pml/receive.h"

#include <stdlib.h>

enum tern_status transfer_new(struct pml_peer *peer, const struct wire_long_envelope *packet,
                              size_t bytes, struct pml_transfer **made)
{
    size_t map_bytes = bytes - sizeof *packet;
    struct pml_transfer *transfer = malloc(sizeof *transfer + map_bytes);
    uint64_t id = transfer ? ids_add(&peer->engine->transfers, transfer) : 0;
    if (!id) {
        free(transfer);
        return TERN_NO_MEMORY;
    }
    *transfer = (struct pml_transfer){
        .peer = peer, .id = id, .send_id = packet->send_id, .offers = packet->envelope.head.flags};
    if (UNLIKELY(packet->envelope.head.kind == WIRE_FAILURE)) {
        peer->engine->has_heard_of_failure = true;
        transfer->failure = (uint32_t)packet->send_id;
        transfer->send_id = 0;
    }
    list_init(&transfer->pieces);
    memcpy(transfer->map_memory, packet + 1, map_bytes);
    if (!map_read(&transfer->map, transfer->map_memory, map_bytes, packet->envelope.head.key_bytes,
                  (struct span){0, packet->bytes})) {
        transfer_free(transfer);
        return TERN_BAD_VALUE;
    }
    *made = transfer;
    return TERN_OK;
}

/* Drops the pieces that have arrived, or all of them. */
static void drop_pieces(struct pml_transfer *transfer, bool all)
{
    for (struct link *link = transfer->pieces.next, *next; link != &transfer->pieces; link = next) {
        struct piece *piece = CONTAINER_OF(link, struct piece, link);
        next = link->next;
        bool arrived = spans_cover(&transfer->arrived, piece->range);
        if (all || (arrived && !piece->completion.done))
            transfer_drop_piece(piece, arrived);
    }
}

NOINLINE void transfer_free(struct pml_transfer *transfer)
{
    pull_end(transfer);
    if (UNLIKELY(transfer->inbound))
        staging_forget(transfer);
    drop_pieces(transfer, true);
    map_deregister(transfer->peer, transfer->region);
    spans_destroy(&transfer->unasked);
    spans_destroy(&transfer->arrived);
    ids_release(&transfer->peer->engine->transfers, transfer->id);
    free(transfer);
}

void transfer_note(struct pml_transfer *transfer, struct spans *set, struct span range)
{
    if (!spans_add(set, range))
        failure_of_memory(transfer->peer, "a message from it");
}

void transfer_set_method(struct pml_transfer *transfer, enum method method)
{
    static const char *const names[] = {"get", "pipelined put", "copy"};
    struct pml_peer *peer = transfer->peer;
    const struct btl_host *host = &peer->engine->host;
    transfer->method = method;
    if (LIKELY(!host->verbose) || peer->methods_noted & 1 << method)
        return;
    peer->methods_noted |= 1 << method;
    host->note(host, "receives %zu bytes from rank %u by %s", transfer->bytes,
               (unsigned)peer->process, names[method]);
}

static bool has_rails(struct pml_peer *peer)
{
    return UNLIKELY(peer->route.endpoint->next_rail) &&
           (peer->rails || (peer->rails = calloc(1, sizeof *peer->rails)));
}

bool transfer_plan_piece(struct pml_transfer *transfer, struct bml_flight *flight,
                         struct span *range)
{
    struct pml_peer *peer = transfer->peer;
    const struct pml_settings *settings = &peer->engine->settings;
    *range = spans_first(&transfer->unasked);
    *flight = (struct bml_flight){.endpoint = peer->route.endpoint, .bytes = settings->rdma_chunk};
    if (UNLIKELY(transfer->on_device) && transfer->method != METHOD_COPY) {
        /* One piece: its allocation is registered whole, and each copy has a cost. */
        *flight = (struct bml_flight){.endpoint = peer->route.device, .bytes = span_bytes(*range)};
        return transfer->piece_count < settings->pipeline_depth;
    }
    /* Gets are tried again at every poll, but the others only when a piece of theirs arrives. */
    struct bml_demand demand = {span_bytes(*range), settings->rdma_chunk, settings->pipeline_depth,
                                transfer->method != METHOD_GET && !transfer->piece_count};
    bool goes = has_rails(peer) ? bml_rails_plan(peer->rails, flight->endpoint, demand,
                                                 clock_nanoseconds(), flight)
                                : transfer->piece_count < settings->pipeline_depth;
    range->end = size_min(range->end, range->begin + flight->bytes);
    return goes;
}

struct piece *transfer_add_piece(struct pml_transfer *transfer, struct span range,
                                 const struct map_part *part, const struct bml_flight *flight)
{
    struct piece *piece = malloc(sizeof *piece);
    struct btl_region *region =
        piece && part
            ? map_register(transfer->peer, &transfer->request->data, map_hull(part), BTL_TARGET)
            : NULL;
    if (!piece || (part && !region)) {
        free(piece);
        return NULL;
    }
    range.end = part ? range.begin + part->bytes : range.end;
    *piece =
        (struct piece){.transfer = transfer, .range = range, .region = region, .flight = *flight};
    OBSERVE(transfer->peer->engine->observed && part, observer_expose(transfer->request, range));
    if (flight->rail)
        bml_flight_begin(&piece->flight, span_bytes(range), clock_nanoseconds());
    list_append(&transfer->pieces, &piece->link);
    transfer->piece_count++;
    return piece;
}

void transfer_drop_piece(struct piece *piece, bool arrived)
{
    if (piece->flight.rail)
        bml_flight_end(&piece->flight, arrived, clock_nanoseconds());
    map_deregister(piece->transfer->peer, piece->region);
    piece->transfer->piece_count--;
    list_remove(&piece->link);
    free(piece);
}

void transfer_ask(const struct pml_transfer *transfer, struct span range, uint32_t rail,
                  const struct map_part *part, const struct btl_region *region)
{
    struct {
        struct wire_ask ask;
        char map[MAP_MAX_BYTES];
    } packet;
    struct wire_head head = {WIRE_ASK, 0, region ? (uint16_t)region->key_bytes : 0};
    packet.ask =
        (struct wire_ask){.range = {head, rail, transfer->id, range.begin, span_bytes(range)},
                          .send_id = transfer->send_id};
    if (transfer->claim.word) {
        packet.ask.range.head.flags = WIRE_SHARED;
        packet.ask.chunk_bytes = transfer->claim.chunk_bytes;
        packet.ask.counter =
            (uint32_t)(transfer->claim.word - transfer->peer->route.endpoint->incoming.at);
        packet.ask.generation = transfer->claim.generation;
    }
    if (region)
        map_write(packet.map, part, region);
    pml_send_control(transfer->peer, &packet,
                     sizeof packet.ask + (region ? map_wire_bytes(part, region) : 0));
}

/* The pipelined put: registers and offers piece after piece while earlier ones fly. */
static void offer_pieces(struct pml_transfer *transfer)
{
    struct bml_flight flight;
    struct span range;
    while (transfer->unasked.count && transfer_plan_piece(transfer, &flight, &range)) {
        struct iovec room[MAP_MAX_SEGMENTS];
        struct map_part part = map_find(&transfer->request->data, range,
                                        map_segments_per_packet(transfer->peer), room);
        const struct piece *piece = transfer_add_piece(transfer, range, &part, &flight);
        if (!piece) {
            transfer_set_method(transfer, METHOD_COPY);
            return;
        }
        spans_drop_first(&transfer->unasked, part.bytes);
        transfer_ask(transfer, piece->range, flight.place, &part, piece->region);
    }
}

/* A ring bounds what is in flight by itself. A network may have rails, or gain some meanwhile. */
static void ask_for_copies(struct pml_transfer *transfer)
{
    bool in_pieces = transfer->peer->route.endpoint->btl->component->scope == BTL_NETWORK;
    while (transfer->unasked.count) {
        struct bml_flight flight = {0};
        struct span range = spans_first(&transfer->unasked);
        if (in_pieces) {
            if (!transfer_plan_piece(transfer, &flight, &range))
                return;
            transfer_add_piece(transfer, range, NULL,
                               &flight); /* without memory, it goes uncounted */
        }
        spans_drop_first(&transfer->unasked, span_bytes(range));
        transfer_ask(transfer, range, flight.place, NULL, NULL);
    }
}

/* For the counts at both ends. A chunk is only a part of a message. */
static uint8_t protocol_of(const struct pml_transfer *transfer)
{
    static const uint8_t protocols[] = {
        [METHOD_GET] = PML_GET, [METHOD_PUT] = PML_PUT, [METHOD_COPY] = PML_COPY};
    return transfer->offers & WIRE_CHUNK ? PML_AUTO : protocols[transfer->method];
}

enum btl_verdict transfer_settle(struct pml_transfer *transfer)
{
    struct pml_peer *peer = transfer->peer;
    struct pml_request *request = transfer->request;
    bool whole = spans_cover(&transfer->arrived, (struct span){0, transfer->bytes});
    if (!whole && peer->usable) {
        drop_pieces(transfer, false);
        if (transfer->method == METHOD_PUT)
            offer_pieces(transfer);
        if (transfer->method == METHOD_COPY && transfer->inbound)
            staging_receive(transfer);
        else if (transfer->method == METHOD_COPY)
            ask_for_copies(transfer);
        return BTL_TAKEN;
    }
    /* Until it is abandoned, a peer that has failed may still be putting. */
    if (transfer->gets_pending || (!whole && !peer->is_abandoned)) {
        pull_end(transfer);
        return BTL_TAKEN;
    }

    uint8_t protocol = protocol_of(transfer);
    if (transfer->send_id)
        pml_send_notice(peer, WIRE_DONE, protocol, transfer->send_id, 0);
    OBSERVE(peer->engine->observed && whole, observer_settle(request, protocol));
    if (!whole)
        request->result.status = peer->status;
    if (transfer->began)
        chooser_record(&peer->chooser, transfer->way, transfer->bytes, transfer->began,
                       clock_nanoseconds());
    transfer_free(transfer);
    pml_complete(peer->engine, request);
    return pml_verdict_after_completion(peer->engine);
}

static enum method choose_method(struct pml_transfer *transfer)
{
    struct pml_peer *peer = transfer->peer;
    const struct dt_buffer *data = &transfer->request->data;
    if (staging_concerns(transfer) && !(staging_plan(transfer) && map_suits(peer, data)))
        return METHOD_COPY;
    const struct btl_endpoint *endpoint = map_endpoint(peer, data);
    enum pml_protocol protocol = peer->engine->settings.protocol;
    bool can_get = transfer->map.count && endpoint->can_get && protocol != PML_PUT;
    bool can_put = transfer->offers & WIRE_CAN_PUT;
    if (protocol == PML_COPY || !(can_get || can_put) || !map_suits(peer, data))
        return METHOD_COPY;

    /* Where the two ends share memory, it is the processors that copy, whichever the way. */
    transfer->way = WAY_DIRECT;
    if (protocol == PML_AUTO && endpoint->incoming.count && !data->layout &&
        transfer->offers & WIRE_CONTIGUOUS) {
        if (transfer->offers & WIRE_ADVISES_COPY) {
            transfer->way = WAY_COPY;
        } else if (!(transfer->offers & WIRE_ADVISES_DIRECT)) {
            transfer->way = chooser_pick(&peer->chooser, transfer->bytes);
            transfer->began = clock_nanoseconds();
        }
    }
    return can_get ? METHOD_GET : transfer->way == WAY_DIRECT ? METHOD_PUT : METHOD_COPY;
}

NOINLINE void transfer_start(struct pml_transfer *transfer, struct pml_request *request,
                             size_t bytes)
{
    if (UNLIKELY(!transfer->send_id)) {
        request->result.status = transfer->failure ? TERN_SENDER_FAILED : TERN_DEVICE;
        if (transfer->failure)
            request->result.bytes = transfer->failure;
        bytes = 0;
    }
    transfer->request = request;
    transfer->on_device = dt_is_on_device(&request->data);
    transfer->bytes = bytes;
    transfer_note(transfer, &transfer->unasked, (struct span){0, bytes});
    transfer->method = METHOD_COPY;
    if (bytes && transfer->peer->usable)
        transfer_set_method(transfer, choose_method(transfer));
    if (transfer->method == METHOD_GET)
        pull_begin(transfer);
    else
        transfer_settle(transfer);
}

enum btl_verdict transfer_on_data(struct pml_peer *peer, const struct wire_range *packet,
                                  const void *data)
{
    struct pml_transfer *transfer = ids_find(&peer->engine->transfers, packet->receive_id);
    struct span range = {packet->offset, packet->offset + packet->bytes};
    if (!transfer || transfer->peer != peer || !transfer->request)
        return pml_reject(peer, "data for no receive");
    if (range.begin >= range.end || range.end > transfer->bytes)
        return pml_reject(peer, "data outside the receive buffer");
    if (!spans_add(&transfer->arrived, range))
        return BTL_REFUSED;
    OBSERVE(peer->engine->observed, observer_move(transfer->request, range.begin, packet->bytes));
    if (data)
        receive_unpack(transfer->request, range.begin, data, span_bytes(range));
    peer->chunks_arrived++;
    return transfer_settle(transfer);
}
