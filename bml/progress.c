#include "bml/progress.h"

#include "bml/devices.h"
#include "bml/failure.h"
#include "bml/junction.h"
#include "bml/pinning.h"
#include "bml/suspects.h"

#include <sched.h>
#include <unistd.h>

enum { TICK = SECOND / 4, LAUNCHER_GRACE = 100 * MILLISECOND };

/* In steps and events. It is more than the transports hold, so it ends only a drain that some
 * sender keeps feeding. */
enum { LONGEST_DRAIN = 1 << 18 };

bool bml_poll(struct bml *bml)
{
    bool moved = false;
    for (size_t i = 0; i < bml->mesh.count; i++)
        moved |= bml->mesh.transports[i]->ops->poll(bml->mesh.transports[i]);
    if (UNLIKELY(!list_is_empty(&bml->backlog)))
        moved |= bml_run_backlog(bml);
    for (unsigned busy = bml->busy; UNLIKELY(busy); busy &= busy - 1)
        moved |= bml->clients[__builtin_ctz(busy)]->progress(bml);
    return moved;
}

/* A launcher that has been late gets no more grace until it has answered for some peer. */
void bml_hurry_route(struct bml_peer *peer)
{
    struct bml *bml = peer->bml;
    uint64_t began = clock_nanoseconds(), waited = 0;
    while (peer->state == BML_RESOLVING && !bml->processes.launcher_is_late) {
        bml_unlock(bml);
        if (waited < MILLISECOND)
            sched_yield();
        else /* the launcher may need this processor */
            usleep(100);
        bml_lock(bml);
        bml_poll(bml);
        waited = clock_nanoseconds() - began;
        if (peer->state == BML_RESOLVING && waited > LAUNCHER_GRACE)
            bml->processes.launcher_is_late = true;
    }
}

static void check_liveness(struct bml *bml)
{
    bml->liveness.checks++;
    BML_NOTIFY(bml, check_liveness, bml);
    suspects_check(bml);
    junction_sweep(bml);
    LIST_EACH (struct bml_peer, peer, &bml->backlog, in_backlog)
        bml_watch(peer);
}

static COLD void tick(struct bml *bml)
{
    struct bml_liveness *liveness = &bml->liveness;
    uint64_t now = clock_coarse_nanoseconds();
    bool checks = now >= liveness->next_check;
    if (checks)
        liveness->next_check = now + SECOND;
    atomic_store_explicit(&liveness->next_tick, size_min(liveness->next_check, now + TICK),
                          memory_order_relaxed);
    if (checks)
        check_liveness(bml);
    pinning_tidy(&bml->caches);
    bml_tend_devices(bml);
    BML_NOTIFY(bml, tick, bml);
}

bool bml_progress(struct bml *bml)
{
    bml_lock(bml);
    if (UNLIKELY(bml_tick_is_due(bml)))
        tick(bml);
    return bml_poll_and_unlock(bml);
}

bool bml_drain(struct bml *bml, bool (*enough)(void *), void *argument)
{
    unsigned began = bml_events(bml), seen = began, steps = 0;
    while (bml_progress(bml)) {
        unsigned events = bml_events(bml);
        if (++steps + (events - began) > LONGEST_DRAIN ||
            (events != seen && enough && enough(argument)))
            break;
        seen = events;
    }
    return steps > 0;
}
