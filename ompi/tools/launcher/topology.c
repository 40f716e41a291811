#include "ompi/tools/launcher/topology.h"

#include "ompi/tools/launcher/report.h"

#include <stdlib.h>
#include <strings.h>

static const char *const names[] = {"none",    "hwthread", "core", "l1cache",
                                    "l2cache", "l3cache",  "numa", "package"};
_Static_assert(LENGTH_OF(names) == UNIT_UNKNOWN, "each unit has a name");

enum unit unit_named(const char *name)
{
    enum unit unit = UNIT_NONE;
    while (unit < UNIT_UNKNOWN && strcasecmp(name, names[unit]) != 0)
        unit++;
    return strcasecmp(name, "socket") == 0 ? UNIT_PACKAGE : unit;
}

const char *unit_name(enum unit unit)
{
    return names[unit];
}

bool cpuset_overlaps(const struct cpuset *one, const struct cpuset *other)
{
    struct cpuset both;
    CPU_AND_S(sizeof both, both.sets, one->sets, other->sets);
    return CPU_COUNT_S(sizeof both, both.sets) > 0;
}

void cpuset_add(struct cpuset *to, const struct cpuset *more)
{
    CPU_OR_S(sizeof *to, to->sets, to->sets, more->sets);
}

char *cpuset_text(const struct cpuset *cpuset)
{
    char *text = allocate_or_exit(CPUSET_PROCESSORS, sizeof "8191,"), *at = text;
    for (size_t first = 0, end; first < CPUSET_PROCESSORS; first = end + 1) {
        for (end = first; CPU_ISSET_S(end, sizeof *cpuset, cpuset->sets);)
            end++;
        if (end > first)
            at += sprintf(at, end - first > 1 ? "%s%zu-%zu" : "%s%zu", at > text ? "," : "", first,
                          end - 1);
    }
    return text;
}

struct cpuset topology_own_cpuset(void)
{
    struct cpuset cpuset = {0};
    sched_getaffinity(0, sizeof cpuset, cpuset.sets);
    return cpuset;
}

struct cpusets topology_cpusets(enum unit unit)
{
    struct cpuset allowed = topology_own_cpuset();
    if (unit == UNIT_NONE) {
        struct cpusets whole = {allocate_or_exit(1, sizeof allowed), 1};
        *whole.at = allowed;
        return whole;
    }
    struct cpusets cpusets = topology_scan(unit, &allowed);
    if (!cpusets.count)
        report_fatal(EXIT_FAILURE, "cannot place ranks by %s: this machine shows none",
                     unit_name(unit));
    return cpusets;
}

uint32_t topology_count(enum unit unit)
{
    struct cpusets cpusets = topology_cpusets(unit);
    free(cpusets.at);
    return cpusets.count;
}
