/* A channel's life, and filling its queues. push.c empties them. */
#include "ompi/osc/channel.h"

#include "bml/failure.h"
#include "bml/memory.h"
#include "ompi/osc/layouts.h"
#include "ompi/osc/message.h"
#include "ompi/osc/wait.h"

#include <stdlib.h>

enum { BATCH_BYTES = 8 << 10, MOST_OPEN_BATCHES = 256 };

void osc_hold(struct osc_held *held, const struct dt_buffer *buffer)
{
    const struct dt_layout *layout = dt_addresses(buffer).layout;
    held->buffer = *buffer;
    held->layout.node = NULL;
    if (!layout)
        return;
    held->layout = *layout;
    dt_layout_retain(layout);
    held->on_device = dt_on_device(&held->layout);
    held->buffer.layout = dt_is_on_device(buffer) ? &held->on_device.mark : &held->layout;
}

void osc_finish_request(struct request *request, int error)
{
    if (!request)
        return;
    request->error = error;
    pml_complete(osc.engine, &request->pml);
}

/* ---- Beginning and ending ---- */

struct osc_channel *osc_channel_of(struct bml_peer *peer)
{
    struct osc_channel *channel = osc_find_channel(peer);
    if (LIKELY(channel) || !(channel = bml_allocate(peer->bml, sizeof *channel)))
        return channel;
    struct btl_endpoint *endpoint = peer->endpoint;
    *channel = (struct osc_channel){
        .peer = peer,
        .is_local = endpoint->btl->ops->summon != NULL,
        .has_single_copy = endpoint->btl->capabilities & BTL_RING && endpoint->outgoing.count,
        .batch_room =
            (size_min(endpoint->btl->max_packet, BATCH_BYTES) - sizeof(struct osc_packet)) &
            ~(size_t)7};
    list_append(&osc.channels, &channel->in_all);
    list_init(&channel->in_active);
    list_init(&channel->requests);
    list_init(&channel->replies);
    list_init(&channel->fetches);
    list_init(&channel->transfers);
    list_init(&channel->keys);
    if (channel->has_single_copy) /* only then may the shared words be used */
        endpoint->reserve(endpoint, sizeof(struct osc_packet), BTL_ORDERED);
    return *(struct osc_channel **)peer->client_state[CLIENT_OWNER] = channel;
}

static bool is_resolved(const struct osc_wait *wait)
{
    return bml_peer_at(&osc.engine->bml, wait->target->process)->state != BML_RESOLVING;
}

int osc_connect_slowly(struct osc_target *target)
{
    static const struct osc_condition route = {is_resolved, OSC_AWAITS_ENGINE,
                                               "the launcher to tell the address of"};
    struct bml_peer *peer = bml_connect(&osc.engine->bml, target->process);
    while (peer && peer->state == BML_RESOLVING)
        osc_wait(&route, target, 0);
    if (peer && !bml_is_connected(peer))
        return osc_report_loss(target->process);
    return peer && (target->channel = osc_channel_of(peer)) ? MPI_SUCCESS : error_no_memory();
}

void osc_end_item(struct osc_channel *channel, struct osc_item *item, int error)
{
    list_remove(&item->link);
    channel->item_count -= item->target != NULL;
    if (!item->is_batch) {
        const struct osc_stream *stream = (struct osc_stream *)item;
        osc_let_go(&stream->data);
        osc_finish_request(stream->request, error);
    } else if (!osc.spare_batch) {
        osc.spare_batch = item;
        return;
    }
    free(item);
}

static void end_all(struct osc_channel *channel, int error)
{
    osc_close_batch(channel);
    channel->offer = NULL;
    list_move_all(&channel->requests, &channel->replies);
    LIST_EACH (struct osc_item, item, &channel->requests, link)
        osc_end_item(channel, item, error);
    LIST_EACH (struct osc_fetch, fetch, &channel->fetches, link)
        osc_end_fetch(channel, fetch, error);
    list_leave(&channel->in_active);
    osc_forget_layouts(channel);
}

