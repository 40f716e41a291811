/* The receiver's chunks: each takes a staging buffer, is requested, arrives, and is unpacked. The
 * buffer is taken first, so a chunk that holds one of the sender's never waits for one here. */
#include "bml/devices.h"
#include "bml/failure.h"
#include "bml/process.h"
#include "pml/rndv/receive.h"
#include "pml/rndv/staging.h"

#include <stdlib.h>

/* A shorter chunk takes less time than the calls that move it. */
enum { LEAST_CHUNK = 128 << 10, CHUNKS_PER_MESSAGE = 4 };

struct staged_receive {
    struct link link; /* in `requesting`, or linked to itself */
    struct rndv_receive *receive;
    struct dt_device device;
    enum accelerator_place place;
    bool in_place;
    bool has_refused; /* to read a chunk in the sender's memory */
};

static size_t chunk_bytes(const struct rndv_receive *receive)
{
    size_t wanted = size_round_up(receive->bytes / CHUNKS_PER_MESSAGE + 1, LEAST_CHUNK);
    return size_min(wanted, accelerator_settings.staging_bytes);
}

/* After an error: requests nothing more, so the receive ends once the chunks under way have. */
static void skip_the_rest(struct rndv_receive *receive)
{
    while (receive->unrequested.count) {
        struct span range = spans_first(&receive->unrequested);
        rndv_mark_requested(receive, span_bytes(range));
        rndv_mark_arrived(receive, range);
    }
}

/* ---- Planning ---- */

/* For gets, the buffer needs no remote key. */
static bool serves_in_place(const struct rndv_receive *receive, const struct btl_endpoint *device)
{
    const struct bml_peer *peer = receive->peer;
    const struct dt_buffer *data = &receive->request->data;
    bool gets = device->can_get && rndv_settings(peer)->protocol != PML_PUT &&
                (receive->source.count || !(receive->rts.flags & WIRE_CAN_PUT));
    struct btl_region *region =
        rndv_suits_rdma(peer, data)
            ? bml_register(peer, data, (struct iovec){data->base, receive->bytes}, BTL_TARGET)
            : NULL;
    bool serves = region && (gets || region->key_bytes);
    bml_deregister(peer, region);
    return serves;
}

static enum bml_path plan_path(const struct rndv_receive *receive, bool *in_place)
{
    struct bml_peer *peer = receive->peer;
    uint8_t flags = receive->rts.flags;
    const struct btl_endpoint *device =
        receive->on_device && flags & WIRE_DEVICE_PATH && rndv_settings(peer)->protocol != PML_COPY
            ? bml_device_endpoint(peer)
            : NULL;
    const struct bml_end ends[] = {
        {flags & WIRE_ON_DEVICE, receive->source.count || flags & WIRE_CAN_PUT},
        {receive->on_device, device && serves_in_place(receive, device)}};
    *in_place = ends[1].in_place;
    return bml_plan(peer, device, ends, receive->bytes,
                    (receive->bytes - 1) / chunk_bytes(receive) + 1);
}

bool staging_plan(struct rndv_receive *receive)
{
    static const char *const names[] = {"in place", "through buffers on the device",
                                        "through pinned buffers"};
    if (receive->rts.kind == WIRE_CHUNK_RTS)
        return receive->on_device && receive->rts.flags & WIRE_DEVICE_PATH &&
               receive->rts.flags & WIRE_ON_DEVICE;

    struct dt_device device = {0};
    if (receive->on_device && dt_device_prepare(&device, &receive->request->data) != TERN_OK) {
        pml_fail_on_device(receive->request);
        skip_the_rest(receive);
        return false;
    }
    bool in_place;
    enum bml_path path = plan_path(receive, &in_place);
    /* A get that fails goes on through pinned buffers. Without memory, it is copied in place. */
    if ((receive->staged = malloc(sizeof *receive->staged))) {
        *receive->staged = (struct staged_receive){
            .receive = receive,
            .device = device,
            .place = path == BML_BY_DEVICE ? PLACE_DEVICE : PLACE_PINNED,
            .in_place = !receive->on_device || (path == BML_BY_DEVICE && in_place)};
        list_init(&receive->staged->link);
    }
    const struct btl_host *host = &receive->peer->bml->host;
    uint8_t *noted = &rndv_peer_of(receive->peer)->paths_noted;
    if (UNLIKELY(host->verbose) && !(*noted & 1 << path))
        host->note(host, "receives %zu bytes from rank %u with an end on a GPU %s", receive->bytes,
                   (unsigned)receive->peer->process, names[path]);
    *noted |= 1 << path;
    return path == BML_IN_PLACE;
}

