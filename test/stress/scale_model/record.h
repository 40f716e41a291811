/* Has the library record one rank's nonblocking collective, without starting it. */
#ifndef TEST_STRESS_SCALE_MODEL_RECORD_H
#define TEST_STRESS_SCALE_MODEL_RECORD_H

#include "ompi/coll/coll.h"

/* Of doubles, with MPI_SUM and root 0. `bytes` is the length of the vector or of a block. */
struct call {
    enum collective_kind collective;
    size_t bytes;
};

struct recorded {
    size_t steps, scratch_bytes;
    size_t schedule_bytes; /* complete only without a visitor */
};

/* The steps go to `visit`, those of a branch at the place of its fork. If that is null, they go
 * into the schedule as usual. */
struct recorded record(int rank, struct call call, void (*visit)(const struct step *step));

#endif
