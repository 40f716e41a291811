#include "bml/process.h"

#include "bml/memory.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char host_key[] = "tern.host";

enum tern_status bml_add_job(struct bml *bml, struct exchange *exchange)
{
    struct bml_processes *table = &bml->processes;
    size_t count = (size_t)table->count + exchange->size;
    struct bml_job *jobs = realloc(table->jobs, (table->job_count + 1) * sizeof *jobs);
    if (jobs)
        table->jobs = jobs;
    struct bml_peer **peers =
        jobs && count <= UINT32_MAX ? realloc(table->peers, count * sizeof(void *)) : NULL;
    if (!peers)
        return status_fail(TERN_NO_MEMORY, "out of memory");
    table->peers = peers;
    jobs[table->job_count++] = (struct bml_job){exchange, table->count};
    while (table->count < count)
        peers[table->count++] = &bml->unconnected;
    return TERN_OK;
}

void bml_free_processes(struct bml *bml)
{
    for (struct bml_peer *peer = bml->processes.first_peer, *next; peer; peer = next) {
        next = peer->next;
        free(peer->rails);
        free(peer);
    }
    free(bml->processes.peers);
    free(bml->processes.jobs);
    host_table_free(&bml->processes.hosts);
}

struct bml_process bml_process_at(const struct bml *bml, uint32_t process)
{
    const struct bml_job *job = &bml->processes.jobs[bml->processes.job_count - 1];
    while (job->first > process)
        job--;
    return (struct bml_process){job->exchange, process - job->first};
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

enum tern_status bml_publish_name(const struct bml *bml)
{
    struct exchange *exchange = bml->host.exchange;
    char host[HOST_NAME_MAX + 1];
    return exchange->local_count < exchange->size && gethostname(host, sizeof host) == 0
               ? exchange->put(exchange, host_key, host, strlen(host) + 1)
               : TERN_OK;
}

struct bml_name bml_name_of(const struct bml *bml, uint32_t process)
{
    struct bml_process it = bml_process_at(bml, process);
    char host[HOST_NAME_MAX + 1] = "";
    size_t bytes = sizeof host;
    if (bml_is_local(bml, process))
        gethostname(host, sizeof host);
    else if (it.job->get(it.job, it.rank, host_key, host, &bytes) != TERN_OK)
        *host = '\0';
    struct bml_name name;
    snprintf(name.text, sizeof name.text, "rank %" PRIu32 " on %.*s", it.rank, HOST_NAME_MAX,
             *host ? host : "an unknown host");
    return name;
}
