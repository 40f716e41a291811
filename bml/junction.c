#include "bml/junction.h"

#include "bml/failure.h"
#include "bml/hub.h"
#include "bml/memory.h"
#include "bml/standing.h"

#include <stdlib.h>

/* ---- What the transports see ---- */

static struct bml_junction *junction_of(struct exchange *exchange)
{
    return CONTAINER_OF(exchange, struct bml_junction, exchange);
}

static enum tern_status put(struct exchange *exchange, const char *key, const void *value,
                            size_t bytes)
{
    return modex_put(&junction_of(exchange)->own_entry, key, value, bytes);
}

static enum tern_status get(struct exchange *exchange, uint32_t rank, const char *key, void *value,
                            size_t *bytes)
{
    return modex_get(junction_of(exchange)->members[rank].entry, rank, key, value, bytes);
}

uint32_t junction_process_at(const struct btl_host *host, uint32_t rank)
{
    return host->mesh == &host->bml->mesh ? rank
                                          : junction_of(host->exchange)->members[rank].process;
}

static bool leads_to(const struct btl_host *host, uint32_t rank, uint32_t *process)
{
    *process = junction_of(host->exchange)->members[rank].process;
    return bml_is_foreign(host->bml, *process);
}

static enum btl_verdict deliver(struct btl_host *host, uint32_t rank, const void *packet,
                                size_t bytes)
{
    struct btl_host *engine = &host->bml->host;
    uint32_t process;
    return leads_to(host, rank, &process) ? engine->deliver(engine, process, packet, bytes)
                                          : BTL_TAKEN;
}

static void on_lost(struct btl_host *host, uint32_t rank, const char *reason)
{
    uint32_t process;
    if (leads_to(host, rank, &process))
        bml_on_lost(host, process, reason);
}

static void on_short_of_memory(struct btl_host *host, uint32_t rank)
{
    uint32_t process;
    if (leads_to(host, rank, &process))
        bml_on_short_of_memory(host, process);
}

static void on_out_of_memory(struct btl_host *host, uint32_t rank, const char *what)
{
    uint32_t process;
    if (leads_to(host, rank, &process))
        bml_on_out_of_memory(host, process, what);
}

/* ---- Making and closing ---- */

struct bml_junction *junction_new(struct bml *bml, uint32_t rank, uint32_t size)
{
    struct bml_junction *junction = calloc(1, sizeof *junction);
    if (!junction || !(junction->members = calloc(size, sizeof *junction->members))) {
        free(junction);
        return NULL;
    }
    for (uint32_t i = 0; i < size; i++)
        junction->members[i].process = bml->host.exchange->rank;
    junction->exchange = (struct exchange){.rank = rank, .size = size, .put = put, .get = get};
    junction->host = (struct btl_host){.exchange = &junction->exchange,
                                       .deliver = deliver,
                                       .lost = on_lost,
                                       .short_of_memory = on_short_of_memory,
                                       .bml = bml,
                                       .poll_within = bml->host.poll_within,
                                       .watch_descriptor = hub_watch_descriptor,
                                       .out_of_memory = on_out_of_memory,
                                       .export_dmabuf = bml->host.export_dmabuf,
                                       .caches = &bml->caches};
    junction->mesh.host = &junction->host;
    list_append(&bml->junctions.all, &junction->in_all);
    return junction;
}

bool junction_hold_job(struct bml_junction *junction, struct bml_job *job)
{
    for (size_t i = junction->job_count; i-- > 0;)
        if (junction->jobs[i] == job)
            return true;
    void *jobs = reallocarray((void *)junction->jobs, junction->job_count + 1, sizeof(void *));
    if (!jobs)
        return false;
    junction->jobs = (struct bml_job **)jobs;
    junction->jobs[junction->job_count++] = job;
    job->junctions++;
    return true;
}

/* The peers go first, as their clients may look at their endpoints. One that was only waiting for
 * the junction to open stays, and finds that it has no route. */
static void release_job(const struct bml_junction *junction, struct bml_job *job)
{
    for (uint32_t rank = 0; rank < job->size; rank++)
        if (job->ranks[rank].junction == junction) {
            if (junction->is_open)
                bml_forget_peer(junction->host.bml, job->first + rank);
            job->ranks[rank].junction = NULL;
        }
    job->junctions--;
}

