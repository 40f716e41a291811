/* A word that the two ends share decides who carries out an offered packet. It counts the bytes
 * that the target has taken, and has two flags. The target sets TAKING while it serves a packet,
 * and then adds the packet's bytes. The origin sets RECALLED, only while TAKING is clear: the count
 * then tells it where to go on, and the target drops every later packet of the offer.
 *
 * The origin sends OSC_RECALLED behind those packets, and offers nothing more until the target has
 * answered it. So a target that computes costs it one wait, and finds at most one offer in its
 * ring. A channel has one offer at a time, and only when all earlier requests are done, so updates
 * keep their order. While the target keeps up, the word stays in the target's cache.
 * test/stress/models/window_offer.pml checks this. */
#include "ompi/osc/offer.h"

#include "bml/words.h"
#include "ompi/osc/message.h"
#include "ompi/osc/regions.h"
#include "ompi/osc/single_copy.h"
#include "ompi/osc/update.h"

enum { TAKING = 1, RECALLED = 2, COUNT_SHIFT = 2 };
enum {
    BATCH_PATIENCE = 3 * MICROSECOND,
    PATIENCE_PER_BYTE = 16, /* of a batch: about what its single copies would take */
    STREAM_PATIENCE = 20 * MICROSECOND,
    MOST_UNTAKEN = 64 << 10,
    COPY_PIECE = 1 << 20,
};

static _Atomic uint64_t *own_word(const struct osc_channel *channel)
{
    return &channel->peer->endpoint->outgoing.at[WORD_OFFERS];
}

/* ---- Offering and recalling ---- */

bool osc_can_single_copy(const struct osc_target *target)
{
    const struct btl_endpoint *endpoint = target->channel->peer->endpoint;
    return target->channel->has_single_copy && target->control && !target->control->is_on_device &&
           endpoint->can_get && endpoint->can_put;
}

void osc_choose_offer(struct osc_channel *channel, struct osc_item *item)
{
    item->may_offer = false;
    if (!item->amount || channel->acknowledged + 1 != item->number)
        return;
    item->by_single_copy = channel->is_recalling;
    if (channel->is_recalling)
        return;
    item->head.flags |= OSC_OFFERED;
    channel->offer = item;
    channel->is_offer_sent = false;
    channel->last_seen = channel->offered_before << COUNT_SHIFT;
}

/* Each look takes the word from the target's cache. */
static bool has_moved(struct osc_channel *channel)
{
    uint64_t before = channel->last_seen;
    channel->last_seen = *own_word(channel);
    return channel->last_seen != before;
}

bool osc_offer_may_go_on(struct osc_channel *channel)
{
    return channel->offer->position < MOST_UNTAKEN ||
           channel->last_seen != channel->offered_before << COUNT_SHIFT || has_moved(channel);
}

bool osc_review_offer(struct osc_channel *channel, uint64_t idle_for)
{
    struct osc_item *item = channel->offer;
    if (idle_for < (item->is_batch
                        ? BATCH_PATIENCE + PATIENCE_PER_BYTE * ((struct osc_batch *)item)->bytes
                        : STREAM_PATIENCE))
        return false;
    if (has_moved(channel))
        return true;
    uint64_t word = channel->last_seen, taken = (word >> COUNT_SHIFT) - channel->offered_before;
    if (word & TAKING || taken >= item->amount ||
        !atomic_compare_exchange_strong(own_word(channel), &word, word | RECALLED))
        return false;
    if (!item->is_batch)
        item->position = taken;
    item->head.flags &= (uint8_t)~OSC_OFFERED;
    item->by_single_copy = true;
    channel->offer = NULL;
    channel->is_recalling = true;
    bml_send_control(channel->peer, &(struct osc_packet){WIRE_OWNERS, .flags = OSC_RECALLED},
                     sizeof(struct osc_packet));
    return true;
}

void osc_end_offer(struct osc_channel *channel)
{
    struct osc_item *item = channel->offer;
    channel->offered_before += item->amount;
    channel->offer = NULL;
    osc_end_item(channel, item, MPI_SUCCESS);
}

bool osc_on_returned(struct osc_channel *channel)
{
    if (!channel->is_recalling)
        return false;
    channel->is_recalling = false;
    *own_word(channel) = channel->offered_before << COUNT_SHIFT;
    /* Two ranks that flood each other would otherwise both stay busy with single copies. */
    struct osc_item *first = osc_first_request(channel);
    if (first && first->is_batch && first->by_single_copy) {
        first->by_single_copy = false;
        first->may_offer = true;
    }
    return true;
}

