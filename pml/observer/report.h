/* The summary and the trace. Each process keeps its own share, in bounded memory, and at the end
 * hands it to rank 0, which writes for all. */
#ifndef TERN_PML_OBSERVER_REPORT_H
#define TERN_PML_OBSERVER_REPORT_H

#include "pml/observer/observer.h"

#include <stdio.h>

enum { SIZE_CLASSES = 12, NAME_BYTES = 64 };

/* What a process has to say of itself. Messages are counted where they are received. */
struct digest {
    char host[NAME_BYTES], transports[BML_MAX_TRANSPORTS][NAME_BYTES];
    uint64_t elapsed, blocked, late;
    uint64_t records, unwatched;
    struct pml_tally internal, sizes[SIZE_CLASSES], ways[BML_MAX_TRANSPORTS][PML_PROTOCOLS];
};

/* And of each process that sent to it. */
struct sender {
    struct pml_tally tally;
    uint64_t late;
};

/* ---- summary.c ---- */

void summary_count(struct digest *digest, struct sender senders[], const struct record *record,
                   bool internal);

/* For rank 0. Null without memory. */
struct summary *summary_new(uint32_t processes, size_t rows);
void summary_add(struct summary *summary, uint32_t process, const struct digest *digest,
                 const struct sender senders[]);
void summary_print(struct summary *summary);
void summary_free(struct summary *summary);

/* ---- trace.c, for rank 0 ---- */

/* A host's clock was `ahead` of rank 0's when it read `at`, at the start and at the end. */
struct clock_fit {
    uint64_t at[2];
    int64_t ahead[2];
};

struct trace {
    FILE *file;
    bool holds_old_text; /* it could not be emptied */
    uint64_t origin;
    bool (*is_internal)(uint32_t context);

    /* The process whose records are being written. */
    uint32_t process;
    const struct digest *digest;
    struct clock_fit clock;
    uint32_t lanes_named[RECORD_KINDS];
};

/* Empties the file first. */
void trace_begin(struct trace *trace);
void trace_begin_process(struct trace *trace, uint32_t process, const struct digest *digest,
                         struct clock_fit clock);
void trace_add(struct trace *trace, const struct record *record);
void trace_end_process(const struct trace *trace, uint64_t records_lost);

/* Closes the file. False, with errno set, if any of it could not be written. */
bool trace_end(struct trace *trace, uint64_t records_lost);

#endif
