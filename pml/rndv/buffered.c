/* The receiver *opens* a buffered RTS as it arrives. If its receive is posted, an ordinary
 * rendezvous follows. If not, the receiver copies the data to the unexpected queue, and sends the
 * FIN anyway.
 *
 * A sender whose receiver is slow to do that *moves* the data of all unopened messages to one block
 * of its heap, and completes their sends. Those get no FIN. It sends eagerly until they are read.
 *
 * The two race for WORD_OPENED, which holds the number of the last RTS opened, and MOVED. The
 * sender writes WORD_MOVED_TO before it sets that bit. The receiver then advances that word past
 * each message that it has read, and at the block's end the sender clears the bit. All accesses are
 * sequentially consistent. The words stay in the receiver's cache unless the data moves. */
#include "pml/rndv/buffered.h"

#include "bml/failure.h"
#include "bml/words.h"
#include "opal/heap/heap.h"
#include "opal/sys/clock.h"
#include "pml/base/bounce.h"
#include "pml/cancel/cancel.h"
#include "pml/match/match.h"
#include "pml/rndv/receive.h"

enum { MOVED = 1 }; /* WORD_OPENED's lowest bit; the number is above it */

enum {
    MOST_BYTES = 256 << 10,
    /* Bytes, for one peer. A receiver takes them in even past its budget, as it does a ring's. */
    MOST_UNOPENED = 512 << 10,
    MOST_MOVED = 2 << 20, /* bytes. Past it, new sends go eagerly, and those under way wait */
    /* The sender waits about as long as the receiver may need for one such message. */
    PATIENCE = 3 * MICROSECOND,
    BYTES_PER_NANOSECOND = 4,
};

/* ---- The sender ---- */

static struct rndv_send *oldest_of(const struct rndv_peer *state)
{
    return CONTAINER_OF(state->unopened.next, struct rndv_send, in_unopened);
}

bool buffered_free_moved(struct rndv_peer *state)
{
    if (!state->moved)
        return true;
    _Atomic uint64_t *words = state->peer->endpoint->outgoing.at;
    if (state->peer->state != BML_FAILED && atomic_load(&words[WORD_MOVED_TO]) != state->moved_end)
        return false;
    atomic_store(&words[WORD_OPENED], state->buffered_sent << 1);
    heap_free(state->moved);
    state->moved = NULL;
    list_remove(&state->in_moved);
    rndv_of(state->peer->bml)->moved_bytes -= state->moved_bytes;
    return true;
}

void buffered_free_all_moved(struct bml *bml)
{
    LIST_EACH (struct rndv_peer, state, &rndv_of(bml)->moved, in_moved)
        buffered_free_moved(state);
}

static bool may_move_more(struct bml *bml)
{
    if (UNLIKELY(rndv_of(bml)->moved_bytes >= MOST_MOVED))
        buffered_free_all_moved(bml);
    return rndv_of(bml)->moved_bytes < MOST_MOVED;
}

/* Returns the number of the last RTS opened, and MOVED. */
static uint64_t forget_opened(struct rndv_peer *state)
{
    uint64_t seen = atomic_load(&state->peer->endpoint->outgoing.at[WORD_OPENED]);
    while (!list_is_empty(&state->unopened) && oldest_of(state)->number <= seen >> 1)
        buffered_forget(oldest_of(state));
    return seen;
}

static bool has_room(struct rndv_peer *state, size_t bytes)
{
    if (state->unopened_bytes + bytes > MOST_UNOPENED)
        forget_opened(state);
    return state->unopened_bytes + bytes <= MOST_UNOPENED;
}

