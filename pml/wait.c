/* Progress and waiting.
 *
 * Every waiter first spins, polling for itself, since most waits are short. Of the threads that
 * wait longer, one becomes the watcher: it goes on polling, yields, and at last sleeps on the
 * transports' descriptors. The others sleep on futexes until whoever holds the lock sees that
 * their condition has come true, or that the watcher has left. */
#include "pml/wait.h"

#include "opal/sys/clock.h"
#include "pml/callbacks.h"
#include "pml/hangs/state.h"
#include "pml/patrol.h"
#include "pml/sequence.h"
#include "pml/staging/staging.h"

#include <linux/futex.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A transport that refused a get may have no descriptor to say that it is ready again. */
enum { SLEEP_WITH_PULLS = 100 * MICROSECOND };
enum { LONGEST_SLEEP = SECOND / 4 }; /* keeps patrols about on time */
enum { BUSY_POLLS_PER_CLOCK = 256 }; /* the same, while other messages keep a waiter busy */

/* In steps and messages. More than the transports hold, so it only ends a drain that a sender keeps
 * feeding. */
enum { LONGEST_DRAIN = 1 << 18 };

enum { ASLEEP, WOKEN, NUDGED }; /* a sleeper's futex. One that is nudged stays a sleeper */

/* ---- Progress ---- */

bool pml_advance(struct pml *engine)
{
    bool moved = bml_progress(&engine->bml);
    if (UNLIKELY(!list_is_empty(&engine->pulling)))
        moved |= pull_progress(engine);
    if (UNLIKELY(engine->device_work))
        moved |= staging_progress(engine);
    return moved;
}

static ALWAYS_INLINE bool progress_and_unlock(struct pml *engine)
{
    bool moved = pml_advance(engine);
    if (UNLIKELY(!list_is_empty(&engine->finished))) {
        callbacks_run(engine);
        moved = true;
    }
    pml_unlock(engine);
    return moved;
}

bool pml_progress(struct pml *engine)
{
    pml_lock(engine);
    if (UNLIKELY(patrol_is_due(engine)))
        patrol(engine);
    return progress_and_unlock(engine);
}

bool pml_drain(struct pml *engine, bool (*enough)(void *), void *argument)
{
    unsigned began = pml_events(engine), seen = began, steps = 0;
    while (pml_progress(engine)) {
        unsigned events = pml_events(engine);
        if (++steps + (events - began) > LONGEST_DRAIN ||
            (events != seen && enough && enough(argument)))
            break;
        seen = events;
    }
    return steps > 0;
}

void pml_poll_until(struct pml *engine, bool (*enough)(void *), void *argument)
{
    if (!pml_drain(engine, enough, argument))
        backoff_idle_poll(&engine->backoff);
}

/* ---- Sleeping and waking ---- */

static void futex(atomic_uint *word, int operation, unsigned value)
{
    syscall(SYS_futex, word, operation, value, NULL, NULL, 0);
}

void pml_unlock_and_wake(struct pml *engine)
{
    /* The watcher armed the transports before this call changed them, so it has to look again. */
    bool wakes_watcher = engine->watcher_asleep;
    engine->watcher_asleep = false;

    struct link chosen;
    list_init(&chosen);
    bool needs_watcher = !engine->watcher && !engine->successor;
    unsigned events = pml_events(engine);
    if (needs_watcher || events != engine->events_at_last_wake)
        for (struct link *link = engine->sleepers.next, *next; link != &engine->sleepers;
             link = next) {
            struct pml_waiter *waiter = CONTAINER_OF(link, struct pml_waiter, link);
            next = link->next;
            if (!needs_watcher && !waiter->ready(waiter->argument))
                continue;
            if (needs_watcher)
                engine->successor = waiter;
            needs_watcher = false;
            list_remove(link);
            list_append(&chosen, link);
        }
    engine->events_at_last_wake = events;
    engine->has_sleepers = !list_is_empty(&engine->sleepers);
    lock_release(&engine->lock);

    /* Outside the lock, since a woken thread may take this one's processor. */
    if (wakes_watcher)
        eventfd_write(engine->wake_descriptor, 1);
    for (struct link *link = chosen.next, *next; link != &chosen; link = next) {
        atomic_uint *woken = &CONTAINER_OF(link, struct pml_waiter, link)->woken;
        next = link->next;
        atomic_store_explicit(woken, WOKEN, memory_order_release);
        futex(woken, FUTEX_WAKE_PRIVATE, 1);
    }
}

