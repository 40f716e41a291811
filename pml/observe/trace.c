/* Writes records in the JSON Trace Event Format. Each rank is a "process" there, and each lane (a
 * row of operations that do not overlap in time) is a "thread".
 *
 * A record is drawn as two slices, split at its `met` time, because a viewer draws an arrow from
 * the end of one slice to the start of another: from a send's first to its receive's second. */
#include "opal/sys/clock.h"
#include "opal/util/escape.h"
#include "pml/observe/report.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

/* In nanoseconds. A gap keeps a reader's rounding from making slices overlap. */
enum { GAP = 2, MARK = 4 };

static const char *const LANE_NAMES[RECORD_KINDS] = {"waits", "sends", "receives",
                                                     "one-sided calls"};

static unsigned thread_of(const struct trace *trace, const struct record *record)
{
    return (trace->process + 1) * 1000 + record->kind * 100U + record->lane + 1;
}

/* Converts to rank 0's clock, counted from the start of the job. The drift between the two clock
 * synchronisations is taken to be linear. */
static uint64_t root_time(const struct trace *trace, uint64_t time)
{
    const struct clock_fit *fit = &trace->clock;
    int64_t offset = fit->offset[0];
    if (fit->at[1] > fit->at[0])
        offset +=
            (int64_t)((double)(fit->offset[1] - offset) * (double)(int64_t)(time - fit->at[0]) /
                      (double)(fit->at[1] - fit->at[0]));
    int64_t since = (int64_t)(time - (uint64_t)offset - trace->origin);
    return since > 0 ? (uint64_t)since : 0;
}

/* Not with %f, whose decimal point depends on the program's locale. */
static void put_time(const struct trace *trace, const char *key, uint64_t nanoseconds)
{
    fprintf(trace->file, ",\"%s\":%" PRIu64 ".%03u", key, nanoseconds / MICROSECOND,
            (unsigned)(nanoseconds % MICROSECOND));
}

static void put_name(const struct trace *trace, const char name[NAME_BYTES])
{
    escape_json(trace->file, name, strnlen(name, NAME_BYTES));
}

static void open_event(const struct trace *trace, char phase, unsigned thread)
{
    fprintf(trace->file, ",\n{\"ph\":\"%c\",\"pid\":%" PRIu32 ",\"tid\":%u", phase, trace->process,
            thread);
}

static void put_slice(const struct trace *trace, const struct record *record, const char *name,
                      uint64_t begin, uint64_t end)
{
    FILE *file = trace->file;
    open_event(trace, 'X', thread_of(trace, record));
    put_time(trace, "ts", begin);
    put_time(trace, "dur", end > begin + GAP ? end - begin - GAP : 0);
    fprintf(file, ",\"name\":\"%s", name);
    if (name[strlen(name) - 1] == ' ' && record->peer == MATCH_ANY)
        fputs("any", file);
    else if (name[strlen(name) - 1] == ' ' && record->peer == PEER_OF_OTHER_JOB)
        fputs("another job", file);
    else if (name[strlen(name) - 1] == ' ')
        fprintf(file, "%" PRId32, record->peer);
    if (record->kind == RECORD_WAIT) {
        fputs("\",\"cat\":\"wait\"}", file);
        return;
    }
    if (record->kind == RECORD_WINDOW_CALL) {
        fprintf(file, "\",\"cat\":\"rma\",\"args\":{\"bytes\":%" PRIu64, record->bytes);
        if (record->peer >= 0)
            fprintf(file, ",\"target\":%" PRId32, record->peer);
        fputs("}}", file);
        return;
    }
    fprintf(file,
            "\",\"cat\":\"%s\",\"args\":{\"bytes\":%" PRIu64 ",\"tag\":%" PRId32 ",\"protocol\":\"",
            trace->is_internal(record->context) ? "internal" : "p2p", record->bytes, record->tag);
    if (record->protocol) {
        fprintf(file, "%s\",\"transport\":\"", pml_protocol_names[record->protocol - PML_EAGER]);
        put_name(trace, trace->totals->transports[record->transport]);
    } else {
        fputs("cancelled or failed", file);
    }
    fputs("\"}}", file);
}

/* A flow event, which a viewer attaches to the slice that began just before. Viewers read the id as
 * a 64-bit number, so two arrows may share one after 2^32 messages in one direction, or with more
 * than 2^16 ranks. */
