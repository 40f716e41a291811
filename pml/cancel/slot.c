/* A cancel slot is a word of shared memory. Slots are reused in turn, and each holds the highest
 * cancel id that has been decided in it, and whether that message was cancelled. The receiver and a
 * cancelling sender race to raise it by compare-and-swap. It guards no other memory, so relaxed
 * order is enough.
 *
 * Most programs never cancel a send. So until one does, the receiver raises slots by plain stores,
 * with WORD_CANCEL_CLAIMING set meanwhile. The sender's first cancel changes WORD_CANCEL_MODE,
 * forces a memory barrier on the receiver, and waits for WORD_CANCEL_CLAIMING to be clear. By then
 * any plain store is visible, and the receiver will make no more. */
#include "bml/words.h"
#include "opal/sys/barrier.h"
#include "opal/sys/clock.h"
#include "pml/cancel/state.h"

#include <sched.h>

enum { CANCELLED = 1 }; /* a slot's lowest bit; the id is above it */
enum mode { MODE_UNSET, MODE_PLAIN_STORES, MODE_ATOMIC };

static inline _Atomic uint64_t *slot_of(const struct btl_words *words, uint64_t id)
{
    return &words->at[BTL_WORDS_FIXED + (id & (words->count - BTL_WORDS_FIXED - 1))];
}

static bool swap(_Atomic uint64_t *word, uint64_t *seen, uint64_t value)
{
    return atomic_compare_exchange_strong(word, seen, value);
}

/* ---- At the receiver ---- */

bool cancel_was_cancelled(const struct bml_peer *peer, uint64_t id)
{
    const struct btl_words *words = &peer->endpoint->incoming;
    return id && words->count &&
           atomic_load_explicit(slot_of(words, id), memory_order_relaxed) == (id << 1 | CANCELLED);
}

bool slot_withdraw(struct bml_peer *peer, uint64_t id)
{
    bool found = cancel_of(peer->bml)->withdraw(peer, id);
    /* Only now may the slot forget that the message was cancelled. */
    if (cancel_was_cancelled(peer, id))
        atomic_store_explicit(slot_of(&peer->endpoint->incoming, id), id << 1,
                              memory_order_relaxed);
    return found;
}

bool cancel_claim_quickly(const struct bml_peer *peer, uint64_t id)
{
    const struct btl_words *words = &peer->endpoint->incoming;
    if (!id || !words->count)
        return true;
    _Atomic uint64_t *fixed = words->at, *slot = slot_of(words, id);
    atomic_store_explicit(&fixed[WORD_CANCEL_CLAIMING], true, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    bool is_alone =
        atomic_load_explicit(&fixed[WORD_CANCEL_MODE], memory_order_relaxed) == MODE_PLAIN_STORES;
    if (is_alone && atomic_load_explicit(slot, memory_order_relaxed) < id << 1)
        atomic_store_explicit(slot, id << 1, memory_order_relaxed);
    atomic_store_explicit(&fixed[WORD_CANCEL_CLAIMING], false, memory_order_release);
    return is_alone;
}

static NOINLINE bool claim_atomically(struct bml_peer *peer, uint64_t id)
{
    const struct btl_words *words = &peer->endpoint->incoming;
    _Atomic uint64_t *slot = slot_of(words, id), *mode = &words->at[WORD_CANCEL_MODE];
    if (cancel_of(peer->bml)->joined_barriers && atomic_load(mode) == MODE_UNSET)
        swap(mode, &(uint64_t){MODE_UNSET}, MODE_PLAIN_STORES);
    for (;;) {
        uint64_t seen = atomic_load_explicit(slot, memory_order_relaxed);
        if (seen >= id << 1)
            return seen != (id << 1 | CANCELLED);
        if (seen & CANCELLED && seen >> 1)
            slot_withdraw(peer, seen >> 1);
        if (swap(slot, &seen, id << 1))
            return true;
    }
}

bool cancel_claim(struct bml_peer *peer, uint64_t id)
{
    return LIKELY(cancel_claim_quickly(peer, id)) || claim_atomically(peer, id);
}

/* ---- At the sender ---- */

/* False if it cannot be made sure that the receiver's plain stores have ended. */
static bool end_plain_stores(const struct btl_words *words)
{
    if (atomic_exchange(&words->at[WORD_CANCEL_MODE], MODE_ATOMIC) == MODE_UNSET)
        return true;
    if (!barrier_force())
        return false;
    /* The receiver may have died in the middle of a claim. */
    for (uint64_t deadline = clock_nanoseconds() + SECOND;
         atomic_load(&words->at[WORD_CANCEL_CLAIMING]); sched_yield())
        if (clock_nanoseconds() > deadline)
            return false;
    return true;
}

enum slot_outcome slot_cancel(struct bml_peer *peer, uint64_t id)
{
    const struct btl_words *words = &peer->endpoint->outgoing;
    struct cancel_peer *state = cancel_peer_of(peer);
    if (words->count && !state->uses_slots)
        state->uses_slots = end_plain_stores(words);
    if (!state->uses_slots)
        return SLOT_UNDECIDED;
    _Atomic uint64_t *slot = slot_of(words, id);
    uint64_t seen = atomic_load_explicit(slot, memory_order_relaxed);
    while (seen < id << 1 && !(seen & CANCELLED))
        if (swap(slot, &seen, id << 1 | CANCELLED))
            return SLOT_CANCELLED;
    return seen == id << 1 ? SLOT_TOO_LATE : SLOT_UNDECIDED;
}
