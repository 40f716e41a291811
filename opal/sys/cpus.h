/* How many CPUs this process may use. */
#ifndef TERN_OPAL_SYS_CPUS_H
#define TERN_OPAL_SYS_CPUS_H

#include <sched.h>
#include <stdbool.h>
#include <stddef.h>

/* The processors in the affinity mask. */
size_t cpus_allowed(void);

/* The calling thread's affinity mask and all the places of GNU's OpenMP, which binds the first
 * thread to one place as soon as it is loaded. False if OpenMP has bound no thread. */
bool cpus_of_openmp(cpu_set_t *cpus);

/* The smallest CPU quota of this process's cgroup and its ancestors, in CPUs; HUGE_VAL if there is
 * none. `root` is a prefix for the paths under /proc and /sys; only tests pass other than "". */
double cpus_quota(const char *root);

bool cpus_are_amd(void);

/* AMD's Zen 5, or later. */
bool cpus_are_zen5(void);

#endif
