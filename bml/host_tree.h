/* How this host's NUMA nodes are grouped, according to hwloc. The library is loaded at run time,
 * and a program's own copy is used instead if it has one. */
#ifndef TERN_BML_HOST_TREE_H
#define TERN_BML_HOST_TREE_H

#include "bml/hardware.h"

struct host_tree;

/* Null if Tern was built without hwloc, or that is not installed, or cannot scan the host. */
struct host_tree *host_tree_open(void);
/* `tree` may be null. */
void host_tree_close(struct host_tree *tree);

/* How many processors the smallest package or group has that holds all of these; or the host. */
unsigned host_tree_span(const struct host_tree *tree, const struct processors *processors);

#endif
