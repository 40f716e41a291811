/* The sender's state machine.
 *
 *   SEND_QUEUED --RTS written--> SEND_OFFERED --FIN--> SEND_DRAINING --no readers--> done
 *        |                        |   ^    |               ^
 *        |                        +CTS+    |               |
 *        +---------------------------------+---------------+  cancelled, or the peer fails
 *
 * While a send is offered, the receiver may get from its buffer, and serve.c moves each range that
 * a CTS requests. The sender decides nothing. */
#include "pml/rndv/send.h"

#include "bml/failure.h"
#include "bml/memory.h"
#include "opal/sys/clock.h"
#include "pml/cancel/cancel.h"
#include "pml/match/match.h"
#include "pml/rndv/buffered.h"
#include "pml/rndv/prefix.h"
#include "pml/rndv/staging.h"

struct rndv_send *rndv_find_send(const struct bml_peer *peer, uint64_t id)
{
    struct rndv_send *send = ids_find(&rndv_of(peer->bml)->sends, id);
    return send && send->request->peer == peer && send->state == SEND_OFFERED ? send : NULL;
}

/* ---- SEND_DRAINING ---- */

static void deregister_and_record(struct rndv_send *send)
{
    const struct bml_peer *peer = send->request->peer;
    uint64_t began = clock_nanoseconds();
    bml_deregister(peer, send->region);
    send->sample.own_time += clock_nanoseconds() - began;
    registration_record(&send->sample, send->request->data.bytes, &peer->bml->host);
}

void rndv_send_end(struct rndv_send *send)
{
    struct pml_request *request = send->request;
    struct rndv *rndv = rndv_of(request->peer->bml);
    send->state = SEND_DRAINING;
    request->stage = PML_RENDEZVOUS;
    if (send->number)
        buffered_forget(send);
    if (send->readers)
        return;
    if (UNLIKELY(send->sample.size_class))
        deregister_and_record(send);
    else
        bml_deregister(request->peer, send->region);
    ids_release(&rndv->sends, send->id);
    pool_give(&rndv->send_pool, send);
    request->stage = PML_SENT;
    pml_settle_send(request);
}

void rndv_send_hold(struct rndv_send *send)
{
    send->readers++;
}

void rndv_send_release(struct rndv_send *send)
{
    if (--send->readers == 0 && send->state == SEND_DRAINING)
        rndv_send_end(send);
}

/* ---- SEND_OFFERED ---- */

enum btl_verdict rndv_on_fin(struct bml_peer *peer, const void *packet, size_t bytes)
{
    (void)bytes;
    const struct wire_notice *fin = packet;
    struct rndv_send *send = rndv_find_send(peer, fin->send_id);
    if (!send)
        return bml_reject(peer, "an acknowledgement of no send");
    PML_EVENT(pml_of(peer->bml), transferred, send->request, fin->protocol);
    send->sample.receivers_time = fin->nanoseconds;
    rndv_send_end(send);
    return match_verdict_after_completion(pml_of(peer->bml));
}

/* A buffered RTS gets a FIN even if it is cancelled, unless its data has moved. */
void rndv_abort_send(struct pml_request *request)
{
    if (request->send.rndv->number && bml_is_connected(request->peer))
        buffered_move_data(rndv_peer_of(request->peer));
    else
        rndv_send_end(request->send.rndv);
}

/* ---- SEND_QUEUED ---- */

bool rndv_beats_eager(const struct pml_request *request)
{
    struct bml_peer *peer = request->peer;
    const struct btl_ops *ops = peer->endpoint->btl->ops;
    struct bml_mapped mapped;
    return rndv_settings(peer)->protocol == PML_AUTO &&
           ((request->data.bytes >= RNDV_LEAST_MAPPED && !(request->mode & PML_BY_RING) &&
             bml_describe_mapped(&mapped, peer, &request->data, BTL_SHARED)) ||
            (!request->data.layout && ops->is_cramped &&
             ops->is_cramped(peer->endpoint, request->data.bytes)));
}

