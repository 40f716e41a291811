/* Starting, waking and ending the progress thread. takeover.c is the thread itself. */
#include "bml/background.h"

#include "opal/sys/thread.h"
#include "opal/util/output.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

struct settings {
    bool is_enabled;
    size_t microseconds;
};

#define AT(member) offsetof(struct settings, member)
static const struct param params[] = {
    {"mpi_background_progress", PARAM_BOOL, AT(is_enabled), "true",
     .help = "Has a thread move nonblocking operations on while the program is outside MPI."},
    {"mpi_background_microseconds", PARAM_MICROSECONDS, AT(microseconds), "8000", .min = 50,
     .max = 30000,
     .help = "While operations are pending, that thread looks at least this often whether the "
             "program has left MPI."},
};
const struct param_table bml_background_params = {params, LENGTH_OF(params)};

static _Thread_local bool is_helper;

bool bml_on_helper(void)
{
    return is_helper;
}

void bml_become_helper(struct bml_helper *helper)
{
    const cpu_set_t *cpus = &helper->bml->background.cpus;
    is_helper = true;
    helper->id = thread_id();
    thread_unblock_faults();
    if (CPU_COUNT(cpus))
        sched_setaffinity(0, sizeof *cpus, cpus);
}

bool bml_is_helper(const struct bml *bml, pid_t thread)
{
    bool found = bml->background.thread.id == thread;
    for (size_t i = 0; i < BML_MAX_WORKERS; i++)
        found |= bml->workers.threads[i].id == thread;
    return found;
}

bool bml_helpers_are_busy(const struct bml *bml)
{
    return bml->background.is_calling || bml->workers.unfinished;
}

/* ---- Starting and ending ---- */

/* The engine that has a thread, and its process: a forked child has none. */
static struct bml *_Atomic running;
static pid_t running_in;

/* A program that exits with operations pending frees their buffers as it goes. This may run in a
 * signal handler, so it takes no lock, and waits only briefly. */
static void stop_at_exit(void)
{
    enum { PAUSES = 100, PAUSE_MICROSECONDS = 1000 };
    struct bml *bml = running;
    if (!bml || running_in != getpid() || is_helper)
        return;
    bml->background.is_enabled = false;
    bml->background.is_exiting = true;
    for (int i = 0; i < PAUSES && bml->background.is_moving; i++)
        usleep(PAUSE_MICROSECONDS);
}

/* Exit handlers run newest first. So stop_at_exit is registered again with the thread's first
 * work, to precede those that the program has registered since the thread started, such as a
 * static vector's. */
static void precede_exit_handlers(void)
{
    static atomic_bool is_done;
    if (!is_done && !atomic_exchange(&is_done, true))
        atexit(stop_at_exit);
}

/* Returns an error number. */
static int start_thread(struct bml *bml)
{
    struct bml_background *background = &bml->background;
    background->wake_descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (background->wake_descriptor < 0)
        return errno;
    background->thread.bml = bml;
    int error = thread_start_small(&background->thread.handle, "tern-progress", bml_run_background,
                                   &background->thread);
    if (error)
        close(background->wake_descriptor);
    background->has_thread = !error;
    if (!running_in)
        atexit(stop_at_exit);
    running_in = getpid();
    running = bml;
    return error;
}

/* Without the thread nothing is lost: the work waits for the program. */
static bool start_late(struct bml *bml)
{
    struct bml_background *background = &bml->background;
    uint64_t now = clock_coarse_nanoseconds();
    if (now < background->next_attempt)
        return false;
    background->next_attempt = now + SECOND;
    int error = start_thread(bml);
    if (error && !background->has_warned)
        output_warning(bml->host.exchange->rank,
                       "cannot start the progress thread (%s), so nonblocking operations move only "
                       "inside MPI calls",
                       strerror(error));
    background->has_warned |= error != 0;
    return !error;
}

/* For a network, the thread is needed even if the user has turned background progress off. */
static enum tern_status serve_network(struct bml *bml)
{
    struct bml_background *background = &bml->background;
    background->has_network = true;
    if (background->has_thread)
        return TERN_OK;
    background->patience = BML_NEVER;
    int error = start_thread(bml);
    return error ? status_fail(TERN_FAILED, "cannot start the progress thread: %s", strerror(error))
                 : TERN_OK;
}

