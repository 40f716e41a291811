/* Serving a CTS: the sender copies the range in fragments, or puts it. A put that fails becomes a
 * copy. All of a peer's requests are served in order by one piece of work in its queue, which steps
 * aside every few fragments so that envelopes need not wait behind bulk data. */
#include "bml/failure.h"
#include "bml/rails.h"
#include "bml/words.h"
#include "btl/ring.h"
#include "pml/rndv/claim.h"
#include "pml/rndv/prefix.h"

#include <stdlib.h>

enum { FRAGMENTS_PER_TURN = 8 };

/* It names its send by id, since the receiver may finish a shared range alone, and so end the send.
 */
struct cts {
    struct link link;
    uint64_t send_id, receive_id;
    struct span range; /* still to be moved */
    struct btl_endpoint *rail;
    struct claim claim; /* of a shared range, whose chunks come into `range` one by one */
    size_t fragment_bytes, prefix_bytes;
    struct bml_remote target; /* not reachable for a copy */
    uint64_t target_memory[];
};

struct put {
    struct bml_rdma rdma;
    struct rndv_send *send;
    struct btl_endpoint *rail;
    uint64_t receive_id;
    struct span range;
};

enum step { STEP_MOVED, STEP_BLOCKED, STEP_EXHAUSTED };

static enum bml_outcome serve(struct bml_work *work);

static struct cts *add_cts(const struct rndv_send *send, uint64_t receive_id, struct span range,
                           size_t target_bytes)
{
    struct bml_peer *peer = send->request->peer;
    struct rndv_peer *state = rndv_peer_of(peer);
    struct cts *cts = malloc(sizeof *cts + target_bytes);
    if (!cts)
        return NULL;
    *cts = (struct cts){.send_id = send->id,
                        .receive_id = receive_id,
                        .range = range,
                        .rail = peer->endpoint,
                        .fragment_bytes = pml_fragment_bytes(peer, span_bytes(range))};
    list_append(&state->requests, &cts->link);
    if (!state->is_serving) {
        state->is_serving = true;
        state->serve.run = serve;
        bml_enqueue(peer, &state->serve);
    }
    return cts;
}

static void skip_prefix(struct cts *cts)
{
    cts->range.begin = size_min(size_max(cts->range.begin, cts->prefix_bytes), cts->range.end);
}

/* False if there is nothing left to move. */
static bool claim_range(struct cts *cts, size_t wanted)
{
    while (!span_bytes(cts->range) && cts->claim.word) {
        cts->range = claim_take(&cts->claim, CLAIM_FRONT, wanted);
        if (!span_bytes(cts->range))
            break;
        skip_prefix(cts);
    }
    return span_bytes(cts->range) > 0;
}

/* ---- Copies ---- */

/* A claim waits for all earlier stores, so it takes as many fragments as the ring has room for. */
static size_t bytes_to_claim(const struct bml_peer *peer, size_t fragment)
{
    size_t fit = ring_room_for(&peer->ring->writer, WIRE_DATA_AT + fragment);
    return fragment * size_min(size_max(fit, 1), FRAGMENTS_PER_TURN);
}

static enum step copy_fragment(struct cts *cts, struct pml_request *request)
{
    /* Reserve before claiming: a chunk claimed and not sent would make the receiver wait for us. */
    struct btl_endpoint *endpoint = cts->rail;
    size_t bytes = pml_fit_fragment(
        endpoint, cts->claim.word ? cts->fragment_bytes
                                  : size_min(cts->fragment_bytes, span_bytes(cts->range)));
    struct wire_data *packet = endpoint->reserve(endpoint, sizeof *packet + bytes, BTL_UNORDERED);
    if (!packet)
        return STEP_BLOCKED;
    if (!claim_range(cts, span_bytes(cts->range) ? 0 : bytes_to_claim(request->peer, bytes)))
        return STEP_EXHAUSTED;
    size_t offset = cts->range.begin;
    bytes = size_min(bytes, span_bytes(cts->range));
    if (UNLIKELY(!pml_pack(request->peer, &request->data, offset, packet + 1, bytes))) {
        pml_fail_send_on_device(request, cts->receive_id, cts->range);
        cts->range.begin = cts->range.end;
        return STEP_MOVED;
    }
    *packet =
        (struct wire_data){.range = {{WIRE_FRAGMENT, 0, 0}, 0, cts->receive_id, offset, bytes}};
    endpoint->commit(endpoint, sizeof *packet + bytes);
    PML_EVENT(pml_of(request->peer->bml), moved, request, (struct span){offset, offset + bytes});
    cts->range.begin += bytes;
    return STEP_MOVED;
}

