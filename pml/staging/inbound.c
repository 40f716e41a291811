/* The receiver's chunks: take a buffer, ask, receive, unpack. The buffer comes first, so a chunk
 * that holds one of the sender's never waits for one here. */
#include "bml/devices.h"
#include "pml/staging/chunk.h"

#include <stdlib.h>

/* A shorter chunk takes less time than the calls that move it. */
enum { LEAST_CHUNK = 128 << 10, CHUNKS_PER_MESSAGE = 4 };

struct inbound {
    struct link link; /* in `unasked`, while it may ask for more */
    bool listed;
    struct pml_transfer *transfer;
    struct dt_device device;
    enum accelerator_place place;
    bool in_place;
};

static size_t chunk_bytes(const struct pml_transfer *transfer)
{
    size_t wanted = size_round_up(transfer->bytes / CHUNKS_PER_MESSAGE + 1, LEAST_CHUNK);
    return size_min(wanted, accelerator_settings.staging_bytes);
}

/* Nothing more is asked for, and the receive ends once the chunks under way have. */
static void give_up(struct pml_transfer *transfer)
{
    while (transfer->unasked.count) {
        struct span range = spans_first(&transfer->unasked);
        spans_drop_first(&transfer->unasked, span_bytes(range));
        transfer_note(transfer, &transfer->arrived, range);
    }
}

/* ---- Planning ---- */

/* A buffer that only this process can reach will do for gets. */
static bool serves_in_place(const struct pml_transfer *transfer, const struct btl_endpoint *device)
{
    struct pml_peer *peer = transfer->peer;
    const struct dt_buffer *data = &transfer->request->data;
    bool gets = device->can_get && peer->engine->settings.protocol != PML_PUT &&
                (transfer->map.count || !(transfer->offers & WIRE_CAN_PUT));
    struct btl_region *region =
        map_suits(peer, data)
            ? map_register(peer, data, (struct iovec){data->base, transfer->bytes}, BTL_TARGET)
            : NULL;
    bool serves = region && (gets || region->key_bytes);
    map_deregister(peer, region);
    return serves;
}

static enum bml_path plan_path(const struct pml_transfer *transfer, bool *in_place)
{
    struct pml_peer *peer = transfer->peer;
    enum pml_protocol protocol = peer->engine->settings.protocol;
    const struct btl_endpoint *device =
        transfer->on_device && transfer->offers & WIRE_DEVICE_PATH && protocol != PML_COPY
            ? bml_device_endpoint(&peer->engine->bml, &peer->route, peer->process)
            : NULL;
    const struct bml_end ends[] = {
        {transfer->offers & WIRE_ON_DEVICE, transfer->map.count || transfer->offers & WIRE_CAN_PUT},
        {transfer->on_device, device && serves_in_place(transfer, device)}};
    *in_place = ends[1].in_place;
    return bml_plan(&peer->route, device, ends, transfer->bytes,
                    (transfer->bytes - 1) / chunk_bytes(transfer) + 1);
}

bool staging_plan(struct pml_transfer *transfer)
{
    static const char *const names[] = {"in place", "through buffers on the device",
                                        "through pinned buffers"};
    struct pml_peer *peer = transfer->peer;
    struct pml_request *request = transfer->request;
    if (transfer->offers & WIRE_CHUNK)
        return transfer->on_device && transfer->offers & WIRE_DEVICE_PATH &&
               transfer->offers & WIRE_ON_DEVICE;

    struct dt_device device = {0};
    if (transfer->on_device && dt_device_prepare(&device, &request->data) != TERN_OK) {
        staging_fail(request);
        give_up(transfer);
        return false;
    }
    bool in_place;
    enum bml_path path = plan_path(transfer, &in_place);
    /* A get that fails goes on through pinned buffers. Without memory, it is copied in place. */
    if ((transfer->inbound = malloc(sizeof *transfer->inbound)))
        *transfer->inbound = (struct inbound){
            .transfer = transfer,
            .device = device,
            .place = path == BML_BY_DEVICE ? PLACE_DEVICE : PLACE_PINNED,
            .in_place = !transfer->on_device || (path == BML_BY_DEVICE && in_place)};
    const struct btl_host *host = &peer->engine->host;
    if (UNLIKELY(host->verbose) && !(peer->paths_noted & 1 << path))
        host->note(host, "receives %zu bytes from rank %u with an end on a GPU %s", transfer->bytes,
                   (unsigned)peer->process, names[path]);
    peer->paths_noted |= 1 << path;
    return path == BML_IN_PLACE;
}

/* ---- Asking ---- */

static void set_listed(struct inbound *inbound, bool listed)
{
    struct pml *engine = inbound->transfer->peer->engine;
    if (listed && !inbound->listed) {
        list_append(&engine->staging.unasked, &inbound->link);
        engine->device_work++;
    } else if (!listed && inbound->listed) {
        list_remove(&inbound->link);
        engine->device_work--;
    }
    inbound->listed = listed;
}

void staging_receive(struct pml_transfer *transfer)
{
    if (transfer->unasked.count)
        set_listed(transfer->inbound, true);
}

void staging_forget(struct pml_transfer *transfer)
{
    set_listed(transfer->inbound, false);
    free(transfer->inbound);
}

