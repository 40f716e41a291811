/* Linux's membarrier: one process forces a memory barrier on the others, so that their side of a
 * protocol needs only a compiler barrier. It reaches the processes that have called barrier_join.
 */
#ifndef TERN_OPAL_SYS_BARRIER_H
#define TERN_OPAL_SYS_BARRIER_H

#include <linux/membarrier.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Both are false where the kernel or a sandbox refuses. */
static inline bool barrier_join(void)
{
    return syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED, 0, 0) == 0;
}

static inline bool barrier_force(void)
{
    return syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL_EXPEDITED, 0, 0) == 0;
}

#endif
