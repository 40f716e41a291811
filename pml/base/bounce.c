#include "pml/base/bounce.h"

#include "datatype/device.h"
#include "opal/accelerator/pinned.h"
#include "opal/util/pool.h"

/* A GPU has no descriptor to say that it is ready. */
enum { SLEEP_WHILE_COPYING = 100 * MICROSECOND };
enum { COPIES_PER_SLAB = 64 };

enum bounce_stage {
    BOUNCE_WAITING, /* for a slot */
    BOUNCE_COPYING,
    BOUNCE_READY,  /* a send's data is in its slot; without one, it is still on the GPU */
    BOUNCE_BY_CPU, /* a send's data is in managed memory that the processor reads best */
};

/* The copy of a send, or of one packet of a receive. */
struct bounce {
    struct link link; /* in the list of its stage, or linked to itself */
    enum bounce_stage stage;
    struct pml_request *request;
    bool is_last; /* its end completes the receive */
    struct dt_device device;
    char *slot;
    size_t bytes;
    struct accelerator_event *event;
};

struct bounces {
    struct pool pool;
    struct link waiting, copying; /* oldest first */
};

static struct bounces *bounces_of(const struct bml *bml)
{
    return bml->client_state[CLIENT_BOUNCE];
}

static struct bounce *first_of(const struct link *list)
{
    return list_is_empty(list) ? NULL : CONTAINER_OF(list->next, struct bounce, link);
}

static struct bounce *bounce_new(struct pml_request *request, const struct dt_device *device,
                                 size_t bytes)
{
    struct bounce *bounce = pool_take(&bounces_of(request->peer->bml)->pool);
    if (bounce) {
        *bounce = (struct bounce){.request = request, .device = *device, .bytes = bytes};
        list_init(&bounce->link);
    }
    return bounce;
}

static void bounce_free(struct bml *bml, struct bounce *bounce)
{
    accelerator_await(bounce->event);
    if (bounce->slot)
        accelerator_give_slot(bounce->device.context, bounce->slot, bounce->bytes);
    list_remove(&bounce->link);
    pool_give(&bounces_of(bml)->pool, bounce);
}

static void set_stage(struct bounce *bounce, enum bounce_stage stage)
{
    struct bml *bml = bounce->request->peer->bml;
    bounce->stage = stage;
    list_leave(&bounce->link);
    if (stage == BOUNCE_WAITING)
        list_append(&bounces_of(bml)->waiting, &bounce->link);
    if (stage == BOUNCE_COPYING) {
        list_append(&bounces_of(bml)->copying, &bounce->link);
        bml->busy |= 1U << CLIENT_BOUNCE;
    }
}

/* ---- Starting and ending copies ---- */

static void end_copy(struct bounce *bounce, enum tern_status status)
{
    struct pml_request *request = bounce->request;
    if (request->stage == PML_QUEUED) {
        request->peer->bml->background.held_sends++;
        set_stage(bounce, BOUNCE_READY);
        if (status != TERN_OK)
            pml_fail_send_on_device(request, 0, (struct span){0});
        return;
    }
    if (status != TERN_OK)
        pml_fail_on_device(request);
    bool is_last = bounce->is_last;
    bounce_free(request->peer->bml, bounce);
    if (is_last)
        pml_complete_active(request);
}

static void start_copy(struct bounce *bounce, enum dt_direction direction, size_t offset)
{
    enum tern_status status = dt_device_start_short(&bounce->device, direction, offset,
                                                    bounce->slot, bounce->bytes, &bounce->event);
    if (status == TERN_OK)
        set_stage(bounce, BOUNCE_COPYING);
    else
        end_copy(bounce, status);
}

/* In order, or later sends could hold all the slots while they wait for an earlier one. */
static void start_waiting(struct bounces *bounces)
{
    for (struct bounce *next;
         (next = first_of(&bounces->waiting)) &&
         (next->slot = accelerator_take_slot(next->device.context, STREAM_OUT, next->bytes));)
        start_copy(next, DT_PACK, 0);
}

/* A context's copies end in order, so only the oldest is worth a query. */
static bool end_finished(struct bounces *bounces)
{
    bool moved = false;
    for (struct bounce *oldest; (oldest = first_of(&bounces->copying)); moved = true) {
        enum tern_status status = accelerator_test(&oldest->event);
        if (status == TERN_PENDING)
            break;
        end_copy(oldest, status);
    }
    return moved;
}

/* ---- Sends ---- */

static struct bounce *bounce_of(const struct pml_request *send)
{
    return send->send.protocol == &bounce_protocol ? send->send.bounce : NULL;
}

void bounce_start_send(struct pml_request *send)
{
    struct dt_device device;
    if (dt_device_prepare(&device, &send->data) != TERN_OK) {
        pml_fail_send_on_device(send, 0, (struct span){0});
        return;
    }
    struct bounce *bounce = bounce_new(send, &device, send->data.bytes);
    if (!bounce)
        return;
    send->send.protocol = &bounce_protocol;
    send->send.bounce = bounce;
    set_stage(bounce, dt_device_suits_cpu(&device) ? BOUNCE_BY_CPU : BOUNCE_WAITING);
    start_waiting(bounces_of(send->peer->bml));
}