enum tern_status bml_start_background(struct bml *bml)
{
    struct bml_background *background = &bml->background;
    struct settings settings = {0};
    enum tern_status status = param_read(&bml_background_params, &settings);
    if (status != TERN_OK)
        return status;
    if (sched_getaffinity(0, sizeof background->cpus, &background->cpus) != 0)
        CPU_ZERO(&background->cpus);
    background->longest_nap = settings.microseconds * MICROSECOND;
    biased_lock_expect_guests(&bml->lock); /* a junction may bring a network later */
    if (settings.is_enabled) {
        background->is_enabled = true;
        background->patience = BML_NEVER;
        bml_open_workers(bml);
    }
    bool has_network = false;
    for (size_t i = 0; i < bml->mesh.count; i++) {
        const struct btl *btl = bml->mesh.transports[i];
        has_network |= btl->component->scope == BTL_NETWORK;
        if (settings.is_enabled && btl->summonses)
            background->summoner = btl;
    }
    if (has_network) {
        bml_lock(bml);
        status = serve_network(bml);
        bml_unlock(bml);
    }
    return status;
}

enum tern_status bml_expect_network(struct bml *bml)
{
    enum tern_status status = serve_network(bml);
    bml_look_within(bml, 0);
    return status;
}

void bml_expect_summonses(struct bml *bml)
{
    if (bml->background.is_enabled && !bml->background.has_thread)
        start_late(bml);
}

void bml_stop_background(struct bml *bml)
{
    struct bml_background *background = &bml->background;
    bml_close_workers(bml);
    atomic_compare_exchange_strong(&running, &(struct bml *){bml}, NULL);
    background->is_stopping = true;
    if (background->has_thread) {
        eventfd_write(background->wake_descriptor, 1);
        pthread_join(background->thread.handle, NULL);
        close(background->wake_descriptor);
    }
    background->has_thread = background->is_parked = false;
    background->is_enabled = false;
    background->patience = 0;
    for (size_t i = 0; i < BML_MAX_WATCHES; i++)
        if (atomic_exchange(&background->watches[i].is_active, false))
            *background->watches[i].readable = true;
}

/* ---- Waking ---- */

void bml_wake_background(struct bml *bml)
{
    if (atomic_exchange(&bml->background.nap, 0))
        eventfd_write(bml->background.wake_descriptor, 1);
}

/* The polls so far say nothing of whether the program will stay, so they are forgotten. */
void bml_hurry_background(struct bml *bml, uint64_t nanoseconds)
{
    struct bml_background *background = &bml->background;
    if (background->has_thread)
        precede_exit_handlers();
    background->patience = nanoseconds;
    if (background->has_thread && background->nap <= nanoseconds)
        return;
    atomic_store_explicit(&background->polled, false, memory_order_relaxed);
    if (background->has_thread)
        bml_wake_background(bml);
    else if (!start_late(bml))
        background->patience = BML_NEVER;
}

void bml_unpark_background(struct bml *bml)
{
    struct bml_background *background = &bml->background;
    background->is_parked = false;
    if (!background->has_network && !bml_has_pending_work(bml))
        return;
    background->patience = size_min(background->patience, background->longest_nap);
    bml_wake_background(bml);
}

/* After a worker's call the program is still away, so the thread only has to arm again. */
bool bml_tell_background(struct bml *bml)
{
    if (bml->background.has_untold_work && bml->background.pending)
        bml_leave_work(bml, false);
    bml->background.has_untold_work = false;
    atomic_bool *is_armed = &bml->background.is_armed;
    if (!atomic_load_explicit(is_armed, memory_order_relaxed))
        return false;
    if (!is_helper)
        *is_armed = false;
    return true;
}

/* ---- For transports ---- */

void bml_on_poll_within(struct btl_host *host, uint64_t nanoseconds)
{
    bml_look_within(host->bml, nanoseconds);
}

void bml_on_watch_descriptor(struct btl_host *host, int descriptor, atomic_bool *readable)
{
    struct bml_background *background = &host->bml->background;
    for (size_t i = 0; background->has_thread && i < BML_MAX_WATCHES; i++) {
        struct bml_watch *watch = &background->watches[i];
        if (!watch->readable) {
            watch->descriptor = descriptor;
            watch->readable = readable;
        }
        if (watch->readable != readable)
            continue;
        if (!atomic_exchange(&watch->is_active, true) && !host->in_background)
            eventfd_write(background->wake_descriptor, 1);
        return;
    }
    atomic_store(readable, true); /* nobody watches, so the transport has to look for itself */
}
