#include "opal/sys/resource.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DIRECTORY_MAX = 512, NAME_BYTES = 64 };
static const char online_path[] = "sys/devices/system/cpu/online";

static int lowest(const struct processors *set)
{
    for (size_t at = 0; at < PROCESSORS_MAX; at++)
        if (CPU_ISSET_S(at, sizeof *set, set->sets))
            return (int)at;
    return -1;
}

void resource_bind(struct resource_binding *binding, const char *root,
                   const struct processors *mask)
{
    *binding = (struct resource_binding){.root = root};
    struct processors *own = &binding->mask, online;
    if (mask)
        *own = *mask;
    else
        sched_getaffinity(0, sizeof *own, own->sets);
    if (sysfs_list(root, online_path, &online))
        CPU_AND_S(sizeof *own, own->sets, own->sets, online.sets);
    binding->first = lowest(own);
}

/* The kernel numbers a processor's caches from the core outwards. Level 0 stands for the last. */
static int read_cache(const char *cpu, long level, struct processors *set)
{
    char directory[DIRECTORY_MAX + NAME_BYTES], text[SYSFS_TEXT_MAX];
    snprintf(directory, sizeof directory, "%s/cache", cpu);
    for (int index = sysfs_highest(directory, "index"); index >= 0; index--) {
        snprintf(directory, sizeof directory, "%s/cache/index%d", cpu, index);
        if (!level || (strtol(sysfs_line(directory, "level", text), NULL, 10) == level &&
                       strcmp(sysfs_line(directory, "type", text), "Instruction") != 0))
            return sysfs_list(directory, "shared_cpu_list", set);
    }
    return 0;
}

/* A kernel that was built without NUMA shows no nodes, and treats the host as one. */
static int read_node(const char *root, const char *cpu, int *node, struct processors *set)
{
    char name[NAME_BYTES];
    if ((*node = sysfs_highest(cpu, "node")) >= 0) {
        snprintf(name, sizeof name, "node%d/cpulist", *node);
        return *node < PROCESSORS_MAX ? sysfs_list(cpu, name, set) : 0;
    }
    *node = 0;
    return access(cpu, F_OK) == 0 ? sysfs_list(root, online_path, set) : 0;
}

/* The processors of the resource that holds the mask's first one. Returns their count. */
static int read_resource(const struct resource_binding *binding, enum resource_type type, int *node,
                         struct processors *set)
{
    char cpu[DIRECTORY_MAX];
    snprintf(cpu, sizeof cpu, "%s/sys/devices/system/cpu/cpu%d", binding->root, binding->first);
    switch (type) {
    case RESOURCE_PACKAGE: /* every kernel has these two older names */
        return sysfs_list(cpu, "topology/core_siblings_list", set);
    case RESOURCE_CORE:
        return sysfs_list(cpu, "topology/thread_siblings_list", set);
    case RESOURCE_NUMA_NODE:
        return read_node(binding->root, cpu, node, set);
    case RESOURCE_L3_CACHE:
        return read_cache(cpu, 3, set);
    case RESOURCE_L2_CACHE:
        return read_cache(cpu, 2, set);
    case RESOURCE_L1_CACHE:
        return read_cache(cpu, 1, set);
    case RESOURCE_LAST_CACHE:
        return read_cache(cpu, 0, set);
    default:
        CPU_SET_S((size_t)binding->first, sizeof *set, set->sets);
        return 1;
    }
}

int resource_find(const struct resource_binding *binding, enum resource_type type)
{
    if (type == RESOURCE_MACHINE)
        return 0;
    struct processors set = {0}, both;
    int node = 0;
    if (binding->first < 0 || !read_resource(binding, type, &node, &set))
        return RESOURCE_UNKNOWN;
    CPU_AND_S(sizeof both, both.sets, set.sets, binding->mask.sets);
    if (!CPU_EQUAL_S(sizeof both, both.sets, binding->mask.sets))
        return RESOURCE_SEVERAL;
    return type == RESOURCE_NUMA_NODE ? node : lowest(&set);
}
