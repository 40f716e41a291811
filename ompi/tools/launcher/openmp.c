#include "ompi/tools/launcher/openmp.h"

#include "ompi/tools/launcher/report.h"

#include <stdlib.h>
#include <string.h>

static const char *value_of(const char *name)
{
    const char *value = getenv(name);
    return value ? value + strspn(value, " \t") : "";
}

bool openmp_binds_threads(void)
{
    /* Intel's and LLVM's variable may hold only modifiers, such as verbose, or the type none. */
    static const char *const types[] = {"compact",  "scatter", "balanced",
                                        "explicit", "logical", "physical"};
    for (size_t i = 0; i < LENGTH_OF(types); i++)
        if (strcasestr(value_of("KMP_AFFINITY"), types[i]))
            return true;
    const char *policy = value_of("OMP_PROC_BIND");
    if (*policy)
        return !strcasestr(policy, "false");
    return *value_of("OMP_PLACES") || *value_of("GOMP_CPU_AFFINITY");
}

void openmp_keep_within(const struct cpuset *share)
{
    if (!*value_of("GOMP_CPU_AFFINITY"))
        return;
    char *list = cpuset_text(share);
    if (setenv("GOMP_CPU_AFFINITY", list, 1) != 0)
        report_fatal(EXIT_FAILURE, "out of memory");
    free(list);
}
