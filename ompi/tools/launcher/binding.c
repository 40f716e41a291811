#include "ompi/tools/launcher/binding.h"

#include "ompi/tools/launcher/report.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct binding binding_plan(struct binding_policy policy)
{
    struct binding binding = {.policy = policy};
    if (policy.unit != UNIT_NONE) {
        binding.units = topology_cpusets(policy.unit);
        binding.spread = topology_cpusets(policy.spread);
    }
    return binding;
}

void binding_free(const struct binding *binding)
{
    free(binding->units.at);
    free(binding->spread.at);
}

static bool overlap(const struct cpuset *one, const struct cpuset *other)
{
    struct cpuset both;
    CPU_AND_S(sizeof both, both.sets, one->sets, other->sets);
    return CPU_COUNT_S(sizeof both, both.sets) > 0;
}

struct cpuset binding_cpuset(const struct binding *binding, uint32_t rank)
{
    const struct binding_policy *policy = &binding->policy;
    const struct cpusets *units = &binding->units;
    uint32_t turn = rank / policy->run;
    const struct cpuset *home = &binding->spread.at[turn % binding->spread.count];
    uint64_t earlier_there = turn / binding->spread.count * policy->run + rank % policy->run;

    uint32_t count = 0;
    for (uint32_t i = 0; i < units->count; i++)
        count += overlap(&units->at[i], home);
    if (!count)
        return *home;
    uint32_t first = (uint32_t)(earlier_there * policy->width % count);
    struct cpuset cpuset = {0};
    for (uint32_t i = 0, position = 0; i < units->count; i++)
        if (overlap(&units->at[i], home) && (position++ + count - first) % count < policy->width)
            CPU_OR_S(sizeof cpuset, cpuset.sets, cpuset.sets, units->at[i].sets);
    return cpuset;
}

bool binding_apply(const struct binding *binding, uint32_t rank)
{
    if (binding->policy.unit == UNIT_NONE)
        return true;
    struct cpuset cpuset = binding_cpuset(binding, rank);
    return sched_setaffinity(0, sizeof cpuset, cpuset.sets) == 0;
}

void binding_report(uint32_t rank, enum unit unit)
{
    struct cpuset own = topology_own_cpuset();
    char host[HOST_NAME_MAX + 1] = "", list[800] = "";
    gethostname(host, sizeof host);
    for (size_t first = 0, end; first < CPUSET_PROCESSORS; first = end + 1) {
        for (end = first; CPU_ISSET_S(end, sizeof own, own.sets);)
            end++;
        size_t used = strlen(list);
        if (end > first)
            snprintf(list + used, sizeof list - used, end - first > 1 ? ",%zu-%zu" : ",%zu", first,
                     end - 1);
    }
    if (unit == UNIT_NONE)
        report("rank %u on %s is not bound: processors %s", rank, host, list + 1);
    else
        report("rank %u on %s is bound to %s: processors %s", rank, host, unit_name(unit),
               list + 1);
}
