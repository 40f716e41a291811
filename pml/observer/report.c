/* Keeping records, and bringing them to rank 0. Only the processes that ask for the same reports as
 * rank 0 take part, so a setting that differs between them hangs nobody. */
#include "pml/observer/report.h"

#include "opal/sys/clock.h"
#include "opal/util/output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum { PINGS = 64, LOOK_UPS = 5, RECORDS_PER_MESSAGE = 512 };
enum wish { WISHES_SUMMARY = 1, WISHES_TRACE = 2 };
static const char CARD_KEY[] = "report";
static const struct match_label LINE = {.context = UINT32_MAX};

struct card {
    uint32_t wishes;
    uint32_t host; /* its first process */
};

/* What rank 0 knows of a process. */
struct member {
    bool takes_part;
    uint32_t host;
    struct clock_fit clock; /* in a host's first process */
};

struct report {
    struct card card;
    bool (*is_internal)(uint32_t context);
    uint64_t began;
    struct digest digest;
    struct sender *senders;
    FILE *spill; /* the records for the trace */
    size_t spill_limit;
    struct record batch[RECORDS_PER_MESSAGE];

    struct member *members; /* these at rank 0 */
    struct summary *summary;
    struct trace trace;
    char *trace_name;
};

/* ---- Keeping ---- */

static enum tern_status open_spill(struct report *report)
{
    const char *folder = getenv("TMPDIR");
    folder = folder && *folder ? folder : "/tmp";
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%s/tern-trace-XXXXXX", folder);
    int descriptor = mkostemp(name, O_CLOEXEC);
    if (descriptor < 0)
        return status_fail(TERN_FAILED,
                           "cannot keep records for pml_trace_file in %s: %s; set TMPDIR to a "
                           "folder that can be written",
                           folder, strerror(errno));
    unlink(name);
    if ((report->spill = fdopen(descriptor, "w+"))) {
        setvbuf(report->spill, NULL, _IONBF, 0); /* a forked child's exit would flush a buffer */
        return TERN_OK;
    }
    close(descriptor);
    return status_fail(TERN_NO_MEMORY, "out of memory");
}

static enum tern_status open_root(struct report *report, const struct observer_settings *settings,
                                  uint32_t processes)
{
    if (!(report->members = calloc(processes, sizeof *report->members)) ||
        !(report->trace_name = strdup(settings->trace_file)) ||
        (settings->summary && !(report->summary = summary_new(processes, settings->summary_rows))))
        return status_fail(TERN_NO_MEMORY, "out of memory");
    /* An earlier trace stays until there is a new one to write. */
    if (*report->trace_name && !(report->trace.file = fopen(report->trace_name, "ae")))
        return status_fail(TERN_FAILED, "cannot write the trace to %s (pml_trace_file): %s",
                           report->trace_name, strerror(errno));
    return TERN_OK;
}

enum tern_status report_open(struct pml *engine)
{
    struct exchange *job = engine->host.exchange;
    const struct observer_settings *settings = &engine->observer->settings;
    struct report *report = engine->observer->report = calloc(1, sizeof *report);
    if (!report || !(report->senders = calloc(job->size, sizeof *report->senders)))
        return status_fail(TERN_NO_MEMORY, "out of memory");
    report->card = (struct card){(settings->summary ? WISHES_SUMMARY : 0) |
                                     (*settings->trace_file ? WISHES_TRACE : 0),
                                 job->local_ranks[0]};
    report->spill_limit = settings->trace_limit;
    enum tern_status status = *settings->trace_file ? open_spill(report) : TERN_OK;
    if (status == TERN_OK && job->rank == 0)
        status = open_root(report, settings, job->size);
    return status == TERN_OK ? job->put(job, CARD_KEY, &report->card, sizeof report->card) : status;
}

void report_close(struct report *report)
{
    if (!report)
        return;
    if (report->spill)
        fclose(report->spill);
    if (report->trace.file)
        fclose(report->trace.file);
    summary_free(report->summary);
    free(report->trace_name);
    free(report->members);
    free(report->senders);
    free(report);
}

/* Nothing follows a write that failed, perhaps in the middle of a record. */
static void spill(struct report *report, size_t count)
{
    if (!ferror(report->spill))
        fwrite(report->batch, sizeof *report->batch, count, report->spill);
}

void report_add(struct report *report, const struct record *record)
{
    summary_count(&report->digest, report->senders, record, report->is_internal(record->context));
    uint64_t place = report->digest.records++;
    if (!report->spill || place >= report->spill_limit)
        return;
    report->batch[place % RECORDS_PER_MESSAGE] = *record;
    if ((place + 1) % RECORDS_PER_MESSAGE == 0)
        spill(report, RECORDS_PER_MESSAGE);
}

