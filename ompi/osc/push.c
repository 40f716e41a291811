/* Emptying a channel's queues into the transport, and waiting for the peer to acknowledge. */
#include "ompi/osc/channel.h"
#include "ompi/osc/offer.h"
#include "ompi/osc/update.h"
#include "pml/base/packet.h"

enum {
    BYTES_PER_TURN = 256 << 10,
    MOST_UNANSWERED = 1 << 20, /* of fetching updates, whose answers the target has to keep */
    POLLS_PER_CLOCK = 16,
    SUMMONS_DELAY = 30 * MICROSECOND, /* about what waking a thread costs */
};

enum step {
    STEP_SENT,    /* the item's last packet */
    STEP_MOVED,   /* some other part of it */
    STEP_BLOCKED, /* by the transport */
    STEP_WAITS,   /* for a packet from the peer */
};

static void note_movement(struct osc_channel *channel)
{
    channel->idle_polls = 0;
    channel->is_drowsy = false;
    channel->idle_since = 0;
}

/* ---- Packets ---- */

static enum step send_batch(const struct osc_channel *channel, const struct osc_batch *batch)
{
    struct btl_endpoint *endpoint = channel->peer->endpoint;
    size_t bytes = batch->bytes - batch->item.position;
    struct osc_packet *packet = endpoint->reserve(endpoint, sizeof *packet + bytes, BTL_ORDERED);
    if (!packet)
        return STEP_BLOCKED;
    *packet = batch->item.head;
    copy_bytes(packet + 1, batch->records + batch->item.position, bytes);
    endpoint->commit(endpoint, sizeof *packet + bytes);
    return STEP_SENT;
}

static size_t fragment_bytes(const struct bml_peer *peer, const struct osc_stream *stream)
{
    size_t most =
        size_max(peer->endpoint->btl->max_packet, peer->endpoint->long_packet) - OSC_FRAGMENT_AT;
    size_t room =
        size_min(size_min(most, OSC_LONGEST), pml_fragment_bytes(peer, stream->item.amount)) &
        ~(size_t)7;
    return size_min(stream->item.amount - stream->item.position, room - room % stream->unit);
}

/* Without data, a fetching update only reads, and any other stream ends at once. Returns how far
 * the stream advances. */
static size_t make_void(const struct osc_stream *stream, struct osc_record *record)
{
    record->payload = 0;
    if (record->flags & OSC_FETCHES) {
        record->op = (uint8_t)((uintptr_t)MPI_NO_OP - (uintptr_t)MPI_OP_NULL);
        return record->length;
    }
    record->flags |= OSC_VOID;
    record->length = 0;
    return stream->item.amount - stream->item.position;
}

static enum step send_fragment(struct osc_channel *channel, struct osc_stream *stream)
{
    struct osc_item *item = &stream->item;
    bool fetches = stream->record.flags & OSC_FETCHES;
    if (fetches && channel->unanswered_bytes >= MOST_UNANSWERED)
        return STEP_WAITS;
    struct btl_endpoint *endpoint = channel->peer->endpoint;
    size_t length = fragment_bytes(channel->peer, stream);
    struct osc_packet *packet = endpoint->reserve(
        endpoint, OSC_FRAGMENT_AT + (stream->is_void ? 0 : size_round_up(length, 8)), BTL_ORDERED);
    if (!packet)
        return STEP_BLOCKED;
    char *payload = (char *)packet + OSC_FRAGMENT_AT;
    if (!stream->is_void && length % 8)
        memset(payload + length, 0, 8 - length % 8);
    if (!stream->is_void &&
        !pml_pack(channel->peer, &stream->data.buffer, item->position, payload, length)) {
        stream->is_void = true;
        if (item->target)
            osc_note_fault(item->target->window, MPI_ERR_OTHER);
    }
    struct osc_record record = stream->record;
    record.length = record.payload = (uint32_t)length;
    if (stream->is_void)
        length = make_void(stream, &record);
    stream->extent.position = item->position;
    item->position += length;
    bool is_last = item->position == item->amount;
    *packet = item->head;
    if (!is_last)
        packet->flags &= OSC_OFFERED;
    memcpy(mempcpy(packet + 1, &record, sizeof record), &stream->extent, sizeof stream->extent);
    endpoint->commit(endpoint, sizeof *packet + osc_record_bytes(&record));
    stream->record.flags |= OSC_CONTINUES;
    channel->unanswered_bytes += fetches ? length : 0;
    return is_last ? STEP_SENT : STEP_MOVED;
}

/* ---- Queues ---- */

static enum step send_part(struct osc_channel *channel, struct osc_item *item)
{
    return item->is_batch ? send_batch(channel, (struct osc_batch *)item)
                          : send_fragment(channel, (struct osc_stream *)item);
}

static int error_of(const struct osc_item *item)
{
    return !item->is_batch && ((const struct osc_stream *)item)->is_void ? MPI_ERR_OTHER
                                                                         : MPI_SUCCESS;
}

