/* The summary at the end of a job: sizes, protocols, who talked to whom, and who was late. */
#include "opal/sys/clock.h"
#include "pml/observe/report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

const char *const window_call_names[PML_WINDOW_CALLS] = {
    [PML_CALL_PUT] = "put",
    [PML_CALL_GET] = "get",
    [PML_CALL_ACCUMULATE] = "accumulate",
    [PML_CALL_GET_ACCUMULATE] = "get-accumulate",
    [PML_CALL_COMPARE_AND_SWAP] = "compare-and-swap",
    [PML_CALL_FENCE] = "fence",
    [PML_CALL_POST] = "post",
    [PML_CALL_START] = "start",
    [PML_CALL_COMPLETE] = "complete",
    [PML_CALL_WAIT] = "wait",
    [PML_CALL_LOCK] = "lock",
    [PML_CALL_UNLOCK] = "unlock",
    [PML_CALL_FLUSH] = "flush",
};

struct rank {
    uint32_t process;
    uint64_t blocked, late;
    uint64_t caused; /* how long other ranks waited for this one */
};

struct by_transport {
    char transport[NAME_BYTES];
    struct pml_tally protocols[PML_PROTOCOLS];
};

struct summary {
    uint32_t processes, reported;
    size_t rows, pair_count, transport_count;
    uint64_t elapsed, missing, all_pairs;
    struct pml_tally total, internal, sizes[SIZE_CLASSES];
    struct by_transport transports[2 * BML_MAX_TRANSPORTS];
    struct call_tally window_calls[PML_WINDOW_CALLS];
    struct rank *ranks;
    struct pair pairs[]; /* room for 2 * `rows`, so that sorting is rare */
};

static void add(struct pml_tally *sum, struct pml_tally more)
{
    sum->messages += more.messages;
    sum->bytes += more.bytes;
}

static void add_calls(struct call_tally *sum, struct call_tally more)
{
    sum->calls += more.calls;
    sum->bytes += more.bytes;
    sum->nanoseconds += more.nanoseconds;
}

/* Class 0 holds empty messages. Each later class reaches 8 times as far as the one before. */
static uint64_t longest_in_class(size_t class)
{
    return class ? UINT64_C(1) << 3 * class : 0;
}

/* ---- Counting, at every rank ---- */

static struct pair *slot_for(const struct pair_table *table, uint32_t from)
{
    for (size_t i = from * UINT64_C(0x9e3779b97f4a7c15) >> 32;; i++) {
        struct pair *slot = &table->slots[i & (table->capacity - 1)];
        if (slot->from == from || (!slot->tally.messages && !slot->late))
            return slot;
    }
}

static bool grow(struct pair_table *table)
{
    struct pair_table grown = {.capacity = size_max(8, 2 * table->capacity), .count = table->count};
    if (!(grown.slots = calloc(grown.capacity, sizeof *grown.slots)))
        return false;
    for (size_t i = 0; i < table->capacity; i++)
        if (table->slots[i].tally.messages || table->slots[i].late)
            *slot_for(&grown, table->slots[i].from) = table->slots[i];
    free(table->slots);
    *table = grown;
    return true;
}

static void count_pair(struct rank_totals *totals, struct pair_table *table, struct pair more)
{
    if (2 * table->count >= table->capacity && !grow(table)) {
        totals->uncounted++;
        return;
    }
    struct pair *pair = slot_for(table, more.from);
    table->count += !pair->tally.messages && !pair->late;
    totals->senders += !pair->tally.messages && more.tally.messages;
    pair->from = more.from;
    pair->late += more.late;
    add(&pair->tally, more.tally);
}

void summary_count(struct rank_totals *totals, struct pair_table *table,
                   const struct record *record, bool internal)
{
    uint32_t from = (uint32_t)record->peer;
    if (record->kind == RECORD_WAIT) {
        totals->blocked += record->ended - record->began;
        if (record->met) {
            uint64_t late = record->met - record->began;
            totals->late += late;
            count_pair(totals, table, (struct pair){.from = from, .late = late});
        }
    } else if (record->kind == RECORD_WINDOW_CALL) {
        add_calls(&totals->window_calls[record->tag],
                  (struct call_tally){1, record->bytes, record->ended - record->began});
    } else if (record->kind == RECORD_RECEIVE && record->protocol) {
        struct pml_tally one = {1, record->bytes};
        size_t class = 0;
        while (class < SIZE_CLASSES - 1 && record->bytes > longest_in_class(class))
            class += 1;
        add(&totals->sizes[class], one);
        add(&totals->protocols[record->transport][record->protocol - PML_EAGER], one);
        count_pair(totals, table, (struct pair){.from = from, .tally = one});
        if (internal)
            add(&totals->internal, one);
    }
}