struct rndv_send *rndv_send_new(struct pml_request *request)
{
    struct bml_peer *peer = request->peer;
    const struct dt_buffer *data = &request->data;
    struct rndv *rndv = rndv_of(peer->bml);
    struct rndv_send *send = pool_take(&rndv->send_pool);
    if (UNLIKELY(!send) && bml_relieve(peer->bml, NULL))
        send = pool_take(&rndv->send_pool);
    uint64_t id = send ? ids_add(&rndv->sends, send) : 0;
    if (send && !id)
        pool_give(&rndv->send_pool, send);
    if (!id)
        return NULL;
    *send =
        (struct rndv_send){SEND_QUEUED, request, id, .flags = data->layout ? 0 : WIRE_CONTIGUOUS};
    request->awaited = 0;
    request->send.protocol = &rndv_protocol_ops;
    request->send.rndv = send;
    return send;
}

static void register_buffer(struct rndv_send *send)
{
    const struct pml_request *request = send->request;
    struct dt_buffer addresses = dt_addresses(&request->data);
    send->region = bml_register(request->peer, &request->data, dt_hull(&addresses), BTL_SOURCE);
}

/* Staging buffers and a GPU's memory are registered once in any case. */
static bool may_prefer_copy(const struct pml_request *request)
{
    return request->peer->endpoint->btl->pinning == BTL_PINS_EACH_TIME &&
           rndv_settings(request->peer)->protocol == PML_AUTO && !(request->mode & PML_CHUNK) &&
           !dt_is_on_device(&request->data);
}

static void register_if_faster(struct rndv_send *send)
{
    const struct pml_request *request = send->request;
    send->sample =
        registration_choose(&rndv_of(request->peer->bml)->registrations, request->data.bytes);
    if (send->sample.option == REGISTRATION_NONE)
        return;
    uint64_t began = clock_nanoseconds();
    register_buffer(send);
    send->sample.own_time = clock_nanoseconds() - began;
}

/* Registers the buffer if the receiver might get from it or ask for puts. False without memory. */
static bool prepare(struct pml_request *request)
{
    struct bml_peer *peer = request->peer;
    const struct dt_buffer *data = &request->data;
    struct rndv_send *send = rndv_send_new(request);
    if (!send)
        return false;
    if (UNLIKELY(dt_is_on_device(data)))
        send->flags |= staging_prepare_send(request);
    if (request->result.status == TERN_OK && rndv_settings(peer)->protocol != PML_COPY &&
        rndv_suits_rdma(peer, data)) {
        if (UNLIKELY(may_prefer_copy(request)))
            register_if_faster(send);
        else
            register_buffer(send);
    }
    if (send->region && bml_rdma_endpoint(peer, data)->can_put)
        send->flags |= WIRE_CAN_PUT;
    return true;
}

/* Whether the RTS can describe the whole buffer, so that the receiver may get from it. */
static bool offers_gets(const struct rndv_send *send, struct bml_iovec *whole)
{
    const struct pml_request *request = send->request;
    if (!send->region || rndv_settings(request->peer)->protocol == PML_PUT ||
        (send->flags & WIRE_ON_DEVICE && !send->region->key_bytes))
        return false;
    rndv_iovec_for_packet(whole, request->peer, &request->data,
                          (struct span){0, request->data.bytes});
    return whole->bytes == request->data.bytes;
}

static uint8_t advice_of(const struct rndv_send *send)
{
    static const uint8_t flags[] = {
        [BTL_BY_COPY] = WIRE_ADVISES_COPY, [BTL_BY_RDMA] = WIRE_ADVISES_RDMA, [BTL_ANY_METHOD] = 0};
    if (UNLIKELY(send->sample.size_class))
        return flags[send->region ? BTL_BY_RDMA : BTL_BY_COPY];
    struct btl_endpoint *endpoint = send->request->peer->endpoint;
    const struct btl_ops *ops = endpoint->btl->ops;
    return ops->advise_method ? flags[ops->advise_method(endpoint, send->request->data.bytes)] : 0;
}

