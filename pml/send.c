/* Starting a send: the fast path, eager messages in several packets, and announcements. */
#include "pml/send.h"

#include "bml/ring.h"
#include "pml/farewell.h"
#include "pml/staging/staging.h"
#include "pml/unexpected.h"

/* A sender that never waits would never see a THROTTLE, so it looks once per this many bytes. */
enum { ALLOWANCE = 64 << 10 };

static NOINLINE void listen_for_throttle(struct pml_peer *peer)
{
    peer->allowance = ALLOWANCE;
    pml_advance(peer->engine);
}

static inline void spend_allowance(struct pml_peer *peer, size_t bytes)
{
    peer->allowance -= (ptrdiff_t)unexpected_cost(bytes);
    if (UNLIKELY(peer->allowance < 0))
        listen_for_throttle(peer);
}

static NOINLINE bool send_whole(struct pml_peer *peer, struct wire_envelope head,
                                struct dt_buffer data)
{
    struct btl_endpoint *endpoint = peer->route.endpoint;
    struct wire_envelope *envelope =
        endpoint->reserve(endpoint, sizeof *envelope + data.bytes, BTL_ORDERED);
    if (UNLIKELY(!envelope || !send_pack_for(peer, &data, 0, envelope + 1, data.bytes)))
        return false;
    *envelope = head;
    endpoint->commit(endpoint, sizeof *envelope + data.bytes);
    return true;
}

/* The fast path. A limit of 0 stands for a peer that is unconnected, backlogged or throttled.
 * Nothing here takes an address or, for a short message, makes a call: each value that had to go to
 * the stack would queue behind the store to the ring. */
static ALWAYS_INLINE bool send_bypassing(struct pml_peer *peer, struct match_label label,
                                         const struct dt_buffer *data, uint8_t flags)
{
    size_t bytes = data->bytes;
    if (UNLIKELY(bytes >= peer->route.bypass_limit))
        return false;
    struct btl_endpoint *endpoint = peer->route.endpoint;
    struct wire_head head = {WIRE_EAGER, flags, 0};
    if (UNLIKELY(data->layout || bytes > COPY_INLINE_BYTES ||
                 !bml_has_ring_room(endpoint, sizeof(struct wire_envelope) + bytes)))
        return send_whole(peer, wire_envelope_of(head, label),
                          (struct dt_buffer){data->base, data->layout, bytes});
    struct wire_envelope *envelope = bml_ring_space(endpoint);
    copy_short(envelope + 1, data->base, bytes);
    *envelope = wire_envelope_of(head, label);
    bml_commit_to_ring(endpoint, sizeof *envelope + bytes);
    return true;
}

bool pml_send_now(struct pml *engine, uint32_t process, struct match_label label,
                  const struct dt_buffer *data)
{
    pml_lock(engine);
    struct pml_peer *peer = engine->peers[process];
    bool sent = send_bypassing(peer, label, data, 0);
    if (LIKELY(sent))
        spend_allowance(peer, data->bytes);
    pml_unlock(engine);
    return sent;
}

/* ---- The end of a send ---- */

void send_settle(struct pml_request *request)
{
    if (request->stage != PML_SENT || request->awaited ||
        UNLIKELY(request->send.region && request->send.puts))
        return;
    struct pml *engine = request->peer->engine;
    if (request->send.id)
        ids_release(&engine->sends, request->send.id);
    map_deregister(request->peer, request->send.region);
    request->send.id = 0;
    request->send.region = NULL;
    pml_complete(engine, request);
}

void send_fail(struct pml_request *request, enum tern_status status)
{
    request->result.status = status;
    request->stage = PML_SENT;
    request->awaited = 0;
    send_settle(request);
}

