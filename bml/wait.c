/* Every waiter first spins, polling for itself, since most waits are short. Of the threads that
 * wait longer, one becomes the poller: it goes on polling, yields, and at last sleeps on the
 * transports' descriptors. The others sleep on futexes until whoever holds the lock sees that
 * their condition has come true, or that the poller has left. */
#include "bml/wait.h"

#include "bml/background.h"
#include "bml/progress.h"
#include "opal/sys/thread.h"

#include <errno.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    LONGEST_SLEEP = SECOND / 4, /* keeps the ticks about on time */
    BUSY_POLLS_PER_CLOCK = 256, /* the same, while other messages keep a waiter busy */
};

enum { ASLEEP, WOKEN, NUDGED }; /* a sleeper's futex. One that is nudged stays a sleeper */

enum tern_status bml_waiters_open(struct bml *bml)
{
    struct bml_waiters *waiters = &bml->waiters;
    list_init(&waiters->sleepers);
    waiters->wake_descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (waiters->wake_descriptor < 0)
        return status_fail(TERN_FAILED, "cannot make an eventfd: %s", strerror(errno));
    return backoff_open(&waiters->backoff, bml->host.exchange->local_count, bml->threaded);
}

void bml_waiters_close(struct bml *bml)
{
    if (bml->waiters.wake_descriptor >= 0)
        close(bml->waiters.wake_descriptor);
}

/* ---- Waking ---- */

static void futex(atomic_uint *word, int operation, unsigned value)
{
    syscall(SYS_futex, word, operation, value, NULL, NULL, 0);
}

/* Moves to `chosen` the sleepers that are ready, and one to poll if nobody does. */
static void choose_sleepers(struct bml *bml, struct link *chosen)
{
    struct bml_waiters *waiters = &bml->waiters;
    bool needs_poller = !waiters->poller && !waiters->successor;
    unsigned events = bml_events(bml);
    if (!needs_poller && events == waiters->events_at_last_wake)
        return;
    waiters->events_at_last_wake = events;
    LIST_EACH (struct bml_waiter, waiter, &waiters->sleepers, link) {
        if (!needs_poller && !waiter->ready(waiter->argument))
            continue;
        if (needs_poller)
            waiters->successor = waiter;
        needs_poller = false;
        list_remove(&waiter->link);
        list_append(chosen, &waiter->link);
    }
}

void bml_unlock_and_wake(struct bml *bml)
{
    struct bml_waiters *waiters = &bml->waiters;
    void (*after_unlock)(void) = waiters->after_unlock;
    if (after_unlock && bml_on_helper())
        after_unlock = NULL;
    /* The poller armed the transports before this call changed them, so it has to look again. */
    bool wakes_poller = waiters->poller_asleep;
    bool wakes_background = bml_tell_background(bml);
    struct link chosen;
    list_init(&chosen);
    choose_sleepers(bml, &chosen);
    if (after_unlock) {
        waiters->after_unlock = NULL;
        bml_resume_background(bml); /* the program's function may take long */
    }
    waiters->poller_asleep = false;
    waiters->needs_waking = !list_is_empty(&waiters->sleepers) || waiters->after_unlock ||
                            atomic_load_explicit(&bml->background.is_armed, memory_order_relaxed);
    biased_lock_release(&bml->lock);

    /* Outside the lock, since a woken thread may take this one's processor. */
    if (wakes_poller)
        eventfd_write(waiters->wake_descriptor, 1);
    if (wakes_background)
        bml_wake_background(bml);
    LIST_EACH (struct bml_waiter, waiter, &chosen, link) {
        atomic_uint *woken = &waiter->woken;
        atomic_store_explicit(woken, WOKEN, memory_order_release);
        futex(woken, FUTEX_WAKE_PRIVATE, 1);
    }
    if (after_unlock)
        after_unlock();
}

void bml_ask_for_name(const struct bml *bml, struct bml_waiter *waiter)
{
    atomic_compare_exchange_strong(&waiter->naming, &(enum bml_naming){BML_NAME_UNASKED},
                                   BML_NAME_ASKED);
    if (waiter == bml->waiters.poller) /* unlocking wakes it */
        return;
    waiter->woken = NUDGED;
    futex(&waiter->woken, FUTEX_WAKE_PRIVATE, 1);
}

