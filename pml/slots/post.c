/* Writing a post. It goes into the slot itself, into a buffer, or nowhere if it can be lent. */
#include "bml/process.h"
#include "datatype/view.h"
#include "opal/heap/heap.h"
#include "pml/base/packet.h"
#include "pml/collectives.h"
#include "pml/slots/state.h"

enum {
    LEND_FROM = 8 << 10,
    WAIT_FROM = 8 << 10, /* a shorter post goes as messages at once, which are buffered */
    RING_SHARE = 4,      /* of the area, at most */
};

static const struct watch_ops awaiting_readers, streaming;

static struct pml_post *post_of(struct pml_watch *watch)
{
    return CONTAINER_OF(watch, struct pml_post, watch);
}

static char *own_area(const struct slots *slots)
{
    return slots->areas[slots->local_rank];
}

static struct slot *slot_of(const struct slots *slots, const struct slot_use *use)
{
    return slot_at(own_area(slots), (size_t)(use - slots->uses));
}

static slot_ack *awaited_ack(const struct slots *slots, const struct pml_post *post)
{
    return slot_acks(slots, own_area(slots), (size_t)(post->use - slots->uses)) + post->awaited;
}

static uint32_t process_of_reader(const struct pml_post *post, int reader)
{
    uint32_t process = 0;
    post->group->process_of(post->group, pml_reader_at(&post->readers, reader), &process);
    return process;
}

/* -1 if there are several. */
static int sole_reader(const struct pml_readers *readers)
{
    return readers->count - (readers->own >= 0) == 1 ? readers->own == 0 : -1;
}

/* ---- Waiting for readers. `post->use` is the post's own slot, or an earlier one's ---- */

static void await_reader(struct pml *engine, struct pml_post *post, int reader,
                         const struct watch_ops *ops)
{
    struct pml_watch *watch = &post->watch;
    int source = pml_reader_at(&post->use->readers, reader);
    uint32_t process = 0;
    post->awaited = reader;
    post->group->process_of(post->group, source, &process);
    exchange_find_local(engine->bml.host.exchange, process, &watch->local_rank);
    watch->group = post->group;
    watch->bits = (struct pml_envelope){post->name.context, source, post->use->tag};
    watch->bytes = 0;
    watch->is_writers = true;
    watch_start(engine, watch, ops);
}

static void finish(struct pml *engine, struct pml_post *post)
{
    if (post->is_published)
        post->use->is_pending = false;
    pml_complete_unobserved(engine, post->watch.request);
}

/* A slot that another operation has meanwhile reclaimed has been read. */
static bool is_reclaimed(const struct pml_post *post)
{
    return !post->use->is_taken || post->use->generation != post->generation;
}

static void await_readers(struct pml *engine, struct pml_post *post, int first)
{
    int reader = is_reclaimed(post) ? -1 : room_first_unread(slots_of(engine), post->use, first);
    if (reader >= 0 && reader < post->use->readers.count)
        await_reader(engine, post, reader, &awaiting_readers);
    else
        finish(engine, post);
}

static bool reader_is_done(struct pml *engine, struct pml_watch *watch)
{
    return is_reclaimed(post_of(watch)) ||
           atomic_load_explicit(awaited_ack(slots_of(engine), post_of(watch)),
                                memory_order_relaxed) == ACK_DONE;
}

static void await_next_reader(struct pml *engine, struct pml_watch *watch)
{
    watch_stop(engine, watch);
    await_readers(engine, post_of(watch), post_of(watch)->awaited);
}

/* A reader that has skipped the operation will never look. One that is lost may only have been
 * given up on, so its slot stays as it is. */
static void lose_reader(struct pml *engine, struct pml_watch *watch)
{
    struct slots *slots = slots_of(engine);
    struct pml_post *post = post_of(watch);
    if (watch->sentinel.result.status == TERN_SENDER_FAILED) {
        atomic_store(awaited_ack(slots, post), ACK_DONE);
        return;
    }
    watch_stop(engine, watch);
    post->use->is_stuck = true;
    if (post->is_published) {
        atomic_store(&slot_of(slots, post->use)->is_withdrawn, true);
        slots_announce(engine);
    }
    watch->request->result = watch->sentinel.result;
    watch->request->peer = watch->sentinel.peer;
    finish(engine, post);
}

static const struct watch_ops awaiting_readers = {reader_is_done, await_next_reader, lose_reader};

/* ---- Filling a buffer ---- */

