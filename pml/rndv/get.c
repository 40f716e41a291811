/* The get protocol: the receiver reads the sender's buffer, one piece at each poll.
 *
 * Where the two have shared words, the receiver also sends a shared CTS, and the sender helps from
 * the other end of the message: see claim.h. It helps by puts, or by copies if the transport has
 * found those faster. In that second case the receiver only unpacks, and starts to get only if the
 * sender turns out to be outside MPI. So it does if only its own buffer is mapped.
 *
 * From a mapped buffer, a get is a plain copy. The sender then helps if both are mapped, or if the
 * ring is faster: see period.h. */
#include "bml/words.h"
#include "opal/sys/clock.h"
#include "pml/rndv/receive.h"

enum {
    LEAST_PUT = 16 << 10, /* a shorter one takes less time than the packets that arrange it */
    BACKLOG = 4,          /* with this many messages, each core has whole ones to work on */
    PATIENCE = 20 * MICROSECOND,
    LONE_PUT = 128 << 10, /* a sender that works alone reports this often, well within PATIENCE */
    COPY_CHUNK = 2 << 10, /* a sender claims as many as its next fragment holds */
};

_Static_assert(WORD_CLAIM_COUNT == 64, "`counters_in_use` has a bit for each");

/* ---- Sharing with the sender ---- */

static unsigned counter_of(const struct rndv_receive *receive)
{
    return (unsigned)(receive->get.claim.word - receive->peer->endpoint->incoming.at);
}

/* An even number of equal chunks, so that the two cores finish together; or as few as may be, when
 * there are enough messages to keep both busy. */
static size_t put_chunk_bytes(const struct rndv_receive *receive)
{
    size_t longest = rndv_settings(receive->peer)->rdma_chunk;
    size_t shared = rndv_of(receive->peer->bml)->shared_receives;
    size_t parts = size_round_up(receive->bytes, (shared < BACKLOG ? 2 : 1) * longest) / longest;
    return size_min(longest, size_round_up(receive->bytes / parts + 1, CACHE_LINE));
}

static bool sender_can_help(const struct rndv_receive *receive)
{
    if (receive->source.is_mapped || receive->is_mapped)
        return receive->is_mapped || receive->method == BTL_BY_COPY;
    return receive->peer->endpoint->incoming.count && !receive->on_device &&
           (receive->method == BTL_BY_COPY ||
            (receive->rts.flags & WIRE_CAN_PUT && receive->bytes / 2 >= LEAST_PUT));
}

/* Does nothing while all the peer's counters are in use. */
static void share(struct rndv_receive *receive)
{
    struct bml_peer *peer = receive->peer;
    struct rndv_getting *get = &receive->get;
    uint64_t *in_use = &rndv_peer_of(peer)->counters_in_use;
    if (!get->may_share || *in_use == UINT64_MAX)
        return;
    get->may_share = false;

    const struct dt_buffer *data = &receive->request->data;
    struct bml_iovec local;
    size_t chunk_bytes = size_min(COPY_CHUNK, peer->endpoint->btl->max_packet - WIRE_DATA_AT);
    if (receive->is_mapped) {
        chunk_bytes = receive->method == BTL_BY_RDMA ? put_chunk_bytes(receive) : LONE_PUT;
    } else if (receive->method == BTL_BY_RDMA) {
        rndv_iovec_for_packet(&local, peer, data, (struct span){0, receive->bytes});
        if (local.bytes < receive->bytes ||
            !(get->region = bml_register(peer, data, bml_iovec_hull(&local), BTL_TARGET)))
            return;
        chunk_bytes = put_chunk_bytes(receive);
    }
    get->claim = claim_begin(&peer->endpoint->incoming.at[__builtin_ctzll(~*in_use)],
                             receive->bytes, chunk_bytes);
    *in_use |= UINT64_C(1) << counter_of(receive);
    rndv_of(peer->bml)->shared_receives++;
    rndv_mark_requested(receive, receive->bytes);
    struct wire_cts cts = {.range = {.head.kind = WIRE_CTS_SHARED, .bytes = receive->bytes},
                           .chunk_bytes = get->claim.chunk_bytes,
                           .counter = (uint16_t)counter_of(receive),
                           .generation = get->claim.generation};
    if (receive->is_mapped)
        rndv_send_mapped_cts(receive, cts);
    else
        rndv_send_cts(receive, cts, &local, get->region);
}

static bool sender_is_at_work(struct rndv_peer *state)
{
    if (state->ranges_seen != state->ranges_arrived) {
        state->ranges_seen = state->ranges_arrived;
        state->quiet_since = 0;
        return true;
    }
    uint64_t now = clock_nanoseconds();
    if (!state->quiet_since)
        state->quiet_since = now;
    return now - state->quiet_since < PATIENCE;
}

/* ---- The protocol ---- */

/* Only lists the receive. The gets start from a poll, which keeps a peer's messages in order. */
static bool start_getting(struct rndv_receive *receive)
{
    struct bml_peer *peer = receive->peer;
    struct rndv_peer *state = rndv_peer_of(peer);
    struct rndv_getting *get = &receive->get;
    if (get->has_failed || get->is_listed || !receive->unrequested.count)
        return !get->has_failed;
    if (list_is_empty(&state->gets)) {
        rndv_add_polled(peer->bml, &rndv_of(peer->bml)->getting, &state->in_getting);
        state->ranges_seen = state->ranges_arrived - 1; /* so that PATIENCE starts anew */
    }
    list_append(&state->gets, &get->link);
    get->is_listed = true;
    get->may_share = sender_can_help(receive);
    share(receive);
    return true;
}

