#include "opal/sys/biased_lock.h"

#include "opal/sys/barrier.h"
#include "opal/sys/thread.h"

/* The guest that this counts never leaves. */
void biased_lock_unbias(struct biased_lock *lock)
{
    atomic_fetch_add(&lock->guests, 1);
    atomic_fetch_or(&lock->guests, BIASED_LOCK_REVOKED);
}

/* Registering takes milliseconds once there are several threads, so it is then left to a guest. */
void biased_lock_expect_guests(struct biased_lock *lock)
{
    if (!lock->guests && !(thread_is_alone() ? barrier_join_threads() : barrier_reaches_threads()))
        biased_lock_unbias(lock);
}

static bool force_barrier(void)
{
    return barrier_force_threads() || (barrier_join_threads() && barrier_force_threads());
}

static bool owner_is_inside(const struct biased_lock *lock)
{
    return atomic_load_explicit(&lock->inside, memory_order_acquire);
}

bool biased_lock_admit(struct biased_lock *lock)
{
    if (!lock->guests && owner_is_inside(lock)) /* spares it a barrier */
        return false;
    if (atomic_fetch_add(&lock->guests, 1) & BIASED_LOCK_REVOKED)
        return true;
    bool is_admitted = force_barrier() && !owner_is_inside(lock);
    if (is_admitted)
        atomic_fetch_or(&lock->guests, BIASED_LOCK_REVOKED);
    else
        biased_lock_dismiss(lock);
    return is_admitted;
}

void biased_lock_await_admission(struct biased_lock *lock)
{
    if (atomic_fetch_add(&lock->guests, 1) & BIASED_LOCK_REVOKED)
        return;
    uint64_t tries = 0;
    while (!force_barrier()) /* the kernel may be short of memory */
        lock_pause(tries++);
    while (owner_is_inside(lock))
        lock_pause(tries++);
    atomic_fetch_or(&lock->guests, BIASED_LOCK_REVOKED);
}

void biased_lock_dismiss(struct biased_lock *lock)
{
    atomic_fetch_sub(&lock->guests, 1);
}

void biased_lock_contend(struct biased_lock *lock)
{
    for (uint64_t tries = 0;; lock_pause(tries++)) {
        if (!atomic_load_explicit(&lock->held, memory_order_relaxed) && biased_lock_try(lock))
            return;
        if (!atomic_load_explicit(&lock->wanted, memory_order_relaxed))
            atomic_store_explicit(&lock->wanted, true, memory_order_relaxed);
    }
}
