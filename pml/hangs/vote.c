/* How the ranks of a host become certain that none of them will ever go on.
 *
 * They vote in rounds, on one shared word. A rank votes, once a round, when it is stuck: all its
 * threads wait, it has nothing to send or fetch, its rings are empty, and only this host could help
 * it. The last to vote opens the next round, so a rank that computes, polls or is stopped holds up
 * the vote for as long as it likes.
 *
 * The verdict needs a round in which no rank has done anything since its vote in the round before.
 * When that round opened, then, all were stuck at once, and only a packet sent earlier could wake
 * one. But each has found its rings empty since. The word's accesses are sequentially consistent,
 * so they order a sender's commit before that look. No clock has a say in the verdict. */
#include "bml/board.h"
#include "opal/sys/clock.h"
#include "pml/farewell.h"
#include "pml/hangs/state.h"

#include <stdlib.h>

/* The ballot: a count of votes, these flags, and the round in the upper half. */
enum {
    VOTES = (1 << 24) - 1,
    STIRRED = 1 << 24, /* some voter has moved since its last vote */
    WANTING = 1 << 25, /* some voter is not merely leaving */
    CERTAIN = 1 << 26,
    ROUND_SHIFT = 32,
};

/* Shorter waits are not worth a vote. */
enum { PATIENCE = 500 * MILLISECOND };

_Static_assert((int)HANGS_PAGE == (int)SM_BOARD_PAGE, "the board has a page for each rank");

static int by_rank(const void *a, const void *b)
{
    return (*(const uint32_t *)a > *(const uint32_t *)b) -
           (*(const uint32_t *)a < *(const uint32_t *)b);
}

static bool is_local(const struct pml *engine, uint32_t process)
{
    const struct exchange *job = engine->host.exchange;
    return bsearch(&process, job->local_ranks, job->local_count, sizeof process, by_rank);
}

/* Those who leave may hear from other hosts, but none is let go while a rank here is WANTING. */
static bool needs_this_host(const struct hangs_operation *operation, void *argument)
{
    const struct pml *engine = argument;
    const struct exchange *job = engine->host.exchange;
    if (operation->kind == HANGS_TRANSFER)
        return false;
    if (operation->kind == HANGS_MESSAGE || job->local_count == job->size ||
        operation->label.context - engine->hangs->leaving_context < engine->hangs->leaving_contexts)
        return true;
    if (operation->kind == HANGS_SEND || operation->kind == HANGS_CANCELLATION)
        return is_local(engine, operation->process);
    const struct pml_group *group = operation->group;
    uint32_t process;
    if (operation->label.source != MATCH_ANY)
        return group->process_of(group, operation->label.source, &process) &&
               is_local(engine, process);
    for (int32_t source = 0; group->process_of(group, source, &process); source++)
        if (!is_local(engine, process))
            return false;
    return true;
}

static bool is_stuck(struct pml *engine, struct btl *shared)
{
    if (!list_is_empty(&engine->bml.backlog) || !list_is_empty(&engine->pulling) ||
        engine->device_work || farewell_is_due(engine) || *engine->hangs->owner->outside_work ||
        (shared && !sm_is_drained(shared)))
        return false;
    for (const struct pml_peer *peer = engine->first_peer; peer; peer = peer->next)
        if (is_local(engine, peer->process) && !(peer->usable && bml_is_immediate(&peer->route)))
            return false;
    for (struct pml_waiter *waiter = NULL; (waiter = pml_next_waiter(engine, waiter));) {
        struct hangs_operation awaited;
        if (waiter->ready(waiter->argument) ||
            (hangs_describe_wait(waiter, &awaited) && !needs_this_host(&awaited, engine)))
            return false;
    }
    /* Without the lock, no other thread may make a call until this one returns. */
    return hangs_each_operation(engine, needs_this_host, engine) &&
           (!engine->lock.enabled || hangs_all_threads_wait(engine));
}

void hangs_vote(struct pml *engine, uint64_t since)
{
    struct hangs *hangs = engine->hangs;
    if (!hangs->owner || !hangs->settings.detects_deadlock || hangs->attending ||
        clock_coarse_nanoseconds() < since + PATIENCE)
        return;
    uint32_t voters = engine->host.exchange->local_count;
    struct btl *shared = bml_shared_memory(&engine->bml);
    if (!hangs->ballot)
        hangs->ballot = voters == 1 ? calloc(2, HANGS_PAGE) : shared ? sm_board(shared) : NULL;
    if (!hangs->ballot || *hangs->ballot >> ROUND_SHIFT != hangs->rounds_voted ||
        !is_stuck(engine, shared))
        return;

    /* Each patrol counts an arrival of its own. */
    struct stillness now = {since, pml_events(engine) - (unsigned)engine->patrols};
    bool stirred =
        now.since != hangs->at_last_vote.since || now.events != hangs->at_last_vote.events;
    hangs->at_last_vote = now;
    hangs->rounds_voted++;
    atomic_fetch_or(hangs->ballot,
                    (stirred ? STIRRED : 0) | (hangs->leaving_contexts ? 0 : WANTING));
    uint64_t ballot = atomic_fetch_add(hangs->ballot, 1) + 1;
    if ((ballot & VOTES) == voters)
        *hangs->ballot = (ballot & (STIRRED | WANTING)) == WANTING
                             ? ballot | CERTAIN
                             : hangs->rounds_voted << ROUND_SHIFT;
}

bool hangs_is_deadlocked(const struct hangs *hangs)
{
    return hangs->ballot && *hangs->ballot & CERTAIN;
}

void *hangs_page(const struct pml *engine, uint32_t place)
{
    return (char *)engine->hangs->ballot + ((size_t)place + 1) * HANGS_PAGE;
}
