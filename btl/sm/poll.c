/* Reading the rings, and going to sleep.
 *
 * Only rings that have been busy lately are polled; the others' senders ring the doorbell. A
 * sender has no fence between its commit and its look at `watched`, so for the moment that a
 * store takes to become visible, it can miss that the flag was cleared while we miss its packet.
 * We therefore keep polling a ring for one more review after clearing its flag, and keep the first
 * sleep after that short. Should a store take longer still, the sweep finds it. */
#include "btl/sm/sm.h"
#include "opal/sys/clock.h"

enum {
    PACKETS_PER_TURN = 256,
    POLLS_PER_REVIEW = 4096,
    FEW_PROCESSES = 3, /* polling all their rings costs less than a doorbell would */
    SHORT_SLEEP = 500 * MICROSECOND,
    LONG_SLEEP = 200 * MILLISECOND,
};

static void watch(struct sm *sm, uint32_t local_rank)
{
    struct sm_fifo *fifo = &sm->fifos[local_rank];
    if (!fifo->ring.base) {
        fifo->sm = sm;
        fifo->channel = sm_channel_from(&sm->segment, local_rank);
        fifo->ring = sm_home_ring(sm, fifo->channel);
        fifo->ring.on_move = sm_pool_follow;
        /* A fault on a load also maps the neighbouring channels. */
        (void)*(const volatile char *)fifo->channel;
        fifo->process = sm->btl.host->exchange->local_ranks[local_rank];
    }
    if (!fifo->polled)
        sm->polled[sm->polled_count++] = fifo;
    fifo->polled = true;
    atomic_store_explicit(&fifo->channel->watched, true, memory_order_relaxed);
}

/* True if it was being watched. */
static bool unwatch(struct sm *sm, struct sm_fifo *fifo)
{
    bool was = atomic_load_explicit(&fifo->channel->watched, memory_order_relaxed) &&
               atomic_exchange(&fifo->channel->watched, false);
    sm->has_unwatched |= was;
    return was;
}

static COLD void answer_doorbell(struct sm *sm)
{
    uint32_t processes = sm->segment.geometry.processes;
    for (uint64_t summary = atomic_exchange(&sm->mailbox->summary, 0); summary;
         summary &= summary - 1)
        for (uint32_t word = (uint32_t)__builtin_ctzll(summary); word * 64 < processes; word += 64)
            for (uint64_t bits = atomic_exchange(&sm->mailbox->rung[word], 0); bits;
                 bits &= bits - 1) {
                uint32_t local_rank = word * 64 + (uint32_t)__builtin_ctzll(bits);
                if (local_rank < processes)
                    watch(sm, local_rank);
            }
    if (atomic_load(&sm->mailbox->has_grants) && atomic_exchange(&sm->mailbox->has_grants, false))
        sm_heaps_accept(sm);
}

static bool has_packet(struct sm_fifo *fifo)
{
    uint32_t bytes;
    return fifo->ring.base && (ring_peek(&fifo->ring, &bytes) || fifo->is_stalled);
}

static void sweep(struct sm *sm, uint32_t local_rank)
{
    struct sm_fifo *fifo = &sm->fifos[local_rank];
    if (!fifo->polled && has_packet(fifo))
        watch(sm, local_rank);
}

/* What a peer sent before it went is delivered first. */
static void report_losses(struct sm *sm)
{
    struct btl_host *host = sm->btl.host;
    sm->has_losses = false;
    for (struct sm_endpoint *peer = sm->endpoints; peer; peer = peer->next) {
        struct sm_fifo *fifo = &sm->fifos[peer->local_rank];
        if (peer->fate == SM_ALIVE || peer->reported)
            continue;
        if (has_packet(fifo)) {
            watch(sm, peer->local_rank);
            sm->has_losses = true;
            sm->polls_until_review = 0;
            continue;
        }
        peer->reported = true;
        sm_heaps_forget(sm, peer->local_rank);
        host->lost(host, host->exchange->local_ranks[peer->local_rank], sm_reason_of(peer->fate));
    }
}

