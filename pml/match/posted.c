/* Posted receives, and the arrival of a message. */
#include "pml/cancel/cancel.h"
#include "pml/match/state.h"

static struct pml_request *request_of(struct match_receive *posted)
{
    return CONTAINER_OF(posted, struct pml_request, posted);
}

void match_post(struct pml *engine, struct pml_request *receive, struct pml_envelope bits)
{
    receive->stage = PML_POSTED;
    matcher_add_receive(&match_of(&engine->bml)->matcher, &receive->posted, bits);
}

void match_unpost(struct pml *engine, struct pml_request *receive, struct bml_peer *peer,
                  struct pml_result result)
{
    matcher_remove_receive(&match_of(&engine->bml)->matcher, &receive->posted);
    receive->stage = PML_RECEIVING;
    receive->peer = peer;
    receive->result = result;
    pml_complete(engine, receive);
}

const struct link *match_posted(const struct pml *engine)
{
    return &match_of(&engine->bml)->matcher.posted;
}

enum btl_verdict match_verdict_after_completion(const struct pml *engine)
{
    return list_is_empty(match_posted(engine)) ? BTL_TAKEN_LAST : BTL_TAKEN;
}

struct pml_request *match_peek_first(struct pml *engine, struct pml_envelope envelope)
{
    struct match_receive *first = matcher_first_receive(&match_of(&engine->bml)->matcher, envelope);
    return first && !first->indexed ? request_of(first) : NULL;
}

struct match_outcome match_arrive(const struct pml_arrival *arrival, struct pml_envelope envelope)
{
    struct bml_peer *peer = arrival->peer;
    struct match *match = match_of(peer->bml);
    struct match_receive *posted = matcher_find_receive(&match->matcher, envelope);
    struct match_outcome outcome = {0};
    if (!posted) {
        if (UNLIKELY(!(outcome.message = match_add_unexpected(match, arrival, envelope))))
            return (struct match_outcome){.is_refused = true};
    } else if (LIKELY(cancel_claim(peer, arrival->cancel_id))) {
        matcher_remove_receive(&match->matcher, posted);
        outcome.receive = request_of(posted);
    }
    cancel_count_arrival(peer, arrival->cancel_id);
    PML_EVENT(pml_of(peer->bml), arrived, peer, envelope, arrival->bytes, outcome.message);
    return outcome;
}
