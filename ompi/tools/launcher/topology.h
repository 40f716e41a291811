/* The units of this machine, each as the processors of it that mpirun may use. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_TOPOLOGY_H
#define TERN_OMPI_TOOLS_LAUNCHER_TOPOLOGY_H

#include <sched.h>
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

enum { PLACE_PROCESSORS = 8192 }; /* as many as Linux can have */
struct place {
    cpu_set_t sets[PLACE_PROCESSORS / CPU_SETSIZE];
};

struct places {
    struct place *at; /* from malloc */
    uint32_t count;
};

/* The calling thread's affinity mask. */
struct place topology_own_place(void);

/* UNIT_NONE gives that mask alone. Ends mpirun with a message if there is no such unit. */
struct places topology_places(enum unit unit);

/* The part of that which depends on whether Tern has hwloc. It may find none. */
struct places topology_scan(enum unit unit, const struct place *allowed);

#endif
