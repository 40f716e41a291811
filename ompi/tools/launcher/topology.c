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
