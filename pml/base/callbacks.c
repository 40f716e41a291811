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
    /* The program's handlers are to see the faults of its own function. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < LENGTH_OF(faults); i++)
        sigaddset(&signals, faults[i]);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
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

void pml_run_callback(struct bml *bml)
{
    struct pml *engine = pml_of(bml);
    struct link *due =
        list_is_empty(&engine->callbacks) ? NULL : list_take_first(&engine->callbacks);
    if (list_is_empty(&engine->callbacks))
        bml->deferred &= ~(1U << CLIENT_REQUESTS);
    if (!due) /* a cancel has made its request pending again */
        return;
    struct pml_request *request = CONTAINER_OF(due, struct pml_request, link);
    pml_callback *callback = request->callback;
    pid_t slow_for = request->slow_for;
    request->callback = NULL;
    if (UNLIKELY(slow_for))
        bml_stop_polling(bml);
    pml_unlock(engine);
    if (LIKELY(!slow_for) || slow_for == owner_here() ||
        !give_own_thread((struct slow_call){engine, callback, request, slow_for}))
        callback(request);
    pml_lock(engine);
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
    return arrange(engine, request, callback, engine->bml.lock.enabled ? owner_here() : 0);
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