bool bounce_holds_up(struct pml_request *send)
{
    struct bounce *bounce = bounce_of(send);
    struct bounces *bounces = bounces_of(send->peer->bml);
    if (!bounce)
        return false;
    if (bounce->stage == BOUNCE_COPYING &&
        bounce != CONTAINER_OF(bounces->copying.previous, struct bounce, link))
        end_finished(bounces); /* for a program that only starts sends, and does not poll */
    start_waiting(bounces);
    if (bounce->stage == BOUNCE_WAITING) /* the slots may be held for peers that do not read */
        set_stage(bounce, BOUNCE_READY);
    return bounce->stage == BOUNCE_COPYING;
}

bool bounce_pack(const struct pml_request *send, void *to)
{
    const struct bounce *bounce = bounce_of(send);
    size_t bytes = send->data.bytes;
    if (bounce && bounce->stage == BOUNCE_BY_CPU)
        return dt_pack(&bounce->device.addresses, bounce->device.skip, to, bytes);
    struct dt_buffer data =
        bounce && bounce->slot ? dt_contiguous(bounce->slot, bytes) : send->data;
    return pml_pack(send->peer, &data, 0, to, bytes);
}

void bounce_end_send(struct pml_request *send)
{
    struct bounce *bounce = bounce_of(send);
    if (!bounce)
        return;
    bounce_free(send->peer->bml, bounce);
    send->send.protocol = NULL;
}

static void abort_send(struct pml_request *send)
{
    bounce_end_send(send);
    pml_abort_send(send);
}

const struct pml_protocol_ops bounce_protocol = {.abort_send = abort_send};

/* ---- Receives ---- */

/* False if there is no slot. */
static bool start_unpacking(struct pml_request *receive, const struct dt_device *device,
                            size_t offset, const void *from, size_t bytes)
{
    struct bml *bml = receive->peer->bml;
    struct bounce *bounce = bounce_new(receive, device, bytes);
    if (!bounce)
        return false;
    if (!(bounce->slot = accelerator_take_slot(device->context, STREAM_IN, bytes)) &&
        end_finished(bounces_of(bml)))
        bounce->slot = accelerator_take_slot(device->context, STREAM_IN, bytes);
    if (!bounce->slot) {
        bounce_free(bml, bounce);
        return false;
    }
    memcpy(bounce->slot, from, bytes);
    start_copy(bounce, DT_UNPACK, offset);
    return true;
}

void bounce_unpack(struct pml_request *receive, size_t offset, const void *from, size_t bytes)
{
    struct dt_device device;
    if (!bytes)
        return;
    if (dt_device_prepare(&device, &receive->data) != TERN_OK) {
        pml_fail_on_device(receive);
        return;
    }
    if (dt_device_suits_cpu(&device)) {
        dt_unpack(&device.addresses, device.skip + offset, from, bytes);
        return;
    }
    for (size_t done = 0, size; done < bytes; done += size) {
        const char *part = (const char *)from + done;
        size = size_min(bytes - done, ACCELERATOR_SLOT_MAX);
        if (!start_unpacking(receive, &device, offset + done, part, size))
            pml_unpack(receive, offset + done, part, size);
    }
}

bool bounce_complete(struct pml_request *receive)
{
    struct link *copying = &bounces_of(receive->peer->bml)->copying;
    for (struct link *link = copying->previous; link != copying; link = link->previous) {
        struct bounce *newest = CONTAINER_OF(link, struct bounce, link);
        if (newest->request == receive) {
            newest->is_last = true;
            return false;
        }
    }
    pml_complete_active(receive);
    return true;
}

/* ---- As a client of the BML ---- */

static enum tern_status open_bounces(struct bml *bml)
{
    struct bounces *bounces = bounces_of(bml);
    pool_init(&bounces->pool, sizeof(struct bounce), COPIES_PER_SLAB);
    list_init(&bounces->waiting);
    list_init(&bounces->copying);
    return TERN_OK;
}

static void close_bounces(struct bml *bml)
{
    struct bounces *bounces = bounces_of(bml);
    LIST_EACH (struct bounce, bounce, &bounces->copying, link)
        bounce_free(bml, bounce);
    pool_destroy(&bounces->pool);
}

/* The last copies may have been ended at one send's turn, after the turn of another that they held
 * up. That counts as a move too, or the caller could sleep on a send that is ready. */
static bool progress(struct bml *bml)
{
    struct bounces *bounces = bounces_of(bml);
    bool moved = end_finished(bounces);
    if (!list_is_empty(&bounces->copying))
        return moved;
    bml->busy &= ~(1U << CLIENT_BOUNCE);
    return true;
}

static uint64_t before_sleep(struct bml *bml, uint64_t idle_since)
{
    (void)idle_since;
    return list_is_empty(&bounces_of(bml)->copying) ? UINT64_MAX : SLEEP_WHILE_COPYING;
}

const struct bml_client bounce_client = {.state_bytes = sizeof(struct bounces),
                                         .open = open_bounces,
                                         .close = close_bounces,
                                         .progress = progress,
                                         .before_sleep = before_sleep};
