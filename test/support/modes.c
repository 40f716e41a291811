#include "test/support/modes.h"

#include "test/support/harness.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool uses_mapped_memory(void)
{
    const char *ranks = getenv("TERN_TEST_MAPPED");
    return ranks && strcmp(ranks, world_rank % 2 ? "even" : "odd") != 0;
}

void wander(void)
{
    enum { ONE_IN = 8, LONGEST_MICROSECONDS = 200 };
    static _Thread_local unsigned calls;
    if (!getenv("TERN_TEST_AWAY"))
        return;
    const int drawn = rand_r(&(unsigned){++calls * 2654435761U + (unsigned)world_rank});
    if (drawn % ONE_IN == 0)
        usleep((useconds_t)(drawn / ONE_IN % LONGEST_MICROSECONDS));
}
