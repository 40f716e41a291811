/* How far a device is from where a rank works: its GPU if that is known, or else its cores. */
#ifndef TERN_BML_LOCALITY_H
#define TERN_BML_LOCALITY_H

#include "bml/hardware.h"

struct locality {
    bool has_gpu;
    struct attachment seat; /* the GPU; or no path, and the processors that the rank may run on */
    struct host_tree *tree;
    bool has_scanned;
};

/* `allowed` is the rank's affinity mask. It starts no driver. */
void locality_open(struct locality *locality, const char *root, const struct processors *allowed);
void locality_close(struct locality *locality);

/* A distance that is only good for comparing. Those up to LOCALITY_SAME_NODE cost nothing to find.
 * Without `in_full`, all others are LOCALITY_FAR; with it, hwloc tells them apart if it can. */
enum { LOCALITY_SAME_NODE = 100, LOCALITY_FAR = 1 << 20 };
unsigned locality_distance(struct locality *locality, const struct attachment *device,
                           bool in_full);

#endif
