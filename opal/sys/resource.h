/* The packages, NUMA nodes, caches and cores of this host, and which of them an affinity mask is
 * confined to. Each question reads a few files about one processor, however large the host is. */
#ifndef TERN_OPAL_SYS_RESOURCE_H
#define TERN_OPAL_SYS_RESOURCE_H

#include "opal/sys/sysfs.h"

enum resource_type {
    RESOURCE_MACHINE,
    RESOURCE_PACKAGE,
    RESOURCE_NUMA_NODE,
    RESOURCE_L3_CACHE,
    RESOURCE_L2_CACHE,
    RESOURCE_L1_CACHE, /* for data */
    RESOURCE_CORE,
    RESOURCE_HARDWARE_THREAD,
    RESOURCE_LAST_CACHE, /* whichever is furthest from the core */
};

struct resource_binding {
    const char *root;
    struct processors mask; /* only those that are online */
    int first;              /* the lowest of them; -1 if there is none */
};

/* `root` is a prefix for /sys, and a null `mask` stands for the calling thread's affinity now. Only
 * tests pass other than "" and null. */
void resource_bind(struct resource_binding *binding, const char *root,
                   const struct processors *mask);

enum { RESOURCE_SEVERAL = -1, RESOURCE_UNKNOWN = -2 };

/* The id of the one resource of that type that holds the whole mask, or one of those two values.
 * An id is below PROCESSORS_MAX: a NUMA node's number, or another resource's lowest processor. */
int resource_find(const struct resource_binding *binding, enum resource_type type);

#endif
