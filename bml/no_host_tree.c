/* Without hwloc, all other NUMA nodes are equally far. */
#include "bml/host_tree.h"

struct host_tree *host_tree_open(void)
{
    return NULL;
}

void host_tree_close(struct host_tree *tree)
{
    (void)tree;
}

unsigned host_tree_span(const struct host_tree *tree, const struct processors *processors)
{
    (void)tree, (void)processors;
    return 1;
}
