/* One send or receive. Its owner reads `result` once pml_is_done; the rest is the engine's. */
#ifndef TERN_PML_BASE_REQUEST_H
#define TERN_PML_BASE_REQUEST_H

#include "bml/peer.h"
#include "datatype/convertor.h"
#include "pml/base/envelope.h"

#include <sys/types.h>

enum pml_send_mode {
    PML_STANDARD = 0,
    PML_SYNCHRONOUS = 1, /* done only once a receive has matched it */
    PML_CANCELLABLE = 2,
    /* A hint: this core has just written the data, and the receiver is as busy as the sender. */
    PML_FRESH = 4,
    PML_BY_RING = 32, /* the engine's own: see rndv/period.h */
    PML_FAILURE = 64, /* the engine's own: see pml_send_failure. The code is in `send.failure` */
    PML_CHUNK = 128,  /* the engine's own: see rndv/staging.h */
};

struct pml_result {
    size_t bytes;        /* the message's length, which exceeds the buffer's if TERN_TRUNCATED */
    int32_t source, tag; /* of a received message */
    enum tern_status status;
    bool cancelled;
};

enum __attribute__((packed)) pml_stage {
    PML_EXTERNAL,   /* not a send or receive: see pml_begin */
    PML_POSTED,     /* a receive that waits for a message */
    PML_OVERDUE,    /* the same, since before the last liveness check */
    PML_RECEIVING,  /* a receive that has been matched or cancelled */
    PML_QUEUED,     /* a send whose envelope has not left */
    PML_STREAMING,  /* an eager send whose envelope has left, and that is still in the queue */
    PML_RENDEZVOUS, /* a send whose RTS has left: see rndv/send.c */
    PML_SENT,       /* a send that is done once `awaited` is 0 */
};

/* A receiver's answers that a send still waits for. */
enum pml_answer { PML_AWAITS_ACK = 1, PML_AWAITS_CANCEL_REPLY = 2 };

/* Who the sources of a context's messages are, so that a receive can fail if they are lost. */
struct pml_group {
    /* False past the last source. It may be called under the engine's lock, from any thread. */
    bool (*process_of)(const struct pml_group *group, int32_t source, uint32_t *process);
    /* A receive from one source fails if any is lost. It changes only while none is posted. */
    bool needs_all;
};

/* What happens when a request is done. These are valid only while its `callback` is set. */
enum pml_sequel {
    PML_COUNTED = 1,  /* it is pending work for the progress thread */
    PML_ANYWHERE = 2, /* that thread may run the callback */
    PML_NO_CALL = 4,  /* the callback is only a placeholder */
};

struct pml;
struct pml_request;
typedef void pml_callback(struct pml_request *request);

struct pml_request {
    struct pml_result result;
    atomic_bool done;
    enum pml_stage stage;
    uint8_t mode;    /* enum pml_send_mode */
    uint8_t awaited; /* enum pml_answer */
    uint8_t sequel;  /* enum pml_sequel */
    pid_t slow_for;  /* the thread that a slow callback may hold up; 0 for a quick one */
    pml_callback *callback;
    struct dt_buffer data;
    union {
        struct bml_peer *peer;
        const struct pml_group *group; /* of a receive, until it is matched */
    };
    union {
        struct match_receive posted;
        struct {
            struct link link; /* among the engine's active requests, or its due callbacks */
            struct {
                uint64_t cancel_id; /* see cancel/cancel.h; 0 if it cannot be cancelled */
                uint64_t id;        /* names it on the wire while an answer is awaited; or 0 */
                struct bml_work work;
                struct pml_envelope envelope;
                const struct pml_protocol_ops *protocol; /* null until chosen */
                union {
                    size_t written;
                    struct rndv_send *rndv;
                    struct bounce *bounce;
                    uint32_t failure;
                };
            } send;
        };
    };
};

static inline bool pml_is_done(const struct pml_request *request)
{
    return atomic_load_explicit(&request->done, memory_order_acquire);
}

/* Whether no call is sure to be waiting for it. Of a short receive, this knows nothing. */
static inline bool pml_may_be_left(const struct pml_request *request)
{
    return request->callback;
}

/* The caller may return to the program with this send or receive pending, and it is to go on in the
 * background. Cancellable sends and pml_start_receive do so without this. */
void pml_leave(struct pml *engine, struct pml_request *request);

/* Has `callback` run when the request is done: once, inside a later pml_progress or wait of any of
 * the program's threads, outside the lock. It may start operations but not wait, and until it runs
 * the request stays the engine's. Returns false, arranging nothing, if the request is done already.
 */
bool pml_when_done(struct pml *engine, struct pml_request *request, pml_callback *callback);

/* pml_leave and pml_when_done together, for a callback that the progress thread may run too, at any
 * thread level and while the program is in another MPI call. It must be quick, call no function of
 * the user's, and touch nothing that is locked only under MPI_THREAD_MULTIPLE: it must not make or
 * free a request, retain or release an object, or use a bsend buffer. */
bool pml_when_done_anywhere(struct pml *engine, struct pml_request *request,
                            pml_callback *callback);

/* The same without pml_leave, for a receive that may stay posted for ever. It costs nothing until
 * it is done. Outside MPI calls, only a message that comes over a network is sure to be noticed. */
bool pml_when_done_passively(struct pml *engine, struct pml_request *request,
                             pml_callback *callback);

/* pml_leave and pml_when_done together, for a callback that may take long or run a user's function.
 * Unless pml_open was told `threaded`, it waits for the program's next call. Otherwise it holds
 * up no thread but the caller: if another finds it due, it gets a thread of its own. */
bool pml_when_done_slow(struct pml *engine, struct pml_request *request, pml_callback *callback);

/* For operations built on top of the engine: begin makes a request pending, and finish, from any
 * thread, makes it done, with the same waking and callback as a send or receive. */
void pml_begin(struct pml_request *request);
void pml_finish(struct pml *engine, struct pml_request *request);

#endif