/* ---- Single copy in the target's place ---- */

/* Carries out a range of an operation on contiguous memory, of `bytes` in all. `data` is the
 * range's own. Only a batch's operations fetch. */
static bool carry_out(struct osc_target *target, const struct osc_record *record, size_t bytes,
                      struct span range, const char *data)
{
    struct osc_channel *channel = target->channel;
    struct dt_buffer there = dt_contiguous((void *)(uintptr_t)record->offset, bytes);
    if (!osc_locate_neighbours(target, &there))
        return false;
    there = dt_contiguous(address_add(there.base, (ptrdiff_t)range.begin), span_bytes(range));
    char answer[OSC_SHORT];
    bool is_get = record->kind == OSC_GET, fetches = is_get || record->flags & OSC_FETCHES, is_done;
    if (record->kind == OSC_UPDATE) {
        struct osc_update update;
        struct osc_place place = {target->window, target->control, there, OSC_ENGINE, target};
        is_done = osc_rebind_update(&update, record->op, record->type) &&
                  !osc_apply_update(&place, &update, 0, data, fetches ? answer : NULL, there.bytes);
    } else {
        struct dt_buffer here = dt_contiguous(is_get ? answer : data, there.bytes);
        is_done = osc_single_copy(target, is_get ? BML_GET : BML_PUT, &here, &there,
                                  (struct span){0, there.bytes});
    }
    if (is_done && fetches)
        osc_take_answer(channel, answer, there.bytes);
    return is_done;
}

/* A long get goes straight into its buffer. */
static bool copy_long_get(struct osc_target *target, const struct osc_record *record)
{
    struct osc_channel *channel = target->channel;
    struct osc_fetch *fetch = CONTAINER_OF(channel->fetches.next, struct osc_fetch, link);
    struct dt_buffer there =
        dt_contiguous((void *)(uintptr_t)record->offset, fetch->result.buffer.bytes);
    if (!osc_locate_neighbours(target, &there) ||
        !osc_single_copy(target, BML_GET, &fetch->result.buffer, &there,
                         (struct span){0, there.bytes}))
        return false;
    osc_end_fetch(channel, fetch, MPI_SUCCESS);
    return true;
}

static bool copy_record(struct osc_batch *batch)
{
    struct osc_item *item = &batch->item;
    const struct osc_record *record = (const void *)(batch->records + item->position);
    if (record->flags & OSC_EXTENDED
            ? !copy_long_get(item->target, record)
            : !carry_out(item->target, record, record->length, (struct span){0, record->length},
                         osc_payload_of(record)))
        return false;
    item->position += osc_record_bytes(record);
    item->amount -= record->length;
    return true;
}

static bool copy_piece(struct osc_stream *stream)
{
    struct osc_item *item = &stream->item;
    size_t most = stream->record.kind == OSC_PUT ? COPY_PIECE : OSC_UPDATE_PIECE;
    struct span range = {item->position,
                         size_min(item->amount, item->position + most - most % stream->unit)};
    stream->record.flags &= (uint8_t)~OSC_CONTINUES; /* if it is sent after all, it starts afresh */
    if (!carry_out(item->target, &stream->record, item->amount, range,
                   address_add(stream->data.buffer.base, (ptrdiff_t)range.begin)))
        return false;
    item->position = range.end;
    return true;
}

bool osc_copy_for_target(struct osc_channel *channel, struct osc_item *item)
{
    item->by_single_copy = item->is_batch ? copy_record((struct osc_batch *)item)
                                          : copy_piece((struct osc_stream *)item);
    if (!item->by_single_copy ||
        (item->is_batch ? item->amount > 0 : item->position < item->amount))
        return false;
    channel->acknowledged = item->number;
    return true;
}

/* ---- The target ---- */

static _Atomic uint64_t *peers_word(const struct osc_channel *channel)
{
    return &channel->peer->endpoint->incoming.at[WORD_OFFERS];
}

bool osc_take_offer(const struct osc_channel *channel)
{
    return !(atomic_fetch_or(peers_word(channel), TAKING) & RECALLED);
}

void osc_finish_taking(const struct osc_channel *channel, size_t amount)
{
    uint64_t word = atomic_load_explicit(peers_word(channel), memory_order_relaxed);
    atomic_store_explicit(peers_word(channel), word - TAKING + (amount << COUNT_SHIFT),
                          memory_order_release);
}