/* ---- The protocol ---- */

/* Only lists the receive: its chunks are requested from a poll, as buffers come free. */
static bool start_requesting(struct rndv_receive *receive)
{
    struct bml *bml = receive->peer->bml;
    if (receive->unrequested.count && list_is_empty(&receive->staged->link))
        rndv_add_polled(bml, &rndv_of(bml)->requesting, &receive->staged->link);
    return true;
}

static void stop_requesting(struct rndv_receive *receive)
{
    list_leave(&receive->staged->link);
}

const struct rndv_protocol rndv_staged = {"copy", PML_COPY, start_requesting, stop_requesting};

static enum wire_kind choose_cts(const struct chunk *chunk, struct wire_pinnable *target)
{
    const struct rndv_receive *receive = chunk->receive;
    if (chunk->place != PLACE_PINNED || !pinned_suits(receive->peer))
        return WIRE_CTS_CHUNK;
    if (receive->on_device)
        return receive->staged->has_refused ? WIRE_CTS_CHUNK : WIRE_CTS_CHUNK_READ;
    struct dt_buffer data = receive->request->data;
    data.bytes = receive->bytes;
    return pinned_describe_data(target, receive->peer, data, chunk->range.begin, receive->id)
               ? WIRE_CTS_CHUNK_WRITE
               : WIRE_CTS_CHUNK;
}

static void send_cts(struct chunk *chunk)
{
    struct wire_chunk_cts packet = {0};
    chunk->cts = choose_cts(chunk, &packet.target);
    struct wire_head head = {chunk->cts, chunk->place == PLACE_DEVICE ? WIRE_ON_DEVICE : 0, 0};
    packet.cts = (struct wire_cts){
        .range = {head, 0, chunk->id, chunk->range.begin, span_bytes(chunk->range)},
        .send_id = chunk->receive->send_id};
    bml_send_control(chunk->request.peer, &packet,
                     chunk->cts == WIRE_CTS_CHUNK_WRITE ? sizeof packet : sizeof packet.cts);
}

/* False while it has to wait for a buffer. */
static bool request_chunk(struct rndv *rndv, struct staged_receive *staged)
{
    struct rndv_receive *receive = staged->receive;
    struct accelerator_context *context = staged->device.context;
    char *buffer = NULL;
    if (!staged->in_place && staging_take_buffer(rndv, context, staged->place, STREAM_IN,
                                                 !receive->writers, &buffer) == TERN_RETRY)
        return false;

    struct span range = spans_first(&receive->unrequested);
    range.end = size_min(range.end, range.begin + chunk_bytes(receive));
    struct chunk *chunk = chunk_new(receive->peer, &rndv->inbound, range, staged->place);
    if (!chunk || !(chunk->id = ids_add(&rndv->chunks, chunk))) {
        if (chunk)
            chunk_free(chunk);
        if (buffer)
            accelerator_give_buffer(context, staged->place, buffer);
        return false;
    }
    chunk->receive = receive;
    chunk->context = context;
    chunk->buffer = buffer;
    rndv_mark_requested(receive, span_bytes(range));
    rndv_receive_hold(receive);
    send_cts(chunk);
    return true;
}

static bool request_chunks(struct rndv *rndv, struct staged_receive *staged)
{
    const struct rndv_receive *receive = staged->receive;
    /* One for each of the two GPUs to work on, and the rest for the link between them. */
    size_t depth = rndv_settings(receive->peer)->pipeline_depth + 2;
    bool moved = false;
    for (;
         bml_is_connected(receive->peer) && receive->unrequested.count && receive->writers < depth;
         moved = true)
        if (!request_chunk(rndv, staged))
            return moved;
    list_leave(&staged->link);
    return moved;
}

/* ---- Chunks ---- */

static struct chunk *find_waiting(const struct bml_peer *peer, uint64_t id)
{
    struct chunk *chunk = ids_find(&rndv_of(peer->bml)->chunks, id);
    return chunk && chunk->request.peer == peer && chunk->stage == CHUNK_WAITING ? chunk : NULL;
}

