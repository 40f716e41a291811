#include "ompi/osc/rwlock.h"

#include "opal/sys/clock.h"

enum { FIRST_PATIENCE = 100 * MILLISECOND };

/* The gate counts the epochs that are inside and those that wait. A writer's release flips its
 * phase, which cannot flip again until those that waited have left. */
static const uint64_t INSIDE = 1, WAITING = 1 << 24, COUNT = (1 << 24) - 1;
static const uint64_t CLOSING = UINT64_C(1) << 48, WRITTEN = UINT64_C(1) << 49,
                      PHASE = UINT64_C(1) << 50;

static uint64_t step_of(enum osc_lock_mode mode)
{
    return mode == OSC_EXCLUSIVE ? 1 : UINT64_C(1) << 32;
}

/* The age is recorded first, so a writer that finds this epoch inside also finds its age. */
static void approach_gate(struct osc_rwlock *lock, struct osc_turn *turn)
{
    uint64_t youngest = lock->youngest, gate = lock->gate;
    while (youngest < turn->age &&
           !atomic_compare_exchange_weak(&lock->youngest, &youngest, turn->age))
        continue;
    do
        turn->has_come = !(gate & (CLOSING | WRITTEN));
    while (!atomic_compare_exchange_weak(&lock->gate, &gate,
                                         gate + (turn->has_come ? INSIDE : WAITING)));
    turn->ticket = gate & PHASE;
}

void osc_rwlock_request(struct osc_rwlock *lock, struct osc_turn *turn)
{
    turn->has_come = false;
    turn->patience = 0;
    if (turn->mode == OSC_SHARED_BY_ALL)
        approach_gate(lock, turn);
    else
        turn->ticket = atomic_fetch_add(&lock->requests, step_of(turn->mode));
}

static bool pass_gate(struct osc_rwlock *lock, const struct osc_turn *turn)
{
    for (uint64_t gate = lock->gate; (gate & PHASE) == turn->ticket;) {
        if (!(gate & CLOSING) || turn->age > lock->youngest_admitted)
            return false;
        if (atomic_compare_exchange_weak(&lock->gate, &gate, gate - WAITING + INSIDE))
            break;
    }
    return true;
}

static bool shut_gate(struct osc_rwlock *lock, struct osc_turn *turn)
{
    for (uint64_t gate = lock->gate; !(gate & COUNT);)
        if (atomic_compare_exchange_weak(&lock->gate, &gate, (gate & ~CLOSING) | WRITTEN))
            return true;
    uint64_t now = clock_nanoseconds();
    if (!turn->patience)
        atomic_fetch_or(&lock->gate, CLOSING);
    else if (now - turn->admitted_at < turn->patience)
        return false;
    lock->youngest_admitted = lock->youngest;
    turn->admitted_at = now;
    turn->patience = turn->patience ? 2 * turn->patience : FIRST_PATIENCE;
    return false;
}

/* A writer's turn comes when all earlier tickets are released, and a reader's when all writers'
 * are. */
bool osc_rwlock_try(struct osc_rwlock *lock, struct osc_turn *turn)
{
    if (turn->has_come)
        return true;
    if (turn->mode == OSC_SHARED_BY_ALL)
        turn->has_come = pass_gate(lock, turn);
    else if (turn->mode == OSC_SHARED)
        turn->has_come = (uint32_t)lock->releases == (uint32_t)turn->ticket;
    else
        turn->has_come = lock->releases == turn->ticket && shut_gate(lock, turn);
    return turn->has_come;
}

void osc_rwlock_release(struct osc_rwlock *lock, const struct osc_turn *turn)
{
    if (turn->mode == OSC_SHARED_BY_ALL) {
        atomic_fetch_sub(&lock->gate, INSIDE);
        return;
    }
    for (uint64_t gate = lock->gate; turn->mode == OSC_EXCLUSIVE;)
        if (atomic_compare_exchange_weak(&lock->gate, &gate,
                                         (~gate & PHASE) | (gate / WAITING & COUNT)))
            break;
    atomic_fetch_add(&lock->releases, step_of(turn->mode));
}