/* False while it has to wait for a buffer. */
static bool ask(struct inbound *inbound)
{
    struct pml_transfer *transfer = inbound->transfer;
    struct pml_peer *peer = transfer->peer;
    struct pml_staging *staging = &peer->engine->staging;
    struct accelerator_context *context = inbound->device.context;
    char *buffer = NULL;
    if (!inbound->in_place && staging_take_buffer(peer->engine, context, inbound->place, STREAM_IN,
                                                  !transfer->gets_pending, &buffer) == TERN_RETRY)
        return false;

    struct span range = spans_first(&transfer->unasked);
    range.end = size_min(range.end, range.begin + chunk_bytes(transfer));
    struct chunk *chunk = chunk_new(peer, &staging->inbound, range, inbound->place);
    if (!chunk || !(chunk->id = ids_add(&staging->ids, chunk))) {
        if (chunk)
            chunk_free(chunk);
        if (buffer)
            accelerator_give_buffer(context, inbound->place, buffer);
        return false;
    }
    chunk->transfer = transfer;
    chunk->context = context;
    chunk->buffer = buffer;
    chunk_aim(chunk, &transfer->request->data);
    spans_drop_first(&transfer->unasked, span_bytes(range));
    transfer->gets_pending++;

    uint8_t flags = WIRE_CHUNK | (inbound->place == PLACE_DEVICE ? WIRE_ON_DEVICE : 0);
    struct wire_ask packet = {
        .range = {{WIRE_ASK, flags, 0}, 0, chunk->id, range.begin, span_bytes(range)},
        .send_id = transfer->send_id};
    pml_send_control(peer, &packet, sizeof packet);
    return true;
}

static bool ask_for_more(struct inbound *inbound)
{
    const struct pml_transfer *transfer = inbound->transfer;
    /* One each for the two devices, and the rest for the way between them. */
    size_t depth = transfer->peer->engine->settings.pipeline_depth + 2;
    bool moved = false;
    for (; transfer->peer->usable && transfer->unasked.count && transfer->gets_pending < depth;
         moved = true)
        if (!ask(inbound))
            return moved;
    set_listed(inbound, false);
    return moved;
}

/* ---- Receiving ---- */

enum btl_verdict staging_on_chunk(struct pml_transfer *moving,
                                  const struct wire_long_envelope *packet)
{
    struct pml_peer *peer = moving->peer;
    struct chunk *chunk = ids_find(&peer->engine->staging.ids, wire_chunk_of(&packet->envelope));
    if (!chunk || chunk->peer != peer || chunk->stage != CHUNK_WAITING ||
        packet->bytes != span_bytes(chunk->range)) {
        transfer_free(moving);
        return pml_reject(peer, "a chunk that was not asked for");
    }
    chunk->stage = CHUNK_MOVING;
    chunk->request.stage = PML_RECEIVING;
    transfer_start(moving, &chunk->request, packet->bytes);
    return BTL_TAKEN;
}

enum btl_verdict staging_on_fault(struct pml_peer *peer, const struct wire_range *packet,
                                  size_t bytes)
{
    struct pml *engine = peer->engine;
    struct pml_request news = {.peer = peer};
    struct pml_transfer *transfer = ids_find(&engine->transfers, packet->receive_id);
    status_describe("the sender, %s, could not read its buffer: %.*s",
                    bml_name_of(&engine->bml, peer->process).text,
                    (int)size_min(bytes, BTL_PACKET_MIN) - (int)sizeof *packet,
                    (const char *)(packet + 1));
    staging_fail(transfer && transfer->peer == peer && transfer->request ? transfer->request
                                                                         : &news);
    return packet->receive_id ? transfer_on_data(peer, packet, NULL) : BTL_TAKEN;
}

static void retire(struct chunk *chunk)
{
    struct pml_transfer *transfer = chunk->transfer;
    enum tern_status status = chunk->request.result.status;
    if (status == TERN_DEVICE) {
        transfer->request->result.status = status;
        give_up(transfer);
    }
    if (status == TERN_OK || status == TERN_DEVICE)
        transfer_note(transfer, &transfer->arrived, chunk->range);
    ids_release(&chunk->peer->engine->staging.ids, chunk->id);
    chunk_free(chunk);
    transfer->gets_pending--;
    transfer_settle(transfer);
}

static bool advance(struct chunk *chunk)
{
    enum tern_status status = TERN_OK;
    switch (chunk->stage) {
    case CHUNK_WAITING:
        if (chunk->peer->usable)
            return false;
        chunk->request.result.status = chunk->peer->status;
        break;
    case CHUNK_MOVING:
        if (!pml_is_done(&chunk->request))
            return false;
        if (!chunk->buffer || chunk->request.result.status != TERN_OK)
            break;
        chunk->stage = CHUNK_ON_DEVICE;
        status = dt_device_start(&chunk->transfer->inbound->device, DT_UNPACK, chunk->range.begin,
                                 chunk->buffer, span_bytes(chunk->range), &chunk->event);
        if (status == TERN_OK)
            return true;
        break;
    case CHUNK_ON_DEVICE:
        if ((status = accelerator_test(&chunk->event)) == TERN_PENDING)
            return false;
        break;
    }
    if (status != TERN_OK)
        staging_fail(&chunk->request);
    retire(chunk);
    return true;
}

bool inbound_progress(struct pml *engine)
{
    struct link *chunks = &engine->staging.inbound, *unasked = &engine->staging.unasked;
    bool moved = false;
    for (struct link *link = chunks->next, *next; link != chunks; link = next) {
        next = link->next;
        moved |= advance(CONTAINER_OF(link, struct chunk, link));
    }
    for (struct link *link = unasked->next, *next; link != unasked; link = next) {
        next = link->next;
        moved |= ask_for_more(CONTAINER_OF(link, struct inbound, link));
    }
    return moved;
}