void pml_ask_for_name(const struct pml *engine, struct pml_waiter *waiter)
{
    atomic_compare_exchange_strong(&waiter->naming, &(enum pml_naming){NAMING_UNASKED},
                                   NAMING_ASKED);
    if (waiter == engine->watcher) /* unlocking wakes it */
        return;
    waiter->woken = NUDGED;
    futex(&waiter->woken, FUTEX_WAKE_PRIVATE, 1);
}

static void give_name(const struct pml *engine, struct pml_waiter *waiter)
{
    if (waiter->naming == NAMING_ASKED) {
        engine->hangs->owner->name_call(waiter->name);
        waiter->naming = NAMING_DONE;
    }
}

/* Becomes the watcher if there is none, and otherwise sleeps. True if it slept. */
static bool watch_or_sleep(struct pml *engine, struct pml_waiter *waiter)
{
    if (!waiter->waited_long) {
        waiter->waited_long = true;
        waiter->stall_told = false;
        waiter->thread = hangs_thread_id();
        waiter->self = pthread_self();
        waiter->since = clock_coarse_nanoseconds();
        atomic_init(&waiter->naming, NAMING_UNASKED);
    }
    give_name(engine, waiter);
    pml_lock(engine);
    if (!engine->watcher) {
        engine->watcher = waiter;
        engine->successor = NULL;
    }
    if (engine->successor == waiter)
        engine->successor = NULL;
    bool sleeps = engine->watcher != waiter && !waiter->ready(waiter->argument);
    if (sleeps) {
        atomic_init(&waiter->woken, ASLEEP);
        list_append(&engine->sleepers, &waiter->link);
        engine->has_sleepers = true;
    }
    pml_unlock(engine);
    for (unsigned state; sleeps && (state = waiter->woken) != WOKEN;) {
        give_name(engine, waiter);
        futex(&waiter->woken, FUTEX_WAIT_PRIVATE, state);
    }
    return sleeps;
}

void pml_stop_watching(struct pml *engine)
{
    if (engine->watcher && engine->watcher->thread == hangs_thread_id())
        engine->watcher = NULL;
    if (engine->successor && engine->successor->thread == hangs_thread_id())
        engine->successor = NULL;
}

static COLD void stop_waiting(struct pml *engine)
{
    pml_lock(engine);
    pml_stop_watching(engine);
    pml_unlock(engine);
}

/* True if there is reason to stay awake for a while. */
static COLD bool sleep_on_transports(struct pml *engine, const struct pml_waiter *waiter,
                                     uint64_t idle_since)
{
    struct pollfd descriptors[BML_MAX_TRANSPORTS + 1];
    pml_lock(engine);
    hangs_attend(engine);
    size_t count = engine->bml.count;
    uint64_t nanoseconds = size_min(bml_arm(&engine->bml, descriptors), LONGEST_SLEEP);
    if (pml_advance(engine) || !list_is_empty(&engine->finished) ||
        waiter->ready(waiter->argument) || sequence_review(engine)) {
        pml_unlock(engine);
        return true;
    }
    hangs_vote(engine, idle_since);
    if (pull_needs_polling(engine) || engine->device_work)
        nanoseconds = size_min(nanoseconds, SLEEP_WITH_PULLS);
    engine->watcher_asleep = engine->has_sleepers = true;
    lock_release(&engine->lock);

    descriptors[count] = (struct pollfd){.fd = engine->wake_descriptor, .events = POLLIN};
    struct timespec limit = {(time_t)(nanoseconds / SECOND), (long)(nanoseconds % SECOND)};
    int woken = ppoll(descriptors, count + 1, &limit, NULL);
    if (woken > 0 && descriptors[count].revents)
        eventfd_read(engine->wake_descriptor, &(eventfd_t){0});

    pml_lock(engine);
    engine->watcher_asleep = false;
    pml_unlock(engine);
    return woken > 0;
}

