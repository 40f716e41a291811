/* The part of binding that needs no knowledge of the hardware. */
#include "ompi/tools/launcher/binding.h"

#include "ompi/tools/launcher/report.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void binding_check_unit(const char *unit)
{
    static const char *const units[] = {"hwthread", "core", "l1cache", "l2cache",
                                        "l3cache",  "numa", "package", "socket"};
    for (size_t i = 0; i < LENGTH_OF(units); i++)
        if (strcmp(unit, units[i]) == 0)
            return;
    report_fatal(EXIT_USAGE, "--bind-to needs none, " BINDING_UNITS ", not '%s'", unit);
}

struct binding_mask binding_own_mask(void)
{
    struct binding_mask mask = {0};
    sched_getaffinity(0, sizeof mask, mask.sets);
    return mask;
}

void binding_report(uint32_t rank, const char *unit)
{
    struct binding_mask mask = binding_own_mask();
    char host[HOST_NAME_MAX + 1] = "", list[800] = "";
    gethostname(host, sizeof host);
    for (size_t first = 0, end; first < BINDING_PROCESSORS; first = end + 1) {
        for (end = first; CPU_ISSET_S(end, sizeof mask, mask.sets);)
            end++;
        size_t used = strlen(list);
        if (end > first)
            snprintf(list + used, sizeof list - used, end - first > 1 ? ",%zu-%zu" : ",%zu", first,
                     end - 1);
    }
    report("rank %u on %s is %s%s: processors %s", rank, host, unit ? "bound to " : "not bound",
           unit ? unit : "", list + 1);
}