static void give_name(const struct bml *bml, struct bml_waiter *waiter)
{
    if (waiter->naming == BML_NAME_ASKED) {
        bml->waiters.name_call(waiter->name);
        waiter->naming = BML_NAME_GIVEN;
    }
}

/* ---- Sleeping ---- */

/* Becomes the poller if there is none, and otherwise sleeps. True if it slept. */
static bool poll_or_sleep(struct bml *bml, struct bml_waiter *waiter)
{
    struct bml_waiters *waiters = &bml->waiters;
    if (!waiter->waited_long) {
        waiter->waited_long = true;
        waiter->was_reported = false;
        waiter->thread = thread_id();
        waiter->self = pthread_self();
        waiter->since = clock_coarse_nanoseconds();
        atomic_init(&waiter->naming, BML_NAME_UNASKED);
    }
    give_name(bml, waiter);
    bml_lock(bml);
    if (!waiters->poller) {
        waiters->poller = waiter;
        waiters->successor = NULL;
    }
    if (waiters->successor == waiter)
        waiters->successor = NULL;
    bool sleeps = waiters->poller != waiter && !waiter->ready(waiter->argument);
    if (sleeps) {
        atomic_init(&waiter->woken, ASLEEP);
        list_append(&waiters->sleepers, &waiter->link);
        waiters->needs_waking = true;
    }
    bml_unlock(bml);
    for (unsigned state; sleeps && (state = waiter->woken) != WOKEN;) {
        give_name(bml, waiter);
        futex(&waiter->woken, FUTEX_WAIT_PRIVATE, state);
    }
    return sleeps;
}

void bml_stop_polling(struct bml *bml)
{
    struct bml_waiters *waiters = &bml->waiters;
    if (waiters->poller && waiters->poller->thread == thread_id())
        waiters->poller = NULL;
    if (waiters->successor && waiters->successor->thread == thread_id())
        waiters->successor = NULL;
}

static COLD void stop_waiting(struct bml *bml)
{
    bml_lock(bml);
    bml_stop_polling(bml);
    bml_resume_background(bml);
    bml_unlock(bml);
}

/* Fills a descriptor for each transport, and returns how long the sleep may last. */
static uint64_t arm_transports(struct bml *bml, struct pollfd descriptors[])
{
    uint64_t nanoseconds = LONGEST_SLEEP;
    for (size_t i = 0; i < bml->mesh.count; i++) {
        struct btl *btl = bml->mesh.transports[i];
        struct btl_sleep sleep =
            btl->ops->arm ? btl->ops->arm(btl) : (struct btl_sleep){-1, BML_BLIND_SLEEP};
        descriptors[i] = (struct pollfd){.fd = sleep.descriptor, .events = POLLIN};
        nanoseconds = size_min(nanoseconds, sleep.nanoseconds);
    }
    return nanoseconds;
}

uint64_t bml_ask_clients(struct bml *bml, uint64_t idle_since)
{
    uint64_t nanoseconds = bml->processes.resolving ? BML_BLIND_SLEEP : UINT64_MAX;
    for (size_t id = 0; nanoseconds && id < bml->client_count; id++)
        if (bml->clients[id]->before_sleep)
            nanoseconds = size_min(nanoseconds, bml->clients[id]->before_sleep(bml, idle_since));
    return nanoseconds;
}

