/* Where on its host each rank may run. Ranks take the machine's units in order and wrap round,
 * and never leave the processors that mpirun itself may use. Only a job that asks for binding, or
 * for a number of ranks on each unit, scans the hardware. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_BINDING_H
#define TERN_OMPI_TOOLS_LAUNCHER_BINDING_H

#include "ompi/tools/launcher/topology.h"

#include <stdbool.h>

struct binding_policy {
    enum unit unit;    /* that a rank is bound to */
    uint32_t width;    /* how many of those it gets */
    enum unit spread;  /* ranks go round-robin over these; UNIT_NONE for the whole host */
    uint32_t run;      /* how many ranks in a row each of those gets; 0 for all of its ranks */
    bool is_listed;    /* each rank has a list of such units instead (cpu_list.h) */
    bool suits_openmp; /* the user has left it open, so ranks whose threads are bound get shares */
};

struct binding {
    struct binding_policy policy;
    struct cpusets units, spread;
};

/* Ends mpirun with a message if this machine has no such units. */
struct binding binding_plan(struct binding_policy policy);
void binding_free(const struct binding *binding);

struct binding_rank {
    uint32_t rank, ranks; /* on its host */
    const char *cpu_list; /* if the policy is listed; empty for no binding */
};

/* The policy must have a unit. False if the rank's list names a core that this host lacks. */
bool binding_cpuset(const struct binding *binding, struct binding_rank rank, struct cpuset *cpuset);

/* The message for that. It takes the rank, its list, and the number and name of the units. */
#define BINDING_LACKS_CORE                                                                         \
    "rank %u cannot have slot=%s: its host has %u %ss for it, numbered from 0"

/* The rank's own part of the unit that it would be bound to, or of the host. It has whole cores if
 * there are enough. */
struct cpuset binding_share(const struct binding *binding, struct binding_rank rank);

/* Binds the calling process, whose environment is the rank's, if the policy or OpenMP asks for it.
 * Returns the unit, or UNIT_UNKNOWN with errno set. */
enum unit binding_apply(const struct binding *binding, struct binding_rank rank);

/* Says where the calling process may run. */
void binding_report(uint32_t rank, enum unit unit);

#endif
