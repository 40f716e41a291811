/* Some options need a process beside a rank that another launcher starts: to print its stack at the
 * timeout, or to filter its output. Then the shim stays, as the rank's parent. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_SHIM_PARENT_H
#define TERN_OMPI_TOOLS_LAUNCHER_SHIM_PARENT_H

#include "ompi/tools/launcher/streams.h"

struct shim_duties {
    struct pattern_values rank;
    uint32_t stacks_after; /* seconds; 0 for never */
    struct output_policy output;
    bool has_input;
};

/* Returns null in the process that is to become the rank: a child, if there are any duties. The
 * parent ends as that child does. A failure returns, with errno set, what could not be made. */
const char *shim_parent_fork(const struct shim_duties *duties);

#endif