void osc_fail_channel(struct osc_channel *channel)
{
    channel->has_failed = true;
    /* A request's message is that of its window's fault. */
    int error = osc_report_loss(channel->peer->process);
    LIST_EACH (struct osc_item, item, &channel->requests, link)
        if (!item->is_batch && ((struct osc_stream *)item)->request)
            osc_note_fault(item->target->window, error);
    LIST_EACH (struct osc_fetch, fetch, &channel->fetches, link)
        osc_note_fault(fetch->window, error);
    end_all(channel, error);
}

void osc_free_channel(struct osc_channel *channel)
{
    end_all(channel, MPI_ERR_OTHER);
    if (channel->is_backlogged)
        bml_withdraw(&channel->work);
    list_remove(&channel->in_all);
    free(channel);
}

/* ---- Items ---- */

static struct osc_batch *new_batch(void)
{
    struct osc_batch *batch = osc.spare_batch;
    osc.spare_batch = NULL;
    if (batch || (batch = bml_allocate(&osc.engine->bml, sizeof *batch + BATCH_BYTES)))
        *batch = (struct osc_batch){.item = {.head.kind = WIRE_OWNERS, .is_batch = true}};
    return batch;
}

static bool has_room(const struct osc_channel *channel, const struct osc_batch *batch,
                     const struct osc_record *record)
{
    return batch->bytes + osc_record_bytes(record) <= channel->batch_room;
}

/* The padding is cleared, so that no stale byte leaves the process. */
static struct osc_record *copy_record(struct osc_batch *batch, const struct osc_record *record)
{
    char *copy = batch->records + batch->bytes;
    memset(copy + osc_record_bytes(record) - sizeof(uint64_t), 0, sizeof(uint64_t));
    return memcpy(copy, record, sizeof *record);
}

struct osc_stream *osc_new_stream(const struct osc_record *record, const struct dt_buffer *data,
                                  size_t copy_bytes)
{
    struct osc_stream *stream = bml_allocate(&osc.engine->bml, sizeof *stream + copy_bytes);
    if (!stream)
        return NULL;
    *stream = (struct osc_stream){.item = {.head.kind = WIRE_OWNERS, .amount = data->bytes},
                                  .record = *record,
                                  .extent.bytes = data->bytes,
                                  .unit = 1};
    stream->record.flags |= OSC_EXTENDED;
    osc_hold(&stream->data, data);
    return stream;
}

/* ---- Requests ---- */

static void add_request(struct osc_channel *channel, struct osc_item *item,
                        struct osc_target *target)
{
    osc_close_batch(channel);
    item->target = target;
    item->number = ++channel->issued;
    item->head.number = (uint32_t)item->number;
    list_append(&channel->requests, &item->link);
    channel->item_count++;
    if (channel->is_local) {
        item->head.flags |= OSC_WANTS_ACK;
        channel->asked = item->number;
    }
    osc_activate(channel);
}

/* Open batches wait for the next poll, which may be far off. This bounds their memory. */
static COLD void send_open_batches(void)
{
    LIST_EACH (struct osc_channel, channel, &osc.active_channels, in_active)
        if (channel->open) {
            osc_close_batch(channel);
            osc_push(channel);
        }
}

static bool open_batch(struct osc_channel *channel, struct osc_target *target, bool may_offer)
{
    if (channel->open) {
        osc_close_batch(channel);
        osc_push(channel);
    } else if (UNLIKELY(osc.open_batches >= MOST_OPEN_BATCHES)) {
        send_open_batches();
    }
    struct osc_batch *batch = new_batch();
    if (!batch)
        return false;
    batch->item.may_offer = may_offer;
    add_request(channel, &batch->item, target);
    channel->open = batch;
    osc.open_batches++;
    return true;
}