static void rewind_spill(struct report *report)
{
    spill(report, size_min(report->digest.records, report->spill_limit) % RECORDS_PER_MESSAGE);
    rewind(report->spill);
}

static size_t read_spill(struct report *report)
{
    return sizeof *report->batch *
           fread(report->batch, sizeof *report->batch, RECORDS_PER_MESSAGE, report->spill);
}

/* ---- The line between rank 0 and another ---- */

static bool is_process(const struct pml_group *group, int32_t source, uint32_t *process)
{
    (void)group;
    *process = (uint32_t)source;
    return true;
}

static void say(struct pml *engine, uint32_t process, const void *data, size_t bytes, unsigned mode)
{
    struct pml_request request;
    struct dt_buffer buffer = dt_contiguous(data, bytes);
    struct match_label label = {LINE.context, (int32_t)engine->host.exchange->rank, 0};
    pml_send(engine, &request, process, label, &buffer, mode);
    pml_wait(engine, &request);
}

/* The length of the next message; 0 if the process is lost. */
static size_t hear(struct pml *engine, uint32_t process, void *data, size_t room)
{
    static const struct pml_group everyone = {is_process};
    struct pml_request request;
    struct dt_buffer buffer = dt_contiguous(data, room);
    pml_receive(engine, &request, &everyone,
                (struct match_label){LINE.context, (int32_t)process, 0}, &buffer);
    pml_wait(engine, &request);
    return request.result.status == TERN_OK ? request.result.bytes : 0;
}

/* Their clock is read between two readings of ours, which bounds the difference from both sides.
 * The quickest passage each way gives the closest bound. */
static void compare_clocks(struct pml *engine, uint32_t process, struct clock_fit *fit, int when)
{
    int64_t least = INT64_MIN, most = INT64_MAX;
    uint64_t theirs = 0;
    for (int ping = 0; ping < PINGS; ping++) {
        uint64_t asked = clock_nanoseconds();
        say(engine, process, &theirs, sizeof theirs, PML_STANDARD);
        if (!hear(engine, process, &theirs, sizeof theirs))
            return;
        int64_t low = (int64_t)(theirs - clock_nanoseconds()), high = (int64_t)(theirs - asked);
        least = low > least ? low : least;
        most = high < most ? high : most;
    }
    fit->at[when] = theirs;
    fit->ahead[when] = least / 2 + most / 2;
}

/* Rank 0 reads the clock of each other host if there is a trace, and lets each process go on. */
static void call_roll(struct pml *engine, struct report *report, int when)
{
    for (uint32_t process = 1; process < engine->host.exchange->size; process++) {
        const struct member *member = &report->members[process];
        struct clock_fit *fit = &report->members[member->host].clock;
        if (member->takes_part && report->spill && member->host != 0 && !fit->at[when])
            compare_clocks(engine, process, fit, when);
    }
    for (uint32_t process = 1; process < engine->host.exchange->size; process++)
        if (report->members[process].takes_part)
            say(engine, process, NULL, 0, PML_STANDARD);
}

static void answer_roll(struct pml *engine)
{
    for (uint64_t now; hear(engine, 0, &now, sizeof now);) {
        now = clock_nanoseconds();
        say(engine, 0, &now, sizeof now, PML_STANDARD);
    }
}

/* ---- The beginning ---- */

static struct member member_of(struct pml *engine, const struct report *report, uint32_t process)
{
    struct exchange *job = engine->host.exchange;
    struct card card = report->card;
    size_t bytes = sizeof card;
    pml_lock(engine);
    enum tern_status status = process == job->rank ? TERN_OK : TERN_FAILED;
    for (int tries = 0; status == TERN_FAILED && tries < LOOK_UPS; tries++)
        status = job->get(job, process, CARD_KEY, &card, &bytes);
    pml_unlock(engine);
    bool takes_part =
        status == TERN_OK && card.wishes == report->card.wishes && card.host < job->size;
    return (struct member){.takes_part = takes_part, .host = takes_part ? card.host : 0};
}

static void set_reporting(struct pml *engine, bool reporting)
{
    pml_lock(engine);
    engine->observer->reporting = reporting;
    pml_unlock(engine);
}