static int ascending(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* Most bytes first, and pairs without a message last. */
static int compare_pairs(const void *first, const void *second)
{
    const struct pair *a = first, *b = second;
    int order = ascending(b->tally.bytes, a->tally.bytes);
    order = order ? order : ascending(!a->tally.messages, !b->tally.messages);
    order = order ? order : ascending(a->from, b->from);
    return order ? order : ascending(a->to, b->to);
}

static int compare_lateness(const void *first, const void *second)
{
    const struct pair *a = first, *b = second;
    int order = ascending(b->late, a->late);
    return order ? order : ascending(a->from, b->from);
}

void summary_select(struct rank_totals *totals, struct pair_table *table, size_t rows)
{
    struct pair *pairs = table->slots;
    if (!pairs)
        return;
    size_t kept = 0, slots = table->capacity;
    qsort(pairs, slots, sizeof *pairs, compare_pairs);
    while (kept < size_min(rows, slots) && pairs[kept].tally.messages)
        kept++;
    qsort(pairs + kept, slots - kept, sizeof *pairs, compare_lateness);
    size_t most = size_min(kept + rows, slots);
    while (kept < most && pairs[kept].late)
        kept++;
    totals->pairs = kept;
}

/* ---- Adding up, at rank 0 ---- */

struct summary *summary_new(uint32_t processes, size_t rows)
{
    struct summary *summary = calloc(1, sizeof *summary + 2 * rows * sizeof(struct pair));
    if (!summary || !(summary->ranks = calloc(processes, sizeof *summary->ranks))) {
        free(summary);
        return NULL;
    }
    summary->processes = processes;
    summary->rows = rows;
    for (uint32_t process = 0; process < processes; process++)
        summary->ranks[process].process = process;
    return summary;
}

void summary_free(struct summary *summary)
{
    if (summary)
        free(summary->ranks);
    free(summary);
}

static int compare_ranks(const void *first, const void *second)
{
    const struct rank *a = first, *b = second;
    int order = ascending(b->caused, a->caused);
    return order ? order : ascending(a->process, b->process);
}

static void add_transport(struct summary *summary, const char *transport,
                          const struct pml_tally *tallies)
{
    struct by_transport *row = summary->transports;
    while (row < summary->transports + summary->transport_count &&
           strncmp(row->transport, transport, NAME_BYTES - 1) != 0)
        row++;
    if (row == summary->transports + LENGTH_OF(summary->transports))
        return;
    summary->transport_count += row == summary->transports + summary->transport_count;
    memcpy(row->transport, transport, NAME_BYTES - 1);
    for (size_t i = 0; i < PML_PROTOCOLS; i++)
        add(&row->protocols[i], tallies[i]);
}

static void keep_largest_pairs(struct summary *summary)
{
    qsort(summary->pairs, summary->pair_count, sizeof *summary->pairs, compare_pairs);
    summary->pair_count = size_min(summary->pair_count, summary->rows);
}

void summary_add(struct summary *summary, uint32_t process, const struct rank_totals *totals,
                 const struct pair pairs[])
{
    summary->reported++;
    summary->elapsed = totals->elapsed > summary->elapsed ? totals->elapsed : summary->elapsed;
    summary->missing += totals->untracked + totals->uncounted;
    summary->all_pairs += totals->senders;
    summary->ranks[process].blocked = totals->blocked;
    summary->ranks[process].late = totals->late;
    add(&summary->internal, totals->internal);
    for (size_t i = 0; i < SIZE_CLASSES; i++) {
        add(&summary->sizes[i], totals->sizes[i]);
        add(&summary->total, totals->sizes[i]);
    }
    for (size_t i = 0; i < PML_WINDOW_CALLS; i++)
        add_calls(&summary->window_calls[i], totals->window_calls[i]);
    for (size_t i = 0; i < BML_MAX_TRANSPORTS && *totals->transports[i]; i++)
        add_transport(summary, totals->transports[i], totals->protocols[i]);

    for (size_t i = 0; i < totals->pairs; i++) {
        struct pair pair = pairs[i];
        pair.to = process;
        if (pair.from < summary->processes)
            summary->ranks[pair.from].caused += pair.late;
        if (summary->pair_count == 2 * summary->rows)
            keep_largest_pairs(summary);
        if (pair.tally.messages)
            summary->pairs[summary->pair_count++] = pair;
    }
}

/* ---- Printing ---- */

struct cell {
    char text[NAME_BYTES + 16];
};

static struct cell format_bytes(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    int unit = bytes ? (63 - __builtin_clzll(bytes)) / 10 : 0;
    uint64_t scale = UINT64_C(1) << 10 * unit;
    struct cell cell;
    snprintf(cell.text, sizeof cell.text, "%.*f %s", bytes % scale != 0,
             (double)bytes / (double)scale, units[unit]);
    return cell;
}

static double seconds(uint64_t nanoseconds)
{
    return (double)nanoseconds / SECOND;
}

static void print_heading(const char *title, const char *end)
{
    dprintf(STDERR_FILENO, "\n  %-20s %12s %12s%s\n", title, "messages", "bytes", end);
}

static void print_row(struct cell name, struct pml_tally tally, const char *end)
{
    if (tally.messages)
        dprintf(STDERR_FILENO, "  %-20s %12" PRIu64 " %12s%s\n", name.text, tally.messages,
                format_bytes(tally.bytes).text, end);
}

static void print_traffic(const struct summary *summary)
{
    struct cell name, late;
    print_heading("Size", "");
    for (size_t i = 0; i < SIZE_CLASSES; i++) {
        bool is_last = i == SIZE_CLASSES - 1;
        snprintf(name.text, sizeof name.text, "%s%.16s", is_last ? "over " : (i ? "up to " : ""),
                 format_bytes(longest_in_class(i - is_last)).text);
        print_row(name, summary->sizes[i], "");
    }

    print_heading("Protocol", "");
    for (const struct by_transport *row = summary->transports;
         row < summary->transports + summary->transport_count; row++)
        for (size_t i = 0; i < PML_PROTOCOLS; i++) {
            snprintf(name.text, sizeof name.text, "%.8s over %.63s", pml_protocol_names[i],
                     row->transport);
            print_row(name, row->protocols[i], "");
        }

    print_heading("Sender -> receiver", "   sender late");
    for (const struct pair *pair = summary->pairs; pair < summary->pairs + summary->pair_count;
         pair++) {
        if (pair->from == (uint32_t)PEER_OF_OTHER_JOB)
            snprintf(name.text, sizeof name.text, "other jobs -> %" PRIu32, pair->to);
        else
            snprintf(name.text, sizeof name.text, "%" PRIu32 " -> %" PRIu32, pair->from, pair->to);
        snprintf(late.text, sizeof late.text, " %11.3f s", seconds(pair->late));
        print_row(name, pair->tally, late.text);
    }
    if (summary->all_pairs > summary->pair_count)
        dprintf(STDERR_FILENO, "  and %" PRIu64 " more pairs; see pml_summary_rows\n",
                summary->all_pairs - summary->pair_count);
}

static void print_window_calls(const struct summary *summary)
{
    bool has_heading = false;
    for (size_t i = 0; i < PML_WINDOW_CALLS; i++) {
        const struct call_tally *tally = &summary->window_calls[i];
        if (!tally->calls)
            continue;
        if (!has_heading)
            dprintf(STDERR_FILENO, "\n  %-20s %12s %12s %13s\n", "One-sided call", "calls", "bytes",
                    "time");
        has_heading = true;
        dprintf(STDERR_FILENO, "  %-20s %12" PRIu64 " %12s %11.3f s\n", window_call_names[i],
                tally->calls, format_bytes(tally->bytes).text, seconds(tally->nanoseconds));
    }
}

static void print_waits(struct summary *summary)
{
    size_t rows = size_min(summary->rows, summary->processes);
    qsort(summary->ranks, summary->processes, sizeof *summary->ranks, compare_ranks);
    dprintf(STDERR_FILENO, "\n  %-6s %12s %18s %21s\n", "Rank", "blocked", "for late senders",
            "kept others waiting");
    for (const struct rank *rank = summary->ranks; rank < summary->ranks + rows; rank++)
        dprintf(STDERR_FILENO, "  %-6" PRIu32 " %10.3f s %16.3f s %19.3f s\n", rank->process,
                seconds(rank->blocked), seconds(rank->late), seconds(rank->caused));
    if (rows < summary->processes)
        dprintf(STDERR_FILENO, "  and %zu more ranks; see pml_summary_rows\n",
                summary->processes - rows);
}

void summary_print(struct summary *summary)
{
    dprintf(STDERR_FILENO,
            "tern: summary of %" PRIu32 " rank%s over %.3f s\n  %" PRIu64 " messages (%s), of "
            "which %" PRIu64 " (%s) inside collectives and the like\n",
            summary->reported, summary->reported == 1 ? "" : "s", seconds(summary->elapsed),
            summary->total.messages, format_bytes(summary->total.bytes).text,
            summary->internal.messages, format_bytes(summary->internal.bytes).text);
    if (summary->missing)
        dprintf(STDERR_FILENO, "  %" PRIu64 " operations are missing, for want of memory\n",
                summary->missing);
    print_window_calls(summary);
    if (!summary->total.messages)
        return;
    keep_largest_pairs(summary);
    print_traffic(summary);
    print_waits(summary);
}