/* An offer stays first in the queue until it is acknowledged or recalled. */
static enum step advance_request(struct osc_channel *channel, struct osc_item *item)
{
    if (item == (struct osc_item *)channel->open)
        return STEP_WAITS;
    if (item->may_offer)
        osc_choose_offer(channel, item);
    if (item->by_single_copy)
        return osc_copy_for_target(channel, item) ? STEP_SENT : STEP_MOVED;
    if (item != channel->offer)
        return send_part(channel, item);
    if (channel->is_offer_sent)
        return STEP_WAITS;
    enum step step = osc_offer_may_go_on(channel) ? send_part(channel, item) : STEP_BLOCKED;
    channel->is_offer_sent = step == STEP_SENT;
    if (step == STEP_SENT)
        note_movement(channel);
    return step == STEP_SENT ? STEP_WAITS : step;
}

static enum bml_outcome run_queue(struct osc_channel *channel, struct link *queue)
{
    for (size_t moved = 0; !list_is_empty(queue) && bml_is_connected(channel->peer);) {
        struct osc_item *item = CONTAINER_OF(queue->next, struct osc_item, link);
        size_t before = item->position;
        if (moved >= BYTES_PER_TURN)
            return BML_YIELDED;
        enum step step = item->target ? advance_request(channel, item) : send_part(channel, item);
        if (step == STEP_WAITS)
            break;
        if (step == STEP_BLOCKED)
            return moved ? BML_YIELDED : BML_DEFERRED;
        moved += item->is_batch ? ((struct osc_batch *)item)->bytes + 1 : item->position - before;
        if (item->target)
            note_movement(channel);
        if (step == STEP_SENT)
            osc_end_item(channel, item, error_of(item));
        else if (item->by_single_copy) /* the target may be back, or be waiting for this process */
            return BML_YIELDED;
    }
    return BML_FINISHED;
}

/* Requests get a turn even if replies are blocked: one that goes by single copy needs no room. */
static enum bml_outcome run_queues(struct osc_channel *channel)
{
    enum bml_outcome replies = run_queue(channel, &channel->replies);
    enum bml_outcome requests = run_queue(channel, &channel->requests);
    return replies == BML_FINISHED || requests == BML_YIELDED ? requests : replies;
}

static enum bml_outcome run_backlog(struct bml_work *work)
{
    struct osc_channel *channel = CONTAINER_OF(work, struct osc_channel, work);
    enum bml_outcome outcome = run_queues(channel);
    channel->is_backlogged = outcome != BML_FINISHED;
    return outcome;
}

void osc_push(struct osc_channel *channel)
{
    if (run_queues(channel) == BML_FINISHED || channel->is_backlogged)
        return;
    channel->is_backlogged = true;
    channel->work.run = run_backlog;
    bml_enqueue(channel->peer, &channel->work);
    bml_leave_work(channel->peer->bml, false);
}

/* ---- Acknowledgements ---- */

bool osc_on_ack(struct osc_channel *channel, uint32_t number)
{
    /* One that had to wait for room may come after a later one. */
    int32_t advance = (int32_t)(number - (uint32_t)channel->acknowledged);
    if (advance <= 0)
        return true;
    uint64_t acknowledged = channel->acknowledged + (uint64_t)advance;
    const struct osc_item *first = osc_first_request(channel);
    bool ends_offer = channel->offer && channel->is_offer_sent && acknowledged == first->number;
    if (acknowledged > channel->asked || (first && acknowledged >= first->number && !ends_offer))
        return false;
    const struct osc_fetch *unanswered =
        list_item(&channel->fetches, channel->fetches.next, offsetof(struct osc_fetch, link));
    if (unanswered && unanswered->number <= acknowledged)
        return false;
    channel->acknowledged = acknowledged;
    note_movement(channel);
    if (ends_offer)
        osc_end_offer(channel);
    return true;
}

static void set_summons(struct osc_channel *channel, bool is_wanted)
{
    if (is_wanted && !channel->has_summoned)
        bml_summon(channel->peer);
    else if (!is_wanted && channel->has_summoned)
        bml_end_summons(channel->peer);
    channel->has_summoned = is_wanted;
}

bool osc_tend_channel(struct osc_channel *channel)
{
    /* A batch that could not leave yet may as well grow. Single copy does not wait its turn in the
     * peer's queue, which a full ring may have stopped. */
    const struct osc_item *first = osc_first_request(channel);
    bool sends_batch = first && first == (struct osc_item *)channel->open && !osc.keeps_batches;
    if (sends_batch)
        osc_close_batch(channel);
    if (sends_batch || (first && first->by_single_copy && bml_is_connected(channel->peer))) {
        osc_push(channel);
        return true;
    }
    if (channel->open && (!channel->is_local || channel->acknowledged + 1 == channel->issued))
        return false;
    /* A GPU's transfer may need the target too, for a handle of its memory. */
    if (!channel->is_local || channel->has_failed ||
        (channel->acknowledged == channel->issued && !channel->transfer_count)) {
        set_summons(channel, false);
        list_leave(&channel->in_active);
        return false;
    }
    if (++channel->idle_polls % POLLS_PER_CLOCK && !channel->is_drowsy &&
        !backoff_is_yielding(&osc.engine->bml.waiters.backoff))
        return false;
    uint64_t now = clock_nanoseconds();
    if (!channel->idle_since)
        channel->idle_since = now;
    if (channel->offer && osc_review_offer(channel, now - channel->idle_since)) {
        note_movement(channel);
        osc_push(channel);
        return true;
    }
    if (now - channel->idle_since >= (channel->offer ? OSC_LONGEST_PATIENCE : SUMMONS_DELAY))
        set_summons(channel, true);
    return false;
}
