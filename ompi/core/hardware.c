#include "ompi/core/hardware.h"

#include "ompi/core/api.h"
#include "ompi/core/info.h"

#include <string.h>
#include <strings.h>

#define PROVIDER "hwloc://"

enum { MOST_ALIASES = 4 };

static const struct {
    const char *uri, *aliases[MOST_ALIASES];
} names[HARDWARE_TYPES] = {
    [RESOURCE_MACHINE] = {PROVIDER "Machine", {"mpi_shared_memory", "host", "node", "board"}},
    [RESOURCE_PACKAGE] = {PROVIDER "Package", {"socket", "cpu"}},
    [RESOURCE_NUMA_NODE] = {PROVIDER "NUMANode", {"numa"}},
    [RESOURCE_L3_CACHE] = {PROVIDER "L3Cache", {"l3", "l3dcache", "l3ucache"}},
    [RESOURCE_L2_CACHE] = {PROVIDER "L2Cache", {"l2", "l2dcache", "l2ucache"}},
    [RESOURCE_L1_CACHE] = {PROVIDER "L1Cache", {"l1", "l1d", "l1dcache", "l1ucache"}},
    [RESOURCE_CORE] = {PROVIDER "Core", {NULL}},
    [RESOURCE_HARDWARE_THREAD] = {PROVIDER "PU", {"hwthread"}},
};

const char *hardware_uri_of(enum resource_type type)
{
    return names[type].uri;
}

static bool is_name_of(enum resource_type type, const char *name)
{
    for (size_t i = 0; i < MOST_ALIASES && names[type].aliases[i]; i++)
        if (strcasecmp(name, names[type].aliases[i]) == 0)
            return true;
    return strcasecmp(name, names[type].uri + strlen(PROVIDER)) == 0;
}

bool hardware_type_named(const char *name, enum resource_type *type)
{
    if (strncasecmp(name, PROVIDER, strlen(PROVIDER)) == 0)
        name += strlen(PROVIDER);
    for (int each = 0; each < HARDWARE_TYPES; each++)
        if (is_name_of(*type = each, name))
            return true;
    return false;
}

/* A type that the kernel does not show gets no key. */
int api_get_hw_resource_info(MPI_Info *hw_info)
{
    struct resource_binding binding;
    struct info_pair pairs[HARDWARE_TYPES];
    resource_bind(&binding, "", NULL);
    for (int type = 0; type < HARDWARE_TYPES; type++) {
        int id = resource_find(&binding, type);
        const char *is_confined = id == RESOURCE_SEVERAL ? "false" : "true";
        pairs[type] =
            (struct info_pair){names[type].uri, id == RESOURCE_UNKNOWN ? NULL : is_confined};
    }
    return info_from_pairs(pairs, HARDWARE_TYPES, hw_info);
}