/* ---- Puts ---- */

/* It goes by the put's own rail. Behind another rail's data, it would spoil the receiver's timing
 * of both rails. */
static void report_put(const struct put *put)
{
    struct bml_peer *peer = put->rdma.peer;
    struct btl_endpoint *rail = put->rail;
    struct wire_range packet = {
        {WIRE_PUT_DONE, 0, 0}, 0, put->receive_id, put->range.begin, span_bytes(put->range)};
    void *space = bml_is_connected(peer) && rail != peer->endpoint
                      ? rail->reserve(rail, sizeof packet, BTL_UNORDERED)
                      : NULL;
    if (space) {
        memcpy(space, &packet, sizeof packet);
        rail->commit(rail, sizeof packet);
    } else {
        bml_send_control(peer, &packet, sizeof packet);
    }
}

static void put_done(struct bml_rdma *rdma, enum tern_status status)
{
    struct put *put = CONTAINER_OF(rdma, struct put, rdma);
    if (status == TERN_OK)
        report_put(put);
    else if (!add_cts(put->send, put->receive_id, put->range, 0))
        bml_fail_for_memory(rdma->peer, "a message to it");
    rndv_send_release(put->send);
    free(put);
}

static enum step put_mapped(struct cts *cts, const struct rndv_send *send)
{
    struct bml_peer *peer = send->request->peer;
    struct span range = cts->range;
    range.end = range.begin + size_min(span_bytes(range), rndv_settings(peer)->rdma_chunk);
    cts->target.is_mapped =
        !dt_is_on_device(&send->request->data) &&
        bml_copy_mapped(peer, BML_PUT, &cts->target, &send->request->data, range);
    if (cts->target.is_mapped) {
        PML_EVENT(pml_of(peer->bml), moved, send->request, range);
        cts->range.begin = range.end;
        report_put(&(struct put){
            .rdma.peer = peer, .rail = cts->rail, .receive_id = cts->receive_id, .range = range});
    }
    return STEP_MOVED;
}

static enum step put_piece(struct cts *cts, struct rndv_send *send)
{
    struct bml_peer *peer = send->request->peer;
    const struct dt_buffer *data = &send->request->data;
    /* Here too, make sure of room for the PUT_DONE before claiming. */
    if (cts->claim.word && !cts->rail->reserve(cts->rail, sizeof(struct wire_range), BTL_ORDERED))
        return STEP_BLOCKED;
    if (!claim_range(cts, 0))
        return STEP_EXHAUSTED;
    if (cts->target.is_mapped)
        return put_mapped(cts, send);
    struct btl_endpoint *endpoint = dt_is_device_contiguous(data) ? peer->device : cts->rail;
    struct put *put = send->region && endpoint->can_put ? malloc(sizeof *put) : NULL;
    enum tern_status status = TERN_UNAVAILABLE;
    if (put) {
        struct bml_access access;
        bml_plan_access(&access, peer, data, &cts->target, cts->range);
        *put = (struct put){.rdma = {.peer = peer, .direction = BML_PUT, .done = put_done},
                            .send = send,
                            .rail = cts->rail,
                            .receive_id = cts->receive_id,
                            .range = {cts->range.begin, cts->range.begin + access.local.bytes}};
        status = bml_start_rdma(&put->rdma, endpoint, &access, send->region);
    }
    if (status == TERN_OK || status == TERN_PENDING) {
        PML_EVENT(pml_of(peer->bml), moved, send->request, put->range);
        cts->range.begin = put->range.end;
        rndv_send_hold(send);
        if (status == TERN_OK)
            put_done(&put->rdma, TERN_OK);
        return STEP_MOVED;
    }
    free(put);
    if (status == TERN_RETRY)
        return STEP_BLOCKED;
    cts->target.count = 0;
    return STEP_MOVED;
}

/* ---- Taking turns ---- */

/* A rail that is full must not hold up the others. */
static struct link *next_on_other_rail(struct rndv_peer *state, const struct cts *cts,
                                       size_t times_blocked)
{
    if (!state->peer->endpoint->next_rail || times_blocked > BML_MAX_RAILS)
        return &state->requests;
    struct link *link = cts->link.next;
    while (link != &state->requests && CONTAINER_OF(link, struct cts, link)->rail == cts->rail)
        link = link->next;
    return link;
}

