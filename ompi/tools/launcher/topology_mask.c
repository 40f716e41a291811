/* Without hwloc. The affinity mask shows only processors, so each counts as a core, and all of
 * them as one of any larger unit. */
#include "ompi/tools/launcher/report.h"
#include "ompi/tools/launcher/topology.h"

#include <stdbool.h>

struct cpusets topology_scan(enum unit unit, const struct cpuset *allowed)
{
    static bool warned;
    if (unit > UNIT_CORE) {
        if (!warned)
            report("placing ranks by %s needs hwloc, which Tern was built without; this affinity "
                   "mask counts as one",
                   unit_name(unit));
        warned = true;
        return topology_cpusets(UNIT_NONE);
    }
    size_t count = (size_t)CPU_COUNT_S(sizeof *allowed, allowed->sets);
    struct cpusets cpusets = {.at = allocate_or_exit(count + 1, sizeof *cpusets.at)};
    for (size_t processor = 0; cpusets.count < count; processor++)
        if (CPU_ISSET_S(processor, sizeof *allowed, allowed->sets)) {
            struct cpuset *cpuset = &cpusets.at[cpusets.count++];
            CPU_SET_S(processor, sizeof *cpuset, cpuset->sets);
        }
    return cpusets;
}
