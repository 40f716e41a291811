/* The get protocol. The receiver reads the sender's buffer piece by piece, and where the two share
 * memory it asks the sender to help, from the other end of the message: by puts, or by copying
 * through the ring if that has been faster. In the second case the receiver only unpacks, and
 * starts to read for itself when the sender turns out not to be there. */
#include "opal/sys/clock.h"
#include "pml/failure.h"
#include "pml/gate.h"
#include "pml/transfer.h"

enum {
    LEAST_PUT = 16 << 10, /* a shorter one takes less than the packets that arrange it */
    BACKLOG = 4,
    PATIENCE = 20 * MICROSECOND,
};

static uint64_t counter_bit(const struct pml_transfer *transfer)
{
    return UINT64_C(1) << (transfer->claim.word - transfer->peer->route.endpoint->incoming.at);
}

/* An even number of equal pieces, so that the two sides finish together; or as few as may be, when
 * there are enough messages to keep both busy. */
static size_t piece_bytes(const struct pml_transfer *transfer)
{
    size_t longest = transfer->peer->engine->settings.rdma_chunk;
    size_t sides = __builtin_popcountll(transfer->peer->counters_in_use) < BACKLOG ? 2 : 1;
    size_t parts = size_round_up(transfer->bytes, sides * longest) / longest;
    return size_min(longest, size_round_up(transfer->bytes / parts + 1, CACHE_LINE));
}

/* Does nothing while all the peer's counters are in use. */
static void share(struct pml_transfer *transfer)
{
    struct pml_peer *peer = transfer->peer;
    if (peer->counters_in_use == UINT64_MAX)
        return;
    transfer->shareable = false;

    struct span whole = {0, transfer->bytes};
    struct iovec room[MAP_MAX_SEGMENTS];
    struct map_part part = {0};
    size_t chunk_bytes = pml_fragment_bytes(peer, transfer->bytes);
    if (transfer->way == WAY_DIRECT) {
        part = map_find(&transfer->request->data, whole, map_segments_per_packet(peer), room);
        if (part.bytes < transfer->bytes ||
            !(transfer->region =
                  map_register(peer, &transfer->request->data, map_hull(&part), BTL_TARGET)))
            return;
        chunk_bytes = piece_bytes(transfer);
    }
    _Atomic uint64_t *words = peer->route.endpoint->incoming.at;
    transfer->claim =
        claim_begin(&words[__builtin_ctzll(~peer->counters_in_use)], transfer->bytes, chunk_bytes);
    peer->counters_in_use |= counter_bit(transfer);
    spans_drop_first(&transfer->unasked, transfer->bytes);
    transfer_ask(transfer, whole, 0, &part, transfer->region);
}

void pull_begin(struct pml_transfer *transfer)
{
    struct pml_peer *peer = transfer->peer;
    if (list_is_empty(&peer->pulls)) {
        list_append(&peer->engine->pulling, &peer->in_pulling);
        peer->chunks_seen = peer->chunks_arrived - 1; /* patience starts anew */
    }
    list_append(&peer->pulls, &transfer->in_pulls);
    transfer->pulling = true;
    transfer->shareable = peer->route.endpoint->incoming.count && !transfer->on_device &&
                          (transfer->way == WAY_COPY ||
                           (transfer->offers & WIRE_CAN_PUT && transfer->bytes / 2 >= LEAST_PUT));
    if (transfer->shareable)
        share(transfer);
}

void pull_end(struct pml_transfer *transfer)
{
    struct pml_peer *peer = transfer->peer;
    if (!transfer->pulling)
        return;
    transfer->pulling = false;
    list_remove(&transfer->in_pulls);
    if (list_is_empty(&peer->pulls))
        list_remove(&peer->in_pulling);
    if (transfer->claim.word)
        peer->counters_in_use &= ~counter_bit(transfer);
    transfer->claim.word = NULL;
}

/* Gives up on gets, for a range that failed and for all that nobody has claimed. */
static void fall_back(struct pml_transfer *transfer, struct span range)
{
    transfer_note(transfer, &transfer->unasked, range);
    if (transfer->claim.word)
        transfer_note(transfer, &transfer->unasked,
                      claim_take(&transfer->claim, CLAIM_BACK, SIZE_MAX));
    pull_end(transfer);
    /* What failed between two devices would fail the other way round too. */
    bool puts = transfer->offers & WIRE_CAN_PUT && !transfer->on_device;
    if (transfer->method == METHOD_GET)
        transfer_set_method(transfer, puts ? METHOD_PUT : METHOD_COPY);
}

