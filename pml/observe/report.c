/* Collects each rank's records and gathers them at rank 0. Only ranks that ask for the same outputs
 * as rank 0 take part, so a setting that differs between ranks cannot hang the job. */
#include "pml/observe/report.h"

#include "opal/sys/clock.h"
#include "opal/util/output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum { PINGS = 64, LOOK_UP_TRIES = 5, RECORDS_PER_MESSAGE = 512 };
static const char MODEX_KEY[] = "report";
static const uint32_t REPORT_CONTEXT = UINT32_MAX;

struct modex_entry {
    uint32_t summary_rows; /* 0 without a summary */
    uint32_t traces;
    uint32_t host; /* the lowest rank on this rank's host */
};

/* What rank 0 knows of each rank. */
struct member {
    bool takes_part;
    uint32_t host;
    struct clock_fit clock; /* set only for the lowest rank of a host */
};

struct report {
    struct modex_entry entry;
    bool (*is_internal)(uint32_t context);
    uint32_t job_size;
    uint64_t began;
    struct rank_totals totals;
    struct pair_table pairs;
    size_t root_rows; /* rank 0's pml_summary_rows */
    FILE *spill;      /* a temporary file with this rank's records for the trace */
    size_t spill_limit;
    struct record batch[RECORDS_PER_MESSAGE];

    /* Only at rank 0. */
    struct member *members;
    struct pair *received; /* room for one rank's pairs */
    struct summary *summary;
    struct trace trace;
    char *trace_name;
};

/* ---- Recording ---- */

static enum tern_status open_spill(struct report *report)
{
    const char *directory = getenv("TMPDIR");
    directory = directory && *directory ? directory : "/tmp";
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%s/tern-trace-XXXXXX", directory);
    int descriptor = mkostemp(name, O_CLOEXEC);
    if (descriptor < 0)
        return status_fail(TERN_FAILED,
                           "cannot keep records for pml_trace_file in %s: %s; set TMPDIR to a "
                           "directory that can be written",
                           directory, strerror(errno));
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
        (settings->summary &&
         (!(report->summary = summary_new(processes, settings->summary_rows)) ||
          !(report->received = calloc(2 * settings->summary_rows, sizeof *report->received)))))
        return status_fail(TERN_NO_MEMORY, "out of memory");
    /* An earlier trace stays until there is a new one to write. */
    if (*report->trace_name && !(report->trace.file = fopen(report->trace_name, "ae")))
        return status_fail(TERN_FAILED, "cannot write the trace to %s (pml_trace_file): %s",
                           report->trace_name, strerror(errno));
    return TERN_OK;
}

enum tern_status report_open(struct pml *engine)
{
    struct exchange *job = engine->bml.host.exchange;
    const struct observer_settings *settings = &observer_of(engine)->settings;
    struct report *report = observer_of(engine)->report = calloc(1, sizeof *report);
    if (!report)
        return status_fail(TERN_NO_MEMORY, "out of memory");
    report->entry = (struct modex_entry){
        .summary_rows = settings->summary ? (uint32_t)settings->summary_rows : 0,
        .traces = *settings->trace_file != '\0',
        .host = job->local_ranks[0]};
    report->job_size = job->size;
    report->spill_limit = settings->trace_limit;
    enum tern_status status = *settings->trace_file ? open_spill(report) : TERN_OK;
    if (status == TERN_OK && job->rank == 0)
        status = open_root(report, settings, job->size);
    return status == TERN_OK ? job->put(job, MODEX_KEY, &report->entry, sizeof report->entry)
                             : status;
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
    free(report->received);
    free(report->pairs.slots);
    free(report);
}

/* A failed write may have ended in the middle of a record, so nothing is written after it. */
static void spill(struct report *report, size_t count)
{
    if (!ferror(report->spill))
        fwrite(report->batch, sizeof *report->batch, count, report->spill);
}

void report_add(struct report *report, const struct record *ended)
{
    struct record record = *ended;
    if (record.peer >= (int64_t)report->job_size)
        record.peer = PEER_OF_OTHER_JOB;
    summary_count(&report->totals, &report->pairs, &record, report->is_internal(record.context));
    uint64_t index = report->totals.records++;
    if (!report->spill || index >= report->spill_limit)
        return;
    report->batch[index % RECORDS_PER_MESSAGE] = record;
    if ((index + 1) % RECORDS_PER_MESSAGE == 0)
        spill(report, RECORDS_PER_MESSAGE);
}

static void rewind_spill(struct report *report)
{
    spill(report, size_min(report->totals.records, report->spill_limit) % RECORDS_PER_MESSAGE);
    rewind(report->spill);
}

