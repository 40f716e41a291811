/* Variables that vary how the protocol matrix and the soak use MPI. */
#ifndef TEST_SUPPORT_MODES_H
#define TEST_SUPPORT_MODES_H

#include "test/support/harness.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Whether this rank's buffers are to come from MPI_Alloc_mem: TERN_TEST_MAPPED=even, odd or all. */
static inline bool uses_mapped_memory(void)
{
    const char *ranks = getenv("TERN_TEST_MAPPED");
    return ranks && strcmp(ranks, world_rank % 2 ? "even" : "odd") != 0;
}

/* With TERN_TEST_AWAY=1, now and then leaves MPI for a moment. It draws nothing from test_random.
 */
static inline void wander(void)
{
    enum { ONE_IN = 8, LONGEST_MICROSECONDS = 200 };
    static _Thread_local unsigned calls;
    if (!getenv("TERN_TEST_AWAY"))
        return;
    const int drawn = rand_r(&(unsigned){++calls * 2654435761U + (unsigned)world_rank});
    if (drawn % ONE_IN == 0)
        usleep((useconds_t)(drawn / ONE_IN % LONGEST_MICROSECONDS));
}

#endif
