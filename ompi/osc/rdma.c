/* If a get or put fails, as when a rail is lost, all transfers to that target stop. Those that are
 * not complete are then repeated as active messages. */
#include "ompi/osc/rdma.h"

#include "bml/devices.h"
#include "datatype/device.h"
#include "ompi/osc/keys.h"
#include "ompi/osc/message.h"
#include "ompi/osc/single_copy.h"

#include <stdlib.h>

enum { PIECES = 8 }; /* in flight, of one transfer */

struct transfer {
    struct bml_work work;
    struct link link;
    uint64_t number;
    struct osc_target *target;
    enum bml_direction direction;
    struct osc_held here, there; /* the second as in struct osc_access */
    struct btl_region *region;
    const struct osc_key *key;
    struct request *request;
    struct btl_endpoint *rail; /* that of the last piece */
    size_t started, in_flight;
    bool is_queued, has_failed;
    struct piece {
        struct bml_rdma rdma;
        struct transfer *transfer; /* null while it is free */
    } pieces[PIECES];
};

/* ---- The end of a transfer ---- */

static void free_transfer(struct transfer *transfer)
{
    list_remove(&transfer->link);
    transfer->target->channel->transfer_count--;
    osc_let_go(&transfer->here);
    osc_let_go(&transfer->there);
    free(transfer);
}

static void repeat_as_messages(struct transfer *transfer)
{
    struct osc_target *target = transfer->target;
    bool is_get = transfer->direction == BML_GET;
    struct osc_access access = {.kind = is_get ? OSC_GET : OSC_PUT,
                                .target = target,
                                .there = transfer->there.buffer,
                                .request = transfer->request};
    *(is_get ? &access.result : &access.origin) = transfer->here.buffer;
    int error = bml_is_connected(target->channel->peer) ? osc_send_access(&access)
                                                        : osc_report_loss(target->process);
    if (error)
        osc_note_fault(target->window, error);
    osc_finish_request(access.request, error);
    free_transfer(transfer);
}

static void return_key(struct osc_target *target, const struct osc_key *key, bool has_failed)
{
    if (LIKELY(!osc_return_key(target, key, has_failed)))
        return;
    LIST_EACH (struct transfer, transfer, &target->channel->transfers, link)
        if (transfer->target == target)
            repeat_as_messages(transfer);
}

/* For a transfer that has nothing in flight, and will start no more. */
static void stop(struct transfer *transfer)
{
    struct osc_target *target = transfer->target;
    bml_deregister(target->channel->peer, transfer->region);
    transfer->region = NULL;
    const struct osc_key *key = transfer->key;
    bool has_failed = transfer->has_failed;
    if (!has_failed) {
        osc_finish_request(transfer->request, MPI_SUCCESS);
        free_transfer(transfer);
    }
    return_key(target, key, has_failed);
}

bool osc_transfers_have_ended(const struct osc_channel *channel, uint64_t number)
{
    return list_is_empty(&channel->transfers) ||
           CONTAINER_OF(channel->transfers.next, struct transfer, link)->number > number;
}

/* ---- Moving ---- */

static bool has_more(const struct transfer *transfer)
{
    return !transfer->has_failed && transfer->started < transfer->here.buffer.bytes;
}

static void enqueue(struct transfer *transfer)
{
    transfer->is_queued = true;
    bml_enqueue(transfer->target->channel->peer, &transfer->work);
}

static void on_piece_done(struct bml_rdma *rdma, enum tern_status status)
{
    struct piece *piece = (struct piece *)rdma;
    struct transfer *transfer = piece->transfer;
    piece->transfer = NULL;
    transfer->in_flight--;
    transfer->has_failed |= status != TERN_OK;
    if (transfer->is_queued)
        return;
    if (has_more(transfer))
        enqueue(transfer);
    else if (!transfer->in_flight)
        stop(transfer);
}

