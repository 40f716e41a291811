#include "bml/process.h"

#include "bml/junction.h"
#include "bml/mapped.h"
#include "bml/memory.h"
#include "btl/base/secret.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char host_key[] = "tern.host", job_key[] = "tern.job";

/* ---- Jobs ---- */

static bool make_room(struct bml *bml, size_t count)
{
    struct bml_processes *table = &bml->processes;
    if (count <= table->room)
        return true;
    struct bml_peer **peers =
        count < UINT32_MAX ? reallocarray(table->peers, count, sizeof(void *)) : NULL;
    if (!peers)
        return false;
    for (table->peers = peers; table->room < count; table->room++)
        peers[table->room] = &bml->unconnected;
    return true;
}

/* The id is random, as launchers name their jobs by process ids, which come round again. */
enum tern_status bml_open_processes(struct bml *bml)
{
    struct exchange *exchange = bml->host.exchange;
    uint64_t id;
    if (!make_room(bml, exchange->size))
        return status_fail(TERN_NO_MEMORY, "out of memory");
    if (exchange->rank != 0)
        return TERN_OK;
    if (!secret_draw(&id, sizeof id))
        return status_fail(TERN_FAILED, "cannot get random bytes: %s", strerror(errno));
    bml->processes.own_job = id |= 1;
    return exchange->put(exchange, job_key, &id, sizeof id);
}

enum tern_status bml_identify_job(struct bml *bml)
{
    struct exchange *exchange = bml->host.exchange;
    uint64_t *id = &bml->processes.own_job;
    return *id ? TERN_OK : exchange->get(exchange, 0, job_key, id, &(size_t){sizeof *id});
}

struct bml_job *bml_add_job(struct bml *bml, uint64_t id, uint32_t size)
{
    struct link *jobs = &bml->processes.jobs, *next = jobs;
    size_t first = bml->host.exchange->size;
    LIST_EACH (struct bml_job, job, jobs, in_table) {
        if (job->id == id)
            return job;
        if (next == jobs && first + size <= job->first) /* the first gap that is wide enough */
            next = &job->in_table;
        if (next == jobs)
            first = (size_t)job->first + job->size;
    }
    struct bml_job *job =
        make_room(bml, first + size) ? calloc(1, sizeof *job + size * sizeof *job->ranks) : NULL;
    if (!job)
        return NULL;
    job->id = id;
    job->first = (uint32_t)first;
    job->size = size;
    list_append(next, &job->in_table);
    return job;
}

void bml_remove_job(struct bml *bml, struct bml_job *job)
{
    for (uint32_t rank = 0; rank < job->size; rank++)
        bml_forget_peer(bml, job->first + rank);
    list_remove(&job->in_table);
    free(job);
}

struct bml_job *bml_job_of(const struct bml *bml, uint32_t process)
{
    LIST_EACH (struct bml_job, job, &bml->processes.jobs, in_table)
        if (process - job->first < job->size)
            return job;
    return NULL;
}

/* ---- Peers ---- */

static void free_peer(struct bml_peer *peer)
{
    bml_forget_layouts(peer);
    free(peer->rails);
    free(peer);
}

void bml_free_processes(struct bml *bml)
{
    for (struct bml_peer *peer = bml->processes.first_peer, *next; peer; peer = next) {
        next = peer->next;
        free_peer(peer);
    }
    LIST_EACH (struct bml_job, job, &bml->processes.jobs, in_table)
        free(job);
    free(bml->processes.peers);
    host_table_free(&bml->processes.hosts);
}

void bml_forget_peer(struct bml *bml, uint32_t process)
{
    struct bml_peer *peer = bml_peer_at(bml, process), **place = &bml->processes.first_peer;
    if (peer != &bml->unconnected && peer != &bml->failed_without_memory) {
        BML_NOTIFY(bml, forget, peer);
        while (*place != peer)
            place = &(*place)->next;
        *place = peer->next;
        bml->liveness.losses -= peer->losses;
        free_peer(peer);
    }
    bml->processes.peers[process] = &bml->unconnected;
}

static size_t aligned(size_t bytes)
{
    return size_round_up(bytes, _Alignof(max_align_t));
}

/* The clients' state follows the peer in the same allocation. */
struct bml_peer *bml_make_peer(struct bml *bml, uint32_t process)
{
    struct bml_peer *peer = bml_peer_at(bml, process);
    if (peer != &bml->unconnected)
        return peer;
    size_t bytes = aligned(sizeof *peer);
    for (size_t id = 0; id < bml->client_count; id++)
        bytes += aligned(bml->clients[id]->peer_bytes);
    if (!(peer = bml_allocate(bml, bytes)))
        return NULL;
    memset(peer, 0, bytes);
    for (size_t id = bml->client_count; id-- > 0;)
        peer->client_state[id] = (char *)peer + (bytes -= aligned(bml->clients[id]->peer_bytes));
    peer->bml = bml;
    peer->process = process;
    peer->node = bml_is_local(bml, process) ? bml->processes.own_node : EXCHANGE_NO_NODE;
    list_init(&peer->queue);
    list_init(&peer->parked);
    list_init(&peer->controls);
    peer->next = bml->processes.first_peer;
    return bml->processes.peers[process] = bml->processes.first_peer = peer;
}

void bml_set_state(struct bml_peer *peer, enum bml_peer_state state)
{
    struct bml_processes *table = &peer->bml->processes;
    table->resolving += state == BML_RESOLVING;
    table->resolving -= peer->state == BML_RESOLVING;
    table->launcher_is_late &= peer->state != BML_RESOLVING || state == BML_RESOLVING;
    peer->state = state;
}

/* ---- Names ---- */

enum tern_status bml_publish_name(const struct btl_host *host)
{
    struct exchange *exchange = host->exchange;
    char name[HOST_NAME_MAX + 1];
    bool is_known = exchange->local_count == exchange->size && host == &host->bml->host;
    return !is_known && gethostname(name, sizeof name) == 0
               ? exchange->put(exchange, host_key, name, strlen(name) + 1)
               : TERN_OK;
}

struct bml_name bml_name_of(const struct bml *bml, uint32_t process)
{
    const struct bml_job *job = bml_is_foreign(bml, process) ? bml_job_of(bml, process) : NULL;
    uint32_t rank = job ? process - job->first : process;
    struct bml_junction *junction = job ? job->ranks[rank].junction : NULL;
    struct exchange *exchange = junction ? &junction->exchange : job ? NULL : bml->host.exchange;
    char host[HOST_NAME_MAX + 1] = "";
    if (bml_is_local(bml, process))
        gethostname(host, sizeof host);
    else if (!exchange || exchange->get(exchange, junction ? job->ranks[rank].mesh_rank : rank,
                                        host_key, host, &(size_t){HOST_NAME_MAX + 1}) != TERN_OK)
        *host = '\0';
    struct bml_name name;
    snprintf(name.text, sizeof name.text, "rank %" PRIu32 "%s on %.*s", rank,
             job ? " of another job" : "", HOST_NAME_MAX, *host ? host : "an unknown host");
    return name;
}
