/* What the engine shows to tools: its queues, its traffic, events, and reports on the whole job.
 * The engine is slower only while something is counted, reported or listened to. */
#ifndef TERN_PML_OBSERVE_INSPECT_H
#define TERN_PML_OBSERVE_INSPECT_H

#include "pml/pml.h"

enum pml_event_kind {
    PML_REQUEST_ACTIVATED,
    PML_REQUEST_QUEUED,
    PML_REQUEST_DEQUEUED,
    PML_REQUEST_MATCHED,
    PML_TRANSFER_BEGUN,
    PML_TRANSFER_CONTINUED,
    PML_TRANSFER_ENDED,
    PML_REQUEST_COMPLETED,
    PML_MESSAGE_ARRIVED,
    PML_MESSAGE_QUEUED,
    PML_MESSAGE_DEQUEUED,
    PML_EVENT_KINDS
};

struct pml_event {
    enum pml_event_kind kind;
    bool is_send;
    uint64_t time; /* by clock_nanoseconds */
    uint64_t id;   /* of the request or the message */
    uint64_t bytes;
    uint32_t context;
    int32_t process, tag; /* either may be MATCH_ANY */
};

struct pml_interest {
    bool counts;     /* traffic */
    unsigned events; /* a bit for each kind */
    /* Runs outside the lock, in a thread that has caused events. */
    void (*listener)(void);
};

/* Replaces the interest in force. */
void pml_observe(struct pml *engine, struct pml_interest interest);

/* Lets any thread make the calls below from now on. No other thread may be in the engine. */
void pml_admit_tool_threads(struct pml *engine);

/* Takes the oldest event; false if there is none. Adds to `dropped` how many of each kind have
 * found no room since the last call. */
bool pml_next_event(struct pml *engine, struct pml_event *event, uint64_t dropped[PML_EVENT_KINDS]);

/* ---- Queues and traffic ---- */

enum pml_queue { PML_POSTED_RECEIVES, PML_UNEXPECTED_MESSAGES };

/* Counts a context's entries for each of `sources` sources from `first`, which may be MATCH_ANY. */
void pml_queue_lengths(struct pml *engine, enum pml_queue queue, uint32_t context, int32_t first,
                       size_t sources, unsigned lengths[]);

/* The data of unexpected messages; or, `with_entries`, all that counts against the budget. */
size_t pml_unexpected_bytes(struct pml *engine, bool with_entries);

enum { PML_PROTOCOLS = 4 };
extern const char *const pml_protocol_names[PML_PROTOCOLS];

/* The name of an open transport; null past the last. */
const char *pml_transport_name(const struct pml *engine, size_t index);

struct pml_tally {
    uint64_t messages, bytes;
};

/* What has been counted. A null name stands for all. */
struct pml_tally pml_traffic(struct pml *engine, bool sent, const char *transport,
                             const char *protocol);

/* ---- The summary and the trace, which do nothing unless their parameters ask ---- */

/* Collective. `is_internal` tells the contexts whose messages the program did not send itself. */
void pml_report_begin(struct pml *engine, bool (*is_internal)(uint32_t context));

enum pml_window_call {
    PML_CALL_PUT,
    PML_CALL_GET,
    PML_CALL_ACCUMULATE,
    PML_CALL_GET_ACCUMULATE,
    PML_CALL_COMPARE_AND_SWAP,
    PML_CALL_FENCE,
    PML_CALL_POST,
    PML_CALL_START,
    PML_CALL_COMPLETE,
    PML_CALL_WAIT,
    PML_CALL_LOCK,
    PML_CALL_UNLOCK,
    PML_CALL_FLUSH,
    PML_WINDOW_CALLS
};

struct pml_call_start {
    uint64_t time; /* 0 if the call is not to be reported */
    uint8_t lane;
};

/* These go around a one-sided call. `process` is MATCH_ANY unless the call has one target. */
COLD struct pml_call_start pml_report_call_begins(struct pml *engine);
COLD void pml_report_call_ends(struct pml *engine, struct pml_call_start start,
                               enum pml_window_call call, int32_t process, size_t bytes);

/* Leaves out the operations that start from now on. */
void pml_report_stop(struct pml *engine);

/* Collective, when no other message is under way: rank 0 gathers and writes. */
void pml_report_end(struct pml *engine);

#endif