static size_t read_spill(struct report *report)
{
    return sizeof *report->batch *
           fread(report->batch, sizeof *report->batch, RECORDS_PER_MESSAGE, report->spill);
}

/* ---- Messages between rank 0 and the others ---- */

static bool is_process(const struct pml_group *group, int32_t source, uint32_t *process)
{
    (void)group;
    *process = (uint32_t)source;
    return true;
}

static void send_to(struct pml *engine, uint32_t process, const void *data, size_t bytes,
                    unsigned mode)
{
    struct pml_request request;
    struct dt_buffer buffer = dt_contiguous(data, bytes);
    struct pml_envelope envelope = {REPORT_CONTEXT, (int32_t)engine->bml.host.exchange->rank, 0};
    pml_send(engine, &request, process, envelope, &buffer, mode);
    pml_wait(engine, &request);
}

/* Returns the message's length, or 0 if the process has failed. */
static size_t receive_from(struct pml *engine, uint32_t process, void *data, size_t room)
{
    static const struct pml_group everyone = {.process_of = is_process};
    struct pml_request request;
    struct dt_buffer buffer = dt_contiguous(data, room);
    pml_receive(engine, &request, &everyone,
                (struct pml_envelope){REPORT_CONTEXT, (int32_t)process, 0}, &buffer);
    pml_wait(engine, &request);
    return request.result.status == TERN_OK ? request.result.bytes : 0;
}

/* The peer reads its clock between two readings of ours, which bounds the offset from both sides.
 * The fastest ping in each direction gives the tightest bound. */
static void measure_offset(struct pml *engine, uint32_t process, struct clock_fit *fit, int when)
{
    int64_t least = INT64_MIN, most = INT64_MAX;
    uint64_t theirs = 0;
    for (int ping = 0; ping < PINGS; ping++) {
        uint64_t asked = clock_nanoseconds();
        send_to(engine, process, &theirs, sizeof theirs, PML_STANDARD);
        if (!receive_from(engine, process, &theirs, sizeof theirs))
            return;
        int64_t low = (int64_t)(theirs - clock_nanoseconds()), high = (int64_t)(theirs - asked);
        least = low > least ? low : least;
        most = high < most ? high : most;
    }
    fit->at[when] = theirs;
    fit->offset[when] = least / 2 + most / 2;
}

/* For a trace, rank 0 measures the clock offset of every other host. Then an empty message releases
 * each rank from answer_pings. */
static void synchronize_clocks(struct pml *engine, struct report *report, int when)
{
    for (uint32_t process = 1; process < engine->bml.host.exchange->size; process++) {
        const struct member *member = &report->members[process];
        struct clock_fit *fit = &report->members[member->host].clock;
        if (member->takes_part && report->spill && member->host != 0 && !fit->at[when])
            measure_offset(engine, process, fit, when);
    }
    for (uint32_t process = 1; process < engine->bml.host.exchange->size; process++)
        if (report->members[process].takes_part)
            send_to(engine, process, NULL, 0, PML_STANDARD);
}

static void answer_pings(struct pml *engine)
{
    for (uint64_t now; receive_from(engine, 0, &now, sizeof now);) {
        now = clock_nanoseconds();
        send_to(engine, 0, &now, sizeof now, PML_STANDARD);
    }
}

/* ---- Start of the job ---- */

/* False if `process` does not ask for the same outputs as this rank. */
static bool look_up(struct pml *engine, const struct report *report, uint32_t process,
                    struct modex_entry *entry)
{
    struct exchange *job = engine->bml.host.exchange;
    size_t bytes = sizeof *entry;
    *entry = report->entry;
    pml_lock(engine);
    enum tern_status status = process == job->rank ? TERN_OK : TERN_FAILED;
    for (int tries = 0; status == TERN_FAILED && tries < LOOK_UP_TRIES; tries++)
        status = job->get(job, process, MODEX_KEY, entry, &bytes);
    pml_unlock(engine);
    return status == TERN_OK && !entry->summary_rows == !report->entry.summary_rows &&
           entry->traces == report->entry.traces && entry->host < job->size;
}

static void set_reporting(struct pml *engine, bool reporting)
{
    pml_lock(engine);
    observer_of(engine)->reporting = reporting;
    pml_unlock(engine);
}

