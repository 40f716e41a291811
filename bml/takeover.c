/* The progress thread. It takes naps, and after each looks whether the program has polled. If not,
 * it takes over: it polls until nothing moves, and then sleeps on the transports, until the program
 * returns or no work is left.
 *
 * A nap costs the program's core a context switch, and ending one early costs it a system call. So
 * naps grow longer while the program does its own work, and then starting more work wakes nobody.
 * Only after a takeover that has paid does the thread wait to be woken by the next operation. */
#include "bml/background.h"
#include "bml/hub.h"
#include "bml/progress.h"
#include "bml/wait.h"
#include "opal/accelerator/accelerator.h"
#include "opal/sys/thread.h"

#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>

enum {
    SHORTEST_NAP = 50 * MICROSECOND,
    IDLE_NAP = 32 * MILLISECOND, /* with no work pending, for a network's sake */
    PROBE = 100 * MICROSECOND,   /* every other nap, so that short absences are noticed too */
    LATE = 200 * MICROSECOND,
    TIMER_SLACK = 10 * MICROSECOND,
    WORTH_A_WAKE = 20 * MICROSECOND,     /* about what sleeping and waking cost */
    WORTH_A_TAKEOVER = 50 * MICROSECOND, /* of work */
    /* Wake-ups that only bring short messages are limited to a burst, and then to one a period. */
    IDLE_WAKE_PERIOD = 4 * MILLISECOND,
    IDLE_WAKE_BURST = 16,
    BACKLOG_SLEEP = SECOND / 4, /* a transport may be full for a reason that no descriptor shows */
};

struct pace {
    struct bml *bml;
    uint64_t backoff, patience; /* the next nap is the shorter of the two */
    bool had_work, is_probing;
    bool shares_core; /* the last nap ended late, so short absences leave no processor free */
    enum thread_haste haste;
    uint64_t idle_wakes_until; /* when those so far will have been paid for */
};

/* One takeover. */
struct stint {
    uint64_t began, last_moved;
    uint64_t worked, worked_since_wake; /* nanoseconds */
    bool was_woken, has_advanced;       /* by a transport; and since then, some pending work */
    bool has_ever_advanced, has_released_send;
};

bool bml_has_pending_work(const struct bml *bml)
{
    const struct bml_background *background = &bml->background;
    return background->is_enabled &&
           (background->pending || bml->busy || !list_is_empty(&bml->backlog) ||
            (background->summoner && *background->summoner->summonses) ||
            (background->summoning_hub && hub_is_summoned(background->summoning_hub)));
}

/* ---- Sleeping ---- */

static void set_haste(struct pace *pace, enum thread_haste haste)
{
    if (pace->haste != haste)
        thread_set_haste(haste);
    pace->haste = haste;
}

static void list_watches(const struct bml_background *background, struct pollfd descriptors[])
{
    for (size_t i = 0; i < BML_MAX_WATCHES; i++) {
        const struct bml_watch *watch = &background->watches[i];
        descriptors[i] = (struct pollfd){watch->is_active ? watch->descriptor : -1, POLLIN, 0};
    }
}

static bool report_watches(struct bml_background *background, const struct pollfd descriptors[])
{
    bool any = false;
    for (size_t i = 0; i < BML_MAX_WATCHES; i++)
        if (descriptors[i].revents) {
            background->watches[i].is_active = false;
            *background->watches[i].readable = any = true;
        }
    return any;
}

