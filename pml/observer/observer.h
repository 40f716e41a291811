/* The observer follows each request through the hooks of hooks.h, in a table of its own. From that
 * it makes events, counts, marks for Valgrind, and records for the summary and the trace. */
#ifndef TERN_PML_OBSERVER_H
#define TERN_PML_OBSERVER_H

#include "pml/engine.h"
#include "pml/observer/inspect.h"

enum record_kind { RECORD_WAIT, RECORD_SEND, RECORD_RECEIVE, RECORD_KINDS };

/* Operations of a kind that overlap in time are in different lanes, but for those in the last. */
enum { LANES = 32, CROWDED_LANE = LANES - 1 };

/* A request or a wait. It is `met` when its envelope leaves, when it is matched, or when its late
 * sender's message comes; until then that time is 0. */
struct record {
    uint64_t began, met, ended;
    uint64_t bytes;
    uint64_t envelope; /* its place among those from the sender to the receiver, from 1 */
    uint32_t context;
    int32_t peer, tag;           /* either may be MATCH_ANY */
    uint8_t kind, lane;          /* enum record_kind */
    uint8_t protocol, transport; /* enum pml_protocol, or 0; a place in `bml.transports` */
};

/* What is known of a pending request or an unexpected message. */
struct watch {
    struct link link;
    struct match_label key; /* its address */
    struct index_entry entry;
    uint64_t id;
    struct record record;
    bool queued, moving, reported;
    void *validity; /* while its buffer is hidden: see marks.c */
};

struct observer_settings {
    bool summary, no_buffering, valgrind_marks;
    size_t summary_rows, trace_limit;
    const char *trace_file;
};

struct observer {
    struct observer_settings settings;
    bool under_memcheck;
    struct pml_interest interest;

    struct pool pool;
    struct link watches;
    struct index by_address;
    uint64_t last_id, last_time;
    uint64_t unwatched; /* for want of memory */

    struct pml_tally traffic[2][BML_MAX_TRANSPORTS][PML_PROTOCOLS]; /* received, sent */

    struct pml_event *events; /* a ring */
    size_t events_added, events_taken;
    uint64_t dropped[PML_EVENT_KINDS];
    bool has_news; /* since the lock was taken */

    struct report *report; /* null without a summary or a trace */
    bool reporting;
    uint32_t lanes_in_use[RECORD_KINDS];
    struct link waits;
};

/* ---- observer.c ---- */

extern const struct param_table observer_params;

/* Before the transports open. Closing is safe even if opening failed or was never tried. */
enum tern_status observer_open(struct pml *engine);
void observer_close(struct pml *engine);

/* Sends traffic past the hooks, or no longer, as the settings and the interest now demand. */
void observer_reroute(struct pml *engine);

/* Null if there is none, or no memory for it. */
struct watch *watch_find(struct observer *observer, const void *subject);
struct watch *watch_new(struct observer *observer, const void *subject, struct record record);
void watch_free(struct observer *observer, struct watch *watch);

/* ---- inspect.c ---- */

/* Later than at any earlier call, by enough to draw between. */
uint64_t observer_now(struct observer *observer);

void observer_tell(struct pml *engine, enum pml_event_kind kind, const struct watch *watch,
                   uint64_t bytes);

/* ---- marks.c ---- */

bool marks_have_effect(void);

/* Forbids access to a buffer. The result, null if that was not done, is for marks_settle. */
void *marks_hide(const struct dt_buffer *data);
void marks_expose(const struct dt_buffer *data, struct span range);

/* Declares the first bytes written, and puts the rest back as they were. Frees `validity`. */
void marks_settle(const struct dt_buffer *data, size_t received, void *validity);

/* ---- report.c ---- */

enum tern_status report_open(struct pml *engine);
void report_add(struct report *report, const struct record *record);
void report_close(struct report *report);

#endif