enum rndv_buffering rndv_send_buffered(struct pml_request *request)
{
    struct bml_peer *peer = request->peer;
    struct bml_mapped mapped;
    if (request->mode & (PML_SYNCHRONOUS | PML_BY_RING) || request->data.layout ||
        request->data.bytes < RNDV_LEAST_MAPPED || request->data.bytes > MOST_BYTES ||
        rndv_settings(peer)->protocol != PML_AUTO ||
        !bml_describe_mapped(&mapped, peer, &request->data, BTL_SHARED))
        return RNDV_UNSUITED;
    struct rndv_peer *state = rndv_peer_of(peer);
    if (!buffered_free_moved(state) || !may_move_more(peer->bml))
        return RNDV_UNSUITED;
    /* While buffered_progress watches the peer, the wait is a short one. */
    if (!has_room(state, request->data.bytes))
        return list_is_empty(&state->in_buffering) ? RNDV_UNSUITED : RNDV_FULL;
    if (period_wanted(&state->buffered_period) == PERIOD_RING) {
        period_count(&state->buffered_period, PERIOD_RING, request->data.bytes, clock_nanoseconds);
        request->mode |= PML_BY_RING;
        return RNDV_UNSUITED;
    }
    struct wire_buffered *packet =
        peer->endpoint->reserve(peer->endpoint, sizeof *packet, BTL_ORDERED);
    struct rndv_send *send = packet ? rndv_send_new(request) : NULL;
    if (!send)
        return RNDV_UNSUITED;
    packet->offset = mapped.base;
    rndv_send_offer(send, &packet->rts, (struct wire_head){WIRE_BUFFERED_RTS, send->flags, 0});
    peer->endpoint->commit(peer->endpoint, sizeof *packet);

    period_count(&state->buffered_period, PERIOD_MAPPED, request->data.bytes, clock_nanoseconds);
    send->is_mapped = true;
    send->number = ++state->buffered_sent;
    list_append(&state->unopened, &send->in_unopened);
    state->unopened_bytes += request->data.bytes;
    if (list_is_empty(&state->in_buffering))
        rndv_add_polled(peer->bml, &rndv_of(peer->bml)->buffering, &state->in_buffering);
    return RNDV_BUFFERED;
}

void buffered_forget(struct rndv_send *send)
{
    struct rndv_peer *state = rndv_peer_of(send->request->peer);
    state->unopened_since = 0;
    state->has_answered = true;
    if (list_is_empty(&send->in_unopened))
        return;
    list_leave(&send->in_unopened);
    state->unopened_bytes -= send->request->data.bytes;
    if (list_is_empty(&state->unopened))
        list_leave(&state->in_buffering);
}

/* Copies all their data. False without memory that the peer can map. */
static bool copy_unopened(struct rndv_peer *state)
{
    size_t bytes = state->unopened_bytes, at = 0;
    uint64_t offset;
    char *block = heap_allocate(bytes, 0);
    if (!block || !heap_locate(block, bytes, &offset)) {
        heap_free(block);
        return false;
    }
    LIST_EACH (struct rndv_send, send, &state->unopened, in_unopened) {
        memcpy(block + at, send->request->data.base, send->request->data.bytes);
        at += send->request->data.bytes;
    }
    atomic_store(&state->peer->endpoint->outgoing.at[WORD_MOVED_TO], offset);
    state->moved = block;
    state->moved_bytes = bytes;
    state->moved_end = offset + bytes;
    return true;
}

bool buffered_move_data(struct rndv_peer *state)
{
    if (list_is_empty(&state->unopened) || !bml_is_connected(state->peer))
        return false;
    _Atomic uint64_t *word = &state->peer->endpoint->outgoing.at[WORD_OPENED];
    uint64_t seen = forget_opened(state);
    state->unopened_since = 0;
    if (list_is_empty(&state->unopened) || !copy_unopened(state)) {
        list_leave(&state->in_buffering);
        return false;
    }
    if (!atomic_compare_exchange_strong(word, &seen, seen | MOVED)) { /* the receiver is back */
        heap_free(state->moved);
        state->moved = NULL;
        return false;
    }
    list_append(&rndv_of(state->peer->bml)->moved, &state->in_moved);
    rndv_of(state->peer->bml)->moved_bytes += state->moved_bytes;
    LIST_EACH (struct rndv_send, send, &state->unopened, in_unopened) {
        PML_EVENT(pml_of(state->peer->bml), transferred, send->request, PML_GET);
        rndv_send_end(send);
    }
    return true;
}

bool buffered_progress(struct rndv *rndv)
{
    bool moved = false;
    LIST_EACH (struct rndv_peer, state, &rndv->buffering, in_buffering) {
        if (state->has_answered) { /* that spares a stream the clock */
            state->has_answered = false;
            continue;
        }
        uint64_t now = clock_nanoseconds();
        size_t bytes = oldest_of(state)->request->data.bytes;
        if (!state->unopened_since)
            state->unopened_since = now;
        if (now - state->unopened_since <= PATIENCE + bytes / BYTES_PER_NANOSECOND)
            continue;
        if (may_move_more(state->peer->bml) && bml_is_connected(state->peer))
            moved |= buffered_move_data(state);
        else
            list_leave(&state->in_buffering);
    }
    return moved;
}

