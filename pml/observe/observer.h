/* The observer subscribes to the PML's events, and tracks each request in a table of its own. From
 * that it makes events and counts for tools, marks for Valgrind, and records for the summary and
 * the trace. */
#ifndef TERN_PML_OBSERVE_OBSERVER_H
#define TERN_PML_OBSERVE_OBSERVER_H

#include "opal/util/pool.h"
#include "pml/base/engine.h"
#include "pml/match/index.h"
#include "pml/observe/inspect.h"

enum record_kind { RECORD_WAIT, RECORD_SEND, RECORD_RECEIVE, RECORD_WINDOW_CALL, RECORD_KINDS };

/* The trace draws overlapping operations of one kind in different lanes. When it runs out of lanes,
 * the rest share the last. */
enum { LANES = 32, CROWDED_LANE = LANES - 1 };

/* A report's peer for every process of other jobs, as their indices mean nothing to its reader. */
enum { PEER_OF_OTHER_JOB = -2 };

/* A send, a receive, a wait or a one-sided call. `met` is when the send's envelope left, when the
 * receive was matched, or when the wait's late sender sent; 0 until then. A one-sided call has its
 * enum pml_window_call for a tag. */
struct record {
    uint64_t began, met, ended;
    uint64_t bytes;
    uint64_t number; /* among the messages from its sender to its receiver, from 1 */
    uint32_t context;
    int32_t peer, tag;           /* either may be MATCH_ANY */
    uint8_t kind, lane;          /* enum record_kind */
    uint8_t protocol, transport; /* enum pml_protocol, or 0; an index in `bml.carriers` */
};

/* What is known of a pending request or an unexpected message. */
struct tracked {
    struct link link;
    struct pml_envelope key; /* its address */
    struct index_entry entry;
    uint64_t id;
    struct record record;
    bool queued, moving, reported;
    void *validity; /* while its buffer is hidden: see memcheck.c */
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
    struct link all_tracked;
    struct index by_address;
    uint64_t last_id, last_time;
    uint64_t untracked; /* for want of memory */

    struct pml_tally traffic[2][BML_MAX_TRANSPORTS][PML_PROTOCOLS]; /* received, sent */

    struct pml_event *events; /* a ring */
    size_t events_added, events_taken;
    uint64_t dropped[PML_EVENT_KINDS];

    struct report *report; /* null without a summary or a trace */
    bool reporting;
    uint32_t lanes_in_use[RECORD_KINDS];
    struct link waits;
};

struct observer_peer {
    uint64_t sent, received; /* messages, while observed */
};

static inline struct observer *observer_of(const struct pml *engine)
{
    return engine->bml.client_state[CLIENT_OBSERVER];
}

/* ---- tracking.c ---- */

extern const struct pml_subscriber observer_subscriber;
pml_wait_function observer_time_wait;

/* ---- observer.c ---- */

extern const struct param_table observer_params;
extern const struct bml_client observer_client;

/* Subscribes or unsubscribes, as the settings and the tool's interest now demand. */
void observer_update_subscription(struct pml *engine);

/* Null if there is none, or no memory for it. */
struct tracked *tracked_find(struct observer *observer, const void *subject);
struct tracked *tracked_new(struct observer *observer, const void *subject, struct record record);
void tracked_free(struct observer *observer, struct tracked *item);

/* ---- inspect.c ---- */

/* Later than at any earlier call, by enough to draw between. */
uint64_t observer_now(struct observer *observer);

void observer_tell(struct pml *engine, enum pml_event_kind kind, const struct tracked *item,
                   uint64_t bytes);

/* ---- memcheck.c ---- */

bool memcheck_is_running(void);

/* Forbids access to a buffer. The result, null if that was not done, is for memcheck_settle. */
void *memcheck_hide(const struct dt_buffer *data);
void memcheck_expose(const struct dt_buffer *data, struct span range);

/* Declares the first bytes written, and puts the rest back as they were. Frees `validity`. */
void memcheck_settle(const struct dt_buffer *data, size_t received, void *validity);

/* ---- report.c ---- */

enum tern_status report_open(struct pml *engine);
void report_add(struct report *report, const struct record *ended);
void report_close(struct report *report);

#endif
