#include "pml/patrol.h"

#include "pml/hangs/state.h"
#include "pml/transfer.h"

/* A wait for any source of a larger group watches only the peers that it is connected to, since
 * connecting all to all would not scale. Probes of many sources take turns. */
enum { MOST_STRANGERS = 64, PROBES_PER_PATROL = 64 };

static void watch(struct pml_peer *peer)
{
    struct pml *engine = peer->engine;
    if (!peer->usable || peer->watched_in == engine->patrols)
        return;
    peer->watched_in = engine->patrols;
    struct btl_endpoint *endpoint = peer->route.endpoint;
    if (endpoint->btl->ops->watch)
        endpoint->btl->ops->watch(endpoint);
}

static void watch_process(struct pml *engine, uint32_t process, bool connects)
{
    if (process == engine->host.exchange->rank ||
        (!connects && engine->peers[process] == &engine->stranger))
        return;
    struct pml_peer *peer = pml_connect(engine, process);
    if (peer)
        watch(peer);
}

static void watch_sources(struct pml *engine, const struct pml_group *group, int32_t source)
{
    uint32_t process;
    if (source != MATCH_ANY) {
        if (group->process_of(group, source, &process))
            watch_process(engine, process, true);
        return;
    }
    bool is_small = !group->process_of(group, MOST_STRANGERS, &process);
    for (source = 0; group->process_of(group, source, &process); source++)
        watch_process(engine, process, is_small);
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
        if (request->stage == PML_OVERDUE && request->group != all_watched) {
            watch_sources(engine, request->group, request->posted.pattern.source);
            if (request->posted.pattern.source == MATCH_ANY)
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
            watch_sources(engine, probe->group, probe->pattern.source);
        }
    }
}

static void watch_all(struct pml *engine)
{
    engine->patrols++;
    engine->probes_to_watch = PROBES_PER_PATROL;

    watch_for_probes(engine);
    watch_for_receives(engine);
    for (struct pml_peer *peer = engine->first_peer; peer; peer = peer->next)
        if (peer->route.backlogged || peer->inflow.remaining)
            watch(peer);
    for (uint32_t i = 0; i < engine->sends.capacity; i++) {
        const struct pml_request *request = engine->sends.slots[i].item;
        if (request)
            watch(request->peer);
    }
    for (uint32_t i = 0; i < engine->transfers.capacity; i++) {
        const struct pml_transfer *transfer = engine->transfers.slots[i].item;
        if (transfer && transfer->request)
            watch(transfer->peer);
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

void patrol_for_probe(struct pml *engine, const struct pml_group *group, int32_t source)
{
    if (engine->probes_to_watch)
        engine->probes_to_watch -= source == MATCH_ANY ? engine->probes_to_watch / 2 + 1 : 1;
    watch_sources(engine, group, source);
}

static struct pml_peer *lost_peer(const struct pml *engine, uint32_t process)
{
    struct pml_peer *peer = engine->peers[process];
    return peer != &engine->stranger && !peer->usable ? peer : NULL;
}

struct pml_peer *patrol_find_lost(const struct pml *engine, const struct pml_group *group,
                                  int32_t source)
{
    struct pml_peer *lost = NULL;
    uint32_t process;
    if (source != MATCH_ANY)
        return group->process_of(group, source, &process) ? lost_peer(engine, process) : NULL;
    for (source = 0; !lost && group->process_of(group, source, &process); source++)
        lost = process == engine->host.exchange->rank ? NULL : lost_peer(engine, process);
    return lost;
}

static void fail_if_lost(struct pml *engine, struct pml_request *request)
{
    struct match_label pattern = request->posted.pattern;
    struct pml_peer *lost = patrol_find_lost(engine, request->group, pattern.source);
    if (!lost)
        return;
    match_remove_receive(&engine->matcher, &request->posted);
    request->stage = PML_RECEIVING;
    request->peer = lost;
    request->result = (struct pml_result){
        .source = pattern.source, .tag = (int32_t)pattern.tag, .status = TERN_UNREACHABLE};
    pml_complete(engine, request);
}

void patrol_check_receive(struct pml *engine, struct pml_request *request)
{
    /* Else a program that only tries again would never see what the others have sent. */
    if (patrol_find_lost(engine, request->group, request->posted.pattern.source))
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
