/* What is pending in the engine, and what each call waits for. */
#include "pml/hangs/state.h"
#include "pml/send.h"
#include "pml/ticket.h"
#include "pml/transfer.h"
#include "pml/unexpected.h"

#include <unistd.h>

enum { NAMING_MILLISECONDS = 200 };

/* A send that could have gone eagerly was announced because the receiver had throttled it. */
static enum hangs_hold hold_of(const struct pml_request *send)
{
    if (send->stage != PML_SENT)
        return HELD_IN_QUEUE;
    if (send->mode & PML_SYNCHRONOUS)
        return send->peer->engine->forced_mode ? HELD_BY_MODE : HELD_AS_SYNCHRONOUS;
    size_t limit = pml_eager_limit(send->peer);
    if (dt_is_on_device(&send->data))
        limit = size_min(limit, pml_fragment_bytes(send->peer, SIZE_MAX));
    return send->data.bytes > limit ? HELD_BY_SIZE : HELD_BY_BUDGET;
}

/* False for what is no send or receive of the owner's. The vote takes whatever this leaves out to
 * need no other host. */
static bool describe(const struct pml_request *request, struct hangs_operation *operation)
{
    if (!request || pml_is_done(request) || request->stage == PML_EXTERNAL)
        return false;
    if (request->stage >= PML_QUEUED && request->awaited & AWAITS_CANCEL_ANSWER) {
        *operation = (struct hangs_operation){
            .kind = HANGS_CANCELLATION, .identity = request, .process = request->peer->process};
        return true;
    }
    *operation = (struct hangs_operation){.identity = request, .bytes = request->data.bytes};
    if (request->stage == PML_POSTED || request->stage == PML_OVERDUE) {
        operation->kind = HANGS_RECEIVE;
        operation->label = request->posted.pattern;
        operation->group = request->group;
        return true;
    }
    operation->process = request->peer->process;
    if (request->stage == PML_RECEIVING) {
        operation->kind = HANGS_TRANSFER;
        operation->label = (struct match_label){0, request->result.source, request->result.tag};
        return true;
    }
    if (request->mode & PML_CHUNK) /* its send is described */
        return false;
    operation->kind = HANGS_SEND;
    operation->hold = hold_of(request);
    operation->label = request->send.label;
    return true;
}

bool hangs_describe_wait(const struct pml_waiter *waiter, struct hangs_operation *operation)
{
    const struct pml_blocked_probe *probe = pml_probe_of(waiter);
    if (probe)
        *operation = (struct hangs_operation){
            .kind = HANGS_PROBE, .identity = probe, .label = probe->pattern, .group = probe->group};
    return probe || describe(pml_request_of(waiter), operation);
}

struct visitor {
    bool (*visit)(const struct hangs_operation *, void *);
    void *argument;
};

static bool offer(struct visitor visitor, const struct pml_request *request)
{
    struct hangs_operation operation;
    return !describe(request, &operation) || visitor.visit(&operation, visitor.argument);
}

static bool offer_message(struct visitor visitor, const struct pml_message *message)
{
    const struct pml_arrival *arrival = &message->arrival;
    return ticket_is_cancelled(arrival->peer, arrival->ticket) ||
           visitor.visit(&(struct hangs_operation){.kind = HANGS_MESSAGE,
                                                   .identity = message,
                                                   .label = message->match.label,
                                                   .process = arrival->peer->process,
                                                   .bytes = arrival->bytes},
                         visitor.argument);
}

bool hangs_each_operation(const struct pml *engine,
                          bool (*visit)(const struct hangs_operation *, void *), void *argument)
{
    struct visitor visitor = {visit, argument};
    bool goes_on = true;
    const struct link *list = &engine->matcher.posted;
    for (struct link *link = list->next; goes_on && link != list; link = link->next)
        goes_on = offer(visitor, CONTAINER_OF(link, struct pml_request, posted.order));
    for (uint32_t i = 0; goes_on && i < engine->sends.capacity; i++) {
        const struct pml_request *send = engine->sends.slots[i].item;
        goes_on = !send || send->stage != PML_SENT || offer(visitor, send);
    }
    for (const struct pml_peer *peer = engine->first_peer; goes_on && peer; peer = peer->next) {
        goes_on = offer(visitor, peer->inflow.request);
        list = &peer->route.queue;
        for (struct link *link = list->next; goes_on && link != list; link = link->next)
            goes_on = offer(visitor, send_of_work(CONTAINER_OF(link, struct bml_work, link)));
    }
    for (uint32_t i = 0; goes_on && i < engine->transfers.capacity; i++) {
        const struct pml_transfer *transfer = engine->transfers.slots[i].item;
        goes_on = !transfer || offer(visitor, transfer->request);
    }
    list = &engine->matcher.unexpected;
    for (struct link *link = list->next; goes_on && link != list; link = link->next)
        goes_on = offer_message(visitor, CONTAINER_OF(link, struct pml_message, match.order));
    return goes_on;
}

/* Only a thread itself can walk its stack. True when all have. */
static bool gather_names(struct pml *engine)
{
    bool complete = true;
    for (struct pml_waiter *waiter = NULL; (waiter = pml_next_waiter(engine, waiter));)
        if (waiter->thread != hangs_thread_id() && waiter->naming != NAMING_DONE) {
            pml_ask_for_name(engine, waiter);
            complete = false;
        }
    return complete;
}

void hangs_each_call(struct pml *engine, void (*visit)(const struct hangs_call *, void *),
                     void *argument)
{
    char own_name[HANGS_NAME_MAX];
    pml_unlock(engine);
    engine->hangs->owner->name_call(own_name);
    pml_lock(engine);
    for (int waited = 0; waited < NAMING_MILLISECONDS && !gather_names(engine); waited++) {
        pml_unlock(engine);
        usleep(1000);
        pml_lock(engine);
    }

    bool own_is_told = false;
    for (struct pml_waiter *waiter = NULL; (waiter = pml_next_waiter(engine, waiter));) {
        struct hangs_operation awaited;
        bool is_own = waiter->thread == hangs_thread_id();
        const char *name = waiter->naming == NAMING_DONE ? waiter->name : NULL;
        own_is_told |= is_own;
        visit(&(struct hangs_call){is_own ? own_name : name,
                                   hangs_describe_wait(waiter, &awaited) ? &awaited : NULL},
              argument);
    }
    if (!own_is_told)
        visit(&(struct hangs_call){own_name, NULL}, argument);
}
