/* For cases that watch what messages from rank 0 to rank 1 do to the driver. */
#ifndef TEST_TRANSPORT_CUDA_PAIR_H
#define TEST_TRANSPORT_CUDA_PAIR_H

#include "test/transport/cuda/gpu.h"

/* For a bare case: takes pairs of a variable and its value, and a null. */
void init_with(const char *const *settings);
#define INIT_WITH(...) init_with((const char *const[]){__VA_ARGS__, NULL})

/* Fills, passes and checks the whole buffer. */
void transfer(const struct buffer *buffer, unsigned message);

/* Over all ranks. */
long summed(long value);

/* What the library alone adds to a counter of both ranks, for the second of two messages. */
long cost(const char *counter, struct end from, struct end to, size_t least);

#endif
