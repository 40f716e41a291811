/* Progress while the program is outside MPI. docs/progress.md describes it for users.
 *
 * The *progress thread* polls in the program's place. It does so while work is pending (see
 * bml_add_pending), and for network transports always, but only once the program has stopped
 * polling. It gives the lock back when the program returns. It is started when first needed.
 * *Workers* run tasks that block, such as reading a file.
 *
 * Both are *helpers*. A helper is a guest of the biased lock while it works, so it takes the lock
 * like any other thread. It never runs ticks, `run_deferred`, or what bml_call_after_unlock has
 * arranged, since those may call the program's functions. It must not wait for a request.
 *
 * With `mpi_background_progress` off, there are no workers and no work is pending. The thread then
 * exists only to poll network transports, whose peers would otherwise take this rank for dead. */
#ifndef TERN_BML_BACKGROUND_H
#define TERN_BML_BACKGROUND_H

#include "bml/bml.h"
#include "opal/sys/clock.h"

extern const struct param_table bml_background_params;

/* Until this, there are no helpers, and the functions below do nothing. It is called without the
 * lock, while one thread uses the engine. */
enum tern_status bml_start_background(struct bml *bml);

/* Without the lock. Waits for the tasks, and ends the helpers. */
void bml_stop_background(struct bml *bml);

/* Whether the calling thread is a helper. It needs no lock. */
bool bml_on_helper(void);

/* ---- The progress thread ---- */

COLD void bml_hurry_background(struct bml *bml, uint64_t nanoseconds);

/* Has the thread see, within about that time, whether the program has left; 0 means at once. */
static inline void bml_look_within(struct bml *bml, uint64_t nanoseconds)
{
    if (nanoseconds < atomic_load_explicit(&bml->background.patience, memory_order_relaxed))
        bml_hurry_background(bml, nanoseconds);
}

/* For work that the current call may leave in a queue, or with a busy client. */
static inline void bml_leave_work(struct bml *bml, bool is_urgent)
{
    if (atomic_load_explicit(&bml->background.is_enabled, memory_order_relaxed))
        bml_look_within(bml, is_urgent ? 0 : bml->background.longest_nap);
}

/* Counts an operation that the thread is to poll for, until it is removed. */
static inline void bml_add_pending(struct bml *bml, bool is_urgent)
{
    bml->background.pending++;
    bml_leave_work(bml, is_urgent);
}

/* The same for a fast path, which must make no call: the next unlock tells the thread. */
static inline void bml_add_pending_quietly(struct bml *bml)
{
    bml->background.pending++;
    bml->background.has_untold_work = bml->waiters.needs_waking = true;
}

static inline void bml_remove_pending(struct bml *bml)
{
    bml->background.pending--;
}

/* The thread sleeps while a waiter does. This is for a waiter that may not poll again for long. */
COLD void bml_unpark_background(struct bml *bml);

static inline void bml_resume_background(struct bml *bml)
{
    if (UNLIKELY(bml->background.is_parked))
        bml_unpark_background(bml);
}

/* For an unlock with `needs_waking`. If the thread is asleep on the transports, they may have
 * changed since it armed them. True if the caller is to call bml_wake_background after releasing
 * the lock. */
bool bml_tell_background(struct bml *bml);
void bml_wake_background(struct bml *bml);

/* Has the thread poll network transports from now on, if it did not already. */
COLD enum tern_status bml_expect_network(struct bml *bml);

/* Starts the thread, so that peers can summon it. */
COLD void bml_expect_summonses(struct bml *bml);

/* Makes the peer poll, even if its program is outside MPI, until bml_end_summons has been called as
 * often. The peer must have called bml_expect_summonses. Over a network, peers always poll. */
static inline void bml_summon(struct bml_peer *peer)
{
    if (peer->endpoint->btl->ops->summon)
        peer->endpoint->btl->ops->summon(peer->endpoint);
}

static inline void bml_end_summons(struct bml_peer *peer)
{
    if (peer->endpoint->btl->ops->end_summons)
        peer->endpoint->btl->ops->end_summons(peer->endpoint);
}

/* The transports' `poll_within` and `watch_descriptor`. */
void bml_on_poll_within(struct btl_host *host, uint64_t nanoseconds);
void bml_on_watch_descriptor(struct btl_host *host, int descriptor, atomic_bool *readable);

/* ---- Workers ---- */

/* Has a worker call `task->run`, without the lock. Tasks start in order, and a few run at once.
 * False, having done nothing, if no worker can be had. */
bool bml_offload(struct bml *bml, struct bml_task *task);

/* Whether a helper is at work, so that something may yet happen with no packet arriving. */
bool bml_helpers_are_busy(const struct bml *bml);

/* Whether that thread of this process is a helper. */
bool bml_is_helper(const struct bml *bml, pid_t thread);

#endif