struct osc_record *osc_reserve_request(struct osc_target *target, const struct osc_record *record,
                                       bool may_offer)
{
    struct osc_channel *channel = target->channel;
    const struct osc_batch *open = channel->open;
    /* An offer is for one target, as the origin may have to carry it out itself. */
    bool joins = open && has_room(channel, open, record) &&
                 (!open->item.may_offer || (may_offer && open->item.target == target));
    return joins || open_batch(channel, target, may_offer) ? copy_record(channel->open, record)
                                                           : NULL;
}

void osc_commit_request(struct osc_channel *channel, const struct osc_record *record)
{
    channel->open->bytes += osc_record_bytes(record);
    channel->open->item.amount += record->length;
}

int osc_send_request(struct osc_target *target, struct osc_record record, const void *payload)
{
    record.context = target->context;
    const struct osc_record *copy = osc_reserve_request(target, &record, false);
    if (!copy)
        return error_no_memory();
    if (payload)
        memcpy(osc_payload_of(copy), payload, record.payload);
    osc_commit_request(target->channel, &record);
    if (record.kind == OSC_UNLOCK)
        osc_ask_for_ack(target->channel);
    osc_close_batch(target->channel);
    osc_push(target->channel);
    return MPI_SUCCESS;
}

void osc_queue_request(struct osc_target *target, struct osc_stream *stream)
{
    add_request(target->channel, &stream->item, target);
}

/* With nothing left in the queue, a packet without records asks. */
void osc_ask_for_ack(struct osc_channel *channel)
{
    osc_close_batch(channel);
    if (channel->asked < channel->issued && list_is_empty(&channel->requests)) {
        struct osc_packet packet = {WIRE_OWNERS, OSC_WANTS_ACK,
                                    .number = (uint32_t)channel->issued};
        bml_send_control(channel->peer, &packet, sizeof packet);
    } else if (channel->asked < channel->issued) {
        CONTAINER_OF(channel->requests.previous, struct osc_item, link)->head.flags |=
            OSC_WANTS_ACK;
    }
    channel->asked = channel->issued;
    osc_push(channel);
}

/* ---- Replies ---- */

static COLD void *fail_to_reply(const struct osc_channel *channel)
{
    bml_fail_for_memory(channel->peer, "an answer to it");
    return NULL;
}

/* The last reply if it is a batch that has room for the record; or else a new one. */
static struct osc_batch *batch_for_reply(struct osc_channel *channel,
                                         const struct osc_record *record)
{
    struct osc_batch *last = CONTAINER_OF(channel->replies.previous, struct osc_batch, item.link);
    if (!list_is_empty(&channel->replies) && last->item.is_batch && has_room(channel, last, record))
        return last;
    if (!(last = new_batch()))
        return fail_to_reply(channel);
    list_append(&channel->replies, &last->item.link);
    return last;
}

struct osc_record *osc_add_reply(struct osc_channel *channel, const struct osc_record *record)
{
    struct osc_batch *batch = batch_for_reply(channel, record);
    if (!batch)
        return NULL;
    struct osc_record *copy = copy_record(batch, record);
    batch->bytes += osc_record_bytes(record);
    return copy;
}

void osc_queue_reply(struct osc_channel *channel, struct osc_stream *stream)
{
    if (stream)
        list_append(&channel->replies, &stream->item.link);
    else
        fail_to_reply(channel);
}

void osc_acknowledge(struct osc_channel *channel, uint32_t number)
{
    struct osc_packet packet = {WIRE_OWNERS, OSC_ACKS, .number = number};
    if (list_is_empty(&channel->replies))
        bml_send_control(channel->peer, &packet, sizeof packet);
    else
        CONTAINER_OF(channel->replies.previous, struct osc_item, link)->head = packet;
}

void osc_void_answers(const struct osc_window *window)
{
    LIST_EACH (struct osc_channel, channel, &osc.channels, in_all)
        LIST_EACH (struct osc_item, item, &channel->replies, link)
            if (!item->is_batch && ((struct osc_stream *)item)->window == window)
                ((struct osc_stream *)item)->is_void = true;
}
