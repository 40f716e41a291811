/* A peer's asks are served in order by one piece of work in its queue, which steps aside every few
 * fragments so that envelopes need not wait for bulk data. A put that fails becomes a copy. */
#include "pml/serve.h"

#include "pml/claim.h"
#include "pml/failure.h"
#include "pml/gate.h"
#include "pml/map.h"
#include "pml/send.h"
#include "pml/staging/staging.h"

#include <stdlib.h>

enum { FRAGMENTS_PER_TURN = 8 };

/* It names its send by id, since the receiver may finish a shared transfer alone. */
struct ask {
    struct link link;
    uint64_t send_id, receive_id;
    struct span range; /* still to be moved */
    struct btl_endpoint *rail;
    struct claim claim;
    size_t fragment_bytes;
    struct map map; /* empty: copy */
    uint64_t map_memory[];
};

struct put {
    struct btl_completion completion;
    struct pml_peer *peer;
    struct btl_endpoint *rail;
    uint64_t send_id, receive_id;
    struct span range;
};

enum step { STEP_MOVED, STEP_BLOCKED, STEP_EXHAUSTED };

static enum bml_outcome run_asks(struct bml_work *work);

static struct ask *add_ask(struct pml_peer *peer, uint64_t send_id, uint64_t receive_id,
                           struct span range, size_t map_bytes)
{
    struct ask *ask = malloc(sizeof *ask + map_bytes);
    if (!ask)
        return NULL;
    *ask = (struct ask){.send_id = send_id,
                        .receive_id = receive_id,
                        .range = range,
                        .rail = peer->route.endpoint,
                        .fragment_bytes = pml_fragment_bytes(peer, span_bytes(range))};
    list_append(&peer->asks, &ask->link);
    if (!peer->serving) {
        peer->serving = true;
        peer->serve.run = run_asks;
        bml_enqueue(&peer->engine->bml, &peer->route, &peer->serve);
    }
    return ask;
}

/* Makes sure that the ask has a range to move. */
static bool claim_range(struct ask *ask)
{
    if (!span_bytes(ask->range) && ask->claim.word)
        ask->range = claim_take(&ask->claim, CLAIM_FRONT, 0);
    return span_bytes(ask->range) > 0;
}

static enum step copy_fragment(struct ask *ask, struct pml_request *send)
{
    /* Space first: a chunk claimed and not sent would make the receiver wait for us. */
    struct btl_endpoint *endpoint = ask->rail;
    size_t bytes = ask->claim.word ? ask->fragment_bytes
                                   : size_min(ask->fragment_bytes, span_bytes(ask->range));
    struct wire_data *packet = endpoint->reserve(endpoint, sizeof *packet + bytes, BTL_UNORDERED);
    if (!packet)
        return STEP_BLOCKED;
    if (!claim_range(ask))
        return STEP_EXHAUSTED;
    bytes = size_min(bytes, span_bytes(ask->range));
    if (UNLIKELY(!send_pack(send, ask->range.begin, packet + 1, bytes))) {
        staging_fail_send(send, ask->receive_id, ask->range);
        ask->range.begin = ask->range.end;
        return STEP_MOVED;
    }
    *packet = (struct wire_data){.range = {.head.kind = WIRE_FRAGMENT,
                                           .receive_id = ask->receive_id,
                                           .offset = ask->range.begin,
                                           .bytes = bytes}};
    endpoint->commit(endpoint, sizeof *packet + bytes);
    OBSERVE(send->peer->engine->observed, observer_move(send, ask->range.begin, bytes));
    ask->range.begin += bytes;
    return STEP_MOVED;
}

/* By the put's own rail: behind another's data, it would spoil the receiver's timing of both. */
static void report_put(const struct put *put)
{
    struct wire_range packet = {.head.kind = WIRE_PUT_DONE,
                                .receive_id = put->receive_id,
                                .offset = put->range.begin,
                                .bytes = span_bytes(put->range)};
    struct btl_endpoint *rail = put->rail;
    void *space = put->peer->usable && rail != put->peer->route.endpoint
                      ? rail->reserve(rail, sizeof packet, BTL_UNORDERED)
                      : NULL;
    if (space) {
        memcpy(space, &packet, sizeof packet);
        rail->commit(rail, sizeof packet);
    } else {
        pml_send_control(put->peer, &packet, sizeof packet);
    }
}

static void put_done(struct btl_completion *completion, enum tern_status status)
{
    struct put *put = CONTAINER_OF(completion, struct put, completion);
    struct pml_peer *peer = put->peer;
    struct pml_request *send = ids_find(&peer->engine->sends, put->send_id);
    gate_leave(&peer->route.endpoint->outgoing, GATE_OF_PUTS);
    if (status == TERN_OK)
        report_put(put);
    else if (!add_ask(peer, put->send_id, put->receive_id, put->range, 0))
        failure_of_memory(peer, "a message to it");
    free(put);
    send->send.puts--;
    send_settle(send);
}

static enum tern_status start_put(struct pml_peer *peer, struct btl_endpoint *endpoint,
                                  const struct btl_access *access)
{
    const struct btl_words *words = &peer->route.endpoint->outgoing;
    if (!gate_enter(words, GATE_OF_PUTS)) {
        failure_at_gate(peer);
        return TERN_UNREACHABLE;
    }
    enum tern_status status = endpoint->btl->ops->put(endpoint, access);
    if (status != TERN_OK && status != TERN_PENDING)
        gate_leave(words, GATE_OF_PUTS);
    return status;
}

