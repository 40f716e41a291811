/* A domain is the processors that share both a NUMA node and a last-level cache. Its number is the
 * same in all the host's processes, and numbers sort by node first and then by cache.
 *
 * An affinity mask that lies within one node, but in several caches or in an unknown one, has a
 * number for that node, just below those of its caches. Any other mask has UINT32_MAX. */
#ifndef TERN_OPAL_SYS_DOMAIN_H
#define TERN_OPAL_SYS_DOMAIN_H

#include <stdint.h>

/* By the calling thread's mask. It reads three files and two directories. `root` is a prefix for
 * /sys; only tests pass other than "". */
uint32_t domain_of_this_process(const char *root);

struct processors;
uint32_t domain_of_mask(const char *root, const struct processors *mask);

#endif