/* Pieces take the rails in turn. */
static enum tern_status start_piece(struct transfer *transfer, struct piece *piece)
{
    struct bml_peer *peer = transfer->target->channel->peer;
    const struct dt_buffer *here = &transfer->here.buffer;
    if (!bml_is_connected(peer) || osc_keys_have_failed(transfer->target))
        return TERN_UNREACHABLE;
    struct btl_endpoint *first = bml_rdma_endpoint(peer, here);
    struct dt_buffer there = transfer->there.buffer;
    there.base = address_add(there.base, (ptrdiff_t)transfer->key->base);
    struct span range = {transfer->started, there.bytes};
    if (first == peer->endpoint) /* a GPU's copy is best left whole */
        range.end = size_min(range.end, range.begin + osc.engine->settings.rdma_chunk);
    struct bml_access access;
    osc_plan_access(&access, peer, here, &there, range);
    access.btl.key = transfer->key->key;
    access.btl.key_bytes = transfer->key->bytes;
    transfer->rail =
        transfer->rail && transfer->rail->next_rail ? transfer->rail->next_rail : first;
    piece->rdma =
        (struct bml_rdma){.peer = peer, .direction = transfer->direction, .done = on_piece_done};
    enum tern_status status =
        bml_start_rdma(&piece->rdma, transfer->rail, &access, transfer->region);
    if (status == TERN_PENDING) {
        piece->transfer = transfer;
        transfer->in_flight++;
    }
    if (status == TERN_PENDING || status == TERN_OK)
        transfer->started += access.local.bytes;
    return status;
}

static enum bml_outcome run_transfer(struct bml_work *work)
{
    struct transfer *transfer = CONTAINER_OF(work, struct transfer, work);
    for (size_t i = 0; i < PIECES && has_more(transfer); i++) {
        enum tern_status status = transfer->pieces[i].transfer
                                      ? TERN_PENDING
                                      : start_piece(transfer, &transfer->pieces[i]);
        if (status == TERN_RETRY)
            return BML_DEFERRED;
        transfer->has_failed = status != TERN_OK && status != TERN_PENDING;
    }
    if (has_more(transfer) && !transfer->in_flight)
        return BML_YIELDED;
    transfer->is_queued = false;
    if (!transfer->in_flight)
        stop(transfer);
    return BML_FINISHED;
}

/* ---- Starting ---- */

/* Between GPUs, even a short one saves a copy at each end. */
static bool suits_rdma(const struct osc_access *access, const struct dt_buffer *here)
{
    const struct pml_settings *settings = &osc.engine->settings;
    const struct osc_channel *channel = access->target->channel;
    const struct btl_endpoint *endpoint = channel->peer->endpoint;
    size_t least_block = size_min(settings->rdma_min_block, here->bytes);
    if (access->kind == OSC_UPDATE || settings->protocol == PML_EAGER ||
        settings->protocol == PML_COPY)
        return false;
    if (UNLIKELY(dt_is_device_contiguous(here)))
        endpoint = bml_device_endpoint(channel->peer);
    else if (channel->has_single_copy ||
             (settings->protocol == PML_AUTO && here->bytes <= endpoint->btl->eager_limit) ||
             dt_mean_block(here) < least_block)
        return false;
    return endpoint && (access->kind == OSC_GET ? endpoint->can_get : endpoint->can_put) &&
           dt_mean_block(&access->there) >= least_block;
}

static struct btl_region *register_origin(const struct bml_peer *peer, const struct dt_buffer *here,
                                          enum bml_direction direction)
{
    struct dt_buffer addresses = dt_addresses(here);
    if (!bml_is_connected(peer) ||
        (dt_is_on_device(here) && dt_device_prepare(&(struct dt_device){0}, here) != TERN_OK))
        return NULL;
    return bml_register(peer, here, dt_hull(&addresses),
                        direction == BML_GET ? BTL_TARGET : BTL_SOURCE);
}

bool osc_try_rdma(struct osc_access *access)
{
    enum bml_direction direction = access->kind == OSC_GET ? BML_GET : BML_PUT;
    const struct dt_buffer *here = direction == BML_GET ? &access->result : &access->origin;
    struct osc_target *target = access->target;
    struct osc_channel *channel = target->channel;
    if (!suits_rdma(access, here))
        return false;
    const struct osc_key *key =
        osc_obtain_key(target, direction, dt_is_on_device(here), &access->there);
    struct btl_region *region = key ? register_origin(channel->peer, here, direction) : NULL;
    struct transfer *transfer = region ? malloc(sizeof *transfer) : NULL;
    if (!transfer) {
        bml_deregister(channel->peer, region);
        if (key)
            return_key(target, key, false);
        return false;
    }
    *transfer = (struct transfer){.work.run = run_transfer,
                                  .number = ++channel->last_transfer,
                                  .target = target,
                                  .direction = direction,
                                  .region = region,
                                  .key = key,
                                  .request = access->request,
                                  .is_queued = true};
    access->request = NULL;
    osc_hold(&transfer->here, here);
    osc_hold(&transfer->there, &access->there);
    list_append(&channel->transfers, &transfer->link);
    channel->transfer_count++;
    osc_activate(channel);
    bml_submit(channel->peer, &transfer->work);
    bml_leave_work(&osc.engine->bml, false);
    return true;
}