/* ---- The receiver ---- */

static void copy_in(struct pml_request *receive, const struct pml_arrival *arrival,
                    struct pml_envelope envelope, const void *data)
{
    struct pml *engine = pml_of(arrival->peer->bml);
    size_t bytes = match_bind(receive, arrival, envelope);
    PML_EVENT(engine, matched, receive, envelope, false, 0);
    PML_EVENT(engine, moved, receive, (struct span){0, bytes});
    PML_EVENT(engine, transferred, receive, PML_GET);
    if (UNLIKELY(dt_is_on_device(&receive->data))) {
        pml_activate(receive);
        bounce_unpack(receive, 0, data, bytes);
        bounce_complete(receive);
        return;
    }
    pml_unpack(receive, 0, data, bytes);
    pml_complete(engine, receive);
}

static void receive_message(struct pml_request *receive, struct pml_message *message)
{
    copy_in(receive, &message->arrival, message->match.envelope, match_payload(message));
}

static void drop_message(struct pml_message *message, bool acknowledge)
{
    (void)message, (void)acknowledge; /* its send is over */
}

static const struct pml_protocol_ops buffered_protocol = {
    .brings_data = true, .receive = receive_message, .drop = drop_message};

/* True if the data has moved instead. An RTS that was refused is opened again. */
static bool open_rts(_Atomic uint64_t *word, uint64_t number)
{
    uint64_t seen = atomic_load(word);
    while (seen >> 1 < number && !(seen & MOVED))
        if (atomic_compare_exchange_strong(word, &seen, number << 1))
            return false;
    return seen >> 1 < number;
}

enum btl_verdict buffered_on_rts(struct bml_peer *peer, const void *packet, size_t bytes)
{
    (void)bytes;
    const struct wire_buffered *buffered = packet;
    const struct wire_long_match *rts = &buffered->rts;
    struct btl_endpoint *endpoint = peer->endpoint;
    struct rndv_peer *state = rndv_peer_of(peer);
    if (!endpoint->btl->ops->map || !rts->send_id || rts->bytes < RNDV_LEAST_MAPPED ||
        rts->bytes > MOST_BYTES)
        return bml_reject(peer, "a bad offer of mapped memory");
    _Atomic uint64_t *words = endpoint->incoming.at;
    bool has_moved = open_rts(&words[WORD_OPENED], state->buffered_taken + 1);
    uint64_t offset = has_moved ? atomic_load(&words[WORD_MOVED_TO]) : buffered->offset;
    const void *data = endpoint->btl->ops->map(endpoint, offset, rts->bytes);
    if (!data)
        return BTL_REFUSED;
    if (!bml_enter_gate(peer, BML_GET))
        return BTL_TAKEN;

    struct pml_envelope envelope = wire_envelope_of(&rts->match);
    struct pml_arrival arrival = {peer, &buffered_protocol, rts->bytes,
                                  cancel_id_of_arrival(peer, rts->match.head.flags), 0};
    struct match_outcome outcome = match_arrive(&arrival, envelope);
    bool is_shared =
        outcome.receive && !has_moved && rndv_share_buffered(outcome.receive, &arrival, buffered);
    if (outcome.message)
        memcpy(match_payload(outcome.message), data, outcome.message->present = rts->bytes);
    else if (outcome.receive && !is_shared)
        copy_in(outcome.receive, &arrival, envelope, data);
    bml_leave_gate(peer, BML_GET);
    if (outcome.is_refused)
        return BTL_REFUSED;

    state->buffered_taken++;
    if (has_moved)
        atomic_store(&words[WORD_MOVED_TO], offset + rts->bytes);
    else if (!is_shared)
        pml_send_notice(peer, (struct wire_notice){.head.kind = WIRE_FIN,
                                                   .protocol = PML_GET,
                                                   .send_id = rts->send_id});
    return outcome.receive && !is_shared ? match_verdict_after_completion(pml_of(peer->bml))
                                         : BTL_TAKEN;
}
