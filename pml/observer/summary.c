/* The summary at the end of a job: sizes, protocols, who talked to whom, and who was late. */
#include "opal/sys/clock.h"
#include "pml/observer/report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

struct pair {
    uint32_t from, to;
    struct sender sent;
};

struct rank {
    uint32_t process;
    uint64_t blocked, late, caused;
};

struct by_transport {
    char transport[NAME_BYTES];
    struct pml_tally protocols[PML_PROTOCOLS];
};

struct summary {
    uint32_t processes, reported;
    size_t rows, pair_count, pairs_dropped, way_count;
    uint64_t elapsed, unwatched;
    struct pml_tally total, internal, sizes[SIZE_CLASSES];
    struct by_transport ways[2 * BML_MAX_TRANSPORTS];
    struct rank *ranks;
    struct pair pairs[]; /* the greatest `rows`, and room for one more receiver's */
};

static void add(struct pml_tally *sum, struct pml_tally more)
{
    sum->messages += more.messages;
    sum->bytes += more.bytes;
}

/* The first class is of empty messages, and each other is of up to 8 times the one before. */
static uint64_t longest_in_class(size_t class)
{
    return class ? UINT64_C(1) << 3 * class : 0;
}

void summary_count(struct digest *digest, struct sender senders[], const struct record *record,
                   bool internal)
{
    if (record->kind == RECORD_WAIT) {
        digest->blocked += record->ended - record->began;
        if (record->met) {
            digest->late += record->met - record->began;
            senders[record->peer].late += record->met - record->began;
        }
    } else if (record->kind == RECORD_RECEIVE && record->protocol) {
        struct pml_tally one = {1, record->bytes};
        size_t class = 0;
        while (class < SIZE_CLASSES - 1 && record->bytes > longest_in_class(class))
            class += 1;
        add(&digest->sizes[class], one);
        add(&digest->ways[record->transport][record->protocol - PML_EAGER], one);
        add(&senders[record->peer].tally, one);
        if (internal)
            add(&digest->internal, one);
    }
}

/* ---- Adding up ---- */

struct summary *summary_new(uint32_t processes, size_t rows)
{
    struct summary *summary = calloc(1, sizeof *summary + (rows + processes) * sizeof(struct pair));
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

static int ascending(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_pairs(const void *first, const void *second)
{
    const struct pair *a = first, *b = second;
    int order = ascending(b->sent.tally.bytes, a->sent.tally.bytes);
    order = order ? order : ascending(a->from, b->from);
    return order ? order : ascending(a->to, b->to);
}

static int compare_ranks(const void *first, const void *second)
{
    const struct rank *a = first, *b = second;
    int order = ascending(b->caused, a->caused);
    return order ? order : ascending(a->process, b->process);
}

static void add_way(struct summary *summary, const char *transport, const struct pml_tally *tallies)
{
    struct by_transport *way = summary->ways;
    while (way < summary->ways + summary->way_count &&
           strncmp(way->transport, transport, NAME_BYTES - 1) != 0)
        way++;
    if (way == summary->ways + LENGTH_OF(summary->ways))
        return;
    summary->way_count += way == summary->ways + summary->way_count;
    memcpy(way->transport, transport, NAME_BYTES - 1);
    for (size_t i = 0; i < PML_PROTOCOLS; i++)
        add(&way->protocols[i], tallies[i]);
}

void summary_add(struct summary *summary, uint32_t process, const struct digest *digest,
                 const struct sender senders[])
{
    summary->reported++;
    summary->elapsed = digest->elapsed > summary->elapsed ? digest->elapsed : summary->elapsed;
    summary->unwatched += digest->unwatched;
    summary->ranks[process].blocked = digest->blocked;
    summary->ranks[process].late = digest->late;
    add(&summary->internal, digest->internal);
    for (size_t i = 0; i < SIZE_CLASSES; i++) {
        add(&summary->sizes[i], digest->sizes[i]);
        add(&summary->total, digest->sizes[i]);
    }
    for (size_t i = 0; i < BML_MAX_TRANSPORTS && *digest->transports[i]; i++)
        add_way(summary, digest->transports[i], digest->ways[i]);

    for (uint32_t from = 0; from < summary->processes; from++) {
        summary->ranks[from].caused += senders[from].late;
        if (senders[from].tally.messages)
            summary->pairs[summary->pair_count++] = (struct pair){from, process, senders[from]};
    }
    qsort(summary->pairs, summary->pair_count, sizeof *summary->pairs, compare_pairs);
    size_t kept = size_min(summary->pair_count, summary->rows);
    summary->pairs_dropped += summary->pair_count - kept;
    summary->pair_count = kept;
}

/* ---- Printing ---- */

struct words {
    char text[NAME_BYTES + 16];
};

static struct words bytes_in_words(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    int unit = bytes ? (63 - __builtin_clzll(bytes)) / 10 : 0;
    uint64_t scale = UINT64_C(1) << 10 * unit;
    struct words words;
    snprintf(words.text, sizeof words.text, "%.*f %s", bytes % scale != 0,
             (double)bytes / (double)scale, units[unit]);
    return words;
}

static double seconds(uint64_t nanoseconds)
{
    return (double)nanoseconds / SECOND;
}

static void print_heading(const char *title, const char *end)
{
    dprintf(STDERR_FILENO, "\n  %-20s %12s %12s%s\n", title, "messages", "bytes", end);
}

static void print_row(struct words name, struct pml_tally tally, const char *end)
{
    if (tally.messages)
        dprintf(STDERR_FILENO, "  %-20s %12" PRIu64 " %12s%s\n", name.text, tally.messages,
                bytes_in_words(tally.bytes).text, end);
}

static void print_traffic(const struct summary *summary)
{
    struct words name, late;
    print_heading("Size", "");
    for (size_t i = 0; i < SIZE_CLASSES; i++) {
        bool is_last = i == SIZE_CLASSES - 1;
        snprintf(name.text, sizeof name.text, "%s%.16s", is_last ? "over " : (i ? "up to " : ""),
                 bytes_in_words(longest_in_class(i - is_last)).text);
        print_row(name, summary->sizes[i], "");
    }

    print_heading("Protocol", "");
    for (const struct by_transport *way = summary->ways; way < summary->ways + summary->way_count;
         way++)
        for (size_t i = 0; i < PML_PROTOCOLS; i++) {
            snprintf(name.text, sizeof name.text, "%.8s over %.63s", pml_protocol_names[i],
                     way->transport);
            print_row(name, way->protocols[i], "");
        }

    print_heading("Sender -> receiver", "   sender late");
    for (const struct pair *pair = summary->pairs; pair < summary->pairs + summary->pair_count;
         pair++) {
        snprintf(name.text, sizeof name.text, "%" PRIu32 " -> %" PRIu32, pair->from, pair->to);
        snprintf(late.text, sizeof late.text, " %11.3f s", seconds(pair->sent.late));
        print_row(name, pair->sent.tally, late.text);
    }
    if (summary->pairs_dropped)
        dprintf(STDERR_FILENO, "  and %zu more pairs; see pml_summary_rows\n",
                summary->pairs_dropped);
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
            summary->total.messages, bytes_in_words(summary->total.bytes).text,
            summary->internal.messages, bytes_in_words(summary->internal.bytes).text);
    if (summary->unwatched)
        dprintf(STDERR_FILENO, "  %" PRIu64 " operations are missing, for want of memory\n",
                summary->unwatched);
    if (!summary->total.messages)
        return;
    print_traffic(summary);
    print_waits(summary);
}