static void put_arrow_end(const struct trace *trace, const struct record *record, uint64_t begin)
{
    if (!record->protocol || !record->number || record->peer == PEER_OF_OTHER_JOB)
        return;
    bool sends = record->kind == RECORD_SEND;
    uint64_t here = trace->process, there = (uint32_t)record->peer;
    uint64_t id = (sends ? here << 48 ^ there << 32 : there << 48 ^ here << 32) ^ record->number;
    open_event(trace, sends ? 's' : 'f', thread_of(trace, record));
    put_time(trace, "ts", begin + 1);
    fprintf(trace->file, ",\"name\":\"message\",\"cat\":\"message\",\"id\":\"0x%" PRIx64 "\"%s}",
            id, sends ? "" : ",\"bp\":\"e\"");
}

static void name_lane(struct trace *trace, const struct record *record)
{
    if (trace->lanes_named[record->kind] & UINT32_C(1) << record->lane)
        return;
    trace->lanes_named[record->kind] |= UINT32_C(1) << record->lane;
    open_event(trace, 'M', thread_of(trace, record));
    fprintf(trace->file, ",\"name\":\"thread_name\",\"args\":{\"name\":\"%s%s\"}}",
            record->lane == CROWDED_LANE ? "more " : "", LANE_NAMES[record->kind]);
}

void trace_add(struct trace *trace, const struct record *record)
{
    if (record->kind >= RECORD_KINDS || record->lane >= LANES ||
        record->protocol >= PML_EAGER + PML_PROTOCOLS || record->transport >= BML_MAX_TRANSPORTS)
        return;
    name_lane(trace, record);
    uint64_t began = root_time(trace, record->began), ended = root_time(trace, record->ended);
    bool is_wait = record->kind == RECORD_WAIT, is_send = record->kind == RECORD_SEND;
    uint64_t met = record->met ? root_time(trace, record->met) : is_wait ? began : ended;
    if (record->lane == CROWDED_LANE) { /* drawn as a short mark, so that it overlaps no other */
        began = met;
        ended = met + MARK + GAP;
        met = is_send ? ended : began;
    }

    if (record->kind == RECORD_WINDOW_CALL) {
        if ((uint32_t)record->tag < PML_WINDOW_CALLS)
            put_slice(trace, record, window_call_names[record->tag], began, ended);
        return;
    }
    if (is_send) {
        put_slice(trace, record, "send to ", began, met);
        put_arrow_end(trace, record, began);
        if (ended > met + MICROSECOND)
            put_slice(trace, record, "finish send to ", met, ended);
        return;
    }
    if (met > began)
        put_slice(trace, record, is_wait ? "late sender " : "posted for ", began, met);
    if (ended > met)
        put_slice(trace, record, is_wait ? "blocked" : "receive from ", met, ended);
    put_arrow_end(trace, record, met);
}

void trace_begin(struct trace *trace)
{
    struct stat file;
    int descriptor = fileno(trace->file);
    trace->truncate_failed =
        fstat(descriptor, &file) == 0 && S_ISREG(file.st_mode) && ftruncate(descriptor, 0) != 0;
    fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
          "{\"ph\":\"M\",\"pid\":0,\"name\":\"process_sort_index\",\"args\":{\"sort_index\":0}}",
          trace->file);
}

void trace_begin_process(struct trace *trace, uint32_t process, const struct rank_totals *totals,
                         struct clock_fit clock)
{
    trace->process = process;
    trace->totals = totals;
    trace->clock = clock;
    memset(trace->lanes_named, 0, sizeof trace->lanes_named);
}

void trace_end_process(const struct trace *trace, uint64_t records_lost)
{
    open_event(trace, 'M', 0);
    fprintf(trace->file, ",\"name\":\"process_name\",\"args\":{\"name\":\"rank %" PRIu32 " (",
            trace->process);
    put_name(trace, trace->totals->host);
    if (records_lost)
        fprintf(trace->file, ", %" PRIu64 " records lost", records_lost);
    fputs(")\"}}", trace->file);
}

bool trace_end(struct trace *trace, uint64_t records_lost)
{
    fprintf(trace->file, "\n],\"otherData\":{\"records_lost\":%" PRIu64 "}}\n", records_lost);
    bool whole = !ferror(trace->file) && !trace->truncate_failed;
    errno = EIO;
    whole &= fclose(trace->file) == 0;
    trace->file = NULL;
    return whole;
}