/* The transport knows which stores reach one reader fastest. `reader` is -1 for several. */
static void pack_for(struct pml *engine, const struct pml_post *post, int reader, size_t offset,
                     char *to, size_t bytes)
{
    const struct bml_peer *peer = bytes >= BTL_FILL_MIN && reader >= 0
                                      ? bml_peer_at(&engine->bml, process_of_reader(post, reader))
                                      : NULL;
    if (peer && bml_is_connected(peer) && peer->endpoint->btl == slots_of(engine)->btl)
        pml_pack(peer, &post->data, offset, to, bytes);
    else
        dt_pack(&post->data, offset, to, bytes);
}

/* Whether the reader has yet to read what the next piece would overwrite. */
static bool is_behind(const struct pml_post *post, const struct slot *slot, slot_ack *ack)
{
    size_t piece = slot_piece_bytes(slot->ring);
    uint8_t pieces_read = atomic_load_explicit(ack, memory_order_acquire);
    return pieces_read != ACK_DONE &&
           (post->written / piece - pieces_read) % ACK_PIECES >= slot->ring / piece;
}

/* Writes as much as there is room for. Returns the reader that is in the way, or -1 at the end. */
static int fill(struct pml *engine, struct pml_post *post)
{
    struct slots *slots = slots_of(engine);
    struct slot *slot = slot_of(slots, post->use);
    slot_ack *acks = slot_acks(slots, own_area(slots), (size_t)(post->use - slots->uses));
    for (size_t piece = slot_piece_bytes(slot->ring); post->written < post->data.bytes;) {
        for (int reader = 0; post->written >= slot->ring && reader < post->readers.count; reader++)
            if (reader != post->readers.own && is_behind(post, slot, &acks[reader]))
                return reader;
        size_t bytes = size_min(piece, post->data.bytes - post->written);
        pack_for(engine, post, sole_reader(&post->readers), post->written,
                 own_area(slots) + slot->offset + post->written % slot->ring, bytes);
        post->written += bytes;
        atomic_store_explicit(&slot->filled, post->written, memory_order_release);
        slots_announce(engine);
    }
    return -1;
}

static bool has_room(struct pml *engine, struct pml_watch *watch)
{
    struct pml_post *post = post_of(watch);
    return !is_behind(post, slot_of(slots_of(engine), post->use),
                      awaited_ack(slots_of(engine), post));
}

static void fill_further(struct pml *engine, struct pml_watch *watch)
{
    watch_stop(engine, watch);
    int reader = fill(engine, post_of(watch));
    if (reader >= 0)
        await_reader(engine, post_of(watch), reader, &streaming);
    else
        finish(engine, post_of(watch));
}

static const struct watch_ops streaming = {has_room, fill_further, lose_reader};

/* The parts lie `each` apart in the copy. */
static void copy_parts(struct pml *engine, const struct pml_post *post, char *to)
{
    for (int reader = 0; reader < post->readers.count; reader++) {
        size_t bytes = pml_part_bytes(post->parts, post->data.bytes, reader);
        if (bytes && reader != post->readers.own)
            pack_for(engine, post, reader, (size_t)reader * post->parts.stride,
                     to + (size_t)reader * post->parts.each, bytes);
    }
}

/* ---- Choosing how ---- */

/* A reader that is offered the heap now can map it for a later post. */
static bool can_lend(struct pml *engine, const struct pml_post *post, uint64_t *offset)
{
    if (!(post->mode & PML_MAY_LEND) || post->data.layout || post->parts.each < LEND_FROM ||
        !heap_locate(post->data.base, post->data.bytes, offset))
        return false;
    bool all_can_map = true;
    for (int reader = 0; reader < post->readers.count; reader++) {
        if (reader == post->readers.own)
            continue;
        uint32_t process = process_of_reader(post, reader);
        struct bml_peer *peer = bml_peer_at(&engine->bml, process);
        if (!bml_is_connected(peer))
            peer = bml_connect(&engine->bml, process);
        all_can_map &= peer && bml_is_connected(peer) &&
                       peer->endpoint->btl == slots_of(engine)->btl &&
                       peer->endpoint->btl->ops->share_heap(peer->endpoint) == BTL_SHARED;
    }
    return all_can_map;
}

static size_t bytes_to_copy(const struct slots *slots, const struct pml_post *post)
{
    if (post->parts.stride)
        return post->parts.each * (size_t)post->readers.count;
    size_t ring = slots->unit * AREA_UNITS / RING_SHARE;
    ring -= ring % slot_piece_bytes(ring);
    return post->mode & PML_MAY_STREAM
               ? size_min(post->data.bytes, size_min(ring, LONGEST_PIECE * ACK_PIECES / 2))
               : post->data.bytes;
}

/* Its readers will come to it without any further help from this process. */
static bool is_worth_awaiting(const struct pml *engine, const struct pml_post *post,
                              const struct slot_use *use)
{
    const struct pml_sequence *sequence = collectives_sequence(engine);
    return use->context == post->name.context && !use->is_stuck && !use->is_pending &&
           (use->tag == post->tag ||
            (sequence->includes((struct pml_envelope){use->context, 0, use->tag}) &&
             sequence->includes((struct pml_envelope){use->context, 0, post->tag})));
}