/* Sleeps until `nap` is cleared, or for that long. True if a transport's descriptor ended it. */
static bool sleep_on(struct bml_background *background, const struct pollfd armed[], size_t count,
                     uint64_t nanoseconds)
{
    enum { AT_WAKE, AT_SUMMONS, AT_HUB, AT_WATCHES, AT_ARMED = AT_WATCHES + BML_MAX_WATCHES };
    struct pollfd descriptors[AT_ARMED + BML_MAX_TRANSPORTS];
    descriptors[AT_WAKE] = (struct pollfd){background->wake_descriptor, POLLIN, 0};
    descriptors[AT_SUMMONS] = (struct pollfd){
        background->summoner ? background->summoner->summons_socket : -1, POLLIN, 0};
    for (size_t i = 0; i < count; i++)
        descriptors[AT_ARMED + i] = armed[i];
    bool has_input = false;
    for (uint64_t began = clock_nanoseconds(), slept = 0;
         !has_input && slept < nanoseconds && background->nap && !background->is_stopping;
         slept = clock_nanoseconds() - began) {
        struct bml_hub *hub = background->summoning_hub;
        descriptors[AT_HUB] = (struct pollfd){hub ? hub_summons_descriptor(hub) : -1, POLLIN, 0};
        list_watches(background, descriptors + AT_WATCHES);
        struct timespec limit = clock_timespec(nanoseconds - slept);
        int ready =
            ppoll(descriptors, AT_ARMED + count, nanoseconds == BML_NEVER ? NULL : &limit, NULL);
        if (ready < 0) /* the limit on descriptors may have been lowered, or memory is short */
            usleep(IDLE_WAKE_PERIOD / MICROSECOND);
        if (ready <= 0)
            break;
        if (descriptors[AT_WAKE].revents) {
            eventfd_read(background->wake_descriptor, &(eventfd_t){0});
            ready--;
        }
        if (descriptors[AT_SUMMONS].revents)
            recv(descriptors[AT_SUMMONS].fd, &(char){0}, 1, MSG_DONTWAIT);
        if (descriptors[AT_HUB].revents)
            hub_read_summonses(hub);
        has_input = report_watches(background, descriptors + AT_WATCHES) || ready > 0;
    }
    background->nap = 0;
    return has_input;
}

/* ---- Taking over ---- */

/* For when the thread has changed nothing, and so need wake nobody. */
static void leave(struct bml *bml)
{
    biased_lock_release(&bml->lock);
    biased_lock_dismiss(&bml->lock);
}

static bool is_network(const struct btl *btl)
{
    return btl->component->scope == BTL_NETWORK;
}

/* After `exit`, buffers may have been freed. Without any, a network is still answered, since an
 * exit handler may take long before it ends MPI. */
static bool must_keep_off(struct bml *bml)
{
    for (size_t id = 0; UNLIKELY(bml->background.is_exiting) && id < bml->client_count; id++)
        if (bml->clients[id]->holds_buffers && bml->clients[id]->holds_buffers(bml))
            return true;
    return false;
}

static void set_in_background(struct bml *bml, bool value)
{
    bml->host.in_background = value;
    for (size_t i = 0; i < bml->mesh.count; i++)
        bml->mesh.transports[i]->host->in_background = value;
}

/* With no work pending, the rings are left alone: their messages are cheaper to receive later. */
static bool poll_once(struct bml *bml)
{
    bool moved = false;
    set_in_background(bml, true);
    if (bml_has_pending_work(bml))
        moved = bml_poll(bml);
    else
        for (size_t i = 0; i < bml->mesh.count; i++)
            moved |= is_network(bml->mesh.transports[i]) &&
                     bml->mesh.transports[i]->ops->poll(bml->mesh.transports[i]);
    set_in_background(bml, false);
    if (moved) /* a waiter must not take this rank for one that has been still */
        bml_count_event(&bml->arrivals);
    return moved;
}

static bool run_a_callback(struct bml *bml)
{
    bool ran = false;
    bml->background.is_calling = true;
    for (unsigned due = bml_has_pending_work(bml) ? bml->deferred : 0; due && !ran;
         due &= due - 1) {
        const struct bml_client *client = bml->clients[__builtin_ctz(due)];
        ran = client->run_in_background && client->run_in_background(bml);
    }
    bml->background.is_calling = false;
    return ran;
}

/* True if anything moved. */
static bool step(struct bml *bml, struct stint *stint)
{
    uint64_t began = clock_nanoseconds();
    size_t pending = bml->background.pending;
    unsigned controls = bml->background.controls, held_sends = bml->background.held_sends;
    accelerator_spare_captures();
    bml->background.is_moving = true;
    bool called = run_a_callback(bml), moved = called || (!must_keep_off(bml) && poll_once(bml));
    bml->background.is_moving = false;
    if (!moved)
        return false;
    stint->last_moved = clock_nanoseconds();
    stint->worked += stint->last_moved - began;
    stint->worked_since_wake += stint->last_moved - began;
    stint->has_advanced |=
        called || bml->background.pending != pending || bml->background.controls != controls ||
        bml->busy || !list_is_empty(&bml->backlog) || stint->worked_since_wake >= WORTH_A_WAKE;
    stint->has_ever_advanced |= stint->has_advanced;
    stint->has_released_send |= bml->background.held_sends != held_sends;
    return true;
}

