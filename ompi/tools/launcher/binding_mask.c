/* Binding without hwloc. The affinity mask shows only processors, so each counts as a core. */
#include "ompi/tools/launcher/binding.h"

#include "ompi/tools/launcher/report.h"

#include <stdlib.h>
#include <string.h>

struct binding {
    struct binding_mask allowed;
    bool to_one;
};

struct binding *binding_plan(const char *unit)
{
    struct binding *binding = allocate_or_exit(1, sizeof *binding);
    binding->allowed = binding_own_mask();
    binding->to_one = strcmp(unit, "hwthread") == 0 || strcmp(unit, "core") == 0;
    if (!binding->to_one)
        report("binding to %s needs hwloc, which Tern was built without; ranks keep this "
               "affinity mask",
               unit);
    return binding;
}

void binding_free(struct binding *binding)
{
    free(binding);
}

bool binding_apply(const struct binding *binding, uint32_t rank)
{
    struct binding_mask one = {0};
    uint32_t count = (uint32_t)CPU_COUNT_S(sizeof one, binding->allowed.sets);
    for (size_t processor = 0, place = 0; place < count; processor++)
        if (CPU_ISSET_S(processor, sizeof one, binding->allowed.sets) && place++ == rank % count)
            CPU_SET_S(processor, sizeof one, one.sets);
    return !binding->to_one || sched_setaffinity(0, sizeof one, one.sets) == 0;
}
