/* This machine's topology: each core, cache, NUMA node or package as the set of its CPUs that
 * mpirun may use. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_TOPOLOGY_H
#define TERN_OMPI_TOOLS_LAUNCHER_TOPOLOGY_H

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

#define UNIT_NAMES "hwthread, core, l1cache, l2cache, l3cache, numa or package"

enum unit {
    UNIT_NONE,
    UNIT_HWTHREAD,
    UNIT_CORE,
    UNIT_L1CACHE,
    UNIT_L2CACHE,
    UNIT_L3CACHE,
    UNIT_NUMA,
    UNIT_PACKAGE,
    UNIT_UNKNOWN,
};

/* In any case; a socket is a package. */
enum unit unit_named(const char *name);
const char *unit_name(enum unit unit);

enum { CPUSET_PROCESSORS = 8192 }; /* as many as Linux can have */
struct cpuset {
    cpu_set_t sets[CPUSET_PROCESSORS / CPU_SETSIZE];
};

bool cpuset_overlaps(const struct cpuset *one, const struct cpuset *other);
void cpuset_add(struct cpuset *to, const struct cpuset *more);

/* Such as 0-3,8, from malloc. */
char *cpuset_text(const struct cpuset *cpuset);

struct cpusets {
    struct cpuset *at; /* from malloc */
    uint32_t count;
};

/* The calling thread's affinity mask. */
struct cpuset topology_own_cpuset(void);

/* UNIT_NONE gives that mask alone. Ends mpirun with a message if there is no such unit. */
struct cpusets topology_cpusets(enum unit unit);
uint32_t topology_count(enum unit unit);

/* The part of topology_cpusets that has one version with hwloc and one without. It may find none.
 */
struct cpusets topology_scan(enum unit unit, const struct cpuset *allowed);

#endif
