/* Without hwloc. The affinity mask shows only processors, so each counts as a core, and all of
 * them as one of any larger unit. */
#include "ompi/tools/launcher/report.h"
#include "ompi/tools/launcher/topology.h"

#include <stdbool.h>

struct places topology_scan(enum unit unit, const struct place *allowed)
{
    static bool warned;
    if (unit > UNIT_CORE) {
        if (!warned)
            report("placing ranks by %s needs hwloc, which Tern was built without; this affinity "
                   "mask counts as one",
                   unit_name(unit));
        warned = true;
        return topology_places(UNIT_NONE);
    }
    size_t count = (size_t)CPU_COUNT_S(sizeof *allowed, allowed->sets);
    struct places places = {.at = allocate_or_exit(count + 1, sizeof *places.at)};
    for (size_t processor = 0; places.count < count; processor++)
        if (CPU_ISSET_S(processor, sizeof *allowed, allowed->sets)) {
            struct place *place = &places.at[places.count++];
            CPU_SET_S(processor, sizeof *place, place->sets);
        }
    return places;
}
