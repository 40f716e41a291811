#include "pml/liveness.h"

#include "bml/failure.h"
#include "bml/process.h"
#include "bml/progress.h"
#include "bml/suspects.h"
#include "pml/collectives.h"
#include "pml/match/match.h"

/* A wait for any source connects to the group's ranks on this host, and to those on others if they
 * are this few: for more, see bml/suspects.h. */
enum { MOST_REMOTE_SOURCES = 64, PROBES_PER_CHECK = 64 };

struct liveness {
    uint32_t losses_swept;
    size_t probes_to_watch; /* nonblocking ones, before the next check */
};

static struct liveness *liveness_of(const struct pml *engine)
{
    return engine->bml.client_state[CLIENT_LIVENESS];
}

/* ---- Watching sources ---- */

static void watch_process(struct bml *bml, uint32_t process)
{
    if (!bml_is_self(bml, process))
        bml_watch(bml_connect(bml, process));
}

static void watch_any_source(struct bml *bml, const struct pml_group *group)
{
    uint32_t process, remote = 0;
    for (int32_t source = 0;
         remote <= MOST_REMOTE_SOURCES && group->process_of(group, source, &process); source++)
        remote += !bml_is_local(bml, process);
    if (remote > MOST_REMOTE_SOURCES)
        suspects_join(bml);
    /* Gossip stays within a job. Another job ends as a whole, so watch a sample of its ranks. */
    const uint32_t own = bml->host.exchange->rank, spacing = MOST_REMOTE_SOURCES;
    for (int32_t source = 0; group->process_of(group, source, &process); source++)
        if (remote <= MOST_REMOTE_SOURCES || bml_peer_at(bml, process) != &bml->unconnected ||
            suspects_include(bml, process) || bml_is_local(bml, process) ||
            (bml_is_foreign(bml, process) && (uint32_t)source % spacing == own % spacing))
            watch_process(bml, process);
}

static void watch_sources(struct pml *engine, const struct pml_group *group,
                          struct pml_envelope bits)
{
    uint32_t process;
    if (bits.source == MATCH_ANY || group->needs_all) {
        watch_any_source(&engine->bml, group);
    } else if (group->process_of(group, bits.source, &process)) {
        watch_process(&engine->bml, process);
        if (collectives_include(engine, bits))
            collectives_request_farewell(bml_peer_at(&engine->bml, process));
    }
}

/* Only those that have waited since the last check, as watching may connect. */
static void watch_for_receives(struct pml *engine)
{
    const struct pml_group *all_watched = NULL;
    LIST_EACH (struct pml_request, receive, match_posted(engine), posted.order) {
        bool is_any = receive->posted.bits.source == MATCH_ANY;
        if (receive->stage == PML_OVERDUE && !(is_any && receive->group == all_watched)) {
            watch_sources(engine, receive->group, receive->posted.bits);
            if (is_any)
                all_watched = receive->group;
        }
        receive->stage = PML_OVERDUE;
    }
}

/* A probe is in no queue, so a false arrival makes each blocked one look again and watch its own
 * sources. For a probe that sleeps they are watched here instead, since its waking would look like
 * progress to the search for deadlocks. */
static void watch_for_probes(struct pml *engine)
{
    unsigned arrivals = atomic_load_explicit(&engine->bml.arrivals, memory_order_relaxed);
    bml_count_event(&engine->bml.arrivals);
    liveness_of(engine)->probes_to_watch = PROBES_PER_CHECK;
    for (struct bml_waiter *waiter = NULL; (waiter = bml_next_waiter(&engine->bml, waiter));) {
        struct pml_probe *probe = pml_probe_of(waiter);
        if (probe && probe->arrivals == arrivals) {
            probe->arrivals++;
            watch_sources(engine, probe->group, probe->bits);
        }
    }
}

/* ---- Lost sources ---- */

