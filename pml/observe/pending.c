/* What is pending in the engine, and what each call waits for. */
#include "opal/sys/thread.h"
#include "pml/cancel/cancel.h"
#include "pml/eager/eager.h"
#include "pml/match/match.h"
#include "pml/observe/hangs_state.h"
#include "pml/probe.h"
#include "pml/slots/client.h"

#include <unistd.h>

enum { NAMING_MILLISECONDS = 200 };

/* A send that is short enough to go eagerly waits because the receiver has throttled its sender. */
static enum hangs_hold hold_of(const struct pml_request *send)
{
    if (send->stage < PML_RENDEZVOUS)
        return HELD_IN_QUEUE;
    if (send->mode & PML_SYNCHRONOUS)
        return pml_of(send->peer->bml)->forced_mode ? HELD_BY_MODE : HELD_AS_SYNCHRONOUS;
    return send->data.bytes > eager_limit(send->peer, &send->data) ? HELD_BY_SIZE : HELD_BY_BUDGET;
}

/* False for what is no send or receive of the owner's. The vote takes whatever this leaves out to
 * need no other host. */
static bool describe(const struct pml_request *request, struct hangs_operation *operation)
{
    if (pml_is_done(request) || request->stage == PML_EXTERNAL)
        return false;
    if (request->stage >= PML_QUEUED && request->awaited & PML_AWAITS_CANCEL_REPLY) {
        *operation = (struct hangs_operation){
            .kind = HANGS_CANCELLATION, .identity = request, .process = request->peer->process};
        return true;
    }
    *operation = (struct hangs_operation){.identity = request, .bytes = request->data.bytes};
    if (request->stage == PML_POSTED || request->stage == PML_OVERDUE) {
        operation->kind = HANGS_RECEIVE;
        operation->envelope = match_plain_bits(request->posted.bits);
        operation->group = request->group;
        operation->awaits_reader = slots_awaits_reader(request);
        return true;
    }
    operation->process = request->peer->process;
    if (request->stage == PML_RECEIVING) {
        operation->kind = HANGS_TRANSFER;
        operation->envelope = (struct pml_envelope){0, request->result.source, request->result.tag};
        return true;
    }
    if (request->mode & PML_CHUNK) /* its send is described */
        return false;
    operation->kind = HANGS_SEND;
    operation->hold = hold_of(request);
    operation->envelope = request->send.envelope;
    return true;
}

static bool each_of_owners(const struct pml *engine, hangs_visitor *visit, void *argument)
{
    return !hangs_of(engine)->each_of_owners || hangs_of(engine)->each_of_owners(visit, argument);
}

static bool is_another(const struct hangs_operation *operation, void *argument)
{
    struct hangs_operation *wanted = argument;
    if (operation->identity != wanted->identity)
        return true;
    *wanted = *operation;
    return false;
}

bool hangs_describe_wait(const struct pml *engine, const struct bml_waiter *waiter,
                         struct hangs_operation *operation)
{
    const struct pml_probe *probe = pml_probe_of(waiter);
    const atomic_bool *done = bml_flag_of(waiter);
    if (probe)
        *operation = (struct hangs_operation){
            .kind = HANGS_PROBE, .identity = probe, .envelope = probe->bits, .group = probe->group};
    if (probe || !done)
        return probe;
    const struct pml_request *request = CONTAINER_OF(done, struct pml_request, done);
    const struct pml_request *sentinel = slots_sentinel_of(engine, request);
    *operation = (struct hangs_operation){.identity = request};
    return describe(sentinel ? sentinel : request, operation) ||
           !each_of_owners(engine, is_another, operation);
}

bool hangs_each_operation(const struct pml *engine, hangs_visitor *visit, void *argument)
{
    struct hangs_operation operation;
    if (!each_of_owners(engine, visit, argument))
        return false;
    LIST_EACH (struct pml_request, receive, match_posted(engine), posted.order)
        if (describe(receive, &operation) && !visit(&operation, argument))
            return false;
    LIST_EACH (struct pml_request, request, &engine->active, link)
        if (describe(request, &operation) && !visit(&operation, argument))
            return false;
    LIST_EACH (struct pml_message, message, match_unexpected(engine), match.order) {
        const struct pml_arrival *arrival = &message->arrival;
        operation = (struct hangs_operation){.kind = HANGS_MESSAGE,
                                             .identity = message,
                                             .envelope = message->match.envelope,
                                             .process = arrival->peer->process,
                                             .bytes = arrival->bytes};
        if (!cancel_was_cancelled(arrival->peer, arrival->cancel_id) &&
            !visit(&operation, argument))
            return false;
    }
    return true;
}

/* Only a thread itself can walk its stack. True when all have. */
static bool gather_names(struct pml *engine)
{
    bool complete = true;
    for (struct bml_waiter *waiter = NULL; (waiter = bml_next_waiter(&engine->bml, waiter));)
        if (waiter->thread != thread_id() && waiter->naming != BML_NAME_GIVEN) {
            bml_ask_for_name(&engine->bml, waiter);
            complete = false;
        }
    return complete;
}

void hangs_each_call(struct pml *engine, void (*visit)(const struct hangs_call *, void *),
                     void *argument)
{
    char own_name[HANGS_NAME_MAX];
    pml_unlock(engine);
    hangs_of(engine)->owner->name_call(own_name);
    pml_lock(engine);
    for (int waited = 0; waited < NAMING_MILLISECONDS && !gather_names(engine); waited++) {
        pml_unlock(engine);
        usleep(1000);
        pml_lock(engine);
    }

    bool own_is_told = false;
    for (struct bml_waiter *waiter = NULL; (waiter = bml_next_waiter(&engine->bml, waiter));) {
        struct hangs_operation awaited;
        bool is_own = waiter->thread == thread_id();
        const char *name = waiter->naming == BML_NAME_GIVEN ? waiter->name : NULL;
        own_is_told |= is_own;
        visit(&(struct hangs_call){is_own ? own_name : name,
                                   hangs_describe_wait(engine, waiter, &awaited) ? &awaited : NULL},
              argument);
    }
    if (!own_is_told)
        visit(&(struct hangs_call){own_name, NULL}, argument);
}