/* Stops watching the rings that were idle for a whole review, and polling them after two. */
static COLD void review(struct sm *sm)
{
    sm->polls_until_review = POLLS_PER_REVIEW;
    if (sm->has_losses) {
        report_losses(sm);
        return;
    }
    for (uint32_t i = sm->polled_count;
         i-- > 0 && sm->segment.geometry.processes > FEW_PROCESSES;) {
        struct sm_fifo *fifo = sm->polled[i];
        uint64_t position = ring_position(&fifo->ring);
        if (position == fifo->position_at_review && !unwatch(sm, fifo) && !has_packet(fifo)) {
            fifo->polled = false;
            sm->polled[i] = sm->polled[--sm->polled_count];
        }
        fifo->position_at_review = position;
    }
    sweep(sm, sm->next_swept++ % sm->segment.geometry.processes);

    /* An unread wake-up counts against its sender's socket buffer. The first review after sm_arm
     * may come before the sleep, which needs it. */
    if (sm->reviews_until_drain && !atomic_load(&sm->mailbox->asleep) &&
        --sm->reviews_until_drain == 0)
        local_socket_drain(sm->socket);
}

static NOINLINE void offer_room(struct sm *sm, struct sm_fifo *fifo)
{
    atomic_fetch_add(&fifo->channel->consumed, 0);
    if (atomic_load(&fifo->channel->wants_room) &&
        atomic_exchange(&fifo->channel->wants_room, false))
        sm_wake(sm, sm_mailbox_of(&sm->segment, (uint32_t)(fifo - sm->fifos)));
}

/* The verdict on the last packet that was taken, or BTL_REFUSED if none was. */
static ALWAYS_INLINE enum btl_verdict take_turn(struct sm *sm, struct sm_fifo *fifo)
{
    struct btl_host *host = sm->btl.host;
    enum btl_verdict last = BTL_REFUSED;
    for (size_t taken = 0; taken < PACKETS_PER_TURN && last != BTL_TAKEN_LAST; taken++) {
        uint32_t bytes;
        const void *packet = ring_peek(&fifo->ring, &bytes);
        if (!packet)
            break;
        enum btl_verdict verdict = host->deliver(host, fifo->process, packet, bytes);
        if (UNLIKELY(verdict == BTL_REFUSED))
            break;
        if (UNLIKELY(ring_consume(&fifo->ring, bytes)))
            offer_room(sm, fifo);
        last = verdict;
    }
    return last;
}

bool sm_poll(struct btl *btl)
{
    struct sm *sm = sm_of(btl);
    if (UNLIKELY(atomic_load(&sm->mailbox->summary)))
        answer_doorbell(sm);
    if (UNLIKELY(sm->polls_until_review-- == 0))
        review(sm);
    if (UNLIKELY(sm->streaming))
        sm_end_stream(sm);

    /* A poll that ends early resumes at the next ring, so that no sender is starved. */
    bool delivered = false;
    for (uint32_t left = sm->polled_count, at = sm->next_polled; left > 0; left--, at++) {
        if (at >= sm->polled_count)
            at = 0;
        enum btl_verdict verdict = take_turn(sm, sm->polled[at]);
        if (verdict == BTL_TAKEN_LAST) {
            sm->next_polled = at + 1;
            return true;
        }
        delivered |= verdict == BTL_TAKEN;
    }
    if (UNLIKELY(sm->warming) && !delivered)
        sm_warm(sm);
    return delivered;
}

struct btl_sleep sm_arm(struct btl *btl)
{
    struct sm *sm = sm_of(btl);
    local_socket_drain(sm->socket);
    sm->reviews_until_drain = 2;
    atomic_store(&sm->mailbox->asleep, true);

    /* Left to the next poll, a doorbell that woke nobody would set `watched` for the whole sleep.
     */
    if (atomic_load(&sm->mailbox->summary))
        answer_doorbell(sm);
    for (uint32_t local_rank = 0; local_rank < sm->segment.geometry.processes; local_rank++)
        sweep(sm, local_rank);
    for (uint32_t i = 0; i < sm->polled_count; i++)
        unwatch(sm, sm->polled[i]);
    uint64_t nanoseconds = sm->has_unwatched ? SHORT_SLEEP
                           : sm->owes_sweep  ? LONG_SLEEP
                                             : UINT64_MAX;
    sm->owes_sweep = sm->has_unwatched;
    sm->has_unwatched = false;
    return (struct btl_sleep){sm->socket, nanoseconds};
}

/* A ring with no base has never been written to, or its doorbell is still unanswered. */
bool sm_is_drained(struct btl *btl)
{
    struct sm *sm = sm_of(btl);
    for (uint32_t local_rank = 0; local_rank < sm->segment.geometry.processes; local_rank++)
        if (has_packet(&sm->fifos[local_rank]))
            return false;
    return !sm->has_losses && !atomic_load(&sm->mailbox->summary);
}
