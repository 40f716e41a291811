/* Checking and timing one collective on MPI_COMM_WORLD. Every rank calls these alike. */
#ifndef TERN_OMPI_TOOLS_TUNER_TIMED_CALL_H
#define TERN_OMPI_TOOLS_TUNER_TIMED_CALL_H

#include "ompi/core/params.h"

/* Of doubles, with MPI_SUM. `bytes` is what the rules mean by that: the vector's, or a block's. */
struct timed_call {
    enum collective_kind collective;
    size_t bytes;
    int rank, ranks;
    double *in, *out; /* each of timed_call_room */
};

size_t timed_call_room(const struct timed_call *call);

/* Makes the call once. False if this rank's result is wrong. */
bool timed_call_is_right(const struct timed_call *call, int root);

/* The mean time of a call in the slowest rank. A barrier comes before each, and the root moves on
 * by a rank. */
double timed_call_seconds(const struct timed_call *call, int first_root, int calls);

#endif