enum btl_verdict send_on_done(struct pml_peer *peer, const struct wire_notice *notice)
{
    struct pml_request *request = send_find(peer, notice->send_id, AWAITS_DONE);
    if (!request)
        return pml_reject(peer, "an acknowledgement of no send");
    if (request->send.puts)
        return pml_reject(peer, "an acknowledgement of data that is still on its way");
    OBSERVE(peer->engine->observed, observer_settle(request, notice->head.flags));
    request->awaited &= ~AWAITS_DONE;
    send_settle(request);
    return pml_verdict_after_completion(peer->engine);
}

/* ---- Envelopes that go through the queue ---- */

static void commit_envelope(struct pml_request *request, struct wire_long_envelope *packet,
                            struct wire_head head, size_t bytes)
{
    struct pml_peer *peer = request->peer;
    if (request->mode & PML_CANCELLABLE) {
        head.flags |= WIRE_TICKET;
        request->send.ticket = ++peer->tickets_sent;
    }
    uint64_t send_id = request->awaited & AWAITS_DONE ? request->send.id : 0;
    if (UNLIKELY(peer->must_announce) && !send_id && head.kind == WIRE_EAGER_LONG) {
        peer->credits--;
        send_id = WIRE_ON_CREDIT;
    }
    *packet = (struct wire_long_envelope){wire_envelope_of(head, request->send.label),
                                          request->data.bytes, send_id};
    OBSERVE(peer->engine->observed, observer_depart(request, head.kind != WIRE_ANNOUNCE));
    peer->route.endpoint->commit(peer->route.endpoint, bytes);
}

/* Each of these returns false if it is to be tried again. */
static bool write_eager(struct pml_request *request)
{
    struct btl_endpoint *endpoint = request->peer->route.endpoint;
    size_t total = request->data.bytes;
    size_t bytes = dt_is_on_device(&request->data)
                       ? total
                       : size_min(total, pml_fragment_bytes(request->peer, total));
    bool padded = bytes >= 16 * (size_t)CACHE_LINE;
    size_t header = padded ? WIRE_DATA_AT : sizeof(struct wire_long_envelope);
    char *packet = endpoint->reserve(endpoint, header + bytes, BTL_ORDERED);
    if (!packet)
        return false;
    if (UNLIKELY(!send_pack(request, 0, packet + header, bytes))) {
        staging_fail_send(request, 0, (struct span){0});
        return false;
    }
    if (padded)
        memset(packet, 0, header);
    commit_envelope(request, (void *)packet,
                    (struct wire_head){WIRE_EAGER_LONG, padded ? WIRE_PADDED : 0, 0},
                    header + bytes);
    request->send.written = bytes;
    return true;
}

static bool write_rest(struct pml_request *request)
{
    struct btl_endpoint *endpoint = request->peer->route.endpoint;
    size_t total = request->data.bytes;
    while (request->send.written < total) {
        size_t bytes =
            size_min(total - request->send.written, pml_fragment_bytes(request->peer, total));
        struct wire_data *packet = endpoint->reserve(endpoint, sizeof *packet + bytes, BTL_ORDERED);
        if (!packet)
            return false;
        send_pack(request, request->send.written, packet + 1, bytes);
        *packet = (struct wire_data){.range.head.kind = WIRE_MORE};
        endpoint->commit(endpoint, sizeof *packet + bytes);
        OBSERVE(request->peer->engine->observed,
                observer_move(request, request->send.written, bytes));
        request->send.written += bytes;
    }
    return true;
}

