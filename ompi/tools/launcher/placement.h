/* What Open MPI's options for mapping and binding ask for: how many ranks each host gets, and
 * where on it they run. A mistake ends mpirun with a message. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_PLACEMENT_H
#define TERN_OMPI_TOOLS_LAUNCHER_PLACEMENT_H

#include "ompi/tools/launcher/binding.h"
#include "ompi/tools/launcher/hosts.h"

/* What is not asked for is zero. */
struct placement {
    enum unit spread;  /* a host's ranks go round-robin over these */
    uint32_t per_unit; /* ranks for each of those */
    uint32_t per_host; /* outranks per_unit */
    uint32_t width;    /* cores for each rank */
    bool by_node;      /* ranks go round-robin over the hosts */
    bool within_slots;
    bool counts_hwthreads; /* as cores */
};

/* These take the value of --map-by, and of --rank-by. The first cuts it up in place. The second
 * returns whether neighbouring ranks are to be on different hosts. */
void placement_map_by(struct placement *placement, char *text);
bool placement_rank_by(const char *text);

bool placement_equals(const struct placement *one, const struct placement *other);

/* Makes each host's slots the number of ranks that fill it. A list with no hosts gets this one.
 * Other hosts are taken to have as many of each unit as this one. */
void placement_fit(const struct placement *placement, struct host_list *list, uint32_t processors);

/* `bind_to` is UNIT_UNKNOWN if the user did not say. */
struct binding_policy placement_binding(const struct placement *placement, enum unit bind_to);

#endif