struct pml_request *staging_take_chunk(struct bml_peer *peer, const struct wire_long_match *rts)
{
    struct chunk *chunk =
        find_waiting(peer, (uint64_t)rts->match.context << 32 | (uint32_t)rts->match.source);
    if (!chunk || rts->bytes != span_bytes(chunk->range))
        return NULL;
    chunk_set_data(chunk, &chunk->receive->request->data, BTL_TARGET);
    chunk->stage = CHUNK_MOVING;
    chunk->request.stage = PML_RECEIVING;
    return &chunk->request;
}

void staging_record_fault(struct bml_peer *peer, const struct wire_range *packet, size_t bytes)
{
    status_describe("the sender, %s, could not read its buffer: %.*s",
                    bml_name_of(peer->bml, peer->process).text,
                    (int)size_min(bytes, BTL_PACKET_MIN) - (int)sizeof *packet,
                    (const char *)(packet + 1));
    pml_fail_on_device(&(struct pml_request){.peer = peer});
}

static void retire(struct rndv *rndv, struct chunk *chunk)
{
    struct rndv_receive *receive = chunk->receive;
    enum tern_status status = chunk->request.result.status;
    if (status == TERN_DEVICE) {
        receive->request->result.status = status;
        skip_the_rest(receive);
    }
    if (status == TERN_OK || status == TERN_DEVICE)
        rndv_mark_arrived(receive, chunk->range);
    if (chunk->block)
        staging_notify(receive->peer, WIRE_CHUNK_READ, chunk->senders_id);
    ids_release(&rndv->chunks, chunk->id);
    chunk_free(chunk);
    rndv_receive_release(receive);
}

/* False if that has failed. */
static bool start_unpacking(struct chunk *chunk, char *from)
{
    chunk->stage = CHUNK_ON_DEVICE;
    if (dt_device_start(&chunk->receive->staged->device, DT_UNPACK, chunk->range.begin, from,
                        span_bytes(chunk->range), &chunk->event) == TERN_OK)
        return true;
    pml_fail_on_device(&chunk->request);
    return false;
}

enum btl_verdict staging_on_ready(struct bml_peer *peer, const void *packet, size_t bytes)
{
    (void)bytes;
    const struct wire_chunk_ready *ready = packet;
    struct chunk *chunk = find_waiting(peer, ready->chunk.id);
    if (!chunk || chunk->cts != WIRE_CTS_CHUNK_READ)
        return bml_reject(peer, "a chunk that was not asked for");
    chunk->senders_id = ready->senders_id;
    char *source = chunk_reach_peer(chunk, BML_GET, &ready->source);
    if (!source) {
        chunk->cts = WIRE_CTS_CHUNK;
        chunk->receive->staged->has_refused = true;
        staging_notify(peer, WIRE_CHUNK_REFUSED, ready->senders_id);
    } else if (!start_unpacking(chunk, source)) {
        retire(rndv_of(peer->bml), chunk);
    }
    return BTL_TAKEN;
}

enum btl_verdict staging_on_written(struct bml_peer *peer, const void *packet, size_t bytes)
{
    (void)bytes;
    struct chunk *chunk = find_waiting(peer, ((const struct wire_chunk *)packet)->id);
    if (!chunk || chunk->cts != WIRE_CTS_CHUNK_WRITE)
        return bml_reject(peer, "a chunk that was not asked for");
    retire(rndv_of(peer->bml), chunk);
    return BTL_TAKEN;
}

static bool advance_inbound(struct rndv *rndv, struct chunk *chunk)
{
    switch (chunk->stage) {
    case CHUNK_WAITING:
        if (bml_is_connected(chunk->request.peer))
            return false;
        chunk->request.result.status = chunk->request.peer->status;
        break;
    case CHUNK_MOVING:
        if (!pml_is_done(&chunk->request))
            return false;
        if (chunk->buffer && chunk->request.result.status == TERN_OK &&
            start_unpacking(chunk, chunk->buffer))
            return true;
        break;
    default: {
        enum tern_status status = accelerator_test(&chunk->event);
        if (status == TERN_PENDING)
            return false;
        if (status != TERN_OK)
            pml_fail_on_device(&chunk->request);
    }
    }
    retire(rndv, chunk);
    return true;
}

bool staging_progress_receives(struct rndv *rndv)
{
    bool moved = false;
    LIST_EACH (struct chunk, chunk, &rndv->inbound, link)
        moved |= advance_inbound(rndv, chunk);
    LIST_EACH (struct staged_receive, staged, &rndv->requesting, link)
        moved |= request_chunks(rndv, staged);
    return moved;
}