static enum bml_outcome serve(struct bml_work *work)
{
    struct rndv_peer *state = CONTAINER_OF(work, struct rndv_peer, serve);
    struct bml_peer *peer = state->peer;
    size_t spent = 0, blocked = 0;
    for (struct link *link = state->requests.next; link != &state->requests;) {
        struct cts *cts = CONTAINER_OF(link, struct cts, link);
        struct rndv_send *send = rndv_find_send(peer, cts->send_id);
        enum step step = STEP_EXHAUSTED;
        if (bml_is_connected(peer) && send && (span_bytes(cts->range) || cts->claim.word)) {
            /* Nobody else can move a claimed chunk, and this call may be the last for long. But
             * helping with puts gains nothing while this process has gets of its own to do. */
            bool claimed = cts->claim.word && span_bytes(cts->range);
            bool shares_copy =
                cts->target.is_mapped && send->is_mapped && !(send->request->mode & PML_FRESH);
            bool futile = (cts->target.count || shares_copy) && cts->claim.word &&
                          !list_is_empty(&rndv_of(peer->bml)->getting);
            if (!claimed && (spent >= FRAGMENTS_PER_TURN || futile))
                return spent ? BML_YIELDED : BML_DEFERRED;
            step = bml_is_reachable(&cts->target) ? put_piece(cts, send)
                                                  : copy_fragment(cts, send->request);
        }
        if (step == STEP_BLOCKED) {
            link = next_on_other_rail(state, cts, ++blocked);
        } else if (step == STEP_MOVED) {
            spent += bml_is_reachable(&cts->target) ? FRAGMENTS_PER_TURN : 1;
        } else {
            link = link->next;
            list_remove(&cts->link);
            free(cts);
        }
    }
    if (blocked)
        return spent ? BML_YIELDED : BML_BLOCKED;
    state->is_serving = false;
    return BML_FINISHED;
}

/* ---- The packets ---- */

struct rndv_send *rndv_check_cts(struct bml_peer *peer, const struct wire_cts *cts,
                                 struct span *range)
{
    struct rndv_send *send = rndv_find_send(peer, cts->send_id);
    *range = (struct span){cts->range.offset, cts->range.offset + cts->range.bytes};
    if (send && range->begin < range->end && range->end <= send->request->data.bytes)
        return send;
    bml_reject(peer, send ? "a request for data outside the message"
                          : "a request for the data of no send");
    return NULL;
}

enum btl_verdict rndv_on_cts(struct bml_peer *peer, const void *packet, size_t bytes)
{
    const struct wire_cts *asked = packet;
    const struct btl_words *words = &peer->endpoint->outgoing;
    bool is_shared = asked->range.head.kind == WIRE_CTS_SHARED;
    struct span range;
    const struct rndv_send *send = rndv_check_cts(peer, asked, &range);
    if (!send)
        return BTL_TAKEN;
    if (is_shared && (!words->count || asked->counter >= WORD_CLAIM_COUNT || range.begin != 0 ||
                      asked->chunk_bytes == 0 || asked->chunk_bytes > SIZE_MAX >> CLAIM_BITS))
        return bml_reject(peer, "a bad offer to share a transfer");

    size_t target_bytes = bytes - sizeof *asked;
    struct cts *cts = add_cts(send, asked->range.receive_id, range, target_bytes);
    if (!cts)
        return BTL_REFUSED;
    cts->rail = bml_rail_at(peer->endpoint, is_shared ? 0 : asked->range.rail);
    memcpy(cts->target_memory, asked + 1, target_bytes);
    if (!bml_remote_read(&cts->target, cts->target_memory, target_bytes,
                         asked->range.head.key_bytes, range))
        return bml_reject(peer, "a bad remote iovec");
    if (is_shared) {
        cts->claim = (struct claim){&words->at[asked->counter], asked->generation,
                                    asked->chunk_bytes, range.end};
        cts->range = (struct span){0, 0};
    }
    cts->prefix_bytes = prefix_on_cts(send, asked);
    if (is_shared && cts->prefix_bytes >= cts->claim.chunk_bytes)
        claim_take(&cts->claim, CLAIM_FRONT, cts->prefix_bytes);
    skip_prefix(cts);
    return BTL_TAKEN_LAST;
}
