/* Reading a post, or the message that its writer has sent instead. */
#include "bml/process.h"
#include "pml/base/packet.h"
#include "pml/match/match.h"
#include "pml/pml.h"
#include "pml/slots/state.h"

enum { LENT_PER_POLL = 512 << 10 };

static const struct watch_ops reading;

static struct pml_read *read_of(struct pml_watch *watch)
{
    return CONTAINER_OF(watch, struct pml_read, watch);
}

static char *writers_area(const struct pml *engine, const struct pml_read *read)
{
    return slots_of(engine)->areas[read->watch.local_rank];
}

static bool is_posted(const struct pml_read *read)
{
    return atomic_load_explicit(&read->slot->stamp, memory_order_acquire) == slot_stamp(read->name);
}

static void acknowledge(struct pml *engine, const struct pml_read *read, uint8_t value)
{
    slot_ack *acks =
        slot_acks(slots_of(engine), writers_area(engine, read), slot_index(read->name));
    atomic_store_explicit(&acks[read->reader], value, memory_order_release);
    slots_announce(engine);
}

static void use(struct pml_read *read, const void *from, size_t bytes)
{
    if (read->consume)
        read->consume(read, from);
    else
        pml_unpack(read->watch.request, read->taken, from, bytes);
    read->taken += bytes;
}

/* Where this reader's part begins in a copy. */
static size_t start_in_copy(const struct pml_read *read)
{
    return read->parts.stride ? (size_t)read->reader * read->parts.each : 0;
}

/* How much more of a buffered post can be read now. */
static size_t available(const struct pml_read *read)
{
    size_t left = read->watch.request->data.bytes - read->taken;
    size_t filled = atomic_load_explicit(&read->slot->filled, memory_order_acquire);
    size_t bytes = size_min(filled - size_min(filled, start_in_copy(read) + read->taken), left);
    return read->consume && bytes < left ? 0 : bytes;
}

static void read_buffer(struct pml *engine, struct pml_read *read)
{
    const struct slot *slot = read->slot;
    size_t ring = slot->ring, piece = slot_piece_bytes(ring);
    bool is_stream = !read->parts.stride && slot->bytes > ring;
    const char *buffer = writers_area(engine, read) + slot->offset;
    for (size_t bytes; (bytes = available(read));) {
        if (!is_stream) {
            use(read, buffer + start_in_copy(read) + read->taken, bytes);
            continue;
        }
        use(read, buffer + read->taken % ring, size_min(bytes, piece));
        acknowledge(engine, read, (uint8_t)(read->taken / piece % ACK_PIECES));
    }
}

static COLD void fail(struct pml *engine, struct pml_read *read, enum tern_status status)
{
    read->watch.request->result.status = status;
    read->watch.request->peer = bml_peer_at(&engine->bml, read->process);
}

static void read_lent(struct pml *engine, struct pml_read *read)
{
    size_t bytes = read->watch.request->data.bytes - read->taken;
    uint64_t offset = read->slot->offset + (size_t)read->reader * read->parts.stride + read->taken;
    if (!read->consume)
        bytes = size_min(bytes, LENT_PER_POLL);
    struct bml_peer *peer = bml_peer_at(&engine->bml, read->process);
    if (!bml_is_connected(peer))
        peer = bml_connect(&engine->bml, read->process);
    const void *from = peer && bml_is_connected(peer)
                           ? peer->endpoint->btl->ops->map(peer->endpoint, offset, bytes)
                           : NULL;
    if (from)
        use(read, from, bytes);
    else
        fail(engine, read, peer && peer->status != TERN_OK ? peer->status : TERN_NO_MEMORY);
    atomic_thread_fence(memory_order_acquire); /* before the look at `is_withdrawn` */
}

/* The writer has lost a process, and the operation fails as if it had passed that on. */
static COLD void fail_as_withdrawn(struct pml *engine, struct pml_read *read)
{
    engine->has_heard_of_failure = true;
    fail(engine, read, TERN_SENDER_FAILED);
    read->watch.request->result.bytes = read->code_if_withdrawn;
}

