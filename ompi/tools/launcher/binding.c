#include "ompi/tools/launcher/binding.h"

#include "ompi/tools/launcher/cpu_list.h"
#include "ompi/tools/launcher/openmp.h"
#include "ompi/tools/launcher/report.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct binding binding_plan(struct binding_policy policy)
{
    struct binding binding = {.policy = policy};
    if (policy.unit != UNIT_NONE) {
        binding.units = topology_cpusets(policy.unit);
        binding.spread = topology_cpusets(policy.is_listed ? UNIT_PACKAGE : policy.spread);
    }
    return binding;
}

void binding_free(const struct binding *binding)
{
    free(binding->units.at);
    free(binding->spread.at);
}

/* Where a rank is among the units that ranks are spread over. */
struct home {
    const struct cpuset *cpuset;
    uint64_t earlier, ranks; /* that are there too: before it, and in all */
};

static struct home home_of(const struct cpusets *homes, uint32_t run, struct binding_rank rank)
{
    if (!run) {
        uint32_t each = rank.ranks / homes->count, fuller = rank.ranks % homes->count;
        if (rank.rank < fuller * (each + 1))
            return (struct home){&homes->at[rank.rank / (each + 1)], rank.rank % (each + 1),
                                 each + 1};
        uint32_t rest = rank.rank - fuller;
        return (struct home){&homes->at[rest / each], rest % each, each};
    }
    uint64_t round = (uint64_t)run * homes->count, index = rank.rank / run % homes->count;
    uint64_t last_round = size_min(rank.ranks % round, (index + 1) * run);
    return (struct home){&homes->at[index], rank.rank / round * run + rank.rank % run,
                         rank.ranks / round * run + size_max(last_round, index * run) -
                             index * run};
}

static uint32_t count_within(const struct cpusets *units, const struct cpuset *home)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < units->count; i++)
        count += cpuset_overlaps(&units->at[i], home);
    return count;
}

/* `width` of the units within `home`, from the `first` on, wrapping round. */
static struct cpuset units_within(const struct cpusets *units, const struct cpuset *home,
                                  uint64_t first, uint64_t width)
{
    uint32_t count = count_within(units, home);
    if (!count)
        return *home;
    struct cpuset cpuset = {0};
    for (uint32_t i = 0, position = 0; i < units->count; i++)
        if (cpuset_overlaps(&units->at[i], home) &&
            (position++ + count - first % count) % count < width)
            cpuset_add(&cpuset, &units->at[i]);
    return cpuset;
}

bool binding_cpuset(const struct binding *binding, struct binding_rank rank, struct cpuset *cpuset)
{
    const struct binding_policy *policy = &binding->policy;
    if (policy->is_listed)
        return cpu_list_resolve(rank.cpu_list, &binding->units, &binding->spread, cpuset);
    struct home home = home_of(&binding->spread, policy->run, rank);
    *cpuset =
        units_within(&binding->units, home.cpuset, home.earlier * policy->width, policy->width);
    return true;
}

struct cpuset binding_share(const struct binding *binding, struct binding_rank rank)
{
    struct cpuset all;
    memset(&all, 0xff, sizeof all);
    struct home home = binding->policy.unit == UNIT_NONE
                           ? (struct home){&all, rank.rank, rank.ranks}
                           : home_of(&binding->spread, binding->policy.run, rank);
    struct cpusets units = topology_cpusets(UNIT_CORE);
    if (count_within(&units, home.cpuset) < home.ranks) {
        free(units.at);
        units = topology_cpusets(UNIT_HWTHREAD);
    }
    uint64_t count = count_within(&units, home.cpuset), shares = home.ranks ? home.ranks : 1;
    uint64_t first = home.earlier * count / shares, end = (home.earlier + 1) * count / shares;
    struct cpuset share = units_within(&units, home.cpuset, first, size_max(end - first, 1));
    free(units.at);
    return share;
}

enum unit binding_apply(const struct binding *binding, struct binding_rank rank)
{
    enum unit unit = binding->policy.unit;
    struct cpuset cpuset;
    if (binding->policy.suits_openmp && rank.ranks > 1 && openmp_binds_threads()) {
        cpuset = binding_share(binding, rank);
        openmp_keep_within(&cpuset);
        unit = UNIT_CORE;
    } else if (unit == UNIT_NONE || (binding->policy.is_listed && !*rank.cpu_list)) {
        return UNIT_NONE;
    } else if (!binding_cpuset(binding, rank, &cpuset)) {
        errno = ENODEV;
        return UNIT_UNKNOWN;
    }
    return sched_setaffinity(0, sizeof cpuset, cpuset.sets) == 0 ? unit : UNIT_UNKNOWN;
}

void binding_report(uint32_t rank, enum unit unit)
{
    struct cpuset own = topology_own_cpuset();
    char host[HOST_NAME_MAX + 1] = "", *list = cpuset_text(&own);
    gethostname(host, sizeof host);
    if (unit == UNIT_NONE)
        report("rank %u on %s is not bound: processors %s", rank, host, list);
    else
        report("rank %u on %s is bound to %s: processors %s", rank, host, unit_name(unit), list);
    free(list);
}