static bool write_announcement(struct pml_request *request)
{
    struct pml_peer *peer = request->peer;
    struct btl_endpoint *endpoint = peer->route.endpoint;
    const struct dt_buffer *data = &request->data;
    enum pml_protocol protocol = peer->engine->settings.protocol;
    struct wire_head head = {WIRE_ANNOUNCE, data->layout ? 0 : WIRE_CONTIGUOUS, 0};
    head.flags |= request->mode & PML_CHUNK ? WIRE_CHUNK : 0;
    if (UNLIKELY(dt_is_on_device(data)))
        head.flags |= staging_announce(request);
    struct dt_buffer addresses = dt_addresses(data);
    if (UNLIKELY(request->result.status != TERN_OK))
        request->awaited = 0; /* the announcement only fails the receive */
    else if (!request->send.region && protocol != PML_COPY && map_suits(peer, data))
        request->send.region = map_register(peer, data, dt_hull(&addresses), BTL_SOURCE);

    struct iovec room[MAP_MAX_SEGMENTS];
    struct map_part whole = {0};
    size_t map_bytes = 0;
    if (request->send.region) {
        head.flags |= map_endpoint(peer, data)->can_put ? WIRE_CAN_PUT : 0;
        head.key_bytes = (uint16_t)request->send.region->key_bytes;
        whole = map_find(data, (struct span){0, data->bytes}, map_segments_per_packet(peer), room);
        bool is_local_only = head.flags & WIRE_ON_DEVICE && !head.key_bytes;
        if (protocol != PML_PUT && whole.bytes == data->bytes && !is_local_only)
            map_bytes = map_wire_bytes(&whole, request->send.region);
    }

    struct wire_long_envelope *packet =
        endpoint->reserve(endpoint, sizeof *packet + map_bytes, BTL_ORDERED);
    if (!packet)
        return false;
    enum way way;
    if (peer->process > peer->engine->host.exchange->rank &&
        chooser_advise(&peer->chooser, data->bytes, &way))
        head.flags |= way == WAY_COPY ? WIRE_ADVISES_COPY : WIRE_ADVISES_DIRECT;
    if (map_bytes)
        map_write(packet + 1, &whole, request->send.region);
    commit_envelope(request, packet, head, sizeof *packet + map_bytes);
    request->send.written = data->bytes;
    return true;
}

static COLD enum bml_outcome run_failure(struct pml_request *request)
{
    struct btl_endpoint *endpoint = request->peer->route.endpoint;
    struct wire_long_envelope *packet = endpoint->reserve(endpoint, sizeof *packet, BTL_ORDERED);
    if (!packet)
        return BML_BLOCKED;
    *packet = (struct wire_long_envelope){
        wire_envelope_of((struct wire_head){WIRE_FAILURE, 0, 0}, request->send.label), 0,
        request->send.failure};
    OBSERVE(request->peer->engine->observed, observer_depart(request, true));
    endpoint->commit(endpoint, sizeof *packet);
    request->stage = PML_SENT;
    send_settle(request);
    return BML_FINISHED;
}

/* Reading a GPU's memory takes a wait, so only one packet's worth is read on the spot. */
static bool goes_eagerly(const struct pml_request *request)
{
    const struct pml_peer *peer = request->peer;
    size_t bytes = request->data.bytes;
    if ((peer->must_announce && bytes > TINY_BYTES) || bytes > pml_eager_limit(peer) ||
        request->mode & PML_CHUNK)
        return false;
    return !dt_is_on_device(&request->data) ||
           (bytes <= pml_fragment_bytes(peer, SIZE_MAX) && request->result.status == TERN_OK);
}

/* A message that has begun must be finished, if the peer still reads. */
static COLD bool can_never_arrive(const struct pml_request *request)
{
    const struct pml_peer *peer = request->peer;
    return !peer->usable || (request->stage == PML_QUEUED && !(request->mode & PML_CHUNK) &&
                             farewell_concerns(peer->engine, request->send.label));
}

static enum bml_outcome run_send(struct bml_work *work)
{
    struct pml_request *request = CONTAINER_OF(work, struct pml_request, send.work);
    struct pml_peer *peer = request->peer;
    if (UNLIKELY(peer->status != TERN_OK) && can_never_arrive(request)) {
        send_fail(request, peer->status);
        return BML_FINISHED;
    }
    if (UNLIKELY(request->mode & PML_FAILURE))
        return run_failure(request);

