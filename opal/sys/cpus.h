/* How much processor this process may use. */
#ifndef TERN_OPAL_SYS_CPUS_H
#define TERN_OPAL_SYS_CPUS_H

#include <stdbool.h>
#include <stddef.h>

/* The processors in the affinity mask. */
size_t cpus_allowed(void);

/* The tightest quota of the control groups above this process, in processors; HUGE_VAL if none.
 * `root` goes before the paths under /proc and /sys, and is "" but in tests. */
double cpus_quota(const char *root);

bool cpus_are_amd(void);

#endif