static enum step put_piece(struct pml_peer *peer, struct ask *ask, struct pml_request *send)
{
    /* Space first here too, for the PUT_DONE. */
    struct btl_endpoint *endpoint = ask->rail;
    if (ask->claim.word && !endpoint->reserve(endpoint, sizeof(struct wire_range), BTL_ORDERED))
        return STEP_BLOCKED;
    if (!claim_range(ask))
        return STEP_EXHAUSTED;
    if (UNLIKELY(dt_is_device_contiguous(&send->data)))
        endpoint = peer->route.device;
    struct put *put = send->send.region && endpoint->can_put ? malloc(sizeof *put) : NULL;
    enum tern_status status = TERN_UNAVAILABLE;
    struct map_move move;
    if (put) {
        map_plan(&move, peer, &send->data, &ask->map, ask->range);
        *put =
            (struct put){{put_done},      peer,
                         ask->rail,       ask->send_id,
                         ask->receive_id, {ask->range.begin, ask->range.begin + move.local.bytes}};
        move.access.local_region = send->send.region;
        move.access.completion = &put->completion;
        status = start_put(peer, endpoint, &move.access);
    }
    if (status == TERN_OK || status == TERN_PENDING) {
        OBSERVE(peer->engine->observed, observer_move(send, ask->range.begin, move.local.bytes));
        ask->range.begin += move.local.bytes;
        send->send.puts++;
        if (status == TERN_OK)
            put_done(&put->completion, TERN_OK);
        return STEP_MOVED;
    }
    free(put);
    if (status == TERN_RETRY)
        return STEP_BLOCKED;
    ask->map.count = 0;
    return STEP_MOVED;
}

/* A full rail holds up no other. */
static struct link *next_on_other_rail(struct pml_peer *peer, const struct ask *ask,
                                       size_t times_blocked)
{
    if (!peer->route.endpoint->next_rail || times_blocked > BML_MAX_RAILS)
        return &peer->asks;
    struct link *link = ask->link.next;
    while (link != &peer->asks && CONTAINER_OF(link, struct ask, link)->rail == ask->rail)
        link = link->next;
    return link;
}

static enum bml_outcome run_asks(struct bml_work *work)
{
    struct pml_peer *peer = CONTAINER_OF(work, struct pml_peer, serve);
    size_t spent = 0, blocked = 0;
    for (struct link *link = peer->asks.next; link != &peer->asks;) {
        struct ask *ask = CONTAINER_OF(link, struct ask, link);
        struct pml_request *send = send_find(peer, ask->send_id, AWAITS_DONE);
        enum step step = STEP_EXHAUSTED;
        if (peer->usable && send && (span_bytes(ask->range) || ask->claim.word)) {
            /* Nobody else can move a claimed chunk, and this call may be the last for long. But
             * helping with puts gains nothing while this process has gets of its own to do. */
            bool claimed = ask->claim.word && span_bytes(ask->range);
            bool futile =
                ask->map.count && ask->claim.word && !list_is_empty(&peer->engine->pulling);
            if (!claimed && (spent >= FRAGMENTS_PER_TURN || futile))
                return spent ? BML_YIELDED : BML_DEFERRED;
            step = ask->map.count ? put_piece(peer, ask, send) : copy_fragment(ask, send);
        }
        if (step == STEP_BLOCKED) {
            link = next_on_other_rail(peer, ask, ++blocked);
        } else if (step == STEP_MOVED) {
            spent += ask->map.count ? FRAGMENTS_PER_TURN : 1;
        } else {
            link = link->next;
            list_remove(&ask->link);
            free(ask);
        }
    }
    if (blocked)
        return spent ? BML_YIELDED : BML_BLOCKED;
    peer->serving = false;
    return BML_FINISHED;
}

enum btl_verdict serve_on_ask(struct pml_peer *peer, const struct wire_ask *packet, size_t bytes)
{
    const struct wire_range *asked = &packet->range;
    bool shared = asked->head.flags & WIRE_SHARED;
    struct pml_request *send = send_find(peer, packet->send_id, AWAITS_DONE);
    if (!send)
        return pml_reject(peer, "a request for the data of no send");

    const struct btl_words *words = &peer->route.endpoint->outgoing;
    struct span range = {asked->offset, asked->offset + asked->bytes};
    if (range.begin >= range.end || range.end > send->data.bytes)
        return pml_reject(peer, "a request for data outside the message");
    if (UNLIKELY(asked->head.flags & WIRE_CHUNK))
        return send->mode & PML_CHUNK ? pml_reject(peer, "a request for a chunk of a chunk")
                                      : staging_on_ask(send, asked);
    if (shared && (!words->count || packet->counter >= PML_COUNTERS || range.begin != 0 ||
                   packet->chunk_bytes == 0 || packet->chunk_bytes > SIZE_MAX >> CLAIM_BITS))
        return pml_reject(peer, "a bad offer to share a transfer");

    size_t map_bytes = bytes - sizeof *packet;
    struct ask *ask = add_ask(peer, packet->send_id, asked->receive_id, range, map_bytes);
    if (!ask)
        return BTL_REFUSED;
    ask->rail = bml_rail_at(peer->route.endpoint, shared ? 0 : asked->rail);
    memcpy(ask->map_memory, packet + 1, map_bytes);
    if (!map_read(&ask->map, ask->map_memory, map_bytes, asked->head.key_bytes, range))
        return pml_reject(peer, "a bad map of a buffer");
    if (shared) {
        ask->claim = (struct claim){&words->at[packet->counter], packet->generation,
                                    packet->chunk_bytes, range.end};
        ask->range = (struct span){0, 0};
    }
    return BTL_TAKEN_LAST;
}
