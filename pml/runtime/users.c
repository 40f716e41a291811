#include "pml/runtime/users.h"

#include "pml/cancel/cancel.h"
#include "pml/match/match.h"

#include <sched.h>

void pml_admit_threads(struct pml *engine)
{
    biased_lock_unbias(&engine->bml.lock);
    pml_lock(engine);
    engine->bml.threaded = engine->bml.waiters.backoff.threaded = true;
    engine->calls_back_on_any_thread = true;
    pml_unlock(engine);
}

void pml_withdraw_sends(struct pml *engine, bool (*is_ending)(const struct pml_request *))
{
    for (bool pending = true; pending;) {
        pml_lock(engine);
        pending = cancel_active_sends(engine, is_ending);
        pml_unlock(engine);
        if (!pml_drain(engine, NULL, NULL) && pending)
            sched_yield();
    }
}

void pml_withdraw_receives(struct pml *engine, bool (*is_ending)(const struct pml_request *))
{
    pml_drain(engine, NULL, NULL);
    pml_lock(engine);
    LIST_EACH (struct pml_request, receive, match_posted(engine), posted.order)
        if (is_ending(receive))
            match_unpost(engine, receive, NULL, (struct pml_result){.cancelled = true});
    pml_unlock(engine);
}
