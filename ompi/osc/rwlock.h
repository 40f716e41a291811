/* The lock of a rank's part of a window, as words in shared memory. Nothing here blocks.
 *
 * Claims of MPI_Win_lock draw tickets, and are granted in that order. So a waiting writer keeps
 * later readers out. test/stress/models/window_lock.pml checks this.
 *
 * MPI_Win_lock_all takes its locks one by one, in any order. If it queued behind waiting writers,
 * two such epochs and two writers could wait for each other. So its claims pass a *gate* instead,
 * which the writer whose turn has come closes. Each epoch has an *age*, a logical time that is
 * later than any its process has seen. A closing gate still admits epochs that are no younger than
 * the youngest that had come before. So an epoch waits only for older ones, and a writer only for
 * epochs that have begun. Those that wait enter when the writer leaves.
 * test/stress/models/window_lock_all.pml checks this.
 *
 * An epoch inside may also wait for one outside through another window or a message, which ages
 * know nothing of. So a writer that runs out of patience admits all that have come. Its patience
 * then doubles, and in the end outlasts any epoch. */
#ifndef TERN_OMPI_OSC_RWLOCK_H
#define TERN_OMPI_OSC_RWLOCK_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* All zeros is a free lock. Any rank writes any field, and all accesses are sequentially
 * consistent. */
struct osc_rwlock {
    _Atomic uint64_t requests,
        releases; /* of tickets: writers in the lower half, readers in the upper */
    _Atomic uint64_t gate;
    _Atomic uint64_t youngest,
        youngest_admitted; /* ages: of all claims so far; and while closing */
};

enum osc_lock_mode { OSC_UNLOCKED, OSC_SHARED, OSC_EXCLUSIVE, OSC_SHARED_BY_ALL };

/* One claim's progress. The caller sets the first two. */
struct osc_turn {
    enum osc_lock_mode mode;
    uint64_t age;                   /* for OSC_SHARED_BY_ALL */
    uint64_t ticket;                /* or, for that mode, the gate's phase */
    uint64_t admitted_at, patience; /* of a writer that has closed the gate, in nanoseconds */
    bool has_come;
};

void osc_rwlock_request(struct osc_rwlock *lock, struct osc_turn *turn);

/* To be repeated until it is true: the lock is then held. */
bool osc_rwlock_try(struct osc_rwlock *lock, struct osc_turn *turn);
void osc_rwlock_release(struct osc_rwlock *lock, const struct osc_turn *turn);

/* A ticket's place in the order; or, for `releases`, that of the first claim not released if those
 * before it are. */
static inline uint32_t osc_rwlock_place(uint64_t count)
{
    return (uint32_t)count + (uint32_t)(count >> 32);
}

#endif
