/* A lock for short critical sections that costs one predictable branch unless it is enabled.
 * Release is a plain store, so leaving never waits for the stores made inside to drain. */
#ifndef TERN_OPAL_SYS_LOCK_H
#define TERN_OPAL_SYS_LOCK_H

#include "opal/util/compiler.h"

#include <stdatomic.h>
#include <stdbool.h>

struct lock {
    bool enabled; /* set before a second thread can reach the lock */
    atomic_bool held;
};

COLD void lock_contend(struct lock *lock);

/* What a thread does after that many tries to take a lock. */
void lock_pause(uint64_t tries);

static inline bool lock_try(struct lock *lock)
{
    return LIKELY(!lock->enabled) ||
           !atomic_exchange_explicit(&lock->held, true, memory_order_acquire);
}

static inline void lock_acquire(struct lock *lock)
{
    if (UNLIKELY(!lock_try(lock)))
        lock_contend(lock);
}

static inline void lock_release(struct lock *lock)
{
    if (UNLIKELY(lock->enabled))
        atomic_store_explicit(&lock->held, false, memory_order_release);
}

#endif
