/* Progress, waiting, cancelling, and the error of a request. */
#include "bml/devices.h"
#include "bml/progress.h"
#include "bml/wait.h"
#include "pml/cancel/cancel.h"
#include "pml/match/match.h"
#include "pml/pml.h"

#include <inttypes.h>
#include <sched.h>

bool pml_progress(struct pml *engine)
{
    return bml_progress(&engine->bml);
}

bool pml_drain(struct pml *engine, bool (*enough)(void *), void *argument)
{
    return bml_drain(&engine->bml, enough, argument);
}

void pml_poll_until(struct pml *engine, bool (*enough)(void *), void *argument)
{
    if (!bml_drain(&engine->bml, enough, argument))
        backoff_idle_poll(&engine->bml.waiters.backoff);
}

void pml_wait(struct pml *engine, struct pml_request *request)
{
    if (pml_is_done(request))
        return;
    if (UNLIKELY(engine->timed_wait))
        engine->timed_wait(engine, request, NULL, NULL);
    else
        bml_wait_for_flag(&engine->bml, &request->done);
}

void pml_wait_until(struct pml *engine, bool (*ready)(const void *), const void *argument)
{
    if (UNLIKELY(engine->timed_wait))
        engine->timed_wait(engine, NULL, ready, argument);
    else
        bml_wait_until(&engine->bml, ready, argument);
}

void pml_wake_waiters(struct pml *engine)
{
    pml_lock(engine);
    bml_count_event(&engine->bml.completions);
    pml_unlock(engine);
}

bool pml_cancel(struct pml *engine, struct pml_request *request)
{
    pml_lock(engine);
    bool is_posted = request->stage == PML_POSTED || request->stage == PML_OVERDUE;
    if (is_posted)
        match_unpost(engine, request, NULL, (struct pml_result){.cancelled = true});
    bool may_cancel = is_posted || (request->stage >= PML_QUEUED && cancel_send(request, false));
    pml_unlock(engine);
    return may_cancel;
}

void pml_resolve_sends(struct pml *engine)
{
    for (bool pending = true; pending;) {
        pml_lock(engine);
        engine->bml.liveness.is_leaving = true;
        pending = !list_is_empty(&engine->bml.backlog);
        pending |= cancel_active_sends(engine, NULL);
        pml_unlock(engine);
        if (!pml_drain(engine, NULL, NULL) && pending)
            sched_yield();
    }
    pml_lock(engine);
    bml_let_go_of_devices(&engine->bml);
    pml_unlock(engine);
}

void pml_describe_error(struct pml *engine, const struct pml_request *request)
{
    const struct pml_result *result = &request->result;
    pml_lock(engine);
    if (result->status == TERN_TRUNCATED)
        status_describe("a message of %zu bytes from rank %" PRId32 " with tag %" PRId32
                        " does not fit a buffer of %zu bytes",
                        result->bytes, result->source, result->tag, request->data.bytes);
    else if (result->status == TERN_SENDER_FAILED)
        status_describe("the operation failed on rank %" PRId32, result->source);
    else if (result->status == TERN_DEVICE)
        status_describe("%s", engine->device_fault);
    else if (result->status != TERN_NO_MEMORY ||
             (request->peer && request->peer->status == TERN_NO_MEMORY))
        status_describe("%s", request->peer->failure);
    else
        status_describe("out of memory");
    pml_unlock(engine);
}
