/* Completion callbacks: see pml_when_done. */
#include "bml/wait.h"
#include "opal/sys/thread.h"
#include "pml/base/engine.h"

#include <stdlib.h>
#include <sys/resource.h>

struct slow_call {
    struct pml *engine;
    pml_callback *callback;
    struct pml_request *request;
    pid_t owner;
    bool is_from_helper;
};

/* Set in a thread that was started to run another thread's callback. A callback that this one
 * arranges belongs to that other thread too. */
static _Thread_local pid_t acting_for;

static pid_t owner_here(void)
{
    return acting_for ? acting_for : thread_id();
}

static void *run_slow_call(void *argument)
{
    struct slow_call call = *(struct slow_call *)argument;
    free(argument);
    acting_for = call.owner;
    thread_unblock_faults();
    if (call.is_from_helper)
        thread_set_haste(THREAD_ORDINARY);
    call.callback(call.request);
    atomic_fetch_sub(&call.engine->slow_calls, 1);
    return NULL;
}

/* A user's function may count on the main thread's stack. Where that has no limit, a new thread's
 * would be only 2 MiB. */
static int start_with_stack(void *argument)
{
    enum { STACK_IF_UNLIMITED = 1 << 30 };
    struct rlimit limit;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    if (getrlimit(RLIMIT_STACK, &limit) == 0 && limit.rlim_cur == RLIM_INFINITY)
        pthread_attr_setstacksize(&attributes, STACK_IF_UNLIMITED);
    sigset_t before;
    thread_block_signals(&before);
    int error = pthread_create(&(pthread_t){0}, &attributes, run_slow_call, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return error;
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
    if (start_with_stack(kept) == 0)
        return true;
    atomic_fetch_sub(&call.engine->slow_calls, 1);
    free(kept);
    return false;
}

/* ---- Running callbacks ---- */

/* A cancel may have made the last request that was due pending again. */
static void update_deferred(struct pml *engine)
{
    if (list_is_empty(&engine->callbacks) && list_is_empty(&engine->anywhere))
        engine->bml.deferred &= ~(1U << CLIENT_REQUESTS);
}

/* If a helper can get no thread for a slow callback, it leaves that for the program. */
static void run_first(struct pml *engine, struct link *due, bool is_helper)
{
    struct pml_request *request = CONTAINER_OF(list_take_first(due), struct pml_request, link);
    struct slow_call call = {engine, request->callback, request, request->slow_for, is_helper};
    update_deferred(engine);
    if (request->sequel & PML_COUNTED)
        bml_remove_pending(&engine->bml);
    request->callback = NULL;
    if (UNLIKELY(call.owner))
        bml_stop_polling(&engine->bml);
    bml_resume_background(&engine->bml);
    pml_unlock(engine);
    bool is_given = UNLIKELY(call.owner) && call.owner != owner_here() && give_own_thread(call);
    bool is_left = !is_given && call.owner && is_helper;
    if (!is_given && !is_left)
        call.callback(request);
    pml_lock(engine);
    if (UNLIKELY(is_left)) {
        request->callback = call.callback;
        request->sequel = 0;
        pml_begin_sequel(engine, request);
    }
}

void pml_run_callback(struct bml *bml)
{
    struct pml *engine = pml_of(bml);
    struct link *due = list_is_empty(&engine->callbacks) ? &engine->anywhere : &engine->callbacks;
    if (list_is_empty(due))
        update_deferred(engine);
    else
        run_first(engine, due, false);
}

bool pml_run_callback_in_background(struct bml *bml)
{
    struct pml *engine = pml_of(bml);
    if (list_is_empty(&engine->anywhere))
        return false;
    run_first(engine, &engine->anywhere, true);
    return true;
}

/* ---- Arranging them ---- */

static void no_call(struct pml_request *request)
{
    (void)request;
}

/* Waking the thread costs about a hundredth of the time that such a message takes. */
enum { URGENT_BYTES = 8 << 20 };

void pml_count_pending(struct pml *engine, struct pml_request *request)
{
    if (pml_is_done(request))
        return;
    if (!request->callback) {
        request->callback = no_call;
        request->sequel = PML_NO_CALL;
    }
    if (request->sequel & PML_COUNTED)
        return;
    request->sequel |= PML_COUNTED;
    bml_add_pending(&engine->bml,
                    request->stage != PML_EXTERNAL && request->data.bytes >= URGENT_BYTES);
}

void pml_leave(struct pml *engine, struct pml_request *request)
{
    pml_lock(engine);
    pml_count_pending(engine, request);
    pml_unlock(engine);
}

static ALWAYS_INLINE bool arrange(struct pml *engine, struct pml_request *request,
                                  pml_callback *callback, unsigned sequel, pid_t slow_for)
{
    pml_lock(engine);
    bool pending = !pml_is_done(request);
    if (pending) {
        if (sequel & PML_COUNTED)
            pml_count_pending(engine, request);
        request->sequel =
            (uint8_t)(sequel | (request->callback ? request->sequel & PML_COUNTED : 0));
        request->callback = callback;
        request->slow_for = slow_for;
    }
    pml_unlock(engine);
    return pending;
}

bool pml_when_done(struct pml *engine, struct pml_request *request, pml_callback *callback)
{
    return arrange(engine, request, callback, 0, 0);
}

bool pml_when_done_anywhere(struct pml *engine, struct pml_request *request, pml_callback *callback)
{
    return arrange(engine, request, callback, PML_COUNTED | PML_ANYWHERE, 0);
}

bool pml_when_done_passively(struct pml *engine, struct pml_request *request,
                             pml_callback *callback)
{
    return arrange(engine, request, callback, PML_ANYWHERE, 0);
}

bool pml_when_done_slow(struct pml *engine, struct pml_request *request, pml_callback *callback)
{
    /* No thread has this id, so a callback that a helper arranges always gets a thread. */
    enum { NOBODY = -1 };
    if (!engine->calls_back_on_any_thread)
        return arrange(engine, request, callback, PML_COUNTED, 0);
    return arrange(engine, request, callback, PML_COUNTED | PML_ANYWHERE,
                   bml_on_helper() ? NOBODY : owner_here());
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