/* That the launcher does not answer, or memory is short, says nothing of the peer. */
static struct bml_peer *lost_peer(struct pml *engine, uint32_t process, struct pml_envelope bits)
{
    struct bml_peer *peer = bml_peer_at(&engine->bml, process);
    if (peer->state == BML_UNCONNECTED && peer->status == TERN_UNREACHABLE)
        bml_connect(&engine->bml, process);
    if (bml_is_connected(peer)) /* with an error, it has sent a farewell */
        return peer->status != TERN_OK && collectives_include(engine, bits) ? peer : NULL;
    return peer->state >= BML_FAILING || peer->status == TERN_UNREACHABLE ? peer : NULL;
}

/* A peer that the match bits name, or may name, and from which no such message can come. */
static COLD struct bml_peer *find_lost(struct pml *engine, const struct pml_group *group,
                                       struct pml_envelope bits)
{
    struct bml_peer *lost = NULL;
    uint32_t process;
    if (bits.source != MATCH_ANY && !group->needs_all)
        return group->process_of(group, bits.source, &process) ? lost_peer(engine, process, bits)
                                                               : NULL;
    for (int32_t source = 0; !lost && group->process_of(group, source, &process); source++)
        lost = bml_is_self(&engine->bml, process) ? NULL : lost_peer(engine, process, bits);
    return lost;
}

static void fail_if_lost(struct pml *engine, struct pml_request *receive)
{
    struct pml_envelope bits = receive->posted.bits;
    struct bml_peer *lost = find_lost(engine, receive->group, bits);
    if (lost)
        match_unpost(engine, receive, lost,
                     (struct pml_result){0, bits.source, (int32_t)bits.tag, lost->status, false});
}

void liveness_hurry(struct pml *engine, struct pml_request *receive)
{
    watch_sources(engine, receive->group, receive->posted.bits);
    if (!pml_is_done(receive))
        fail_if_lost(engine, receive);
}

void liveness_check_receive(struct pml *engine, struct pml_request *receive)
{
    /* Else a program that only tries again would never see what the others have sent. */
    if (find_lost(engine, receive->group, receive->posted.bits))
        bml_poll(&engine->bml);
    if (receive->stage == PML_POSTED)
        fail_if_lost(engine, receive);
}

/* Watching any source is costly, so a few nonblocking probes of that kind use up a check's quota.
 */
enum tern_status liveness_check_probe(struct pml_probe *probe)
{
    struct pml *engine = probe->engine;
    size_t *quota = &liveness_of(engine)->probes_to_watch;
    if (UNLIKELY(probe->blocks ? probe->checks < engine->bml.liveness.checks : *quota > 0)) {
        *quota -= size_min(*quota, probe->bits.source == MATCH_ANY ? *quota / 2 + 1 : 1);
        watch_sources(engine, probe->group, probe->bits);
    }
    probe->checks = engine->bml.liveness.checks;
    const struct bml_peer *lost =
        engine->bml.liveness.losses ? find_lost(engine, probe->group, probe->bits) : NULL;
    return lost ? status_fail(lost->status, "%s", lost->failure) : TERN_PENDING;
}

void liveness_sweep(struct pml *engine)
{
    liveness_of(engine)->losses_swept = engine->bml.liveness.losses;
    bml_count_event(&engine->bml.arrivals);
    LIST_EACH (struct pml_request, receive, match_posted(engine), posted.order)
        fail_if_lost(engine, receive);
}

/* ---- As a client of the BML ---- */

static void check(struct bml *bml)
{
    struct pml *engine = pml_of(bml);
    watch_for_probes(engine);
    watch_for_receives(engine);
    if (bml->liveness.losses != liveness_of(engine)->losses_swept)
        liveness_sweep(engine);
}

static void on_failed(struct bml_peer *peer)
{
    liveness_sweep(pml_of(peer->bml));
}

/* Its losses leave the count, which a new loss could bring back to the value that was swept. */
static void forget_peer(struct bml_peer *peer)
{
    if (peer->losses)
        liveness_of(pml_of(peer->bml))->losses_swept = 0;
}

const struct bml_client liveness_client = {.state_bytes = sizeof(struct liveness),
                                           .check_liveness = check,
                                           .failed = on_failed,
                                           .forget = forget_peer};
