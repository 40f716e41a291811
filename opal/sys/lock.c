#include "opal/sys/lock.h"

#include <sched.h>
#include <time.h>

enum { SPINS = 64, YIELDS = 256, NAP_NANOSECONDS = 50000 };

/* A waiter is never woken, as that would cost every release a memory fence. It sleeps briefly
 * instead, which also lets a holder of lower priority run. */
void lock_pause(uint64_t tries)
{
    if (tries < SPINS)
        cpu_relax();
    else if (tries < SPINS + YIELDS)
        sched_yield();
    else
        nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
}

void lock_contend(struct lock *lock)
{
    uint64_t tries = 0;
    while (atomic_load_explicit(&lock->held, memory_order_relaxed) || !lock_try(lock))
        lock_pause(tries++);
}
