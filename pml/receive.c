/* Posting a receive. */
#include "pml/receive.h"

#include "pml/patrol.h"
#include "pml/ticket.h"

struct pml_message *receive_find_message(struct pml *engine, struct match_label pattern,
                                         bool redeem)
{
    for (struct match_message *match; (match = match_find_message(&engine->matcher, pattern));) {
        struct pml_message *message = unexpected_of(match);
        const struct pml_arrival *arrival = &message->arrival;
        if (LIKELY(redeem ? ticket_redeem(arrival->peer, arrival->ticket)
                          : !ticket_is_cancelled(arrival->peer, arrival->ticket)))
            return message;
        unexpected_drop(engine, message);
    }
    return NULL;
}

static inline void prepare(struct pml_request *request, const struct dt_buffer *data)
{
    atomic_init(&request->done, false);
    request->callback = NULL;
    request->data = *data;
}

static void take(struct pml *engine, struct pml_request *request, struct pml_message *message,
                 bool observed)
{
    OBSERVE(observed, observer_take(request, message));
    receive_accept(engine, request, &message->arrival, message->match.label,
                   unexpected_payload(message), message->present, observed);
    unexpected_free(engine, message);
}

static bool take_unexpected(struct pml *engine, struct pml_request *request,
                            struct match_label pattern, bool observed)
{
    struct pml_message *message = receive_find_message(engine, pattern, true);
    if (!message)
        return false;
    match_remove_message(&engine->matcher, &message->match);
    take(engine, request, message, observed);
    return true;
}

FLATTEN bool receive_take(struct pml *engine, struct pml_request *request,
                          struct match_label pattern)
{
    return take_unexpected(engine, request, pattern, false);
}

bool receive_take_observed(struct pml *engine, struct pml_request *request,
                           struct match_label pattern)
{
    return take_unexpected(engine, request, pattern, true);
}

static COLD void review_posted(struct pml *engine, struct pml_request *request)
{
    OBSERVE(engine->observed, observer_post(engine, request));
    if (engine->losses)
        patrol_check_receive(engine, request);
}

void pml_receive(struct pml *engine, struct pml_request *request, const struct pml_group *group,
                 struct match_label pattern, const struct dt_buffer *data)
{
    prepare(request, data);
    request->group = group;
    pml_lock(engine);
    if (list_is_empty(&engine->matcher.unexpected) ||
        !engine->take_unexpected(engine, request, pattern)) {
        request->stage = PML_POSTED;
        match_add_receive(&engine->matcher, &request->posted, pattern);
        if (UNLIKELY(engine->is_unusual))
            review_posted(engine, request);
    }
    pml_unlock(engine);
}

void pml_receive_message(struct pml *engine, struct pml_request *request,
                         struct pml_message *message, const struct dt_buffer *data)
{
    prepare(request, data);
    pml_lock(engine);
    list_remove(&message->match.order);
    take(engine, request, message, engine->observed);
    pml_unlock(engine);
}

void pml_drop_taken(struct pml *engine)
{
    struct dt_buffer nowhere = dt_contiguous(NULL, 0);
    while (!list_is_empty(&engine->taken)) {
        struct pml_request request;
        pml_receive_message(engine, &request,
                            CONTAINER_OF(engine->taken.next, struct pml_message, match.order),
                            &nowhere);
        pml_wait(engine, &request);
    }
}

struct probe {
    struct pml *engine;
    const struct pml_group *group;
    struct match_label pattern;
    unsigned arrivals;
    bool blocks;
    uint64_t patrols; /* at its last look */
};

static bool something_arrived(const struct probe *probe)
{
    return atomic_load_explicit(&probe->engine->arrivals, memory_order_relaxed) != probe->arrivals;
}

static bool has_its_message(void *argument)
{
    const struct probe *probe = argument;
    pml_lock(probe->engine);
    bool found = receive_find_message(probe->engine, probe->pattern, false) != NULL;
    pml_unlock(probe->engine);
    return found;
}

static enum tern_status judge_absence(struct pml *engine, struct probe *probe)
{
    /* One that blocks has a turn after every patrol, however many others there are. */
    const struct pml_group *group = probe->group;
    if (UNLIKELY(probe->blocks ? probe->patrols < engine->patrols : engine->probes_to_watch > 0))
        patrol_for_probe(engine, group, probe->pattern);
    probe->patrols = engine->patrols;
    const struct pml_peer *lost =
        engine->losses ? patrol_find_lost(engine, group, probe->pattern) : NULL;
    return lost ? status_fail(lost->status, "%s", lost->failure) : TERN_PENDING;
}

static enum tern_status look(struct pml *engine, struct probe *probe, struct match_label pattern,
                             struct pml_result *found, struct pml_message **taken)
{
    pml_lock(engine);
    struct pml_message *message = receive_find_message(engine, pattern, taken != NULL);
    probe->arrivals = atomic_load_explicit(&engine->arrivals, memory_order_relaxed);
    if (message)
        *found = (struct pml_result){.bytes = message->arrival.bytes,
                                     .source = message->match.label.source,
                                     .tag = message->match.label.tag};
    if (message && taken) {
        match_remove_message(&engine->matcher, &message->match);
        OBSERVE(engine->observed, observer_dequeue(message, false));
        list_append(&engine->taken, &message->match.order);
        *taken = message;
    }
    enum tern_status status = message ? TERN_OK : judge_absence(engine, probe);
    pml_unlock(engine);
    return status;
}

enum tern_status pml_probe(struct pml *engine, const struct pml_group *group,
                           struct match_label pattern, bool block, struct pml_result *found,
                           struct pml_message **taken)
{
    struct probe probe = {.engine = engine,
                          .group = group,
                          .pattern = pattern,
                          .blocks = block,
                          .patrols = UINT64_MAX};
    enum tern_status status = look(engine, &probe, pattern, found, taken);
    if (status != TERN_OK && (!block || status != TERN_PENDING)) {
        pml_poll_until(engine, has_its_message, &probe);
        bool news = status != TERN_PENDING || something_arrived(&probe);
        return news ? look(engine, &probe, pattern, found, taken) : TERN_PENDING;
    }
    while (status == TERN_PENDING) {
        pml_wait_for_arrival(engine, group, pattern, probe.arrivals);
        status = look(engine, &probe, pattern, found, taken);
    }
    return status;
}
