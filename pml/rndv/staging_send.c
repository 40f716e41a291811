/* The sender's chunks: each waits for a staging buffer, is packed, and is then sent. */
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
    chunk_set_data(chunk, &chunk->send->request->data);
    chunk->stage = CHUNK_MOVING;
    pml_submit_send(&chunk->request,
                    (struct pml_envelope){(uint32_t)(chunk->id >> 32), (int32_t)chunk->id, 0},
                    run_chunk);
}

/* False while it has to wait for a buffer. */
static bool pack(struct rndv *rndv, struct chunk *chunk)
{
    const struct dt_buffer *data = &chunk->send->request->data;
    size_t bytes = span_bytes(chunk->range);
    bool in_place = !dt_is_on_device(data) ||
                    (chunk->place == PLACE_DEVICE && chunk->send->region) ||
                    bytes > accelerator_settings.staging_bytes;
    struct dt_device device;
    enum tern_status status = in_place ? TERN_UNAVAILABLE : dt_device_open(&device, data);
    if (status == TERN_OK)
        status = staging_take_buffer(rndv, chunk->context = device.context, chunk->place,
                                     STREAM_OUT, true, &chunk->buffer);
    if (status == TERN_RETRY)
        return false;
    if (status == TERN_OK)
        status = dt_device_start(&device, DT_PACK, chunk->range.begin, chunk->buffer, bytes,
                                 &chunk->event);
    if (status == TERN_OK)
        chunk->stage = CHUNK_ON_DEVICE;
    else
        send_chunk(chunk, status == TERN_UNAVAILABLE ? TERN_OK : status);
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

/* `*starved` is set by the first chunk that finds no buffer, so that the rest need not look. */
static bool advance_outbound(struct rndv *rndv, struct chunk *chunk, bool *starved)
{
    if (chunk->stage == CHUNK_MOVING ? pml_is_done(&chunk->request)
                                     : chunk->send->state == SEND_DRAINING) {
        retire(chunk);
        return true;
    }
    if (chunk->stage == CHUNK_WAITING) {
        if (*starved && dt_is_on_device(&chunk->send->request->data))
            return false;
        bool began = pack(rndv, chunk);
        *starved |= !began;
        return began;
    }
    enum tern_status status =
        chunk->stage == CHUNK_ON_DEVICE ? accelerator_test(&chunk->event) : TERN_PENDING;
    if (status != TERN_PENDING)
        send_chunk(chunk, status);
    return status != TERN_PENDING;
}

bool staging_progress_sends(struct rndv *rndv)
{
    bool moved = false, starved = false;
    LIST_EACH (struct chunk, chunk, &rndv->outbound, link)
        moved |= advance_outbound(rndv, chunk, &starved);
    return moved;
}
