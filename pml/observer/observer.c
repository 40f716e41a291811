/* The observer's settings, its table, and turning it on and off. */
#include "pml/observer/observer.h"

#include "pml/receive.h"

#include <stdlib.h>

enum { WATCHES_PER_SLAB = 128 };

#define AT(member) offsetof(struct observer_settings, member)
static const struct param params[] = {
    {"pml_no_buffering", PARAM_BOOL, AT(no_buffering), "false",
     .help = "Completes no send before its receive is posted, so that a program that relies on "
             "eager sends deadlocks at any size."},
    {"pml_summary", PARAM_BOOL, AT(summary), "false",
     .help = "Prints a summary of the job's messages and waiting times in MPI_Finalize."},
    {"pml_summary_rows", PARAM_SIZE, AT(summary_rows), "20", .min = 1, .max = 1 << 16,
     .help = "The most ranks, or pairs of ranks, in each table of the summary."},
    {"pml_trace_file", PARAM_TEXT, AT(trace_file), "",
     .help = "A file to which MPI_Finalize writes a trace of the job, for Perfetto."},
    {"pml_trace_limit", PARAM_SIZE, AT(trace_limit), "1m", .min = 1, .max = SIZE_MAX / 2,
     .help = "The most sends, receives and waits that each rank traces."},
    {"pml_valgrind_marks", PARAM_BOOL, AT(valgrind_marks), "false",
     .help = "Has Valgrind's Memcheck report any access to the buffer of a pending receive."},
};
const struct param_table observer_params = {params, LENGTH_OF(params)};

/* ---- Watches ---- */

static struct match_label key_of(const void *subject)
{
    return (struct match_label){.tag = (int64_t)((uintptr_t)subject / sizeof(void *))};
}

struct watch *watch_find(struct observer *observer, const void *subject)
{
    struct index_entry *entry = index_oldest(&observer->by_address, key_of(subject));
    return entry ? CONTAINER_OF(entry, struct watch, entry) : NULL;
}

struct watch *watch_new(struct observer *observer, const void *subject, struct record record)
{
    struct watch *watch = pool_take(&observer->pool);
    if (!watch) {
        observer->unwatched++;
        observer->dropped[PML_REQUEST_ACTIVATED]++;
        return NULL;
    }
    *watch = (struct watch){.key = key_of(subject), .id = ++observer->last_id, .record = record};
    list_append(&observer->watches, &watch->link);
    index_add(&observer->by_address, &watch->entry);
    return watch;
}

void watch_free(struct observer *observer, struct watch *watch)
{
    index_remove(&observer->by_address, &watch->entry);
    list_remove(&watch->link);
    free(watch->validity);
    pool_give(&observer->pool, watch);
}

static void forget_all(struct observer *observer)
{
    while (!list_is_empty(&observer->watches))
        watch_free(observer, CONTAINER_OF(observer->watches.next, struct watch, link));
}

/* ---- On and off ---- */

static void wait_timed(struct pml *engine, const struct pml_request *request)
{
    struct observer_wait wait;
    observer_block(engine, &wait, request);
    pml_wait_for_request(engine, request);
    observer_unblock(engine, &wait);
}

void observer_reroute(struct pml *engine)
{
    struct observer *observer = engine->observer;
    engine->observed = observer->report || observer->under_memcheck || observer->interest.counts ||
                       observer->interest.events;
    engine->host.deliver = engine->observed ? pml_deliver_observed : pml_deliver;
    engine->take_unexpected = engine->observed ? receive_take_observed : receive_take;
    for (struct pml_peer *peer = engine->first_peer; peer; peer = peer->next)
        pml_update_bypass(peer);
    if (!engine->observed)
        forget_all(observer);
}

enum tern_status observer_open(struct pml *engine)
{
    struct observer *observer = engine->observer = calloc(1, sizeof *observer);
    if (!observer)
        return status_fail(TERN_NO_MEMORY, "out of memory");
    pool_init(&observer->pool, sizeof(struct watch), WATCHES_PER_SLAB);
    list_init(&observer->watches);
    list_init(&observer->waits);
    index_init(&observer->by_address,
               (ptrdiff_t)offsetof(struct watch, key) - (ptrdiff_t)offsetof(struct watch, entry),
               false, false);
    observer->under_memcheck = marks_have_effect();

    enum tern_status status = param_read(&observer_params, &observer->settings);
    if (status == TERN_OK && (observer->settings.summary || *observer->settings.trace_file))
        status = report_open(engine);
    engine->forced_mode = observer->settings.no_buffering ? PML_SYNCHRONOUS : PML_STANDARD;
    engine->times_waits = observer->report;
    engine->wait = engine->times_waits ? wait_timed : pml_wait_for_request;
    observer_reroute(engine);
    return status;
}

void observer_close(struct pml *engine)
{
    struct observer *observer = engine->observer;
    if (!observer)
        return;
    forget_all(observer);
    report_close(observer->report);
    index_destroy(&observer->by_address);
    pool_destroy(&observer->pool);
    free(observer->events);
    free(observer);
}
