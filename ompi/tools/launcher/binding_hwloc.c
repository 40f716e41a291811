#include "ompi/tools/launcher/binding.h"

#include "ompi/tools/launcher/report.h"

#include <errno.h>
#include <hwloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct binding {
    hwloc_topology_t topology;
    uint32_t count;
    hwloc_cpuset_t places[];
};

static hwloc_obj_type_t type_named(const char *unit)
{
    static const struct {
        const char *name;
        hwloc_obj_type_t type;
    } units[] = {
        {"hwthread", HWLOC_OBJ_PU},     {"core", HWLOC_OBJ_CORE},
        {"l1cache", HWLOC_OBJ_L1CACHE}, {"l2cache", HWLOC_OBJ_L2CACHE},
        {"l3cache", HWLOC_OBJ_L3CACHE}, {"numa", HWLOC_OBJ_NUMANODE},
    };
    for (size_t i = 0; i < LENGTH_OF(units); i++)
        if (strcmp(unit, units[i].name) == 0)
            return units[i].type;
    return HWLOC_OBJ_PACKAGE;
}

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

struct binding *binding_plan(const char *unit)
{
    hwloc_obj_type_t type = type_named(unit);
    hwloc_topology_t topology = scan(type);
    hwloc_cpuset_t allowed = hwloc_bitmap_alloc();
    if (!allowed || hwloc_get_cpubind(topology, allowed, HWLOC_CPUBIND_THREAD) != 0)
        report_fatal(EXIT_FAILURE, "cannot read the affinity mask: %s", strerror(errno));

    int units = hwloc_get_nbobjs_by_type(topology, type);
    struct binding *binding = allocate_or_exit(
        1, sizeof *binding + (units > 0 ? (size_t)units : 0) * sizeof(hwloc_cpuset_t));
    binding->topology = topology;
    for (int i = 0; i < units; i++) {
        hwloc_cpuset_t processors = hwloc_get_obj_by_type(topology, type, (unsigned)i)->cpuset;
        if (!hwloc_bitmap_intersects(processors, allowed))
            continue;
        hwloc_cpuset_t place = hwloc_bitmap_alloc();
        if (!place || hwloc_bitmap_and(place, processors, allowed) != 0)
            report_fatal(EXIT_FAILURE, "out of memory");
        binding->places[binding->count++] = place;
    }
    hwloc_bitmap_free(allowed);
    if (!binding->count)
        report_fatal(EXIT_FAILURE, "cannot bind to %s: this machine shows none", unit);
    return binding;
}

void binding_free(struct binding *binding)
{
    for (uint32_t i = 0; i < binding->count; i++)
        hwloc_bitmap_free(binding->places[i]);
    hwloc_topology_destroy(binding->topology);
    free(binding);
}

bool binding_apply(const struct binding *binding, uint32_t rank)
{
    return hwloc_set_cpubind(binding->topology, binding->places[rank % binding->count],
                             HWLOC_CPUBIND_THREAD) == 0;
}
