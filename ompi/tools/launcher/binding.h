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
    enum unit spread; /* over which ranks are dealt; UNIT_NONE for the host as one */
    uint32_t run;     /* how many ranks in a row each of those gets */
};

struct binding {
    struct binding_policy policy;
    struct places units, spread;
};

/* Ends mpirun with a message if this machine has no such units. */
struct binding binding_plan(struct binding_policy policy);
void binding_free(const struct binding *binding);

/* `rank` counts only the ranks of this host. The policy has a unit. */
struct place binding_place(const struct binding *binding, uint32_t rank);

/* Binds the calling process there, if the policy has a unit. On failure errno tells why. */
bool binding_apply(const struct binding *binding, uint32_t rank);

/* Says where the calling process may run. */
void binding_report(uint32_t rank, enum unit unit);

#endif
