/* Noticing that a process has skipped an operation of the sequence. Between messages, a later one
 * shows that: see pml/collectives.c. A post reaches nobody who does not look for it, so each
 * process shows in shared memory how far it has come. */
#include "pml/collectives.h"
#include "pml/match/match.h"
#include "pml/slots/state.h"

void slots_show_progress(struct pml *engine, struct pml_envelope bits)
{
    const struct pml_sequence *sequence = collectives_sequence(engine);
    struct area_head *head = slots_of(engine)->head;
    if (head && sequence && sequence->includes(bits))
        atomic_store_explicit(&head->reached, (uint64_t)bits.context << 32 | (uint32_t)bits.tag,
                              memory_order_release);
}

void pml_show_progress(struct pml *engine, struct pml_envelope bits)
{
    pml_lock(engine);
    slots_show_progress(engine, bits);
    pml_unlock(engine);
}

/* The source had sent all that it would for the earlier operation, so that has come if the rings
 * are empty. */
static bool review(struct pml *engine, struct pml_request *receive, struct pml_envelope bits)
{
    const struct pml_sequence *sequence = collectives_sequence(engine);
    struct btl *btl = slots_of(engine)->btl;
    uint32_t process, local_rank;
    if (!receive->group->process_of(receive->group, bits.source, &process) ||
        !exchange_find_local(engine->bml.host.exchange, process, &local_rank))
        return false;
    uint64_t reached = ((struct area_head *)btl->ops->area_head(btl, local_rank))->reached;
    if (reached >> 32 != sequence->context_at(receive->group, bits.source) ||
        sequence->compare((int32_t)reached, bits.tag) <= 0 || !btl->ops->is_drained(btl))
        return false;
    match_unpost(engine, receive, bml_peer_at(&engine->bml, process),
                 (struct pml_result){0, bits.source, (int32_t)bits.tag, TERN_SENDER_FAILED, false});
    return true;
}

bool slots_review_receives(struct pml *engine)
{
    const struct pml_sequence *sequence = collectives_sequence(engine);
    if (!sequence || !slots_opened(engine)->btl)
        return false;
    const struct link *posted = match_posted(engine), *link = posted->previous;
    for (int i = 0; i < RECEIVES_REVIEWED && link != posted; i++, link = link->previous) {
        struct pml_request *receive = CONTAINER_OF(link, struct pml_request, posted.order);
        struct pml_envelope bits = match_plain_bits(receive->posted.bits);
        if (!sequence->includes(bits))
            continue;
        slots_show_progress(engine, bits);
        if (review(engine, receive, bits))
            return true;
    }
    return false;
}
