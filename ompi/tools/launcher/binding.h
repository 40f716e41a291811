/* Where on its host each rank may run. Ranks take the machine's units in order and wrap round,
 * and never leave the processors that mpirun itself may use. Only a job that asks for binding, or
 * for a number of ranks on each unit, scans the hardware. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_BINDING_H
#define TERN_OMPI_TOOLS_LAUNCHER_BINDING_H

#include "ompi/tools/launcher/topology.h"

#include <stdbool.h>

struct binding_policy {
    enum unit unit;   /* that a rank is bound to */
    uint32_t width;   /* how many of those it gets */
    enum unit spread; /* ranks go round-robin over these; UNIT_NONE for the whole host */
    uint32_t run;     /* how many ranks in a row each of those gets */
};

struct binding {
    struct binding_policy policy;
    struct cpusets units, spread;
};

/* Ends mpirun with a message if this machine has no such units. */
struct binding binding_plan(struct binding_policy policy);
void binding_free(const struct binding *binding);

/* `rank` is a local rank. The policy must have a unit. */
struct cpuset binding_cpuset(const struct binding *binding, uint32_t rank);

/* Binds the calling process there, if the policy has a unit. On failure errno tells why. */
bool binding_apply(const struct binding *binding, uint32_t rank);

/* Says where the calling process may run. */
void binding_report(uint32_t rank, enum unit unit);

#endif
