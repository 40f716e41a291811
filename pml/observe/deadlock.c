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
#include "bml/process.h"
#include "bml/progress.h"
#include "pml/collectives.h"
#include "pml/observe/hangs_state.h"
#include "pml/slots/client.h"

#include <stdlib.h>

/* The ballot: a count of votes, these flags, and the round in the upper half. */
enum {
    VOTES = (1 << 24) - 1,
    MOVED = 1 << 24,   /* some voter has moved since its last vote */
    WANTING = 1 << 25, /* some voter waits outside MPI_Finalize */
    CERTAIN = 1 << 26,
    ROUND_SHIFT = 32,
};

/* Shorter waits are not worth a vote. */
enum { PATIENCE = 500 * MILLISECOND };

/* Whether only this host's ranks could complete an operation. MPI_Finalize's barrier counts too: it
 * may hear from other hosts, but cannot end while a rank here is WANTING. */
static bool needs_this_host(const struct hangs_operation *operation, void *argument)
{
    const struct pml *engine = argument;
    const struct exchange *job = engine->bml.host.exchange;
    if (operation->kind == HANGS_OWNERS)
        return operation->is_stuck_here;
    if (operation->kind == HANGS_TRANSFER)
        return false;
    if (operation->kind == HANGS_MESSAGE || job->local_count == job->size ||
        operation->envelope.context - hangs_of(engine)->leaving_context <
            hangs_of(engine)->leaving_contexts)
        return true;
    if (operation->kind == HANGS_SEND || operation->kind == HANGS_CANCELLATION)
        return bml_is_local(&engine->bml, operation->process);
    const struct pml_group *group = operation->group;
    uint32_t process;
    if (operation->envelope.source != MATCH_ANY)
        return group->process_of(group, operation->envelope.source, &process) &&
               bml_is_local(&engine->bml, process);
    for (int32_t source = 0; group->process_of(group, source, &process); source++)
        if (!bml_is_local(&engine->bml, process))
            return false;
    return true;
}

static bool is_stuck(struct pml *engine, struct btl *shared)
{
    enum { BUSY_WHILE_WAITING = 1U << CLIENT_SLOTS | 1U << CLIENT_OWNER };
    if (!list_is_empty(&engine->bml.backlog) || engine->bml.busy & ~(unsigned)BUSY_WHILE_WAITING ||
        slots_can_advance(engine) || bml_helpers_are_busy(&engine->bml) ||
        collectives_says_farewell(engine) || *hangs_of(engine)->owner->outside_work ||
        (shared && !shared->ops->is_drained(shared)))
        return false;
    LIST_EACH (const struct bml_job, job, &engine->bml.processes.jobs, in_table)
        if (!job->is_unused) /* its ranks have no vote, and may yet help */
            return false;
    for (const struct bml_peer *peer = engine->bml.processes.first_peer; peer; peer = peer->next)
        if (bml_shares_host(peer) && !bml_is_foreign(&engine->bml, peer->process) &&
            !(bml_is_connected(peer) && peer->endpoint->btl->capabilities & BTL_IMMEDIATE))
            return false;
    for (struct bml_waiter *waiter = NULL; (waiter = bml_next_waiter(&engine->bml, waiter));) {
        struct hangs_operation awaited;
        if (waiter->ready(waiter->argument) ||
            (hangs_describe_wait(engine, waiter, &awaited) && !needs_this_host(&awaited, engine)))
            return false;
    }
    /* Unless it is threaded, no other thread may make a call until this one returns. */
    return hangs_each_operation(engine, needs_this_host, engine) &&
           (!engine->bml.threaded || hangs_all_threads_wait(engine));
}

static struct btl *transport_with_board(const struct bml *bml)
{
    for (size_t i = 0; i < bml->mesh.count; i++)
        if (bml->mesh.transports[i]->ops->board)
            return bml->mesh.transports[i];
    return NULL;
}

void hangs_vote(struct pml *engine, uint64_t since)
{
    struct hangs *hangs = hangs_of(engine);
    if (!hangs->owner || !hangs->settings.detects_deadlock || hangs->attending ||
        clock_coarse_nanoseconds() < since + PATIENCE)
        return;
    uint32_t voters = engine->bml.host.exchange->local_count;
    struct btl *shared = transport_with_board(&engine->bml);
    if (!hangs->ballot)
        hangs->ballot = voters == 1 ? calloc(2, HANGS_PAGE)
                        : shared    ? shared->ops->board(shared)
                                    : NULL;
    if (!hangs->ballot || *hangs->ballot >> ROUND_SHIFT != hangs->rounds_voted ||
        !is_stuck(engine, shared))
        return;

    /* Each liveness check counts an arrival of its own. */
    struct stillness now = {since,
                            bml_events(&engine->bml) - (unsigned)engine->bml.liveness.checks};
    bool moved = now.since != hangs->at_last_vote.since || now.events != hangs->at_last_vote.events;
    hangs->at_last_vote = now;
    hangs->rounds_voted++;
    atomic_fetch_or(hangs->ballot, (moved ? MOVED : 0) | (hangs->leaving_contexts ? 0 : WANTING));
    uint64_t ballot = atomic_fetch_add(hangs->ballot, 1) + 1;
    if ((ballot & VOTES) == voters)
        *hangs->ballot = (ballot & (MOVED | WANTING)) == WANTING
                             ? ballot | CERTAIN
                             : hangs->rounds_voted << ROUND_SHIFT;
}

bool hangs_is_deadlocked(const struct hangs *hangs)
{
    return hangs->ballot && *hangs->ballot & CERTAIN;
}

void *hangs_page(const struct pml *engine, uint32_t local_rank)
{
    return (char *)hangs_of(engine)->ballot + ((size_t)local_rank + 1) * HANGS_PAGE;
}