static void unlist(struct rndv_receive *receive)
{
    struct rndv_peer *state = rndv_peer_of(receive->peer);
    struct rndv_getting *get = &receive->get;
    if (!get->is_listed)
        return;
    get->is_listed = false;
    list_remove(&get->link);
    if (list_is_empty(&state->gets))
        list_remove(&state->in_getting);
    if (get->claim.word) {
        state->counters_in_use &= ~(UINT64_C(1) << counter_of(receive));
        rndv_of(receive->peer->bml)->shared_receives--;
    }
    get->claim.word = NULL;
}

/* After a failure, the next protocol also gets the chunks that nobody has claimed. */
static void stop_getting(struct rndv_receive *receive)
{
    struct rndv_getting *get = &receive->get;
    if (get->has_failed && get->claim.word)
        rndv_mark_unrequested(receive, claim_take(&get->claim, CLAIM_BACK, SIZE_MAX));
    unlist(receive);
}

const struct rndv_protocol rndv_get = {"get", PML_GET, start_getting, stop_getting};
const struct rndv_protocol rndv_mapped_get = {"get from mapped memory", PML_GET, start_getting,
                                              stop_getting};

/* ---- Gets ---- */

static void get_done(struct bml_rdma *get, enum tern_status status)
{
    struct piece *piece = CONTAINER_OF(get, struct piece, get);
    struct rndv_receive *receive = piece->receive;
    if (status == TERN_OK) {
        rndv_mark_arrived(receive, piece->range);
        PML_EVENT(pml_of(get->peer->bml), moved, receive->request, piece->range);
    } else {
        rndv_mark_unrequested(receive, piece->range);
        receive->get.has_failed = true;
    }
    piece_drop(piece, status == TERN_OK);
    rndv_receive_release(receive);
}

/* The receive may be gone afterwards. */
static void copy_piece(struct rndv_receive *receive)
{
    struct pml *engine = pml_of(receive->peer->bml);
    struct span range = spans_first(&receive->unrequested);
    range.end = range.begin + size_min(span_bytes(range), engine->settings.rdma_chunk);
    PML_EVENT(engine, exposed, receive->request, range);
    if (bml_copy_mapped(receive->peer, BML_GET, &receive->source, &receive->request->data, range)) {
        rndv_mark_requested(receive, span_bytes(range));
        rndv_mark_arrived(receive, range);
        PML_EVENT(engine, moved, receive->request, range);
    } else {
        receive->get.has_failed = true;
    }
    rndv_advance(receive);
}

/* False if the transport is busy. The receive may be gone afterwards. */
static bool get_piece(struct rndv_receive *receive)
{
    struct bml_flight flight;
    struct span range;
    if (!piece_plan(receive, &flight, &range))
        return false;
    struct bml_access access;
    bml_plan_access(&access, receive->peer, &receive->request->data, &receive->source, range);
    struct piece *piece =
        flight.endpoint->can_get ? piece_add(receive, range, &access.local, &flight) : NULL;
    if (!piece) {
        receive->get.has_failed = true;
        rndv_advance(receive);
        return true;
    }
    piece->get = (struct bml_rdma){.peer = receive->peer, .direction = BML_GET, .done = get_done};
    enum tern_status status = bml_start_rdma(&piece->get, flight.endpoint, &access, piece->region);
    if (status == TERN_RETRY) {
        piece_postpone(piece);
        return false;
    }
    rndv_mark_requested(receive, access.local.bytes);
    rndv_receive_hold(receive);
    if (status != TERN_PENDING)
        get_done(&piece->get, status);
    return true;
}

static bool get_next(struct rndv_receive *receive)
{
    struct bml_peer *peer = receive->peer;
    const struct pml_settings *settings = rndv_settings(peer);
    if (!bml_is_connected(peer) ||
        (!peer->rails && receive->piece_count >= settings->pipeline_depth))
        return false;
    share(receive); /* its last chance: a counter may have come free */
    receive->get.may_share = false;

    if (!receive->unrequested.count && receive->get.claim.word) {
        bool sender_copies = receive->method == BTL_BY_COPY;
        if (sender_copies && sender_is_at_work(rndv_peer_of(peer)))
            return false;
        rndv_mark_unrequested(receive, claim_take(&receive->get.claim, CLAIM_BACK,
                                                  sender_copies ? settings->rdma_chunk : 0));
    }
    if (!receive->unrequested.count)
        unlist(receive);
    else if (receive->source.is_mapped)
        copy_piece(receive);
    else
        return get_piece(receive);
    return true;
}

static struct rndv_receive *oldest_of(const struct rndv_peer *state)
{
    return CONTAINER_OF(state->gets.next, struct rndv_receive, get.link);
}

bool rndv_get_progress(struct rndv *rndv)
{
    bool moved = false;
    LIST_EACH (struct rndv_peer, state, &rndv->getting, in_getting)
        moved |= get_next(oldest_of(state));
    return moved;
}

bool rndv_get_needs_polling(const struct rndv *rndv)
{
    LIST_EACH (struct rndv_peer, state, &rndv->getting, in_getting)
        if (!oldest_of(state)->writers)
            return true;
    return false;
}