/* ---- Waiting ---- */

/* What follows a yield or the decision to sleep. True if the backoff should start again. */
static NOINLINE bool wait_longer(struct pml *engine, struct pml_waiter *waiter,
                                 enum backoff_phase phase, uint64_t idle_since)
{
    if (UNLIKELY(patrol_is_due(engine)))
        return pml_progress(engine);
    if ((engine->lock.enabled || phase == BACKOFF_SLEEP) && watch_or_sleep(engine, waiter))
        return true;
    return phase == BACKOFF_SLEEP && sleep_on_transports(engine, waiter, idle_since);
}

/* A costly condition is evaluated only after an event. Whatever moves must restart the backoff:
 * the vote on a deadlock relies on that. */
static ALWAYS_INLINE void wait_for(struct pml *engine, bool (*ready)(const void *),
                                   const void *argument, bool costly)
{
    struct pml_waiter waiter;
    waiter.ready = ready;
    waiter.argument = argument;
    waiter.waited_long = false;
    struct backoff backoff = {0};
    for (unsigned seen = pml_events(engine) - 1, busy_polls = 0;;) {
        unsigned events = costly ? pml_events(engine) : 0;
        if ((!costly || events != seen) && ready(argument))
            break;
        seen = events;
        if (lock_try(&engine->lock) && progress_and_unlock(engine)) {
            backoff = (struct backoff){0};
            if (UNLIKELY(++busy_polls % BUSY_POLLS_PER_CLOCK == 0))
                pml_progress(engine);
            continue;
        }
        enum backoff_phase phase = backoff_pause(&engine->backoff, &backoff);
        if (UNLIKELY(phase != BACKOFF_SPIN) && wait_longer(engine, &waiter, phase, backoff.began))
            backoff = (struct backoff){0};
    }
    if (UNLIKELY(waiter.waited_long))
        stop_waiting(engine);
}

static bool request_is_done(const void *request)
{
    return pml_is_done(request);
}

void pml_wait_for_request(struct pml *engine, const struct pml_request *request)
{
    wait_for(engine, request_is_done, request, false);
}

void pml_wait(struct pml *engine, struct pml_request *request)
{
    if (!pml_is_done(request))
        engine->wait(engine, request);
}

void pml_wait_until(struct pml *engine, bool (*ready)(const void *), const void *argument)
{
    struct observer_wait wait;
    OBSERVE(engine->times_waits, observer_block(engine, &wait, NULL));
    wait_for(engine, ready, argument, true);
    OBSERVE(engine->times_waits, observer_unblock(engine, &wait));
}

static bool something_arrived(const void *argument)
{
    const struct pml_blocked_probe *probe = argument;
    return atomic_load_explicit(&probe->engine->arrivals, memory_order_relaxed) !=
           atomic_load_explicit(&probe->seen, memory_order_relaxed);
}

void pml_wait_for_arrival(struct pml *engine, const struct pml_group *group,
                          struct match_label pattern, unsigned seen)
{
    pml_wait_until(engine, something_arrived,
                   &(struct pml_blocked_probe){engine, group, pattern, seen});
}

const struct pml_request *pml_request_of(const struct pml_waiter *waiter)
{
    return waiter->ready == request_is_done ? waiter->argument : NULL;
}

struct pml_blocked_probe *pml_probe_of(const struct pml_waiter *waiter)
{
    return waiter->ready == something_arrived ? (void *)waiter->argument : NULL;
}

struct pml_waiter *pml_next_waiter(const struct pml *engine, const struct pml_waiter *last)
{
    if (!last && engine->watcher)
        return engine->watcher;
    struct link *link = last && last != engine->watcher ? last->link.next : engine->sleepers.next;
    return link == &engine->sleepers ? NULL : CONTAINER_OF(link, struct pml_waiter, link);
}