void pml_report_begin(struct pml *engine, bool (*is_internal)(uint32_t context))
{
    const struct exchange *job = engine->host.exchange;
    struct report *report = engine->observer->report;
    if (!report)
        return;
    report->is_internal = report->trace.is_internal = is_internal;
    report->trace.origin = clock_nanoseconds();
    if (job->rank == 0) {
        uint32_t absent = 0;
        for (uint32_t process = 0; process < job->size; process++) {
            report->members[process] = member_of(engine, report, process);
            absent += !report->members[process].takes_part;
        }
        if (absent)
            output_warning(0,
                           "the summary and the trace leave out the ranks whose pml_summary or "
                           "pml_trace_file is not set as here: %" PRIu32 " of %" PRIu32,
                           absent, job->size);
        call_roll(engine, report, 0);
    } else if (member_of(engine, report, 0).takes_part) {
        answer_roll(engine);
    } else {
        output_warning(job->rank, "pml_summary and pml_trace_file have no effect here, as they are "
                                  "not set alike at rank 0");
        return;
    }
    report->began = clock_nanoseconds();
    set_reporting(engine, true);
}

/* ---- The end ---- */

void pml_report_stop(struct pml *engine)
{
    struct report *report = engine->observer->report;
    if (!engine->observer->reporting)
        return;
    report->digest.elapsed = clock_nanoseconds() - report->began;
    set_reporting(engine, false);
}

static void hand_over(struct pml *engine, struct report *report)
{
    answer_roll(engine);
    say(engine, 0, &report->digest, sizeof report->digest, PML_SYNCHRONOUS);
    if (report->card.wishes & WISHES_SUMMARY)
        say(engine, 0, report->senders, engine->host.exchange->size * sizeof *report->senders,
            PML_SYNCHRONOUS);
    for (size_t bytes = 1; report->spill && bytes;)
        say(engine, 0, report->batch, bytes = read_spill(report), PML_SYNCHRONOUS);
    hear(engine, 0, NULL, 0); /* nobody leaves while rank 0 is listening */
}

/* Returns how many of its records are lost. */
static uint64_t gather_records(struct pml *engine, struct report *report, uint32_t process)
{
    uint64_t lost = report->digest.records + report->digest.unwatched;
    trace_begin_process(&report->trace, process, &report->digest,
                        report->members[report->members[process].host].clock);
    for (size_t bytes; (bytes = process ? hear(engine, process, report->batch, sizeof report->batch)
                                        : read_spill(report));)
        for (size_t i = 0; i < bytes / sizeof *report->batch; i++, lost--)
            trace_add(&report->trace, &report->batch[i]);
    trace_end_process(&report->trace, lost);
    return lost;
}

/* Rank 0 comes first, and then its own share makes room for each other's. */
static void gather(struct pml *engine, struct report *report)
{
    uint32_t size = engine->host.exchange->size;
    uint64_t lost = 0;
    call_roll(engine, report, 1);
    if (report->spill)
        trace_begin(&report->trace);
    for (uint32_t process = 0; process < size; process++) {
        if (!report->members[process].takes_part)
            continue;
        if (process && (!hear(engine, process, &report->digest, sizeof report->digest) ||
                        (report->summary && !hear(engine, process, report->senders,
                                                  size * sizeof *report->senders)))) {
            output_warning(0, "the summary and the trace leave out rank %" PRIu32 ", which is lost",
                           process);
            continue;
        }
        if (report->summary)
            summary_add(report->summary, process, &report->digest, report->senders);
        if (report->spill)
            lost += gather_records(engine, report, process);
    }

    if (report->summary)
        summary_print(report->summary);
    if (report->spill && !trace_end(&report->trace, lost))
        output_warning(0, "cannot write the trace to %s: %s", report->trace_name, strerror(errno));
    else if (lost)
        output_warning(0,
                       "the trace in %s lacks %" PRIu64 " sends, receives and waits: raise "
                       "pml_trace_limit, or make room in TMPDIR",
                       report->trace_name, lost);
    for (uint32_t process = 1; process < size; process++)
        if (report->members[process].takes_part)
            say(engine, process, NULL, 0, PML_SYNCHRONOUS);
}

void pml_report_end(struct pml *engine)
{
    struct observer *observer = engine->observer;
    struct report *report = observer->report;
    if (!report || !report->began)
        return;
    pml_report_stop(engine);
    pml_lock(engine);
    observer->report = NULL; /* a request that ends from now on adds nothing */
    report->digest.unwatched = observer->unwatched;
    pml_unlock(engine);

    gethostname(report->digest.host, NAME_BYTES - 1);
    for (size_t i = 0; i < engine->bml.count; i++)
        snprintf(report->digest.transports[i], NAME_BYTES, "%s", pml_transport_name(engine, i));
    if (report->spill)
        rewind_spill(report);
    if (engine->host.exchange->rank == 0)
        gather(engine, report);
    else
        hand_over(engine, report);
    report_close(report);
}
