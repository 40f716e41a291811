/* Reaches into the library to set its counters just short of their wraps, which traffic alone would
 * take hours to reach. One of 64 bits is set just short of 2^32, where a narrow copy would wrap. */
#ifndef TEST_STRESS_SOAK_PROGRAMS_COUNTERS_H
#define TEST_STRESS_SOAK_PROGRAMS_COUNTERS_H

#include <mpi.h>

/* Both are collective over the world, while no message is under way and no other thread runs.
 * `comm` is the communicator whose count of nonblocking collectives is wound. */
void counters_wind(MPI_Comm comm);

/* The name of a counter that was wound and has wrapped in no rank; null if there is none. */
const char *counters_unwrapped(void);

#endif
