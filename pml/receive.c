/* Posting a receive, and getting rid of messages that none will take. */
#include "pml/collectives.h"
#include "pml/liveness.h"
#include "pml/match/match.h"

static inline void prepare(struct pml_request *request, const struct dt_buffer *data)
{
    atomic_init(&request->done, false);
    request->callback = NULL;
    request->data = *data;
}

static NOINLINE FLATTEN bool take_unexpected(struct pml *engine, struct pml_request *request,
                                             struct pml_envelope bits)
{
    struct pml_message *message = match_find(engine, bits, true);
    if (message)
        match_receive(request, message);
    return message != NULL;
}

static COLD void review_posted(struct pml *engine, struct pml_request *request)
{
    PML_EVENT(engine, posted, engine, request);
    if (engine->bml.liveness.losses)
        liveness_check_receive(engine, request);
}

static NOINLINE void leave_running(struct pml *engine, struct pml_request *request)
{
    pml_count_pending(engine, request);
}

static ALWAYS_INLINE void receive(struct pml *engine, struct pml_request *request,
                                  const struct pml_group *group, struct pml_envelope bits,
                                  const struct dt_buffer *data, bool blocks)
{
    prepare(request, data);
    request->group = group;
    pml_lock(engine);
    if (list_is_empty(match_unexpected(engine)) || !take_unexpected(engine, request, bits)) {
        match_post(engine, request, bits);
        if (UNLIKELY(engine->subscriber || engine->bml.liveness.losses))
            review_posted(engine, request);
    }
    if (!blocks && UNLIKELY(request->data.bytes >= engine->long_receive))
        leave_running(engine, request);
    pml_unlock(engine);
}

FLATTEN void pml_receive(struct pml *engine, struct pml_request *request,
                         const struct pml_group *group, struct pml_envelope bits,
                         const struct dt_buffer *data)
{
    receive(engine, request, group, bits, data, true);
}

FLATTEN void pml_start_receive(struct pml *engine, struct pml_request *request,
                               const struct pml_group *group, struct pml_envelope bits,
                               const struct dt_buffer *data)
{
    receive(engine, request, group, bits, data, false);
}

void pml_receive_message(struct pml *engine, struct pml_request *request,
                         struct pml_message *message, const struct dt_buffer *data)
{
    prepare(request, data);
    pml_lock(engine);
    match_receive(request, message);
    pml_unlock(engine);
}

/* ---- Messages that will not be received ---- */

static struct pml_message *first_taken(struct pml *engine)
{
    pml_lock(engine);
    struct pml_message *message = match_first_set_aside(engine);
    pml_unlock(engine);
    return message;
}

void pml_drop_taken(struct pml *engine)
{
    struct dt_buffer nowhere = dt_contiguous(NULL, 0);
    for (struct pml_message *message; (message = first_taken(engine));) {
        struct pml_request request;
        pml_receive_message(engine, &request, message, &nowhere);
        pml_wait(engine, &request);
    }
}

/* The sender of a collective's message cannot cancel it, so it is told that it was received. */
static void forget(struct pml *engine, struct pml_message *message)
{
    if (collectives_include(engine, message->match.envelope))
        match_discard(message);
    else
        match_forget(message);
}

void pml_forget_context(struct pml *engine, uint32_t context)
{
    struct pml_envelope any = {context, MATCH_ANY, MATCH_ANY};
    pml_lock(engine);
    for (struct pml_message *message; (message = match_find(engine, any, false));)
        forget(engine, message);
    pml_unlock(engine);
}

void pml_sweep_unexpected(struct pml *engine,
                          enum pml_fate (*judge)(struct pml_envelope, const void *),
                          const void *argument)
{
    pml_lock(engine);
    LIST_EACH (struct pml_message, message, match_unexpected(engine), match.order) {
        enum pml_fate fate = judge(message->match.envelope, argument);
        if (fate == PML_FORGET)
            forget(engine, message);
        else if (fate == PML_DISCARD)
            match_discard(message);
    }
    pml_unlock(engine);
}
