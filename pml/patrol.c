#include "pml/patrol.h"

#include "pml/farewell.h"
#include "pml/hangs/state.h"
#include "pml/suspects.h"
#include "pml/transfer.h"

/* A wait for any source connects to the group's ranks on this host, and to those on others if they
 * are this few: for more, see suspects.h. Probes of many sources take turns. */
enum { MOST_REMOTE_SOURCES = 64, PROBES_PER_PATROL = 64 };

/* One that has failed matters until it is abandoned, which may wait for its death. */
void patrol_watch(struct pml_peer *peer)
{
    if (!peer || !(peer->usable || (peer->clean_up.run && !peer->is_abandoned)) ||
        peer->watched_in == peer->engine->patrols)
        return;
    peer->watched_in = peer->engine->patrols;
    struct btl_endpoint *endpoint = peer->route.endpoint;
    if (endpoint->btl->ops->watch)
        endpoint->btl->ops->watch(endpoint);
}

static void watch_process(struct pml *engine, uint32_t process)
{
    if (process != engine->host.exchange->rank)
        patrol_watch(pml_connect(engine, process));
}

static bool is_local(const struct pml *engine, uint32_t process)
{
    return exchange_find_local(engine->host.exchange, process, &(uint32_t){0});
}

static void watch_any_source(struct pml *engine, const struct pml_group *group)
{
    uint32_t process, remote = 0;
    for (int32_t source = 0;
         remote <= MOST_REMOTE_SOURCES && group->process_of(group, source, &process); source++)
        remote += !is_local(engine, process);
    if (remote > MOST_REMOTE_SOURCES)
        suspects_join(engine);
    for (int32_t source = 0; group->process_of(group, source, &process); source++)
        if (remote <= MOST_REMOTE_SOURCES || engine->peers[process] != &engine->stranger ||
            suspects_include(engine, process) || is_local(engine, process))
            watch_process(engine, process);
}

static void watch_sources(struct pml *engine, const struct pml_group *group,
                          struct match_label pattern)
{
    uint32_t process;
    if (pattern.source == MATCH_ANY) {
        watch_any_source(engine, group);
    } else if (group->process_of(group, pattern.source, &process)) {
        watch_process(engine, process);
        if (farewell_concerns(engine, pattern))
            farewell_ask(engine->peers[process]);
    }
}

static struct pml_request *posted_at(struct link *link)
{
    return CONTAINER_OF(link, struct pml_request, posted.order);
}

/* Only those that have waited since the last patrol, as watching may connect. */
static void watch_for_receives(struct pml *engine)
{
    const struct pml_group *all_watched = NULL;
    const struct link *posted = &engine->matcher.posted;
    for (struct link *link = posted->next; link != posted; link = link->next) {
        struct pml_request *request = posted_at(link);
        bool is_any = request->posted.pattern.source == MATCH_ANY;
        if (request->stage == PML_OVERDUE && !(is_any && request->group == all_watched)) {
            watch_sources(engine, request->group, request->posted.pattern);
            if (is_any)
                all_watched = request->group;
        }
        request->stage = PML_OVERDUE;
    }
}

/* Other probes are woken to report themselves. One that sleeps is spared that, as it would look
 * like progress. */
static void watch_for_probes(struct pml *engine)
{
    unsigned arrivals = atomic_load_explicit(&engine->arrivals, memory_order_relaxed);
    pml_count_event(&engine->arrivals);
    for (struct pml_waiter *waiter = NULL; (waiter = pml_next_waiter(engine, waiter));) {
        struct pml_blocked_probe *probe = pml_probe_of(waiter);
        if (probe && probe->seen == arrivals) {
            probe->seen++;
            watch_sources(engine, probe->group, probe->pattern);
        }
    }
}

