/* The sender's chunks: each waits for a staging buffer, is packed, and is then sent or
 * offered for the receiver to read. Or it is packed straight into the receiver's buffer. */
#include "bml/devices.h"
#include "bml/failure.h"
#include "pml/rndv/send.h"
#include "pml/rndv/staging.h"

uint8_t staging_prepare_send(struct pml_request *request)
{
    struct dt_device device;
    if (!(request->mode & PML_CHUNK) && request->result.status == TERN_OK &&
        dt_device_prepare(&device, &request->data) != TERN_OK)
        pml_fail_send_on_device(request, 0, (struct span){0});
    return WIRE_ON_DEVICE | (bml_device_endpoint(request->peer) ? WIRE_DEVICE_PATH : 0);
}

enum btl_verdict staging_on_cts(struct bml_peer *peer, const void *packet, size_t bytes)
{
    (void)bytes;
    const struct wire_cts *cts = packet;
    struct span range;
    struct rndv_send *send = rndv_check_cts(peer, cts, &range);
    if (!send)
        return BTL_TAKEN;
    if (send->request->mode & PML_CHUNK)
        return bml_reject(peer, "a request for a chunk of a chunk");
    struct chunk *chunk =
        chunk_new(peer, &rndv_of(peer->bml)->outbound, range,
                  cts->range.head.flags & WIRE_ON_DEVICE ? PLACE_DEVICE : PLACE_PINNED);
    if (!chunk)
        return BTL_REFUSED;
    chunk->id = cts->range.receive_id;
    chunk->send = send;
    chunk->cts = cts->range.head.kind;
    if (chunk->cts == WIRE_CTS_CHUNK_WRITE)
        chunk->target = ((const struct wire_chunk_cts *)packet)->target;
    rndv_send_hold(send);
    return BTL_TAKEN_LAST;
}

static enum bml_outcome run_chunk(struct bml_work *work)
{
    struct pml_request *request = CONTAINER_OF(work, struct pml_request, send.work);
    if (bml_is_connected(request->peer))
        return rndv_send(request);
    pml_fail_send(request, request->peer->status);
    return BML_FINISHED;
}

/* `status` is that of packing it. Its id goes in place of an envelope. */
static void send_chunk(struct chunk *chunk, enum tern_status status)
{
    if (status != TERN_OK)
        pml_fail_send_on_device(&chunk->request, 0, (struct span){0});
    chunk_set_data(chunk, &chunk->send->request->data, BTL_SOURCE);
    chunk->stage = CHUNK_MOVING;
    pml_submit_send(&chunk->request,
                    (struct pml_envelope){(uint32_t)(chunk->id >> 32), (int32_t)chunk->id, 0},
                    run_chunk);
}

/* False if the receiver cannot read the chunk where it is. */
static bool offer(struct rndv *rndv, struct chunk *chunk)
{
    struct bml_peer *peer = chunk->request.peer;
    struct wire_chunk_ready ready = {.chunk = {.head.kind = WIRE_CHUNK_READY, .id = chunk->id}};
    if (chunk->cts != WIRE_CTS_CHUNK_READ || chunk->place != PLACE_PINNED || !pinned_suits(peer) ||
        !(chunk->buffer ? pinned_describe_buffer(&ready.source, peer, chunk->buffer)
                        : pinned_describe_data(&ready.source, peer, chunk->send->request->data,
                                               chunk->range.begin, chunk->send->id)) ||
        !(ready.senders_id = chunk->offer_id = ids_add(&rndv->offers, chunk)))
        return false;
    chunk->stage = CHUNK_OFFERED;
    bml_send_control(peer, &ready, sizeof ready);
    return true;
}

static void retire(struct chunk *chunk)
{
    struct rndv_send *send = chunk->send;
    enum tern_status status = chunk->request.result.status;
    if (status == TERN_NO_MEMORY) /* its RTS never left, and the receiver would wait for ever */
        bml_fail_for_memory(chunk->request.peer, "a message to it");
    if (status != TERN_OK)
        send->request->result.status = status;
    chunk_free(chunk);
    rndv_send_release(send);
}

