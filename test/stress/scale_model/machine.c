#include "test/stress/scale_model/machine.h"

#include "ompi/coll/rules.h"
#include "pml/jobs.h"
#include "test/stress/scale_model/memory.h"
#include "test/unit/ompi/construct/pretended.h"

#include <malloc.h>

enum { RANKS_PER_CACHE = 8 };

struct machine machine;

static struct group_annex **placements; /* by rank */
static struct partition by_host;
static size_t by_host_bytes;

static size_t heap_bytes(void)
{
    struct mallinfo2 info = mallinfo2();
    return info.uordblks + info.hblkhd;
}

/* The partition by host is the same in every rank, and slow to make. So they share one. */
static bool share_partition(struct partition *partition, const uint32_t keys[], int size, int most)
{
    if (size < machine.ranks)
        return partition_init(partition, keys, size, most);
    if (!by_host.count) {
        size_t before = heap_bytes();
        if (!partition_init(&by_host, keys, size, most))
            return false;
        by_host_bytes = heap_bytes() - before;
    }
    *partition = by_host;
    return true;
}

/* The library's own placement, with this machine in place of the engine's answers. */
#define pml_hosts(engine, table) (*(table) = machine.host_of, TERN_OK)
#define pml_host_of(engine, process) machine.host_of[process]
#define pml_host_has_slots(engine) true
#define pml_domain_of(engine, local_rank) ((local_rank) / RANKS_PER_CACHE)
#define partition_init share_partition
#include "ompi/coll/placement.c" // NOLINT(bugprone-suspicious-include)

static enum tern_status put_nothing(struct exchange *job, const char *key, const void *value,
                                    size_t bytes)
{
    (void)job, (void)key, (void)value, (void)bytes;
    return TERN_OK;
}

void machine_open(int hosts, int ranks_per_host, enum layout layout)
{
    size_t ranks = (size_t)hosts * (size_t)ranks_per_host;
    machine = (struct machine){hosts, (int)ranks, .host_of = zeroed(ranks, sizeof(uint32_t)),
                               .members = zeroed(ranks, sizeof(uint32_t)),
                               .starts = zeroed((size_t)hosts + 1, sizeof(int))};
    placements = zeroed(ranks, sizeof(struct group_annex *));
    for (int host = 0, position = 0; host < hosts; host++) {
        int end = (host + 1) * ranks_per_host;
        if (layout == UNEVEN && host % 2 == 0 && host + 1 < hosts)
            end -= ranks_per_host / 4;
        for (int index = 0; position < end; index++, position++) {
            int rank = layout == BY_NODE ? index * hosts + host : position;
            machine.members[position] = (uint32_t)rank;
            machine.host_of[rank] = (uint32_t)host;
        }
        machine.starts[host + 1] = end;
    }
    pretended_open(0, (uint32_t)ranks);
    runtime.job->exchange.put = put_nothing;
    if (rules_publish() != TERN_OK)
        give_up("%s", status_text());
}

void machine_become(int rank)
{
    struct exchange *job = &runtime.job->exchange;
    const int *start = &machine.starts[machine.host_of[rank]];
    job->rank = (uint32_t)rank;
    job->local_ranks = machine.members + start[0];
    job->local_count = (uint32_t)(start[1] - start[0]);
    comm_world.rank = rank;
    comm_world.peers->annex = placements[rank];
    if (placements[rank])
        return;
    size_t shared = by_host_bytes, before = heap_bytes();
    if (placement_find(&comm_world, &(const struct placement *){NULL}))
        give_up("%s", status_text());
    machine.table_bytes = size_max(machine.table_bytes, shared + heap_bytes() - before);
    placements[rank] = comm_world.peers->annex;
}
