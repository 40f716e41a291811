/* If the launcher does not give the whole placement, each host's lowest rank, its leader, publishes
 * the host's ranks. The lowest rank that no list has covered so far is then the next leader. */
#include "opal/job/host_table.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdlib.h>

enum { LOOK_UP_TRIES = 3 };
static const uint32_t UNKNOWN = UINT32_MAX;
static const char ranks_key[] = "host.ranks";

/* Published in network order. */
struct rank_run {
    uint32_t first, count, stride;
};

/* Every run but the last has at least two ranks. */
static size_t most_runs(size_t ranks)
{
    return ranks / 2 + 1;
}

static enum tern_status no_memory(void)
{
    return status_fail(TERN_NO_MEMORY, "no memory to list the job's hosts");
}

/* ---- Publishing ---- */

static size_t find_runs(const uint32_t *ranks, uint32_t count, struct rank_run *runs)
{
    size_t found = 0;
    for (uint32_t first = 0, end; first < count; first = end) {
        uint32_t stride = first + 1 < count ? ranks[first + 1] - ranks[first] : 1;
        for (end = first + 1; end < count && ranks[end] - ranks[end - 1] == stride;)
            end++;
        runs[found++] = (struct rank_run){htonl(ranks[first]), htonl(end - first), htonl(stride)};
    }
    return found;
}

enum tern_status host_table_publish(struct exchange *exchange)
{
    if (exchange->list_nodes || exchange->local_count == exchange->size ||
        exchange->local_ranks[0] != exchange->rank)
        return TERN_OK;
    struct rank_run *runs = malloc(most_runs(exchange->local_count) * sizeof *runs);
    if (!runs)
        return no_memory();
    size_t count = find_runs(exchange->local_ranks, exchange->local_count, runs);
    enum tern_status status = exchange->put(exchange, ranks_key, runs, count * sizeof *runs);
    free(runs);
    return status;
}

/* ---- From the leaders' lists ---- */

/* A list must start with its leader, ascend, and have only ranks whose host is still unknown. */
static bool list_fits(const struct host_table *table, size_t count, uint32_t size)
{
    uint64_t least = table->known;
    for (const struct rank_run *run = table->runs; run < table->runs + count; run++)
        for (uint64_t i = 0, rank = run->first; i < run->count; i++, rank += run->stride) {
            if (rank < least || rank >= size || table->leaders[rank] != UNKNOWN)
                return false;
            least = rank + 1;
        }
    return count && table->runs->count && table->runs->first == table->known;
}

static enum tern_status read_next_host(struct host_table *table, struct exchange *exchange)
{
    uint32_t leader = table->known;
    struct rank_run *runs = table->runs;
    size_t bytes = 0;
    enum tern_status status = TERN_FAILED;
    for (int tries = 0; status == TERN_FAILED && tries < LOOK_UP_TRIES; tries++) {
        bytes = most_runs(exchange->size) * sizeof *runs;
        status = exchange->get(exchange, leader, ranks_key, runs, &bytes);
    }
    if (status != TERN_OK)
        return status_fail(status == TERN_NO_MEMORY ? status : TERN_FAILED,
                           "cannot learn which ranks share a host with rank %" PRIu32 ": %s",
                           leader, status_text());
    size_t count = bytes / sizeof *runs;
    for (struct rank_run *run = runs; run < runs + count; run++)
        *run = (struct rank_run){ntohl(run->first), ntohl(run->count), ntohl(run->stride)};
    if (bytes % sizeof *runs || !list_fits(table, count, exchange->size))
        return status_fail(TERN_FAILED,
                           "the launcher's list of the ranks on rank %" PRIu32
                           "'s host does not agree with those of the other hosts",
                           leader);
    for (const struct rank_run *run = runs; run < runs + count; run++)
        for (uint32_t i = 0; i < run->count; i++)
            table->leaders[run->first + i * run->stride] = leader;
    return TERN_OK;
}

static enum tern_status start_from_own_host(struct host_table *table,
                                            const struct exchange *exchange)
{
    if (!(table->runs = malloc(most_runs(exchange->size) * sizeof *table->runs)))
        return no_memory();
    for (uint32_t rank = 0; rank < exchange->size; rank++)
        table->leaders[rank] = UNKNOWN;
    for (uint32_t i = 0; i < exchange->local_count; i++)
        table->leaders[exchange->local_ranks[i]] = exchange->local_ranks[0];
    return TERN_OK;
}

/* ---- From the launcher's placement ---- */

/* Node ids may be any numbers, so a hash table holds the leader of each. */
static enum tern_status read_all_nodes(struct host_table *table, struct exchange *exchange)
{
    size_t slot_count = 2 * (size_t)exchange->size;
    struct slot {
        uint32_t node, after_leader; /* the second is 0 in a free slot */
    } *slots = calloc(slot_count, sizeof *slots);
    if (!slots)
        return no_memory();
    exchange->list_nodes(exchange, table->leaders);
    for (uint32_t rank = 0; rank < exchange->size; rank++) {
        uint32_t node = table->leaders[rank];
        size_t at = node % slot_count;
        while (slots[at].after_leader && slots[at].node != node)
            at = (at + 1) % slot_count;
        if (!slots[at].after_leader)
            slots[at] = (struct slot){node, rank + 1};
        table->leaders[rank] = slots[at].after_leader - 1;
    }
    free(slots);
    table->known = exchange->size;
    return TERN_OK;
}

/* ---- The table ---- */

enum tern_status host_table_advance(struct host_table *table, struct exchange *exchange)
{
    if (table->known == exchange->size)
        return TERN_OK;
    if (!table->leaders && !(table->leaders = malloc(exchange->size * sizeof *table->leaders)))
        return no_memory();
    if (exchange->list_nodes)
        return read_all_nodes(table, exchange);
    enum tern_status status =
        table->runs ? read_next_host(table, exchange) : start_from_own_host(table, exchange);
    if (status != TERN_OK)
        return status;
    while (table->known < exchange->size && table->leaders[table->known] != UNKNOWN)
        table->known++;
    if (table->known < exchange->size)
        return TERN_PENDING;
    free(table->runs);
    table->runs = NULL;
    return TERN_OK;
}

void host_table_free(struct host_table *table)
{
    free(table->leaders);
    free(table->runs);
}
