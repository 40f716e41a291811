/* What the two ends of a chunk have in common. */
#include "pml/rndv/staging.h"

#include "opal/sys/clock.h"

#include <stdlib.h>

/* No buffer can come back while this process is outside MPI, so a long pause counts for little. */
enum { PATIENCE = 50 * MILLISECOND, LONGEST_PAUSE = PATIENCE / 5 };

struct chunk *chunk_new(struct bml_peer *peer, struct link *list, struct span range,
                        enum accelerator_place place)
{
    struct chunk *chunk = malloc(sizeof *chunk);
    if (!chunk)
        return NULL;
    *chunk = (struct chunk){
        .range = range, .place = place, .request = {.mode = PML_CHUNK, .peer = peer}};
    rndv_add_polled(peer->bml, list, &chunk->link);
    return chunk;
}

void chunk_free(struct chunk *chunk)
{
    struct bml *bml = chunk->request.peer->bml;
    accelerator_await(chunk->event);
    chunk_leave_peer(chunk);
    bml_release_standing(bml, chunk->standing);
    if (chunk->offer_id)
        ids_release(&rndv_of(bml)->offers, chunk->offer_id);
    if (chunk->buffer)
        accelerator_give_buffer(chunk->context, chunk->place, chunk->buffer);
    list_remove(&chunk->link);
    free(chunk);
}

void chunk_set_data(struct chunk *chunk, const struct dt_buffer *whole, enum btl_use use)
{
    size_t bytes = span_bytes(chunk->range);
    chunk->request.data =
        !chunk->buffer ? dt_view_part(dt_view(&chunk->view, *whole), chunk->range.begin, bytes)
        : chunk->place == PLACE_DEVICE ? dt_device_contiguous(chunk->buffer, bytes)
                                       : dt_contiguous(chunk->buffer, bytes);
    if (chunk->buffer && chunk->place == PLACE_PINNED)
        chunk->standing = bml_claim_standing(
            chunk->request.peer, (struct iovec){chunk->buffer, accelerator_settings.staging_bytes},
            accelerator_pool_of(chunk->buffer).id, use);
}

char *chunk_reach_peer(struct chunk *chunk, enum bml_direction direction,
                       const struct wire_pinnable *memory)
{
    struct bml_peer *peer = chunk->request.peer;
    char *address = NULL;
    struct pinned_block *block =
        bml_is_connected(peer)
            ? pinned_acquire(peer, chunk->context, memory, span_bytes(chunk->range), &address)
            : NULL;
    if (block && !bml_enter_gate(peer, direction)) {
        pinned_release(block);
        return NULL;
    }
    chunk->block = block;
    chunk->gate = direction;
    return address;
}

void chunk_leave_peer(struct chunk *chunk)
{
    struct bml_peer *peer = chunk->request.peer;
    if (!chunk->block)
        return;
    bml_leave_gate(peer, chunk->gate);
    pinned_release(chunk->block);
    chunk->block = NULL;
    if (peer->state == BML_FAILED)
        pinned_forget(rndv_of(peer->bml), peer);
}

void staging_notify(struct bml_peer *peer, enum wire_kind kind, uint64_t id)
{
    bml_send_control(peer, &(struct wire_chunk){.head.kind = kind, .id = id},
                     sizeof(struct wire_chunk));
}

enum tern_status staging_take_buffer(struct rndv *rndv, struct accelerator_context *context,
                                     enum accelerator_place place,
                                     enum accelerator_stream direction, bool is_alone,
                                     char **buffer)
{
    struct pool_wait *wait = &rndv->pool_waits[direction == STREAM_IN][place == PLACE_DEVICE];
    uint64_t now = clock_coarse_nanoseconds();
    enum tern_status status = accelerator_take_buffer(context, place, direction, buffer);
    uint64_t waited = wait->nanoseconds + size_min(now - wait->last_asked, LONGEST_PAUSE);
    *wait = (struct pool_wait){status == TERN_RETRY ? waited : 0, now};
    return is_alone && wait->nanoseconds > PATIENCE ? TERN_UNAVAILABLE : status;
}

bool staging_progress(struct rndv *rndv)
{
    bool moved = staging_progress_sends(rndv);
    return staging_progress_receives(rndv) || moved;
}

void staging_close(struct rndv *rndv)
{
    list_move_all(&rndv->inbound, &rndv->outbound);
    LIST_EACH (struct chunk, chunk, &rndv->inbound, link)
        chunk_free(chunk);
    ids_destroy(&rndv->chunks);
    ids_destroy(&rndv->offers);
    pinned_close(rndv);
}
