/* Variables that vary how the protocol matrix and the soak use MPI. */
#ifndef TEST_SUPPORT_MODES_H
#define TEST_SUPPORT_MODES_H

#include <stdbool.h>

/* Whether this rank's buffers are to come from MPI_Alloc_mem: TERN_TEST_MAPPED=even, odd or all. */
bool uses_mapped_memory(void);

/* With TERN_TEST_AWAY=1, now and then leaves MPI for a moment. It draws nothing from test_random.
 */
void wander(void);

#endif
