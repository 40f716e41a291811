/* Waiting for another process to change shared memory. Each poll looks at the watches.
 *
 * A watch that lasts gets a *sentinel*: a posted receive from that process, with a tag that no
 * message has. So whatever ends or reports a receive that waits in vain does the same for a watch:
 * the liveness check, a farewell, a skipped operation, and the search for deadlocks.
 *
 * A sleeper sets its bit at the process that it waits for, which then wakes it with a packet. That
 * process has no fence between its store and its look at the bits, so for the moment that a store
 * takes to become visible, each can miss the other. The first sleep is therefore short. */
#include "bml/process.h"
#include "pml/base/packet.h"
#include "pml/liveness.h"
#include "pml/match/match.h"
#include "pml/slots/client.h"
#include "pml/slots/state.h"

enum { WATCHES_PER_POLL = 64, SHORT_SLEEP = 500 * MICROSECOND };

static void post_sentinel(struct pml *engine, struct pml_watch *watch)
{
    struct pml_request *sentinel = &watch->sentinel;
    struct pml_envelope bits = watch->bits;
    bits.tag |= MATCH_NEVER;
    watch->has_sentinel = true;
    pml_begin(sentinel);
    sentinel->data = dt_contiguous(NULL, watch->bytes);
    sentinel->group = watch->group;
    match_post(engine, sentinel, bits);
    /* Posts are read one after another, so each loss would otherwise wait for its own checks. */
    if (pml_has_met_failure(engine))
        liveness_hurry(engine, sentinel);
}

void watch_post_sentinels(struct bml *bml)
{
    LIST_EACH (struct pml_watch, watch, &slots_of(pml_of(bml))->watches, link)
        if (!watch->has_sentinel)
            post_sentinel(pml_of(bml), watch);
}

void watch_start(struct pml *engine, struct pml_watch *watch, const struct watch_ops *ops)
{
    struct slots *slots = slots_of(engine);
    watch->ops = ops;
    watch->has_sentinel = false;
    list_append(&slots->watches, &watch->link);
    slots->watch_count++;
    engine->bml.busy |= 1U << CLIENT_SLOTS;
    if (UNLIKELY(pml_has_met_failure(engine)))
        post_sentinel(engine, watch);
}

void watch_stop(struct pml *engine, struct pml_watch *watch)
{
    list_remove(&watch->link);
    if (!--slots_of(engine)->watch_count)
        engine->bml.busy &= ~(1U << CLIENT_SLOTS);
    if (UNLIKELY(watch->has_sentinel) && !pml_is_done(&watch->sentinel))
        match_unpost(engine, &watch->sentinel, NULL, (struct pml_result){.cancelled = true});
}

static bool has_failed(const struct pml_watch *watch)
{
    return UNLIKELY(watch->has_sentinel) && pml_is_done(&watch->sentinel);
}

/* What a process wrote before it was lost still counts. */
static bool look_at(struct pml *engine, struct pml_watch *watch)
{
    if (watch->ops->is_ready(engine, watch))
        watch->ops->advance(engine, watch);
    else if (has_failed(watch))
        watch->ops->fail(engine, watch);
    else
        return false;
    return true;
}

bool watch_progress(struct bml *bml)
{
    struct slots *slots = slots_of(pml_of(bml));
    bool moved = false;
    for (size_t left = size_min(slots->watch_count, WATCHES_PER_POLL); left > 0; left--) {
        struct pml_watch *watch = CONTAINER_OF(slots->watches.next, struct pml_watch, link);
        if (slots->watch_count > 1)
            list_append(&slots->watches, list_take_first(&slots->watches));
        moved |= look_at(pml_of(bml), watch);
    }
    return moved;
}

bool slots_can_advance(struct pml *engine)
{
    LIST_EACH (struct pml_watch, watch, &slots_of(engine)->watches, link)
        if (has_failed(watch) || watch->ops->is_ready(engine, watch))
            return true;
    return false;
}

const struct pml_request *slots_sentinel_of(const struct pml *engine,
                                            const struct pml_request *request)
{
    LIST_EACH (struct pml_watch, watch, &slots_of(engine)->watches, link)
        if (watch->request == request && watch->has_sentinel)
            return &watch->sentinel;
    return NULL;
}

bool slots_awaits_reader(const struct pml_request *receive)
{
    struct pml_envelope bits = receive->posted.bits;
    return bits.tag != match_plain_bits(bits).tag &&
           CONTAINER_OF(receive, struct pml_watch, sentinel)->is_writers;
}

/* ---- Sleeping ---- */

uint64_t watch_before_sleep(struct pml *engine)
{
    struct slots *slots = slots_of(engine);
    uint32_t word = slots->local_rank / 64 % SLEEPER_WORDS;
    uint64_t bit = UINT64_C(1) << slots->local_rank % 64, nanoseconds = UINT64_MAX;
    watch_post_sentinels(&engine->bml);
    LIST_EACH (struct pml_watch, watch, &slots->watches, link) {
        struct area_head *head = slots->btl->ops->area_head(slots->btl, watch->local_rank);
        if (!(atomic_load(&head->sleepers[word]) & bit)) {
            atomic_fetch_or(&head->sleepers[word], bit);
            nanoseconds = SHORT_SLEEP;
        }
    }
    return slots_can_advance(engine) ? 0 : nanoseconds;
}

void watch_wake_sleepers(struct pml *engine)
{
    const struct slots *slots = slots_of(engine);
    const struct exchange *job = engine->bml.host.exchange;
    for (uint32_t word = 0; word < slots->sleeper_words; word++)
        for (uint64_t bits = atomic_exchange(&slots->head->sleepers[word], 0); bits;
             bits &= bits - 1)
            for (uint32_t sleeper = word * 64 + (uint32_t)__builtin_ctzll(bits);
                 sleeper < job->local_count; sleeper += SLEEPER_WORDS * 64) {
                struct bml_peer *peer = sleeper == slots->local_rank
                                            ? NULL
                                            : bml_connect(&engine->bml, job->local_ranks[sleeper]);
                if (peer && bml_is_connected(peer))
                    pml_send_head(peer, WIRE_WAKE);
            }
}
