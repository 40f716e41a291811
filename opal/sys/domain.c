#include "opal/sys/domain.h"

#include "opal/sys/resource.h"

uint32_t domain_of_mask(const char *root, const struct processors *mask)
{
    struct resource_binding binding;
    resource_bind(&binding, root, mask);
    int node = resource_find(&binding, RESOURCE_NUMA_NODE);
    if (node < 0)
        return UINT32_MAX;
    int cache = resource_find(&binding, RESOURCE_LAST_CACHE);
    return (uint32_t)node << 16 | (cache < 0 ? 0 : (uint32_t)cache + 1);
}

uint32_t domain_of_this_process(const char *root)
{
    return domain_of_mask(root, NULL);
}