/* Fills a descriptor for each transport, and returns how long the sleep may last. */
static uint64_t arm(struct bml *bml, struct pollfd descriptors[])
{
    bool has_work = bml_has_pending_work(bml);
    uint64_t nanoseconds = has_work && !list_is_empty(&bml->backlog) ? BACKLOG_SLEEP : BML_NEVER;
    set_in_background(bml, true);
    for (size_t i = 0; i < bml->mesh.count; i++) {
        struct btl *btl = bml->mesh.transports[i];
        struct btl_sleep sleep = {-1, BML_NEVER};
        if (has_work || is_network(btl))
            sleep = btl->ops->arm ? btl->ops->arm(btl)
                                  : (struct btl_sleep){-1, has_work ? BML_BLIND_SLEEP : IDLE_NAP};
        descriptors[i] = (struct pollfd){sleep.descriptor, POLLIN, 0};
        nanoseconds = size_min(nanoseconds, sleep.nanoseconds);
    }
    set_in_background(bml, false);
    return nanoseconds;
}

/* Whether short messages have been waking the thread so often that it should stop listening. */
static bool is_pestered(struct pace *pace, const struct stint *stint, uint64_t now)
{
    if (!stint->was_woken)
        return false;
    pace->idle_wakes_until = size_max(pace->idle_wakes_until, now);
    if (stint->has_advanced) { /* the two before it may have been part of the same protocol */
        pace->idle_wakes_until -= 2 * (uint64_t)IDLE_WAKE_PERIOD;
        return false;
    }
    if (pace->idle_wakes_until - now > (uint64_t)(IDLE_WAKE_BURST - 1) * IDLE_WAKE_PERIOD)
        return true;
    pace->idle_wakes_until += IDLE_WAKE_PERIOD;
    return false;
}

/* Releases the lock, and sleeps unless a last poll finds something. False if the program has come
 * meanwhile: the thread is then no longer a guest. */
static bool sleep_on_transports(struct pace *pace, struct stint *stint, uint64_t now)
{
    struct bml *bml = pace->bml;
    struct bml_background *background = &bml->background;
    struct pollfd descriptors[BML_MAX_TRANSPORTS];
    size_t count = is_pestered(pace, stint, now) ? 0 : bml->mesh.count;
    uint64_t nanoseconds = count ? arm(bml, descriptors) : IDLE_WAKE_PERIOD;
    bool has_work = bml_has_pending_work(bml);
    stint->was_woken = false;
    if (step(bml, stint) ||
        (has_work && !(nanoseconds = size_min(nanoseconds, bml_ask_clients(bml, now))))) {
        bml_unlock(bml);
        return true;
    }
    background->patience = background->nap = BML_NEVER;
    background->is_armed = bml->waiters.needs_waking = true;
    leave(bml);

    set_haste(pace, has_work && stint->has_advanced ? THREAD_PROMPT : THREAD_PATIENT);
    stint->was_woken = sleep_on(background, descriptors, count, nanoseconds);
    stint->worked_since_wake = 0;
    stint->has_advanced = false;
    return atomic_exchange(&background->is_armed, false) && biased_lock_admit(&bml->lock);
}

/* False if the program wants the lock, or is polling for itself. */
static bool relock(struct bml *bml)
{
    if (atomic_load_explicit(&bml->background.polled, memory_order_relaxed) ||
        atomic_load_explicit(&bml->lock.wanted, memory_order_relaxed) ||
        bml->background.is_stopping || !biased_lock_try(&bml->lock))
        return false;
    if (!bml->waiters.poller_asleep && !must_keep_off(bml))
        return true;
    biased_lock_release(&bml->lock);
    return false;
}

/* Starts with the lock and an admission, and ends both. True if nothing is left to do. */
static bool take_over(struct pace *pace, struct stint *stint)
{
    struct bml *bml = pace->bml;
    bool is_finished = false;
    atomic_store_explicit(&bml->lock.wanted, false, memory_order_relaxed);
    do {
        pace->had_work = bml_has_pending_work(bml);
        is_finished = !pace->had_work && !bml->background.has_network;
        if (is_finished)
            bml->background.patience = BML_NEVER;
        if (is_finished || step(bml, stint)) {
            bml_unlock(bml);
            continue;
        }
        /* The peer's next packet may be on its way. Waiting for it at most doubles the cost. */
        uint64_t now = clock_nanoseconds();
        if (now - stint->last_moved < size_min(stint->worked_since_wake, WORTH_A_WAKE))
            bml_unlock(bml);
        else if (!sleep_on_transports(pace, stint, now))
            return false;
    } while (!is_finished && relock(bml));
    biased_lock_dismiss(&bml->lock);
    return is_finished;
}