static void get_done(struct btl_completion *completion, enum tern_status status)
{
    struct piece *piece = CONTAINER_OF(completion, struct piece, completion);
    struct pml_transfer *transfer = piece->transfer;
    gate_leave(&transfer->peer->route.endpoint->incoming, GATE_OF_GETS);
    if (status == TERN_OK)
        transfer_note(transfer, &transfer->arrived, piece->range);
    else
        fall_back(transfer, piece->range);
    OBSERVE(transfer->peer->engine->observed && status == TERN_OK,
            observer_move(transfer->request, piece->range.begin, span_bytes(piece->range)));
    transfer_drop_piece(piece, status == TERN_OK);
    transfer->gets_pending--;
    transfer_settle(transfer);
}

/* False if the transport is busy. The transfer may be gone afterwards. */
static bool get_piece(struct pml_transfer *transfer)
{
    struct bml_flight flight;
    struct span range;
    if (!transfer_plan_piece(transfer, &flight, &range))
        return false;
    struct btl_endpoint *endpoint = flight.endpoint;
    struct map_move move;
    map_plan(&move, transfer->peer, &transfer->request->data, &transfer->map, range);

    struct piece *piece =
        endpoint->can_get ? transfer_add_piece(transfer, range, &move.local, &flight) : NULL;
    if (!piece) {
        fall_back(transfer, range);
        transfer_settle(transfer);
        return true;
    }
    const struct btl_words *words = &transfer->peer->route.endpoint->incoming;
    if (!gate_enter(words, GATE_OF_GETS)) {
        transfer_drop_piece(piece, false);
        failure_at_gate(transfer->peer);
        return true;
    }
    piece->completion.done = get_done;
    move.access.local_region = piece->region;
    move.access.completion = &piece->completion;
    enum tern_status status = endpoint->btl->ops->get(endpoint, &move.access);
    if (status == TERN_RETRY) {
        gate_leave(words, GATE_OF_GETS);
        transfer_drop_piece(piece, false);
        return false;
    }
    spans_drop_first(&transfer->unasked, move.local.bytes);
    transfer->gets_pending++;
    if (status != TERN_PENDING)
        get_done(&piece->completion, status);
    return true;
}

static bool sender_is_at_work(struct pml_peer *peer)
{
    if (peer->chunks_seen != peer->chunks_arrived) {
        peer->chunks_seen = peer->chunks_arrived;
        peer->quiet_since = 0;
        return true;
    }
    uint64_t now = clock_nanoseconds();
    if (!peer->quiet_since)
        peer->quiet_since = now;
    return now - peer->quiet_since < PATIENCE;
}

static bool pull(struct pml_transfer *transfer)
{
    struct pml_peer *peer = transfer->peer;
    if (!peer->usable ||
        (!peer->rails && transfer->piece_count >= peer->engine->settings.pipeline_depth))
        return false;
    if (transfer->shareable)
        share(transfer);
    transfer->shareable = false;

    if (!transfer->unasked.count && transfer->claim.word) {
        if (transfer->way == WAY_COPY && sender_is_at_work(peer))
            return false;
        size_t wanted = transfer->way == WAY_COPY ? peer->engine->settings.rdma_chunk : 0;
        transfer_note(transfer, &transfer->unasked,
                      claim_take(&transfer->claim, CLAIM_BACK, wanted));
    }
    if (transfer->unasked.count)
        return get_piece(transfer);
    pull_end(transfer);
    return true;
}

bool pull_progress(struct pml *engine)
{
    bool moved = false;
    for (struct link *link = engine->pulling.next, *next; link != &engine->pulling; link = next) {
        const struct pml_peer *peer = CONTAINER_OF(link, struct pml_peer, in_pulling);
        next = link->next;
        moved |= pull(CONTAINER_OF(peer->pulls.next, struct pml_transfer, in_pulls));
    }
    return moved;
}

bool pull_needs_polling(const struct pml *engine)
{
    for (struct link *link = engine->pulling.next; link != &engine->pulling; link = link->next) {
        const struct pml_peer *peer = CONTAINER_OF(link, struct pml_peer, in_pulling);
        if (!CONTAINER_OF(peer->pulls.next, struct pml_transfer, in_pulls)->gets_pending)
            return true;
    }
    return false;
}
