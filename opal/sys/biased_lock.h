/* A lock that its owner takes with plain stores. The owner is one thread, or several that never
 * call at once. Any other thread must first be admitted as a guest, which costs it a membarrier.
 * That revokes the bias: everybody then takes the lock by an atomic exchange, and further guests
 * need no barrier. The owner takes the bias back when it finds no guest left.
 *
 * The owner sets `inside` and then reads `guests`. A new guest raises `guests`, forces a barrier on
 * the owner, and then reads `inside`. So one of them sees the other. Guests run the same code and
 * so write `inside` too, but only while the bias is revoked. The owner's release of `inside` hands
 * the guarded data to a guest, and its exchange on `guests` takes it back.
 * test/stress/models/biased_lock.pml checks this. */
#ifndef TERN_OPAL_SYS_BIASED_LOCK_H
#define TERN_OPAL_SYS_BIASED_LOCK_H

#include "opal/sys/lock.h"

enum { BIASED_LOCK_REVOKED = 1 << 30 };

/* All zeros is a lock that is free, and biased. */
struct biased_lock {
    atomic_uint guests; /* their number, plus BIASED_LOCK_REVOKED */
    atomic_bool inside; /* the owner holds the lock by its bias, or is about to */
    atomic_bool held;   /* by an exchange */
    atomic_bool wanted; /* a hint for guests, who clear it: somebody has found the lock held */
    bool by_exchange;   /* the holder's: how it took the lock */
};

/* For the owner, outside the lock: from now on any thread may take it, unadmitted. */
void biased_lock_unbias(struct biased_lock *lock);

/* Before the first guest. Where the system has no membarrier, this unbiases the lock. */
void biased_lock_expect_guests(struct biased_lock *lock);

/* Makes the calling thread a guest. False if the owner is inside: the caller may try again. */
bool biased_lock_admit(struct biased_lock *lock);

/* The same, but it waits for the owner to leave. */
void biased_lock_await_admission(struct biased_lock *lock);

void biased_lock_dismiss(struct biased_lock *lock);

COLD void biased_lock_contend(struct biased_lock *lock);

static ALWAYS_INLINE bool biased_lock_try(struct biased_lock *lock)
{
    atomic_store_explicit(&lock->inside, true, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    unsigned guests = atomic_load_explicit(&lock->guests, memory_order_relaxed);
    if (LIKELY(!guests))
        return true;
    atomic_store_explicit(&lock->inside, false, memory_order_release);
    if (UNLIKELY(guests == BIASED_LOCK_REVOKED))
        atomic_compare_exchange_strong(&lock->guests, &(unsigned){BIASED_LOCK_REVOKED}, 0);
    if (UNLIKELY(atomic_exchange_explicit(&lock->held, true, memory_order_acquire))) {
        atomic_store_explicit(&lock->wanted, true, memory_order_relaxed);
        return false;
    }
    lock->by_exchange = true;
    return true;
}

static ALWAYS_INLINE void biased_lock_acquire(struct biased_lock *lock)
{
    if (UNLIKELY(!biased_lock_try(lock)))
        biased_lock_contend(lock);
}

static ALWAYS_INLINE void biased_lock_release(struct biased_lock *lock)
{
    if (UNLIKELY(lock->by_exchange)) {
        lock->by_exchange = false;
        atomic_store_explicit(&lock->held, false, memory_order_release);
    } else {
        atomic_store_explicit(&lock->inside, false, memory_order_release);
    }
}

#endif