/* Reads what there is. True if that was all. */
static bool read_some(struct pml *engine, struct pml_read *read)
{
    struct pml_request *request = read->watch.request;
    const struct slot *slot = read->slot;
    size_t bytes = request->data.bytes;
    request->result.bytes = bytes;
    if (UNLIKELY(slot->bytes != read->total)) {
        request->result.bytes = bytes + slot->bytes - size_min(bytes + slot->bytes, read->total);
        return true;
    }
    if (!bytes)
        return true;
    if (slot->kind == SLOT_INLINE) {
        use(read, slot->payload + start_in_copy(read), bytes);
        return true;
    }
    if (slot->kind == SLOT_LENT)
        read_lent(engine, read);
    else
        read_buffer(engine, read);
    if (UNLIKELY(slot->is_withdrawn) && (slot->kind == SLOT_LENT || read->taken < bytes))
        fail_as_withdrawn(engine, read);
    return read->taken == bytes || request->result.status != TERN_OK;
}

static void finish(struct pml *engine, struct pml_read *read)
{
    acknowledge(engine, read, ACK_DONE);
    pml_complete_unobserved(engine, read->watch.request);
}

/* The writer's next message is in place of the post, unless the post came before it. */
static bool has_message(struct pml *engine, struct pml_read *read)
{
    unsigned arrivals = atomic_load_explicit(&engine->bml.arrivals, memory_order_relaxed);
    if (arrivals == read->arrivals)
        return false;
    if (match_find(engine, read->watch.bits, false))
        return true;
    read->arrivals = arrivals;
    return false;
}

static bool is_ready(struct pml *engine, struct pml_watch *watch)
{
    struct pml_read *read = read_of(watch);
    if (!is_posted(read))
        return has_message(engine, read);
    const struct slot *slot = read->slot;
    return slot->kind != SLOT_BUFFERED || slot->bytes != read->total ||
           !watch->request->data.bytes || available(read) || slot->is_withdrawn;
}

static void advance(struct pml *engine, struct pml_watch *watch)
{
    struct pml_read *read = read_of(watch);
    if (!is_posted(read)) {
        watch_stop(engine, watch);
        match_receive(watch->request, match_find(engine, watch->bits, true));
    } else if (read_some(engine, read)) {
        watch_stop(engine, watch);
        finish(engine, read);
    }
}

static void lose_writer(struct pml *engine, struct pml_watch *watch)
{
    watch_stop(engine, watch);
    watch->request->result = watch->sentinel.result;
    watch->request->peer = watch->sentinel.peer;
    pml_complete_unobserved(engine, watch->request);
}

static const struct watch_ops reading = {is_ready, advance, lose_writer};

static void start(struct pml *engine, struct pml_read *read)
{
    struct pml_watch *watch = &read->watch;
    exchange_find_local(engine->bml.host.exchange, read->process, &watch->local_rank);
    slots_show_progress(engine, read->bits);
    char *area = slots_area(engine, watch->local_rank);
    if (UNLIKELY(!area)) {
        fail(engine, read, TERN_NO_MEMORY);
        pml_complete_unobserved(engine, watch->request);
        return;
    }
    read->slot = slot_at(area, slot_index(read->name));
    read->taken = 0;
    if (is_posted(read) && read_some(engine, read)) {
        finish(engine, read);
        return;
    }
    read->arrivals = atomic_load_explicit(&engine->bml.arrivals, memory_order_relaxed) - 1;
    watch->group = read->group;
    watch->bits = read->bits;
    watch->bytes = watch->request->data.bytes;
    watch->is_writers = false;
    watch_start(engine, watch, &reading);
}

void pml_read_post(struct pml *engine, struct pml_read *read, struct pml_request *request,
                   const struct dt_buffer *data)
{
    pml_begin(request);
    request->data = *data;
    request->result.source = read->bits.source;
    read->watch.request = request;
    pml_lock(engine);
    bool has_slots = slots_opened(engine)->unit;
    if (LIKELY(has_slots))
        start(engine, read);
    pml_unlock(engine);
    if (UNLIKELY(!has_slots))
        pml_receive(engine, request, read->group, read->bits, data);
}

void pml_prefetch_post(struct pml *engine, uint32_t process, struct pml_post_name name)
{
    uint32_t local_rank;
    exchange_find_local(engine->bml.host.exchange, process, &local_rank);
    pml_lock(engine);
    char **areas = slots_of(engine)->areas;
    if (areas && areas[local_rank])
        __builtin_prefetch(slot_at(areas[local_rank], slot_index(name)));
    pml_unlock(engine);
}
