#include "ompi/tools/launcher/openmp.h"

#include "opal/util/compiler.h"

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