void junction_close(struct bml_junction *junction)
{
    struct bml *bml = junction->host.bml;
    for (size_t i = 0; i < junction->job_count; i++)
        release_job(junction, junction->jobs[i]);
    for (uint32_t rank = 0; rank < junction->exchange.size; rank++)
        junction->members[rank].process = bml->host.exchange->rank;
    if (junction->is_open)
        bml_revoke_standing(bml);
    hub_remove_mesh(bml, &junction->mesh);
    mesh_close(&junction->mesh);
    list_remove(&junction->in_all);
    free((void *)junction->exchange.local_ranks);
    free(junction->own_entry.data);
    free(junction->sides[0].data);
    free(junction->sides[1].data);
    free(junction->members);
    free((void *)junction->jobs);
    free(junction);
}

bool junction_all_have_delivered(struct bml *bml)
{
    bool all_have = true;
    LIST_EACH (struct bml_junction, junction, &bml->junctions.all, in_all)
        all_have &= mesh_has_delivered(&junction->mesh);
    return all_have;
}

void junction_close_all(struct bml *bml)
{
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): what is closed has left the list
    LIST_EACH (struct bml_junction, junction, &bml->junctions.all, in_all)
        junction_close(junction);
}

/* ---- Routes ---- */

enum tern_status junction_find_mesh(struct bml_peer *peer, struct bml_mesh **mesh, uint32_t *rank)
{
    struct bml *bml = peer->bml;
    const struct bml_job *job = bml_job_of(bml, peer->process);
    const struct bml_foreigner *far = &job->ranks[peer->process - job->first];
    struct bml_junction *junction = far->junction;
    if (!junction || !junction->is_open)
        return bml->junctions.opening
                   ? TERN_PENDING
                   : status_fail(TERN_UNREACHABLE, "this process is not connected to %s",
                                 bml_name_of(bml, peer->process).text);
    *mesh = &junction->mesh;
    *rank = far->mesh_rank;
    /* This job's hosts count from 0, so those of others count down. */
    uint32_t node = junction->members[*rank].node;
    peer->node = node == junction->members[junction->exchange.rank].node
                     ? bml->processes.own_node
                     : EXCHANGE_NO_NODE - 2 - node;
    return TERN_OK;
}

/* ---- Noticing the end of a job ---- */

static bool is_gone(const struct bml_peer *peer)
{
    return peer->state == BML_FAILED ||
           (peer->state == BML_UNCONNECTED && peer->status == TERN_UNREACHABLE);
}

/* Within a host, a look is cheap enough to take it at each sweep. */
static void watch(struct bml_peer *peer)
{
    if (peer && bml_is_connected(peer) && peer->endpoint->btl->capabilities & BTL_IMMEDIATE)
        peer->watched_in = peer->bml->liveness.checks - 1;
    bml_watch(peer);
}

/* Whether the junction is done with the job. It watches the ranks that it is connected to, or else
 * connects to one, which differs from rank to rank of this job. */
static bool is_done_with(const struct bml_junction *junction, struct bml_job *job)
{
    struct bml *bml = junction->host.bml;
    bool has_live_peer = false;
    uint32_t sample = 0;
    for (uint32_t i = 0; i < job->size; i++) {
        uint32_t rank = (uint32_t)(((uint64_t)bml->host.exchange->rank + i) % job->size);
        struct bml_peer *peer = bml_peer_at(bml, job->first + rank);
        if (job->ranks[rank].junction != junction)
            continue;
        sample = sample ? sample : job->first + rank;
        job->has_ended |= is_gone(peer);
        if (peer->backlogged || (peer->state != BML_UNCONNECTED && peer->state != BML_FAILED)) {
            has_live_peer = true;
            watch(peer);
        }
    }
    if (sample && !has_live_peer && !job->has_ended)
        watch(bml_connect(bml, sample));
    return !sample || (job->has_ended && !has_live_peer);
}

static bool is_finished(const struct bml_junction *junction)
{
    bool is_done = junction->is_open;
    for (size_t i = 0; is_done && i < junction->job_count; i++)
        is_done = junction->jobs[i]->is_unused && is_done_with(junction, junction->jobs[i]);
    return is_done;
}

void junction_sweep(struct bml *bml)
{
    /* A callback that is due may yet look at its request's peer. */
    if (LIKELY(list_is_empty(&bml->processes.jobs)) || bml->deferred)
        return;
    LIST_EACH (struct bml_job, job, &bml->processes.jobs, in_table)
        job->is_unused =
            !job->meetings && (job->is_unused || !bml->junctions.is_in_use(job->first, job->size));
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): what is closed has left the list
    LIST_EACH (struct bml_junction, junction, &bml->junctions.all, in_all)
        if (is_finished(junction))
            junction_close(junction);
    LIST_EACH (struct bml_job, job, &bml->processes.jobs, in_table)
        if (job->is_unused && !job->junctions)
            bml_remove_job(bml, job);
}
