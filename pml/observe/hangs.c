/* The parameters, and when the owner is to report. */
#include "opal/sys/clock.h"
#include "pml/observe/hangs_state.h"

#include <stdlib.h>

enum { ATTEND_EVERY = 100 * MILLISECOND, MOST_SECONDS = INT32_MAX };

/* A rank that polls is attended at every tick. After a longer gap it has been computing. */
static const uint64_t longest_gap = 2 * (uint64_t)SECOND;

#define AT(member) offsetof(struct hangs_settings, member)
static const struct param params[] = {
    {"pml_detect_deadlock", PARAM_BOOL, AT(detects_deadlock), "true",
     .help = "Reports when a host's ranks are certain to wait for ever, and ends the job if "
             "nothing else could still act in it."},
    {"pml_stall_timeout", PARAM_SECONDS, AT(stall_seconds), "0", .max = MOST_SECONDS,
     .help = "After this many seconds in one wait, or of polling in vain, a rank prints its "
             "pending operations and goes on. 0 is never."},
    {"pml_report_after", PARAM_SECONDS, AT(report_seconds), "0", .max = MOST_SECONDS,
     .help = "This many seconds after MPI_Init, each rank prints its pending operations once. 0 is "
             "never."},
    {"mpi_show_handle_leaks", PARAM_BOOL, AT(shows_leaks), "false",
     .help = "Has MPI_Finalize list the handles that were not freed and the messages that were not "
             "received."},
};
const struct param_table hangs_params = {params, LENGTH_OF(params)};

const struct hangs_settings *hangs_settings_of(const struct pml *engine)
{
    return &hangs_of(engine)->settings;
}

void hangs_enable(struct pml *engine, const struct hangs_owner *owner)
{
    struct hangs *hangs = hangs_of(engine);
    hangs->owner = owner;
    engine->bml.waiters.name_call = owner ? owner->name_call : NULL;
    hangs->attended_at = hangs->quiet_since = clock_coarse_nanoseconds();
    size_t seconds = hangs->settings.report_seconds;
    hangs->report_at = seconds ? hangs->attended_at + seconds * SECOND : UINT64_MAX;
    if (owner && owner->started_all_threads && hangs->settings.detects_deadlock)
        hangs_note_library_threads(hangs);
}

void hangs_add_operations(struct pml *engine, bool (*each)(hangs_visitor *visit, void *argument))
{
    hangs_of(engine)->each_of_owners = each;
}

void hangs_begin_leaving(struct pml *engine, uint32_t first_context, uint32_t contexts)
{
    hangs_of(engine)->leaving_context = first_context;
    hangs_of(engine)->leaving_contexts = contexts;
}

static bool is_message(const struct hangs_operation *operation, void *unused)
{
    (void)unused;
    return operation->kind == HANGS_MESSAGE;
}

/* True once for each stall. */
static bool stalls(struct pml *engine, uint64_t now)
{
    struct hangs *hangs = hangs_of(engine);
    uint64_t limit = hangs->settings.stall_seconds * SECOND;
    unsigned completions = atomic_load_explicit(&engine->bml.completions, memory_order_relaxed);
    if (engine->bml.waiters.poller || completions != hangs->completions ||
        now - hangs->attended_at > longest_gap || hangs_each_operation(engine, is_message, NULL)) {
        hangs->completions = completions;
        hangs->quiet_since = now;
        hangs->stall_told = false;
    }
    bool stalled = !hangs->stall_told && now - hangs->quiet_since >= limit;
    hangs->stall_told |= stalled;
    for (struct bml_waiter *waiter = NULL; (waiter = bml_next_waiter(&engine->bml, waiter));)
        if (!waiter->was_reported && now - waiter->since >= limit)
            stalled = waiter->was_reported = true;
    return stalled;
}

/* Gives the owner its turn, if that is due. */
static void attend(struct bml *bml)
{
    struct pml *engine = pml_of(bml);
    struct hangs *hangs = hangs_of(engine);
    uint64_t now = clock_coarse_nanoseconds();
    if (!hangs->owner || hangs->attending || now - hangs->attended_at < ATTEND_EVERY)
        return;
    enum hangs_occasion occasion = HANGS_ROUTINE;
    if (!hangs->verdict_told && hangs_is_deadlocked(hangs)) {
        hangs->verdict_told = true;
        occasion = HANGS_DEADLOCKED;
    } else if (now >= hangs->report_at) {
        hangs->report_at = UINT64_MAX;
        occasion = HANGS_TIME_IS_UP;
    } else if (hangs->settings.stall_seconds && stalls(engine, now)) {
        occasion = HANGS_STALLED;
    }
    hangs->attended_at = now;
    hangs->attending = true;
    hangs->owner->attend(engine, occasion);
    hangs->attending = false;
}

/* ---- As a client of the BML ---- */

static enum tern_status open_hangs(struct bml *bml)
{
    return param_read(&hangs_params, &hangs_of(pml_of(bml))->settings);
}

static void close_hangs(struct bml *bml)
{
    if (bml->host.exchange->local_count == 1)
        free(hangs_of(pml_of(bml))->ballot);
}

static uint64_t before_sleep(struct bml *bml, uint64_t idle_since)
{
    if (!bml_on_helper())
        hangs_vote(pml_of(bml), idle_since);
    return UINT64_MAX;
}

const struct bml_client hangs_client = {.state_bytes = sizeof(struct hangs),
                                        .open = open_hangs,
                                        .close = close_hangs,
                                        .tick = attend,
                                        .before_sleep = before_sleep};
