#include "ompi/coll/placement.h"

#include "pml/jobs.h"
#include "pml/slots/slots.h"

#include <limits.h>
#include <stdlib.h>

struct split_placement {
    struct placement placement;
    struct level {
        struct partition groups;
        struct split split;
    } hosts, caches;
};

static void destroy(struct group_annex *annex)
{
    struct split_placement *self = CONTAINER_OF(annex, struct split_placement, placement.annex);
    split_destroy(&self->caches.split);
    partition_destroy(&self->caches.groups);
    split_destroy(&self->hosts.split);
    partition_destroy(&self->hosts.groups);
    free(self);
}

static void leave_alone(struct group_annex *annex)
{
    (void)annex;
}

static uint32_t domain_of(const struct comm *comm, int rank)
{
    uint32_t local_rank;
    exchange_find_local(&runtime.job->exchange, comm_process(comm, rank), &local_rank);
    return pml_domain_of(runtime.engine, local_rank);
}

/* Only the ranks of one job share slots, so each job's part of a host counts as a host. */
static uint32_t host_of(const uint32_t *hosts, uint32_t process)
{
    return runtime_is_foreign(process) ? pml_host_of(runtime.engine, process) : hosts[process];
}

/* `hosts` is the job's table of them, or null for a split by cache. */
static bool find_groups(struct partition *groups, const struct comm *comm, const struct team *team,
                        const uint32_t *hosts)
{
    uint32_t *keys = calloc((size_t)team->size, sizeof *keys);
    for (int member = 0; keys && member < team->size; member++)
        keys[member] = hosts ? host_of(hosts, comm_process(comm, member))
                             : domain_of(comm, team_member(team, member));
    bool is_found = keys && partition_init(groups, keys, team->size,
                                           hosts ? INT_MAX : (int)runtime.settings.coll.group_size);
    free(keys);
    return is_found;
}

static bool split_team(struct team *team, struct level *level, int most_leaders)
{
    if (level->groups.count == 1 || level->groups.count == team->size)
        return true;
    team->split = &level->split;
    return split_init(&level->split, team, &level->groups, most_leaders);
}

static bool build(struct split_placement *self, const struct comm *comm, const uint32_t *hosts)
{
    struct team whole = {.size = comm->size, .rank = comm->rank, .hosts = 1}, *host = &whole;
    if (hosts) {
        if (!find_groups(&self->hosts.groups, comm, &whole, hosts))
            return false;
        whole.hosts = self->hosts.groups.count;
        if (!split_team(&whole, &self->hosts, (int)runtime.settings.coll.leaders))
            return false;
        host = whole.split ? &self->hosts.split.within : NULL;
    }
    if (host && (host->is_shared = pml_host_has_slots(runtime.engine)) &&
        (!find_groups(&self->caches.groups, comm, host, NULL) ||
         !split_team(host, &self->caches, INT_MAX)))
        return false;
    self->placement = (struct placement){{destroy}, whole.hosts, whole.is_shared, whole.split};
    return true;
}

/* The commonest placements take no memory, and no table of hosts. Null for any other. */
static struct placement *find_plain(const struct comm *comm, bool spans_hosts)
{
    static struct placement shared = {{leave_alone}, 1, true, NULL};
    static struct placement unshared = {{leave_alone}, 1, false, NULL};
    static struct placement pair_apart = {{leave_alone}, 2, false, NULL};
    if (spans_hosts)
        return comm->size == 2 ? &pair_apart : NULL;
    if (comm->size == 1 || !pml_host_has_slots(runtime.engine))
        return &unshared;
    if ((size_t)comm->size > runtime.settings.coll.group_size)
        return NULL;
    for (int rank = 1; rank < comm->size && comm->size > 2; rank++)
        if (domain_of(comm, rank) != domain_of(comm, 0))
            return NULL;
    return &shared;
}

int placement_find(const struct comm *comm, const struct placement **placement)
{
    bool spans_hosts = comm_spans_hosts(comm);
    struct placement *found = find_plain(comm, spans_hosts);
    if (!found) {
        const uint32_t *hosts = NULL;
        enum tern_status status = spans_hosts ? pml_hosts(runtime.engine, &hosts) : TERN_OK;
        if (status != TERN_OK)
            return error_class_of(status);
        struct split_placement *self = calloc(1, sizeof *self);
        if (!self)
            return error_no_memory();
        found = &self->placement;
        if (!build(self, comm, hosts)) {
            destroy(&found->annex);
            return error_no_memory();
        }
    }
    /* Another thread may be calling on another communicator of this group. */
    struct group_annex *first = NULL;
    if (!atomic_compare_exchange_strong(&comm->peers->annex, &first, &found->annex))
        found->annex.destroy(&found->annex);
    *placement = first ? CONTAINER_OF(first, struct placement, annex) : found;
    return MPI_SUCCESS;
}