void rndv_send_offer(struct rndv_send *send, struct wire_long_match *rts, struct wire_head head)
{
    struct pml_request *request = send->request;
    if (request->mode & PML_CANCELLABLE) {
        head.flags |= WIRE_CANCELLABLE;
        request->send.cancel_id = cancel_next_id(request->peer);
    }
    *rts =
        (struct wire_long_match){wire_match_of(head, request->send.envelope), request->data.bytes,
                                 request->result.status == TERN_OK ? send->id : 0};
    if (head.kind != WIRE_CHUNK_RTS)
        PML_EVENT(pml_of(request->peer->bml), envelope_sent, request, false);
    send->state = SEND_OFFERED;
    request->stage = PML_RENDEZVOUS;
}

/* False if the transport is full. */
static bool write_rts(struct rndv_send *send)
{
    struct pml_request *request = send->request;
    struct bml_peer *peer = request->peer;
    enum pml_protocol forced = rndv_settings(peer)->protocol;
    struct bml_mapped mapped;
    struct bml_iovec whole;
    size_t remote_bytes = forced == PML_PUT || forced == PML_COPY
                              ? 0
                              : bml_describe_mapped(&mapped, peer, &request->data, BTL_OFFERED);
    send->is_mapped = remote_bytes > 0;
    if (!send->is_mapped && offers_gets(send, &whole))
        remote_bytes = bml_remote_bytes(&whole, send->region);
    uint8_t advice = !send->is_mapped            ? advice_of(send)
                     : request->mode & PML_FRESH ? WIRE_ADVISES_PUT
                                                 : 0;
    struct wire_head head = {request->mode & PML_CHUNK ? WIRE_CHUNK_RTS : WIRE_RTS,
                             send->flags | advice, 0};
    struct wire_long_match *rts =
        peer->endpoint->reserve(peer->endpoint, sizeof *rts + remote_bytes, BTL_ORDERED);
    if (!rts)
        return false;

    if (send->is_mapped) {
        head.key_bytes = BML_MAPPED_KEY;
        copy_bytes(rts + 1, &mapped, remote_bytes);
    } else if (remote_bytes) {
        head.key_bytes = (uint16_t)send->region->key_bytes;
        bml_remote_write(rts + 1, &whole, send->region);
    }
    rndv_send_offer(send, rts, head);
    peer->endpoint->commit(peer->endpoint, sizeof *rts + remote_bytes);
    return true;
}

enum bml_outcome rndv_send(struct pml_request *request)
{
    if (!request->send.protocol && !prepare(request)) {
        pml_fail_send(request, TERN_NO_MEMORY);
        return BML_FINISHED;
    }
    struct rndv_send *send = request->send.rndv;
    if (!write_rts(send))
        return BML_BLOCKED;
    if (UNLIKELY(request->result.status != TERN_OK)) /* its RTS only fails the receive */
        rndv_send_end(send);
    else
        prefix_send(send);
    return BML_FINISHED;
}

/* ---- A failure in place of a message: an RTS that offers nothing, and so has no state ---- */

enum bml_outcome rndv_send_failure(struct pml_request *request)
{
    struct btl_endpoint *endpoint = request->peer->endpoint;
    struct wire_long_match *packet = endpoint->reserve(endpoint, sizeof *packet, BTL_ORDERED);
    if (!packet)
        return BML_BLOCKED;
    *packet = (struct wire_long_match){
        wire_match_of((struct wire_head){.kind = WIRE_FAILURE}, request->send.envelope), 0,
        request->send.failure};
    PML_EVENT(pml_of(request->peer->bml), envelope_sent, request, true);
    endpoint->commit(endpoint, sizeof *packet);
    request->stage = PML_SENT;
    pml_settle_send(request);
    return BML_FINISHED;
}
