#include "bml/locality.h"

#include "bml/host_tree.h"
#include "opal/accelerator/location.h"

#include <string.h>

void locality_open(struct locality *locality, const char *root, const struct processors *allowed)
{
    char bus_id[ACCELERATOR_BUS_ID_MAX];
    *locality = (struct locality){0};
    locality->has_gpu =
        accelerator_locate(root, bus_id) && hardware_find_pci_device(root, bus_id, &locality->seat);
    if (!locality->has_gpu)
        locality->seat = (struct attachment){.local = *allowed};
}

void locality_close(struct locality *locality)
{
    host_tree_close(locality->tree);
}

static unsigned count_shared_bridges(const char *path, const char *other)
{
    unsigned count = 0;
    for (; *path && *path == *other; path++, other++)
        count += *path == '/';
    return count;
}

static bool is_empty(const struct processors *set)
{
    return CPU_COUNT_S(sizeof *set, set->sets) == 0;
}

unsigned locality_distance(struct locality *locality, const struct attachment *device, bool in_full)
{
    const struct processors *ours = &locality->seat.local;
    struct processors both;
    CPU_AND_S(sizeof both, both.sets, ours->sets, device->local.sets);
    if (!is_empty(&both) || is_empty(ours) || is_empty(&device->local))
        return LOCALITY_SAME_NODE - count_shared_bridges(locality->seat.path, device->path);
    if (in_full && !locality->has_scanned) {
        locality->tree = host_tree_open();
        locality->has_scanned = true;
    }
    if (!in_full || !locality->tree)
        return LOCALITY_FAR;
    CPU_OR_S(sizeof both, both.sets, ours->sets, device->local.sets);
    return LOCALITY_SAME_NODE + host_tree_span(locality->tree, &both);
}
