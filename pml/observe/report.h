/* The job summary and the trace. Each rank collects its own data and sends it to rank 0 at the end,
 * and rank 0 writes the output. A rank's data grows with the peers it received from, not with the
 * size of the job. */
#ifndef TERN_PML_OBSERVE_REPORT_H
#define TERN_PML_OBSERVE_REPORT_H

#include "pml/observe/observer.h"

#include <stdio.h>

enum { SIZE_CLASSES = 12, NAME_BYTES = 64 };

extern const char *const window_call_names[PML_WINDOW_CALLS];

struct call_tally {
    uint64_t calls, bytes, nanoseconds;
};

/* One rank's totals. Messages are counted by their receiver. */
struct rank_totals {
    char host[NAME_BYTES], transports[BML_MAX_TRANSPORTS][NAME_BYTES];
    uint64_t elapsed, blocked, late;
    uint64_t records;
    uint64_t untracked, uncounted; /* out of memory: not recorded at all, or not in the summary */
    uint64_t senders;              /* ranks that it received a message from */
    uint64_t pairs;                /* how many `struct pair` it reports */
    struct pml_tally internal, sizes[SIZE_CLASSES], protocols[BML_MAX_TRANSPORTS][PML_PROTOCOLS];
    struct call_tally window_calls[PML_WINDOW_CALLS];
};

/* What one rank received from another, and how long it waited for it. */
struct pair {
    uint32_t from, to;
    struct pml_tally tally;
    uint64_t late;
};

/* One rank's pairs, hashed by sender. Starts as all zeros; the owner frees `slots`. */
struct pair_table {
    struct pair *slots;
    size_t capacity, count;
};

/* ---- summary.c ---- */

void summary_count(struct rank_totals *totals, struct pair_table *table,
                   const struct record *record, bool internal);

/* Ends the counting. Moves the `totals->pairs` pairs that rank 0 needs to the start of
 * `table->slots`: the `rows` largest, and of the others the `rows` with the latest senders. */
void summary_select(struct rank_totals *totals, struct pair_table *table, size_t rows);

/* For rank 0. Null without memory. */
struct summary *summary_new(uint32_t processes, size_t rows);
void summary_add(struct summary *summary, uint32_t process, const struct rank_totals *totals,
                 const struct pair pairs[]);
void summary_print(struct summary *summary);
void summary_free(struct summary *summary);

/* ---- trace.c, for rank 0 ---- */

/* A host's clock was `offset` ahead of rank 0's when it read `at`: [0] at the start of the job, [1]
 * at its end. */
struct clock_fit {
    uint64_t at[2];
    int64_t offset[2];
};

struct trace {
    FILE *file;
    bool truncate_failed;
    uint64_t origin;
    bool (*is_internal)(uint32_t context);

    /* The process whose records are being written. */
    uint32_t process;
    const struct rank_totals *totals;
    struct clock_fit clock;
    uint32_t lanes_named[RECORD_KINDS];
};

/* Empties the file first. */
void trace_begin(struct trace *trace);
void trace_begin_process(struct trace *trace, uint32_t process, const struct rank_totals *totals,
                         struct clock_fit clock);
void trace_add(struct trace *trace, const struct record *record);
void trace_end_process(const struct trace *trace, uint64_t records_lost);

/* Closes the file. False, with errno set, if any of it could not be written. */
bool trace_end(struct trace *trace, uint64_t records_lost);

#endif
