#include "opal/sys/biased_lock.h"

#include "opal/sys/barrier.h"
#include "opal/sys/thread.h"

void biased_lock_unbias(struct biased_lock *lock)
{
    lock->is_unbiased = true;
    atomic_store(&lock->guests, 1);
}

/* Registering takes milliseconds once there are several threads, so it is then left to a guest. */
void biased_lock_expect_guests(struct biased_lock *lock)
{
    if (!lock->is_unbiased &&
        !(thread_is_alone() ? barrier_join_threads() : barrier_reaches_threads()))
        biased_lock_unbias(lock);
}

static bool force_barrier(void)
{
    return barrier_force_threads() || (barrier_join_threads() && barrier_force_threads());
}

bool biased_lock_admit(struct biased_lock *lock)
{
    if (lock->is_unbiased)
        return true;
    if (atomic_load_explicit(&lock->inside, memory_order_relaxed)) /* spares the owner a barrier */
        return false;
    atomic_fetch_add(&lock->guests, 1);
    if (force_barrier() && !atomic_load_explicit(&lock->inside, memory_order_acquire))
        return true;
    atomic_fetch_sub(&lock->guests, 1);
    return false;
}

void biased_lock_await_admission(struct biased_lock *lock)
{
    if (lock->is_unbiased)
        return;
    atomic_fetch_add(&lock->guests, 1);
    uint64_t tries = 0;
    while (!force_barrier()) /* the kernel may be short of memory */
        lock_pause(tries++);
    while (atomic_load_explicit(&lock->inside, memory_order_acquire))
        lock_pause(tries++);
}

void biased_lock_dismiss(struct biased_lock *lock)
{
    if (!lock->is_unbiased)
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
