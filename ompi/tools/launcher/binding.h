/* Binds rank after rank to the next unit of the machine, wrapping round, and never beyond the
 * processors that mpirun itself may use. Only a job that asks for binding scans the hardware. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_BINDING_H
#define TERN_OMPI_TOOLS_LAUNCHER_BINDING_H

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

#define BINDING_UNITS "hwthread, core, l1cache, l2cache, l3cache, numa or package"

struct binding;

/* Ends mpirun with a message if the unit is unknown. */
void binding_check_unit(const char *unit);

/* Ends mpirun with a message if this machine has no such unit. */
struct binding *binding_plan(const char *unit);
void binding_free(struct binding *binding);

/* Binds the calling process. On failure errno tells why. */
bool binding_apply(const struct binding *binding, uint32_t rank);

/* Says where the calling process may run. `unit` is null if it is not bound. */
void binding_report(uint32_t rank, const char *unit);

enum { BINDING_PROCESSORS = 8192 }; /* as many as Linux can have */
struct binding_mask {
    cpu_set_t sets[BINDING_PROCESSORS / CPU_SETSIZE];
};
struct binding_mask binding_own_mask(void);

#endif