    /* The protocol is chosen only now, as a THROTTLE may have come while the send was queued. */
    if (request->stage == PML_QUEUED) {
        bool eager = goes_eagerly(request);
        bool is_buffered =
            eager && !(request->mode & PML_SYNCHRONOUS) && (!peer->must_announce || peer->credits);
        request->awaited = is_buffered ? 0 : AWAITS_DONE;
        if (request->awaited && !request->send.id &&
            !(request->send.id = ids_add(&peer->engine->sends, request))) {
            send_fail(request, TERN_NO_MEMORY);
            return BML_FINISHED;
        }
        if (!(eager ? write_eager(request) : write_announcement(request)))
            return BML_BLOCKED;
        request->stage = PML_STREAMING;
    }
    if (!write_rest(request))
        return BML_BLOCKED;
    /* The transport holds the message, but the send must fail if the connection does. */
    if (UNLIKELY(peer->route.endpoint->is_connecting) && !request->awaited)
        return BML_DEFERRED;
    request->stage = PML_SENT;
    send_settle(request);
    return BML_FINISHED;
}

struct pml_request *send_of_work(struct bml_work *work)
{
    return work->run == run_send ? CONTAINER_OF(work, struct pml_request, send.work) : NULL;
}

static NOINLINE void send_queued(struct pml *engine, struct pml_request *request, uint32_t process,
                                 struct match_label label)
{
    struct pml_peer *peer = request->peer;
    if (UNLIKELY(!peer->usable))
        peer = request->peer = pml_connect(engine, process);
    request->send.ticket = 0;
    if (UNLIKELY(!peer || !peer->usable)) {
        request->result.status = peer ? peer->status : TERN_NO_MEMORY;
        request->stage = PML_SENT;
        atomic_init(&request->done, true);
        return;
    }
    size_t bytes = request->data.bytes;
    atomic_init(&request->done, false);
    request->stage = PML_QUEUED;
    request->send.label = label;
    request->send.puts = request->send.chunks = 0;
    request->send.work.run = run_send;
    request->mode |= engine->forced_mode;
    OBSERVE(engine->observed, observer_send(request));
    bml_submit(&engine->bml, &peer->route, &request->send.work);
    if (bytes <= pml_eager_limit(peer))
        spend_allowance(peer, bytes);
}

void send_chunk(struct pml_request *request, struct match_label label)
{
    request->stage = PML_QUEUED;
    request->send.label = label;
    request->send.work.run = run_send;
    bml_submit(&request->peer->engine->bml, &request->peer->route, &request->send.work);
}

void pml_send(struct pml *engine, struct pml_request *request, uint32_t process,
              struct match_label label, const struct dt_buffer *data, unsigned mode)
{
    pml_lock(engine);
    struct pml_peer *peer = engine->peers[process];
    bool cancellable = mode & PML_CANCELLABLE;
    bool sent = !(mode & PML_SYNCHRONOUS) &&
                send_bypassing(peer, label, data, cancellable ? WIRE_TICKET : 0);
    request->result = (struct pml_result){0};
    request->mode = (uint8_t)mode;
    request->awaited = 0;
    request->callback = NULL;
    request->peer = peer;
    request->send.id = 0;
    request->send.region = NULL;
    if (LIKELY(sent)) {
        request->stage = PML_SENT;
        request->send.ticket = cancellable ? ++peer->tickets_sent : 0;
        atomic_init(&request->done, true);
        spend_allowance(peer, data->bytes);
    } else {
        request->data = *data;
        send_queued(engine, request, process, label);
    }
    pml_unlock(engine);
}

void pml_send_failure(struct pml *engine, struct pml_request *request, uint32_t process,
                      struct match_label label, uint32_t code)
{
    pml_lock(engine);
    *request = (struct pml_request){.mode = PML_FAILURE,
                                    .data = dt_contiguous(NULL, 0),
                                    .peer = engine->peers[process],
                                    .send.failure = code};
    send_queued(engine, request, process, label);
    pml_unlock(engine);
}
