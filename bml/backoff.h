/* What a waiter does between two polls that found nothing: it spins, then yields, then sleeps.
 *
 * Spinning helps only while nobody else wants the processor. A yield that lets another run shows
 * that somebody does, and waiters then yield at once until yields are quick again. Under a CPU
 * quota too small for the job, even yielding spends what the others need, so they soon sleep. */
#ifndef TERN_BML_BACKOFF_H
#define TERN_BML_BACKOFF_H

#include "opal/param/param.h"

#include <stdatomic.h>

/* Shared by a process's waiters. Its counters are hints: updates may be lost. */
struct backoff_policy {
    size_t spin_microseconds, yield_microseconds;
    bool always_yield;
    bool threaded;
    atomic_uint crowding;    /* quick yields still to be seen before spinning resumes */
    atomic_uint idle_polls;  /* see backoff_idle_poll */
    atomic_uint slow_yields; /* since the kernel's count of switches was read */
    atomic_uint switches;
    atomic_bool is_yielding;
};

enum backoff_phase { BACKOFF_SPIN, BACKOFF_YIELD, BACKOFF_SLEEP };

/* One wait. Starts as all zeros, and is zeroed again whenever something happens. */
struct backoff {
    enum backoff_phase phase;
    uint32_t spins_left; /* before the clock is read again */
    uint64_t began;
};

extern const struct param_table backoff_params;

enum tern_status backoff_open(struct backoff_policy *policy, size_t local_processes, bool threaded);

enum backoff_phase backoff_advance(struct backoff_policy *policy, struct backoff *backoff);

/* Spins or yields once and returns which; or returns BACKOFF_SLEEP, which the caller does. */
static inline enum backoff_phase backoff_pause(struct backoff_policy *policy,
                                               struct backoff *backoff)
{
    if (UNLIKELY(!backoff->spins_left))
        return backoff_advance(policy, backoff);
    backoff->spins_left--;
    cpu_relax();
    return BACKOFF_SPIN;
}

/* Whether a waiter has given its processor away, and will poll as soon as it has it back. */
static inline bool backoff_is_yielding(const struct backoff_policy *policy)
{
    return atomic_load_explicit(&policy->is_yielding, memory_order_relaxed);
}

/* Whether other processes have lately wanted this processor. */
bool backoff_is_crowded(const struct backoff_policy *policy);

/* For a poll that found nothing and must return: yields if others want the processor. */
void backoff_idle_poll(struct backoff_policy *policy);

#endif
