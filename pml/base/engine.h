/* What the parts of the PML share: the BML, the settings, and the requests that are under way. Each
 * part is a client of the BML, and keeps the rest of its state there, out of the others' sight.
 *
 * Every function in the PML's private headers expects the lock to be held. */
#ifndef TERN_PML_BASE_ENGINE_H
#define TERN_PML_BASE_ENGINE_H

#include "bml/background.h"
#include "opal/util/ids.h"
#include "pml/base/events.h"

enum pml_client {
    CLIENT_REQUESTS,
    CLIENT_CANCEL,
    CLIENT_MATCH,
    CLIENT_EAGER,
    CLIENT_RNDV,
    CLIENT_BOUNCE,
    CLIENT_SLOTS, /* before the next two, which review its sentinels */
    CLIENT_LIVENESS,
    CLIENT_COLLECTIVES,
    CLIENT_OWNER, /* see pml_open_with_client */
    CLIENT_OBSERVER,
    CLIENT_HANGS, /* last, so that it votes on a deadlock only if no other keeps a waiter awake */
    PML_CLIENTS,
};

struct pml_settings {
    enum pml_protocol protocol;
    size_t unexpected_budget, pipeline_depth, rdma_chunk, rdma_min_block, free_list_inc;
};

struct pml {
    struct bml bml;
    const struct pml_subscriber *subscriber; /* or null */
    pml_wait_function *timed_wait;           /* or null. It is fixed at opening: it needs no lock */
    struct pml_settings settings;
    size_t long_receive; /* a shorter message needs no help from its receiver; */
    uint8_t forced_mode; /* enum pml_send_mode: added to that of every send */

    struct link active;     /* sends, and matched receives, that are not done */
    struct ids sends;       /* those that await an answer */
    struct link callbacks;  /* requests that are done, and whose callbacks are due */
    struct link anywhere;   /* the same, for callbacks that the progress thread may run */
    atomic_uint slow_calls; /* callbacks that are running on threads of their own */

    /* As given to pml_open. A tool's threads set only `bml.threaded`. */
    bool calls_back_on_any_thread;
    bool has_heard_of_failure;          /* see pml_send_failure */
    char device_fault[STATUS_TEXT_MAX]; /* the message of the last TERN_DEVICE */
};

extern const struct bml_client pml_requests_client;

static inline struct pml *pml_of(struct bml *bml)
{
    return CONTAINER_OF(bml, struct pml, bml);
}

static inline bool pml_has_met_failure(const struct pml *engine)
{
    return engine->bml.liveness.losses || engine->has_heard_of_failure;
}

static inline void pml_lock(struct pml *engine)
{
    bml_lock(&engine->bml);
}

static inline void pml_unlock(struct pml *engine)
{
    bml_unlock(&engine->bml);
}

/* ---- Completion. After it a request is its owner's, who may free it at once ---- */

/* pml_leave, under the lock. */
void pml_count_pending(struct pml *engine, struct pml_request *request);

/* A request stays pending work until a callback that can run anywhere has been taken up. */
static ALWAYS_INLINE void pml_begin_sequel(struct pml *engine, struct pml_request *request)
{
    if ((request->sequel & (PML_COUNTED | PML_ANYWHERE)) == PML_COUNTED) {
        request->sequel &= ~PML_COUNTED;
        bml_remove_pending(&engine->bml);
    } else if (UNLIKELY(request->sequel == PML_ANYWHERE)) {
        request->sequel |= PML_COUNTED;
        bml_add_pending_quietly(&engine->bml);
    }
    if (request->sequel & PML_NO_CALL) {
        request->callback = NULL;
        return;
    }
    list_append(request->sequel & PML_ANYWHERE ? &engine->anywhere : &engine->callbacks,
                &request->link);
    engine->bml.deferred |= 1U << CLIENT_REQUESTS;
}

/* For fast paths, which are not taken while there is a subscriber. */
static ALWAYS_INLINE void pml_complete_unobserved(struct pml *engine, struct pml_request *request)
{
    if (UNLIKELY(request->callback))
        pml_begin_sequel(engine, request);
    atomic_store_explicit(&request->done, true, memory_order_release);
    bml_count_event(&engine->bml.completions);
}

static inline void pml_complete(struct pml *engine, struct pml_request *request)
{
    PML_EVENT(engine, completed, engine, request);
    pml_complete_unobserved(engine, request);
}

/* A request with a peer that will take a while is active, so that its peer is watched and reports
 * can list it. */
static inline void pml_activate(struct pml_request *request)
{
    list_append(&pml_of(request->peer->bml)->active, &request->link);
}

static inline void pml_complete_active(struct pml_request *request)
{
    list_remove(&request->link);
    pml_complete(pml_of(request->peer->bml), request);
}

/* Each runs one callback that is due, without the lock: see bml/client.h. */
void pml_run_callback(struct bml *bml);
bool pml_run_callback_in_background(struct bml *bml);

/* ---- Sends ---- */

/* Makes the send active, and submits it to its peer's queue as work that `run` does. */
void pml_submit_send(struct pml_request *send, struct pml_envelope envelope,
                     enum bml_outcome (*run)(struct bml_work *work));

/* Gives the send an id unless it has one. False without memory. */
bool pml_name_send(struct pml_request *send);

/* The send to this peer that has that id and awaits `answer`; or null. */
struct pml_request *pml_find_send(struct bml_peer *peer, uint64_t id, enum pml_answer answer);

/* Completes the send if it is PML_SENT and awaits no answer. */
void pml_settle_send(struct pml_request *send);

/* For a send that is in no queue, and has been cancelled or has failed. It completes as soon as its
 * protocol has stopped using the buffer. */
COLD void pml_abort_send(struct pml_request *send);
COLD void pml_fail_send(struct pml_request *send, enum tern_status status);

#endif