static void watch_all(struct pml *engine)
{
    engine->patrols++;
    engine->probes_to_watch = PROBES_PER_PATROL;

    watch_for_probes(engine);
    watch_for_receives(engine);
    suspects_patrol(engine);
    farewell_patrol(engine);
    for (struct pml_peer *peer = engine->first_peer; peer; peer = peer->next)
        if (peer->route.backlogged || peer->inflow.remaining)
            patrol_watch(peer);
    for (uint32_t i = 0; i < engine->sends.capacity; i++) {
        const struct pml_request *request = engine->sends.slots[i].item;
        if (request)
            patrol_watch(request->peer);
    }
    for (uint32_t i = 0; i < engine->transfers.capacity; i++) {
        const struct pml_transfer *transfer = engine->transfers.slots[i].item;
        if (transfer && transfer->request)
            patrol_watch(transfer->peer);
    }
    if (engine->losses != engine->losses_swept)
        patrol_sweep(engine);
}

/* While hangs are looked for, the turns come oftener, so that a rank that polls answers soon. */
void patrol(struct pml *engine)
{
    uint64_t now = clock_coarse_nanoseconds(), next = now + SECOND;
    struct hangs *hangs = engine->hangs && engine->hangs->owner ? engine->hangs : NULL;
    bool watches = !hangs || now >= hangs->watch_at;
    if (hangs) {
        hangs->watch_at = watches ? next : hangs->watch_at;
        next = size_min(hangs->watch_at, now + SECOND / 4);
    }
    atomic_store_explicit(&engine->next_patrol, next, memory_order_relaxed);
    if (watches)
        watch_all(engine);
    hangs_attend(engine);
}

void patrol_for_probe(struct pml *engine, const struct pml_group *group, struct match_label pattern)
{
    if (engine->probes_to_watch)
        engine->probes_to_watch -=
            pattern.source == MATCH_ANY ? engine->probes_to_watch / 2 + 1 : 1;
    watch_sources(engine, group, pattern);
}

/* That the launcher does not answer, or memory is short, says nothing of the peer. */
static struct pml_peer *lost_peer(struct pml *engine, uint32_t process, struct match_label pattern)
{
    struct pml_peer *peer = engine->peers[process];
    if (peer->may_connect && peer->status == TERN_UNREACHABLE)
        pml_connect(engine, process);
    bool is_lost = peer->may_connect ? peer->status == TERN_UNREACHABLE : peer->status != TERN_OK;
    return is_lost && (!peer->usable || farewell_concerns(engine, pattern)) ? peer : NULL;
}

struct pml_peer *patrol_find_lost(struct pml *engine, const struct pml_group *group,
                                  struct match_label pattern)
{
    int32_t source = pattern.source;
    struct pml_peer *lost = NULL;
    uint32_t process;
    if (source != MATCH_ANY)
        return group->process_of(group, source, &process) ? lost_peer(engine, process, pattern)
                                                          : NULL;
    for (source = 0; !lost && group->process_of(group, source, &process); source++)
        lost = process == engine->host.exchange->rank ? NULL : lost_peer(engine, process, pattern);
    return lost;
}

static void fail_if_lost(struct pml *engine, struct pml_request *request)
{
    struct match_label pattern = request->posted.pattern;
    struct pml_peer *lost = patrol_find_lost(engine, request->group, pattern);
    if (!lost)
        return;
    match_remove_receive(&engine->matcher, &request->posted);
    request->stage = PML_RECEIVING;
    request->peer = lost;
    request->result = (struct pml_result){
        .source = pattern.source, .tag = (int32_t)pattern.tag, .status = lost->status};
    pml_complete(engine, request);
}

void patrol_check_receive(struct pml *engine, struct pml_request *request)
{
    /* Else a program that only tries again would never see what the others have sent. */
    if (patrol_find_lost(engine, request->group, request->posted.pattern))
        pml_advance(engine);
    if (request->stage == PML_POSTED)
        fail_if_lost(engine, request);
}

void patrol_sweep(struct pml *engine)
{
    const struct link *posted = &engine->matcher.posted;
    engine->losses_swept = engine->losses;
    pml_count_event(&engine->arrivals);
    for (struct link *link = posted->next, *next; link != posted; link = next) {
        next = link->next;
        fail_if_lost(engine, posted_at(link));
    }
}