/* The GPU has done its part, if it had one. The chunk may then be gone. */
static void end_packing(struct rndv *rndv, struct chunk *chunk, enum tern_status status)
{
    bool is_written = chunk->block && status == TERN_OK;
    chunk_leave_peer(chunk);
    if (is_written) {
        staging_notify(chunk->request.peer, WIRE_CHUNK_WRITTEN, chunk->id);
        retire(chunk);
    } else if (status != TERN_OK || !offer(rndv, chunk)) {
        send_chunk(chunk, status);
    }
}

/* Where to pack the chunk: as for staging_take_buffer. */
static enum tern_status find_room(struct rndv *rndv, struct chunk *chunk, char **room)
{
    if (chunk->cts == WIRE_CTS_CHUNK_WRITE &&
        (*room = chunk_reach_peer(chunk, BML_PUT, &chunk->target)))
        return TERN_OK;
    if (chunk->cts == WIRE_CTS_CHUNK_WRITE)
        chunk->cts = WIRE_CTS_CHUNK;
    if (span_bytes(chunk->range) > accelerator_settings.staging_bytes)
        return TERN_UNAVAILABLE;
    enum tern_status status =
        staging_take_buffer(rndv, chunk->context, chunk->place, STREAM_OUT, true, &chunk->buffer);
    *room = chunk->buffer;
    return status;
}

/* False while it has to wait for a buffer. */
static bool pack(struct rndv *rndv, struct chunk *chunk)
{
    const struct dt_buffer *data = &chunk->send->request->data;
    bool in_place = !dt_is_on_device(data) || (chunk->place == PLACE_DEVICE && chunk->send->region);
    struct dt_device device;
    char *room = NULL;
    enum tern_status status = in_place ? TERN_UNAVAILABLE : dt_device_open(&device, data);
    if (status == TERN_OK) {
        chunk->context = device.context;
        status = find_room(rndv, chunk, &room);
    }
    if (status == TERN_RETRY)
        return false;
    if (status == TERN_OK)
        status = dt_device_start(&device, DT_PACK, chunk->range.begin, room,
                                 span_bytes(chunk->range), &chunk->event);
    if (status == TERN_OK)
        chunk->stage = CHUNK_ON_DEVICE;
    else
        end_packing(rndv, chunk, status == TERN_UNAVAILABLE ? TERN_OK : status);
    return true;
}

enum btl_verdict staging_on_answer(struct bml_peer *peer, const void *packet, size_t bytes)
{
    (void)bytes;
    const struct wire_chunk *answer = packet;
    struct ids *offers = &rndv_of(peer->bml)->offers;
    struct chunk *chunk = ids_find(offers, answer->id);
    if (!chunk || chunk->request.peer != peer)
        return bml_reject(peer, "an answer about no chunk");
    ids_release(offers, chunk->offer_id);
    chunk->offer_id = 0;
    chunk->cts = WIRE_CTS_CHUNK;
    if (answer->head.kind == WIRE_CHUNK_READ)
        retire(chunk);
    else
        chunk->stage = CHUNK_ON_DEVICE; /* with no event, so that the next poll sends it */
    return BTL_TAKEN;
}

/* `*starved` is set by the first chunk that finds no buffer, so that the rest need not look. */
static bool advance_outbound(struct rndv *rndv, struct chunk *chunk, bool *starved)
{
    if (chunk->stage == CHUNK_MOVING ? pml_is_done(&chunk->request)
                                     : chunk->send->state == SEND_DRAINING) {
        retire(chunk);
        return true;
    }
    if (chunk->stage == CHUNK_WAITING) {
        if (*starved && chunk->cts != WIRE_CTS_CHUNK_WRITE &&
            dt_is_on_device(&chunk->send->request->data))
            return false;
        bool began = pack(rndv, chunk);
        *starved |= !began;
        return began;
    }
    enum tern_status status =
        chunk->stage == CHUNK_ON_DEVICE ? accelerator_test(&chunk->event) : TERN_PENDING;
    if (status != TERN_PENDING)
        end_packing(rndv, chunk, status);
    return status != TERN_PENDING;
}

bool staging_progress_sends(struct rndv *rndv)
{
    bool moved = false, starved = false;
    LIST_EACH (struct chunk, chunk, &rndv->outbound, link)
        moved |= advance_outbound(rndv, chunk, &starved);
    return moved;
}
