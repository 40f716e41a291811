#include "bml/host_tree.h"

#include <dlfcn.h>
#include <hwloc.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define FUNCTIONS(F)                                                                               \
    F(hwloc_get_api_version)                                                                       \
    F(hwloc_topology_init)                                                                         \
    F(hwloc_topology_set_components)                                                               \
    F(hwloc_topology_set_all_types_filter)                                                         \
    F(hwloc_topology_set_type_filter)                                                              \
    F(hwloc_topology_set_flags)                                                                    \
    F(hwloc_topology_load)                                                                         \
    F(hwloc_topology_destroy)                                                                      \
    F(hwloc_get_obj_by_depth)                                                                      \
    F(hwloc_bitmap_isset)                                                                          \
    F(hwloc_bitmap_weight)

#define MEMBER(name) __typeof__(name) *(name);
struct host_tree {
    FUNCTIONS(MEMBER)
    hwloc_topology_t topology;
};

#define SYMBOL(name) {#name, offsetof(struct host_tree, name)},
static const struct {
    const char *name;
    size_t offset;
} symbols[] = {FUNCTIONS(SYMBOL)};

/* A second copy would call into the program's, which may be of another version. The library stays
 * loaded, as the accelerator may be watching its entry in the linker's list. */
static bool load(struct host_tree *tree)
{
    void *library = RTLD_DEFAULT;
    if (!dlsym(library, symbols[0].name) && !(library = dlopen("libhwloc.so.15", RTLD_LAZY)))
        return false;
    for (size_t i = 0; i < LENGTH_OF(symbols); i++) {
        void *function = dlsym(library, symbols[i].name);
        if (!function)
            return false;
        memcpy((char *)tree + symbols[i].offset, (const void *)&function, sizeof function);
    }
    return tree->hwloc_get_api_version() >> 16 == HWLOC_API_VERSION >> 16;
}

/* hwloc's plug-ins load the libraries of GPUs. Only a variable keeps them out. */
static bool init_without_plugins(struct host_tree *tree)
{
    static const char variable[] = "HWLOC_PLUGINS_PATH";
    bool chosen_by_user = getenv(variable) != NULL;
    setenv(variable, "", 0);
    int result = tree->hwloc_topology_init(&tree->topology);
    if (!chosen_by_user)
        unsetenv(variable);
    return result == 0;
}

/* Every rank of the host may be scanning, so this leaves out caches, cores and devices, and the
 * x86 back end, which would move the thread to each processor in turn. */
static bool scan(const struct host_tree *tree)
{
    hwloc_topology_t topology = tree->topology;
    tree->hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    tree->hwloc_topology_set_all_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
    tree->hwloc_topology_set_type_filter(topology, HWLOC_OBJ_PACKAGE, HWLOC_TYPE_FILTER_KEEP_ALL);
    tree->hwloc_topology_set_type_filter(topology, HWLOC_OBJ_GROUP,
                                         HWLOC_TYPE_FILTER_KEEP_STRUCTURE);
    tree->hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    return tree->hwloc_topology_load(topology) == 0;
}

struct host_tree *host_tree_open(void)
{
    struct host_tree *tree = malloc(sizeof *tree);
    if (!tree || !load(tree) || !init_without_plugins(tree)) {
        free(tree);
        return NULL;
    }
    if (scan(tree))
        return tree;
    host_tree_close(tree);
    return NULL;
}

void host_tree_close(struct host_tree *tree)
{
    if (tree)
        tree->hwloc_topology_destroy(tree->topology);
    free(tree);
}

/* Processors that are offline, which a device's list may name, are not in the tree. */
static bool holds(const struct host_tree *tree, const struct hwloc_obj *part,
                  const struct processors *processors)
{
    for (unsigned at = 0; at < sizeof *processors * CHAR_BIT; at++)
        if (CPU_ISSET_S(at, sizeof *processors, processors->sets) &&
            tree->hwloc_bitmap_isset(part->parent->cpuset, at) &&
            !tree->hwloc_bitmap_isset(part->cpuset, at))
            return false;
    return true;
}

unsigned host_tree_span(const struct host_tree *tree, const struct processors *processors)
{
    const struct hwloc_obj *whole = tree->hwloc_get_obj_by_depth(tree->topology, 0, 0);
    for (const struct hwloc_obj *part = whole->first_child; part;)
        if (holds(tree, part, processors)) {
            whole = part;
            part = whole->first_child;
        } else {
            part = part->next_sibling;
        }
    return (unsigned)tree->hwloc_bitmap_weight(whole->cpuset);
}
