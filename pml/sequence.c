#include "pml/sequence.h"

#include "pml/unexpected.h"

/* Those of a call that blocks are the last to have been posted. */
enum { RECEIVES_REVIEWED = 16 };

void pml_set_sequence(struct pml *engine, const struct pml_sequence *sequence)
{
    engine->sequence = sequence;
}

static void fail_overtaken(struct pml *engine, struct pml_request *request, struct pml_peer *peer)
{
    struct match_label pattern = request->posted.pattern;
    match_remove_receive(&engine->matcher, &request->posted);
    request->stage = PML_RECEIVING;
    request->peer = peer;
    request->result = (struct pml_result){
        .source = pattern.source, .tag = (int32_t)pattern.tag, .status = TERN_SENDER_FAILED};
    pml_complete(engine, request);
}

static bool review(struct pml *engine, struct pml_request *request)
{
    struct match_label wanted = request->posted.pattern;
    if (!engine->sequence->includes(wanted))
        return false;
    struct match_label any_tag = {wanted.context, wanted.source, MATCH_ANY};
    bool acted = false;
    for (struct match_message *oldest; (oldest = match_find_message(&engine->matcher, any_tag));) {
        int order = engine->sequence->compare(oldest->label.tag, wanted.tag);
        if (order > 0)
            fail_overtaken(engine, request, unexpected_of(oldest)->arrival.peer);
        if (order >= 0)
            return acted || order > 0;
        unexpected_discard(engine, unexpected_of(oldest));
        acted = true;
    }
    return acted;
}

bool sequence_review(struct pml *engine)
{
    if (!engine->sequence || list_is_empty(&engine->matcher.unexpected))
        return false;
    const struct link *posted = &engine->matcher.posted;
    struct link *link = posted->previous;
    for (int i = 0; i < RECEIVES_REVIEWED && link != posted; i++, link = link->previous)
        if (review(engine, CONTAINER_OF(link, struct pml_request, posted.order)))
            return true;
    return false;
}
