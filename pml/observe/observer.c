/* The observer's settings, its table, and turning it on and off. */
#include "pml/observe/observer.h"

#include "pml/eager/eager.h"

#include <stdlib.h>

enum { TRACKED_PER_SLAB = 128 };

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
     .help = "The most sends, receives, waits and one-sided calls that each rank traces."},
    {"pml_valgrind_marks", PARAM_BOOL, AT(valgrind_marks), "false",
     .help = "Has Valgrind's Memcheck report any access to the buffer of a pending receive."},
};
const struct param_table observer_params = {params, LENGTH_OF(params)};

/* ---- The table ---- */

static struct pml_envelope key_of(const void *subject)
{
    return (struct pml_envelope){.tag = (int64_t)((uintptr_t)subject / sizeof(void *))};
}

struct tracked *tracked_find(struct observer *observer, const void *subject)
{
    struct index_entry *entry = index_oldest(&observer->by_address, key_of(subject));
    return entry ? CONTAINER_OF(entry, struct tracked, entry) : NULL;
}

struct tracked *tracked_new(struct observer *observer, const void *subject, struct record record)
{
    struct tracked *item = pool_take(&observer->pool);
    if (!item) {
        observer->untracked++;
        observer->dropped[PML_REQUEST_ACTIVATED]++;
        return NULL;
    }
    *item = (struct tracked){.key = key_of(subject), .id = ++observer->last_id, .record = record};
    list_append(&observer->all_tracked, &item->link);
    index_add(&observer->by_address, &item->entry);
    return item;
}

void tracked_free(struct observer *observer, struct tracked *item)
{
    index_remove(&observer->by_address, &item->entry);
    list_remove(&item->link);
    free(item->validity);
    pool_give(&observer->pool, item);
}

static void forget_all(struct observer *observer)
{
    while (!list_is_empty(&observer->all_tracked))
        tracked_free(observer, CONTAINER_OF(observer->all_tracked.next, struct tracked, link));
}

/* ---- On and off ---- */

void observer_update_subscription(struct pml *engine)
{
    struct observer *observer = observer_of(engine);
    bool is_needed = observer->report || observer->under_memcheck || observer->interest.counts ||
                     observer->interest.events;
    engine->subscriber = is_needed ? &observer_subscriber : NULL;
    eager_update_fast_paths(engine);
    if (!is_needed)
        forget_all(observer);
}

static enum tern_status open_observer(struct bml *bml)
{
    struct pml *engine = pml_of(bml);
    struct observer *observer = observer_of(engine);
    pool_init(&observer->pool, sizeof(struct tracked), TRACKED_PER_SLAB);
    list_init(&observer->all_tracked);
    list_init(&observer->waits);
    index_init(&observer->by_address,
               (ptrdiff_t)offsetof(struct tracked, key) -
                   (ptrdiff_t)offsetof(struct tracked, entry),
               false, false);
    observer->under_memcheck = memcheck_is_running();

    enum tern_status status = param_read(&observer_params, &observer->settings);
    if (status == TERN_OK && (observer->settings.summary || *observer->settings.trace_file))
        status = report_open(engine);
    engine->forced_mode = observer->settings.no_buffering ? PML_SYNCHRONOUS : PML_STANDARD;
    engine->timed_wait = observer->report ? observer_time_wait : NULL;
    observer_update_subscription(engine);
    return status;
}

static void close_observer(struct bml *bml)
{
    struct observer *observer = observer_of(pml_of(bml));
    pml_of(bml)->subscriber = NULL;
    forget_all(observer);
    report_close(observer->report);
    index_destroy(&observer->by_address);
    pool_destroy(&observer->pool);
    free(observer->events);
}

const struct bml_client observer_client = {.state_bytes = sizeof(struct observer),
                                           .peer_bytes = sizeof(struct observer_peer),
                                           .open = open_observer,
                                           .close = close_observer};
