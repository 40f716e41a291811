#include "opal/sys/clock.h"
#include "pml/staging/chunk.h"

#include <stdio.h>
#include <stdlib.h>

/* No buffer can come back while this process is outside MPI, so a pause counts for little. */
enum { PATIENCE = 50 * MILLISECOND, LONGEST_PAUSE = PATIENCE / 5 };

struct chunk *chunk_new(struct pml_peer *peer, struct link *list, struct span range,
                        enum accelerator_place place)
{
    struct chunk *chunk = malloc(sizeof *chunk);
    if (!chunk)
        return NULL;
    *chunk = (struct chunk){.peer = peer, .range = range, .place = place};
    pml_begin(&chunk->request);
    chunk->request.mode = PML_CHUNK;
    chunk->request.peer = peer;
    list_append(list, &chunk->link);
    peer->engine->device_work++;
    return chunk;
}

void chunk_free(struct chunk *chunk)
{
    struct pml *engine = chunk->peer->engine;
    accelerator_await(chunk->event);
    if (chunk->buffer)
        accelerator_give_buffer(chunk->context, chunk->place, chunk->buffer);
    list_remove(&chunk->link);
    engine->device_work--;
    free(chunk);
}

enum tern_status staging_take_buffer(struct pml *engine, struct accelerator_context *context,
                                     enum accelerator_place place,
                                     enum accelerator_stream direction, bool is_alone,
                                     char **buffer)
{
    struct pml_dearth *dearth =
        &engine->staging.dearths[direction == STREAM_IN][place == PLACE_DEVICE];
    uint64_t now = clock_coarse_nanoseconds();
    enum tern_status status = accelerator_take_buffer(context, place, direction, buffer);
    uint64_t waited = dearth->nanoseconds + size_min(now - dearth->last_asked, LONGEST_PAUSE);
    *dearth = (struct pml_dearth){status == TERN_RETRY ? waited : 0, now};
    return is_alone && dearth->nanoseconds > PATIENCE ? TERN_UNAVAILABLE : status;
}

void chunk_aim(struct chunk *chunk, const struct dt_buffer *whole)
{
    size_t bytes = span_bytes(chunk->range);
    chunk->request.data =
        !chunk->buffer ? dt_view_part(dt_view(&chunk->view, *whole), chunk->range.begin, bytes)
        : chunk->place == PLACE_DEVICE ? dt_device_contiguous(chunk->buffer, bytes)
                                       : dt_contiguous(chunk->buffer, bytes);
}

void staging_fail(struct pml_request *request)
{
    struct pml_staging *staging = &request->peer->engine->staging;
    request->result.status = TERN_DEVICE;
    snprintf(staging->fault, sizeof staging->fault, "%s", status_text());
}

bool staging_progress(struct pml *engine)
{
    bool moved = outbound_progress(engine);
    return inbound_progress(engine) || moved;
}

void staging_open(struct pml *engine)
{
    list_init(&engine->staging.outbound);
    list_init(&engine->staging.inbound);
    list_init(&engine->staging.unasked);
}

void staging_close(struct pml *engine)
{
    struct link *const lists[] = {&engine->staging.outbound, &engine->staging.inbound};
    for (size_t i = 0; i < LENGTH_OF(lists); i++)
        for (struct link *link = lists[i]->next, *next; link != lists[i]; link = next) {
            next = link->next;
            chunk_free(CONTAINER_OF(link, struct chunk, link));
        }
    ids_destroy(&engine->staging.ids);
}
