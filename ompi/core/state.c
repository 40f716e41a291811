#include "ompi/core/state.h"

#include <inttypes.h>
#include <stdio.h>

struct runtime runtime;
enum tern_status (*replace_coll_rules)(enum collective_kind collective, const char *text);

struct process_name runtime_name_of(uint32_t process)
{
    struct process_name name = {"a process of another job"};
    if (!runtime_is_foreign(process))
        snprintf(name.text, sizeof name.text, "world rank %" PRIu32, process);
    return name;
}
