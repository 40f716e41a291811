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

/* The same among the threads of this process. The first only asks whether the others would work. */
static inline bool barrier_reaches_threads(void)
{
    long commands = syscall(SYS_membarrier, MEMBARRIER_CMD_QUERY, 0, 0);
    return commands > 0 && commands & MEMBARRIER_CMD_PRIVATE_EXPEDITED;
}

static inline bool barrier_join_threads(void)
{
    return syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
}

static inline bool barrier_force_threads(void)
{
    return syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0;
}

#endif