static COLD enum pml_post_outcome lack_room(struct pml *engine, struct pml_post *post, size_t bytes)
{
    struct slots *slots = slots_of(engine);
    struct slot_use *wanted = post->use;
    if (post->data.bytes < WAIT_FROM || bytes > (AREA_UNITS - slots->table_units) * slots->unit)
        return PML_POST_REFUSED;
    LIST_EACH (struct slot_use, old, &slots->taken, link)
        if ((wanted->is_taken ? old == wanted : old->units != 0) &&
            is_worth_awaiting(engine, post, old)) {
            post->use = old;
            post->generation = old->generation;
            pml_begin(post->watch.request);
            await_readers(engine, post, 0);
            return PML_POST_LATER;
        }
    return PML_POST_REFUSED;
}

static void publish(struct pml *engine, struct pml_post *post, struct slot *slot)
{
    post->is_published = true;
    post->generation = ++post->use->generation;
    post->use->context = post->name.context;
    post->use->tag = post->tag;
    post->use->readers = post->readers;
    slot->bytes = post->data.bytes;
    atomic_store_explicit(&slot->is_withdrawn, false, memory_order_relaxed);
    atomic_store_explicit(&slot->stamp, slot_stamp(post->name), memory_order_release);
    slots_announce(engine);
}

static void begin_pending(struct pml_post *post)
{
    post->use->is_pending = true;
    pml_begin(post->watch.request);
}

static enum pml_post_outcome write_post(struct pml *engine, struct pml_post *post)
{
    struct slots *slots = slots_of(engine);
    uint64_t in_heap;
    size_t bytes = bytes_to_copy(slots, post), offset;
    enum slot_kind kind = bytes <= SLOT_INLINE_BYTES         ? SLOT_INLINE
                          : can_lend(engine, post, &in_heap) ? SLOT_LENT
                                                             : SLOT_BUFFERED;
    post->is_published = false;
    post->use = &slots->uses[slot_index(post->name)];
    if (UNLIKELY(!room_take(slots, post->use, kind == SLOT_BUFFERED ? bytes : 0, &offset)))
        return lack_room(engine, post, kind == SLOT_BUFFERED ? bytes : 0);

    struct slot *slot = slot_of(slots, post->use);
    slot->kind = kind;
    if (kind == SLOT_LENT) {
        slot->offset = in_heap;
        publish(engine, post, slot);
        begin_pending(post);
        await_readers(engine, post, 0);
        return PML_POST_PENDING;
    }
    bool is_piecewise = !post->parts.stride && bytes > LONGEST_PIECE;
    char *to = kind == SLOT_INLINE ? slot->payload : own_area(slots) + offset;
    if (post->parts.stride)
        copy_parts(engine, post, to);
    else if (!is_piecewise && bytes == post->data.bytes)
        pack_for(engine, post, sole_reader(&post->readers), 0, to, bytes);
    else
        is_piecewise = true;
    if (kind == SLOT_BUFFERED) {
        slot->offset = offset;
        slot->ring = bytes;
        atomic_store_explicit(&slot->filled, is_piecewise ? 0 : bytes, memory_order_relaxed);
    }
    publish(engine, post, slot);
    post->written = 0;
    int reader = is_piecewise ? fill(engine, post) : -1;
    if (reader < 0)
        return PML_POST_DONE;
    begin_pending(post);
    await_reader(engine, post, reader, &streaming);
    return PML_POST_PENDING;
}

/* Tools see only messages, --no-buffering holds only for them, and they take a GPU's data the
 * fastest way. */
static bool must_send(const struct pml *engine, const struct pml_post *post)
{
    return engine->subscriber || engine->forced_mode || dt_is_on_device(&post->data) ||
           (post->mode & PML_MAY_SEND && sole_reader(&post->readers) >= 0 &&
            post->data.bytes >= LEND_FROM && !post->data.layout &&
            heap_locate(post->data.base, post->data.bytes, &(uint64_t){0}));
}

enum pml_post_outcome pml_post(struct pml *engine, struct pml_post *post,
                               struct pml_request *request)
{
    enum pml_post_outcome outcome = PML_POST_REFUSED;
    post->watch.request = request;
    pml_lock(engine);
    struct slots *slots = slots_opened(engine);
    if (LIKELY(!must_send(engine, post) && (slots->uses || room_open(engine)))) {
        outcome = write_post(engine, post);
        slots_show_progress(engine, (struct pml_envelope){post->name.context, 0, post->tag});
        room_tidy(slots);
    }
    pml_unlock(engine);
    return outcome;
}