void pml_report_begin(struct pml *engine, bool (*is_internal)(uint32_t context))
{
    const struct exchange *job = engine->bml.host.exchange;
    struct report *report = observer_of(engine)->report;
    if (!report)
        return;
    report->is_internal = report->trace.is_internal = is_internal;
    report->trace.origin = clock_nanoseconds();
    struct modex_entry entry;
    bool agrees_with_root = look_up(engine, report, 0, &entry);
    report->root_rows = entry.summary_rows;
    if (job->rank == 0) {
        uint32_t absent = 0;
        for (uint32_t process = 0; process < job->size; process++) {
            if (look_up(engine, report, process, &entry))
                report->members[process] = (struct member){.takes_part = true, .host = entry.host};
            else
                absent++;
        }
        if (absent)
            output_warning(0,
                           "the summary and the trace leave out the ranks whose pml_summary or "
                           "pml_trace_file is not set as here: %" PRIu32 " of %" PRIu32,
                           absent, job->size);
        synchronize_clocks(engine, report, 0);
    } else if (agrees_with_root) {
        answer_pings(engine);
    } else {
        output_warning(job->rank, "pml_summary and pml_trace_file have no effect here, as they are "
                                  "not set alike at rank 0");
        return;
    }
    report->began = clock_nanoseconds();
    set_reporting(engine, true);
}

/* ---- End of the job ---- */

void pml_report_stop(struct pml *engine)
{
    struct report *report = observer_of(engine)->report;
    if (!observer_of(engine)->reporting)
        return;
    report->totals.elapsed = clock_nanoseconds() - report->began;
    set_reporting(engine, false);
}

static void send_to_root(struct pml *engine, struct report *report)
{
    answer_pings(engine);
    send_to(engine, 0, &report->totals, sizeof report->totals, PML_SYNCHRONOUS);
    if (report->totals.pairs)
        send_to(engine, 0, report->pairs.slots, report->totals.pairs * sizeof(struct pair),
                PML_SYNCHRONOUS);
    for (size_t bytes = 1; report->spill && bytes;)
        send_to(engine, 0, report->batch, bytes = read_spill(report), PML_SYNCHRONOUS);
    receive_from(engine, 0, NULL, 0); /* stays until rank 0 has received from every rank */
}

/* Returns how many of its records are lost. */
static uint64_t gather_records(struct pml *engine, struct report *report, uint32_t process)
{
    uint64_t lost = report->totals.records + report->totals.untracked;
    trace_begin_process(&report->trace, process, &report->totals,
                        report->members[report->members[process].host].clock);
    for (size_t bytes;
         (bytes = process ? receive_from(engine, process, report->batch, sizeof report->batch)
                          : read_spill(report));)
        for (size_t i = 0; i < bytes / sizeof *report->batch; i++, lost--)
            trace_add(&report->trace, &report->batch[i]);
    trace_end_process(&report->trace, lost);
    return lost;
}

/* Overwrites `totals`, so rank 0's own must be used first. False if the process has failed. */
static bool receive_totals(struct pml *engine, struct report *report, uint32_t process)
{
    if (!receive_from(engine, process, &report->totals, sizeof report->totals))
        return false;
    size_t room = 2 * report->root_rows * sizeof(struct pair);
    return !report->totals.pairs || receive_from(engine, process, report->received, room) ==
                                        report->totals.pairs * sizeof(struct pair);
}

static void gather(struct pml *engine, struct report *report)
{
    uint32_t size = engine->bml.host.exchange->size;
    uint64_t lost = 0;
    synchronize_clocks(engine, report, 1);
    if (report->spill)
        trace_begin(&report->trace);
    for (uint32_t process = 0; process < size; process++) {
        if (!report->members[process].takes_part)
            continue;
        if (process && !receive_totals(engine, report, process)) {
            output_warning(0, "the summary and the trace leave out rank %" PRIu32 ", which is lost",
                           process);
            continue;
        }
        if (report->summary)
            summary_add(report->summary, process, &report->totals,
                        process ? report->received : report->pairs.slots);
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
            send_to(engine, process, NULL, 0, PML_SYNCHRONOUS);
}

void pml_report_end(struct pml *engine)
{
    struct observer *observer = observer_of(engine);
    struct report *report = observer->report;
    if (!report || !report->began)
        return;
    pml_report_stop(engine);
    pml_lock(engine);
    observer->report = NULL; /* a request that ends from now on adds nothing */
    report->totals.untracked = observer->untracked;
    pml_unlock(engine);

    gethostname(report->totals.host, NAME_BYTES - 1);
    for (size_t i = 0; i < engine->bml.carrier_count; i++)
        snprintf(report->totals.transports[i], NAME_BYTES, "%s", pml_transport_name(engine, i));
    if (report->root_rows)
        summary_select(&report->totals, &report->pairs, report->root_rows);
    if (report->spill)
        rewind_spill(report);
    if (engine->bml.host.exchange->rank == 0)
        gather(engine, report);
    else
        send_to_root(engine, report);
    report_close(report);
}
