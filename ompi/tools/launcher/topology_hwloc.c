#include "ompi/tools/launcher/report.h"
#include "ompi/tools/launcher/topology.h"

#include <errno.h>
#include <hwloc.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static const hwloc_obj_type_t types[] = {
    [UNIT_HWTHREAD] = HWLOC_OBJ_PU,     [UNIT_CORE] = HWLOC_OBJ_CORE,
    [UNIT_L1CACHE] = HWLOC_OBJ_L1CACHE, [UNIT_L2CACHE] = HWLOC_OBJ_L2CACHE,
    [UNIT_L3CACHE] = HWLOC_OBJ_L3CACHE, [UNIT_NUMA] = HWLOC_OBJ_NUMANODE,
    [UNIT_PACKAGE] = HWLOC_OBJ_PACKAGE,
};

/* hwloc's plug-ins find devices, which binding does not need, and take tens of milliseconds to
 * load. Only a variable keeps them out, and the ranks must not inherit it. */
static int init_without_plugins(hwloc_topology_t *topology)
{
    static const char variable[] = "HWLOC_PLUGINS_PATH";
    bool chosen_by_user = getenv(variable) != NULL;
    setenv(variable, "", 0);
    int result = hwloc_topology_init(topology);
    if (!chosen_by_user)
        unsetenv(variable);
    return result;
}

static hwloc_topology_t scan(hwloc_obj_type_t type)
{
    hwloc_topology_t topology = NULL;
    if (init_without_plugins(&topology) != 0)
        report_fatal(EXIT_FAILURE, "cannot start hwloc: %s", strerror(errno));
    /* The x86 back end visits every processor to learn what the kernel already tells. */
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    hwloc_topology_set_all_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
    hwloc_topology_set_type_filter(topology, type, HWLOC_TYPE_FILTER_KEEP_ALL);
    /* The affinity mask already heeds the cgroup. */
    unsigned long flags = HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED;
#if HWLOC_API_VERSION >= 0x00020800
    flags |= HWLOC_TOPOLOGY_FLAG_NO_DISTANCES | HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS |
             HWLOC_TOPOLOGY_FLAG_NO_CPUKINDS;
#endif
    hwloc_topology_set_flags(topology, flags);
    if (hwloc_topology_load(topology) != 0)
        report_fatal(EXIT_FAILURE, "hwloc cannot scan this machine: %s", strerror(errno));
    return topology;
}

struct cpusets topology_scan(enum unit unit, const struct cpuset *allowed)
{
    hwloc_obj_type_t type = types[unit];
    hwloc_topology_t topology = scan(type);
    int found = hwloc_get_nbobjs_by_type(topology, type);
    struct cpusets cpusets = {
        .at = allocate_or_exit(found > 0 ? (size_t)found : 1, sizeof *cpusets.at)};
    for (int i = 0; i < found; i++) {
        hwloc_cpuset_t processors = hwloc_get_obj_by_type(topology, type, (unsigned)i)->cpuset;
        struct cpuset cpuset = {0};
        for (int at = -1; (at = hwloc_bitmap_next(processors, at)) >= 0;)
            if (CPU_ISSET_S((size_t)at, sizeof cpuset, allowed->sets))
                CPU_SET_S((size_t)at, sizeof cpuset, cpuset.sets);
        if (CPU_COUNT_S(sizeof cpuset, cpuset.sets))
            cpusets.at[cpusets.count++] = cpuset;
    }
    hwloc_topology_destroy(topology);
    return cpusets;
}