/* True if there is reason to stay awake for a while. */
static COLD bool sleep_on_transports(struct bml *bml, const struct bml_waiter *waiter,
                                     uint64_t idle_since)
{
    struct bml_waiters *waiters = &bml->waiters;
    struct pollfd descriptors[BML_MAX_TRANSPORTS + 1];
    bml_lock(bml);
    BML_NOTIFY(bml, tick, bml);
    size_t count = bml->mesh.count;
    uint64_t nanoseconds = arm_transports(bml, descriptors), allowed;
    if (bml_poll(bml) || bml->deferred || waiters->after_unlock ||
        waiter->ready(waiter->argument) || !(allowed = bml_ask_clients(bml, idle_since))) {
        bml_unlock(bml);
        return true;
    }
    nanoseconds = size_min(nanoseconds, allowed);
    waiters->poller_asleep = waiters->needs_waking = true;
    biased_lock_release(&bml->lock);

    descriptors[count] = (struct pollfd){.fd = waiters->wake_descriptor, .events = POLLIN};
    struct timespec limit = clock_timespec(nanoseconds);
    int woken = ppoll(descriptors, count + 1, &limit, NULL);
    if (woken > 0 && descriptors[count].revents)
        eventfd_read(waiters->wake_descriptor, &(eventfd_t){0});

    bml_lock(bml);
    waiters->poller_asleep = false;
    bml_unlock(bml);
    return woken > 0;
}

/* ---- Waiting ---- */

/* What follows a yield or the decision to sleep. True if the backoff should start again. */
static NOINLINE bool wait_longer(struct bml *bml, struct bml_waiter *waiter,
                                 enum backoff_phase phase, uint64_t idle_since)
{
    if (UNLIKELY(bml_tick_is_due(bml)))
        return bml_progress(bml);
    if ((bml->threaded || phase == BACKOFF_SLEEP) && poll_or_sleep(bml, waiter))
        return true;
    return phase == BACKOFF_SLEEP && sleep_on_transports(bml, waiter, idle_since);
}

/* Another of the program's threads polls for this one too. A helper does not, and may need this
 * processor to finish its turn. */
static ALWAYS_INLINE bool lock_to_poll(struct bml *bml)
{
    if (LIKELY(biased_lock_try(&bml->lock)))
        return true;
    if (!bml->threaded)
        biased_lock_contend(&bml->lock);
    return !bml->threaded;
}

/* A costly condition is evaluated only after an event. Whatever moves must restart the backoff,
 * since clients are told how long nothing has moved. */
static ALWAYS_INLINE void wait_for(struct bml *bml, bool (*ready)(const void *),
                                   const void *argument, bool costly)
{
    struct bml_waiter waiter;
    waiter.ready = ready;
    waiter.argument = argument;
    waiter.waited_long = false;
    struct backoff backoff = {0};
    for (unsigned seen = bml_events(bml) - 1, busy_polls = 0;;) {
        unsigned events = costly ? bml_events(bml) : 0;
        if ((!costly || events != seen) && ready(argument))
            break;
        seen = events;
        if (lock_to_poll(bml) && bml_poll_and_unlock(bml)) {
            backoff = (struct backoff){0};
            if (UNLIKELY(++busy_polls % BUSY_POLLS_PER_CLOCK == 0))
                bml_progress(bml);
            continue;
        }
        enum backoff_phase phase = backoff_pause(&bml->waiters.backoff, &backoff);
        if (UNLIKELY(phase != BACKOFF_SPIN) && wait_longer(bml, &waiter, phase, backoff.began))
            backoff = (struct backoff){0};
    }
    if (UNLIKELY(waiter.waited_long))
        stop_waiting(bml);
}

static bool is_set(const void *flag)
{
    return atomic_load_explicit((const atomic_bool *)flag, memory_order_acquire);
}

NOINLINE void bml_wait_for_flag(struct bml *bml, const atomic_bool *flag)
{
    wait_for(bml, is_set, flag, false);
}

void bml_wait_until(struct bml *bml, bool (*ready)(const void *), const void *argument)
{
    wait_for(bml, ready, argument, true);
}

const atomic_bool *bml_flag_of(const struct bml_waiter *waiter)
{
    return waiter->ready == is_set ? waiter->argument : NULL;
}

struct bml_waiter *bml_next_waiter(const struct bml *bml, const struct bml_waiter *last)
{
    const struct bml_waiters *waiters = &bml->waiters;
    if (!last && waiters->poller)
        return waiters->poller;
    struct link *link = last && last != waiters->poller ? last->link.next : waiters->sleepers.next;
    return link == &waiters->sleepers ? NULL : CONTAINER_OF(link, struct bml_waiter, link);
}
