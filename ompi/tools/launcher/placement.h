/* What Open MPI's options for mapping and binding ask for: how many ranks each host gets, and
 * where on it they run. A mistake ends mpirun with a message. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_PLACEMENT_H
#define TERN_OMPI_TOOLS_LAUNCHER_PLACEMENT_H

#include "ompi/tools/launcher/binding.h"
#include "ompi/tools/launcher/hosts.h"

enum numbering {
    NUMBER_AS_MAPPED,
    NUMBER_BY_SLOT, /* each host's ranks are consecutive */
    NUMBER_BY_FILL, /* and so are each unit's */
    NUMBER_BY_UNIT, /* one on each `numbered_unit` of a host in turn */
    NUMBER_BY_SPAN, /* one on each unit of all the hosts in turn */
    NUMBER_BY_NODE,
};

/* What is not asked for is zero, except as in PLACEMENT_DEFAULT. */
struct placement {
    enum unit spread;  /* a host's ranks go round-robin over these */
    uint32_t per_unit; /* ranks for each of those */
    uint32_t per_host; /* outranks per_unit */
    bool wraps;        /* after that many, the hosts get another turn */
    uint32_t width;    /* cores for each rank */
    bool by_node;      /* ranks go round-robin over the hosts */
    bool spans;        /* they are spread as evenly, but each host's are consecutive */
    bool within_slots, avoids_this_host;
    bool counts_hwthreads; /* as cores */
    const char *rankfile, *cpu_list;
    bool is_ordered; /* a host's ranks take the cores of `cpu_list` in the order written */

    enum numbering numbering;
    enum unit numbered_unit;
    enum unit bind_to;    /* UNIT_UNKNOWN unless given */
    uint32_t bound_units; /* how many of those, as in Hydra's core:2 */
};

#define PLACEMENT_DEFAULT ((struct placement){.bind_to = UNIT_UNKNOWN})

/* These take the value of --map-by, --rank-by and --bind-to. They cut it up in place, and the first
 * may keep parts of it. */
void placement_map_by(struct placement *placement, char *text);
void placement_rank_by(struct placement *placement, char *text);
void placement_bind_to(struct placement *placement, char *text);

/* The unit that PE=N and lists of cores count. */
enum unit placement_core(const struct placement *placement);

/* Compares only the mappings. */
bool placement_equals(const struct placement *one, const struct placement *other);

/* Makes each host's slots the number of ranks that fill it. A list with no hosts gets this one.
 * Other hosts are taken to have as many of each unit as this one. */
void placement_fit(const struct placement *placement, struct host_list *list, uint32_t processors);

struct binding_policy placement_binding(const struct placement *placement);

#endif