/* ---- Watching the program ---- */

static bool enter(struct bml *bml)
{
    if (!biased_lock_admit(&bml->lock))
        return false;
    if (biased_lock_try(&bml->lock))
        return true;
    biased_lock_dismiss(&bml->lock);
    return false;
}

static uint64_t next_nap(struct pace *pace)
{
    enum { LEAST_PROBED = 2 * MILLISECOND };
    if (!pace->had_work)
        return IDLE_NAP;
    pace->is_probing = !pace->is_probing && !pace->shares_core && pace->backoff >= LEAST_PROBED;
    if (pace->is_probing)
        return size_min(pace->patience, PROBE);
    uint64_t nap = size_min(pace->backoff, pace->patience);
    pace->backoff = size_min(2 * pace->backoff, pace->bml->background.longest_nap);
    return nap;
}

/* Over a network, data moves only while both ranks poll. So a thread that has done its part on a
 * free core stays alert, or two could keep finding each other asleep. A GPU's short send is little
 * work, but its receiver would wait for the whole of the sender's kernel. */
static bool pays(const struct pace *pace, const struct stint *stint)
{
    const struct bml_background *background = &pace->bml->background;
    uint64_t lasted = clock_nanoseconds() - stint->began;
    return stint->worked >= WORTH_A_TAKEOVER || stint->has_released_send ||
           (stint->worked && lasted >= background->longest_nap) ||
           (stint->has_ever_advanced && background->has_network && !pace->shares_core &&
            lasted >= LATE);
}

/* Returns how long to nap. */
static uint64_t look(struct pace *pace, bool has_input)
{
    struct bml *bml = pace->bml;
    struct bml_background *background = &bml->background;
    uint64_t patience = atomic_exchange(&background->patience, BML_NEVER);
    if (has_input)
        patience = size_min(patience, MILLISECOND);
    bool was_asked = patience != BML_NEVER;
    bool is_present = atomic_exchange_explicit(&background->polled, false, memory_order_relaxed) ||
                      backoff_is_yielding(&bml->waiters.backoff);
    pace->patience = patience ? size_max(patience, SHORTEST_NAP) : BML_NEVER;
    pace->had_work |= was_asked;
    if ((is_present && was_asked) || !enter(bml))
        return next_nap(pace);

    bool parks = background->is_parked = bml->waiters.poller_asleep;
    pace->had_work = bml_has_pending_work(bml);
    if (parks || is_present || must_keep_off(bml)) {
        leave(bml);
        return !parks && (pace->had_work || background->has_network) ? next_nap(pace) : BML_NEVER;
    }
    struct stint stint = {.began = clock_nanoseconds()};
    bool is_finished = take_over(pace, &stint);
    bool has_paid = pays(pace, &stint);
    if (has_paid)
        pace->backoff = SHORTEST_NAP;
    pace->had_work |= was_asked && !has_paid; /* more is likely to follow */
    return is_finished && (has_paid || !was_asked) ? BML_NEVER : next_nap(pace);
}

void *bml_run_background(void *helper)
{
    struct pace pace = {.bml = ((struct bml_helper *)helper)->bml, .backoff = SHORTEST_NAP};
    struct bml_background *background = &pace.bml->background;
    bml_become_helper(helper);
    prctl(PR_SET_TIMERSLACK, TIMER_SLACK);
    for (bool has_input = false; !background->is_stopping;) {
        uint64_t nap = look(&pace, has_input);
        set_haste(&pace, THREAD_PATIENT);
        background->nap = nap;
        uint64_t began = clock_nanoseconds();
        has_input = sleep_on(background, NULL, 0, background->patience < nap ? 0 : nap);
        uint64_t slept = clock_nanoseconds() - began;
        pace.shares_core = slept > nap && slept - nap > LATE;
    }
    return NULL;
}
