/* The sender's chunks: wait for a buffer, pack, announce. They name their send by id, as the loss
 * of the peer ends it without them. */
#include "bml/devices.h"
#include "pml/failure.h"
#include "pml/send.h"
#include "pml/staging/chunk.h"

#include <stdio.h>

uint8_t staging_announce(struct pml_request *send)
{
    struct pml_peer *peer = send->peer;
    struct dt_device device;
    if (!(send->mode & PML_CHUNK) && send->result.status == TERN_OK &&
        dt_device_prepare(&device, &send->data) != TERN_OK)
        staging_fail_send(send, 0, (struct span){0});
    return bml_device_endpoint(&peer->engine->bml, &peer->route, peer->process)
               ? WIRE_ON_DEVICE | WIRE_DEVICE_PATH
               : WIRE_ON_DEVICE;
}

void staging_fail_send(struct pml_request *send, uint64_t receive_id, struct span range)
{
    struct {
        struct wire_range range;
        char text[BTL_PACKET_MIN - sizeof(struct wire_range)];
    } packet = {{{WIRE_FAULT, 0, 0}, 0, receive_id, range.begin, span_bytes(range)}, ""};
    snprintf(packet.text, sizeof packet.text, "%.*s", (int)sizeof packet.text - 1, status_text());
    staging_fail(send);
    pml_send_control(send->peer, &packet, sizeof packet);
}

enum btl_verdict staging_on_ask(struct pml_request *send, const struct wire_range *asked)
{
    struct chunk *chunk =
        chunk_new(send->peer, &send->peer->engine->staging.outbound,
                  (struct span){asked->offset, asked->offset + asked->bytes},
                  asked->head.flags & WIRE_ON_DEVICE ? PLACE_DEVICE : PLACE_PINNED);
    if (!chunk)
        return BTL_REFUSED;
    chunk->id = asked->receive_id;
    chunk->send_id = send->send.id;
    send->send.chunks++;
    send->awaited |= AWAITS_CHUNKS;
    return BTL_TAKEN_LAST;
}

static void announce(struct chunk *chunk, const struct pml_request *send, enum tern_status status)
{
    if (status != TERN_OK)
        staging_fail_send(&chunk->request, 0, (struct span){0});
    chunk_aim(chunk, &send->data);
    chunk->stage = CHUNK_MOVING;
    send_chunk(&chunk->request, wire_label_of_chunk(chunk->id));
}

/* False while it has to wait for a buffer. */
static bool pack(struct chunk *chunk, struct pml_request *send)
{
    size_t bytes = span_bytes(chunk->range);
    bool in_place = !dt_is_on_device(&send->data) ||
                    (chunk->place == PLACE_DEVICE && send->send.region) ||
                    bytes > accelerator_settings.staging_bytes;
    struct dt_device device;
    enum tern_status status = in_place ? TERN_UNAVAILABLE : dt_device_open(&device, &send->data);
    if (status == TERN_OK)
        status = staging_take_buffer(chunk->peer->engine, chunk->context = device.context,
                                     chunk->place, STREAM_OUT, true, &chunk->buffer);
    if (status == TERN_RETRY)
        return false;
    if (status == TERN_OK)
        status = dt_device_start(&device, DT_PACK, chunk->range.begin, chunk->buffer, bytes,
                                 &chunk->event);
    if (status == TERN_OK)
        chunk->stage = CHUNK_ON_DEVICE;
    else
        announce(chunk, send, status == TERN_UNAVAILABLE ? TERN_OK : status);
    return true;
}

static void retire(struct chunk *chunk, struct pml_request *send)
{
    enum tern_status status = chunk->request.result.status;
    if (status == TERN_NO_MEMORY) /* it was never announced, and the receiver would wait for ever */
        failure_of_memory(chunk->peer, "a message to it");
    chunk_free(chunk);
    if (!send)
        return;
    if (status != TERN_OK)
        send->result.status = status;
    if (--send->send.chunks == 0) {
        send->awaited &= ~AWAITS_CHUNKS;
        send_settle(send);
    }
}

/* `*starved` is set by the first chunk that finds no buffer, so that the rest need not look. */
static bool advance(struct chunk *chunk, bool *starved)
{
    struct pml_request *send = send_find(chunk->peer, chunk->send_id, AWAITS_CHUNKS);
    if (chunk->stage == CHUNK_MOVING ? pml_is_done(&chunk->request) : !send) {
        retire(chunk, send);
        return true;
    }
    if (chunk->stage == CHUNK_WAITING) {
        if (*starved && dt_is_on_device(&send->data))
            return false;
        bool began = pack(chunk, send);
        *starved |= !began;
        return began;
    }
    enum tern_status status =
        chunk->stage == CHUNK_ON_DEVICE ? accelerator_test(&chunk->event) : TERN_PENDING;
    if (status != TERN_PENDING)
        announce(chunk, send, status);
    return status != TERN_PENDING;
}

bool outbound_progress(struct pml *engine)
{
    struct link *chunks = &engine->staging.outbound;
    bool moved = false, starved = false;
    for (struct link *link = chunks->next, *next; link != chunks; link = next) {
        next = link->next;
        moved |= advance(CONTAINER_OF(link, struct chunk, link), &starved);
    }
    return moved;
}
