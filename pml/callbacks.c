#include "pml/callbacks.h"

#include "opal/thread.h"
#include "pml/hangs/state.h"

#include <stdlib.h>

struct slow_call {
    struct pml *engine;
    pml_callback *callback;
    struct pml_request *request;
};

static void *run_slow_call(void *argument)
{
    struct slow_call call = *(struct slow_call *)argument;
    free(argument);
    call.callback(call.request);
    atomic_fetch_sub(&call.engine->slow_calls, 1);
    return NULL;
}

/* A thread costs tens of microseconds, and only a program with several threads in MPI pays that.
 * False if none can be had. */
static COLD bool give_own_thread(struct slow_call call)
{
    struct slow_call *kept = malloc(sizeof *kept);
    if (!kept)
        return false;
    *kept = call;
    atomic_fetch_add(&call.engine->slow_calls, 1);
    pthread_t thread;
    if (thread_start(&thread, run_slow_call, kept) == 0) {
        pthread_detach(thread);
        return true;
    }
    atomic_fetch_sub(&call.engine->slow_calls, 1);
    free(kept);
    return false;
}

NOINLINE void callbacks_run(struct pml *engine)
{
    while (!list_is_empty(&engine->finished)) {
        struct pml_request *request =
            CONTAINER_OF(engine->finished.next, struct pml_request, finished);
        pml_callback *callback = request->callback;
        pid_t slow_for = request->slow_for;
        list_remove(&request->finished);
        request->callback = NULL;
        if (UNLIKELY(slow_for))
            pml_stop_watching(engine);
        pml_unlock(engine);
        if (LIKELY(!slow_for) || slow_for == hangs_thread_id() ||
            !give_own_thread((struct slow_call){engine, callback, request}))
            callback(request);
        pml_lock(engine);
    }
}

static bool arrange(struct pml *engine, struct pml_request *request, pml_callback *callback,
                    pid_t slow_for)
{
    pml_lock(engine);
    bool pending = !pml_is_done(request);
    if (pending) {
        request->callback = callback;
        request->slow_for = slow_for;
    }
    pml_unlock(engine);
    return pending;
}

bool pml_when_done(struct pml *engine, struct pml_request *request, pml_callback *callback)
{
    return arrange(engine, request, callback, 0);
}

/* Without the lock, only one thread at a time is in the engine, and no other may be. */
bool pml_when_done_slow(struct pml *engine, struct pml_request *request, pml_callback *callback)
{
    return arrange(engine, request, callback, engine->lock.enabled ? hangs_thread_id() : 0);
}

void pml_begin(struct pml_request *request)
{
    request->result = (struct pml_result){0};
    request->stage = PML_EXTERNAL;
    request->callback = NULL;
    atomic_init(&request->done, false);
}

void pml_finish(struct pml *engine, struct pml_request *request)
{
    pml_lock(engine);
    pml_complete(engine, request);
    pml_unlock(engine);
}
