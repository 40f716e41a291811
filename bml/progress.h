/* Progress. Packets and queued work move inside these calls, and otherwise as background.h says. */
#ifndef TERN_BML_PROGRESS_H
#define TERN_BML_PROGRESS_H

#include "bml/bml.h"
#include "opal/sys/clock.h"

/* Polls each transport, runs the queues, and calls the busy clients. True if anything moved. */
bool bml_poll(struct bml *bml);

/* Polls, runs what the clients have deferred, and releases the lock. */
static ALWAYS_INLINE bool bml_poll_and_unlock(struct bml *bml)
{
    atomic_store_explicit(&bml->background.polled, true, memory_order_relaxed);
    bool moved = bml_poll(bml);
    for (; UNLIKELY(bml->deferred); moved = true)
        bml->clients[__builtin_ctz(bml->deferred)]->run_deferred(bml);
    bml_unlock(bml);
    return moved;
}

/* Gives the launcher a moment to answer for a peer that is BML_RESOLVING, so that a first message
 * need not wait for the program's next call. It releases the lock meanwhile, and keeps polling. */
COLD void bml_hurry_route(struct bml_peer *peer);

/* ---- These are called without the lock ---- */

static inline bool bml_tick_is_due(const struct bml *bml)
{
    return clock_coarse_nanoseconds() >=
           atomic_load_explicit(&bml->liveness.next_tick, memory_order_relaxed);
}

static inline unsigned bml_events(const struct bml *bml)
{
    return atomic_load_explicit(&bml->completions, memory_order_acquire) +
           atomic_load_explicit(&bml->arrivals, memory_order_acquire);
}

/* Takes one step without blocking, with the tick and the liveness check if they are due. True if
 * anything moved. */
bool bml_progress(struct bml *bml);

/* Takes steps until nothing more moves, or until `enough`, which may be null, says so. It is asked,
 * without the lock, after each step that counted an event. True if anything moved. */
bool bml_drain(struct bml *bml, bool (*enough)(void *), void *argument);

#endif
