/* One rank of a job of any size, whose other ranks are pretended. In place of the engine, every
 * send completes at once, and every receive gets zeros, which change no MPI_MAX. So rank 0 of a
 * constructor sees peers that agree with it. */
#ifndef TEST_UNIT_OMPI_CONSTRUCT_PRETENDED_H
#define TEST_UNIT_OMPI_CONSTRUCT_PRETENDED_H

#include <stddef.h>
#include <stdint.h>

/* Since pretended_begin_counting. */
struct pretended_cost {
    size_t messages, bytes; /* sent and received */
    size_t peak_heap;       /* the most that the heap had grown by at any message, or at the end */
};

void pretended_open(uint32_t rank, uint32_t size);
void pretended_close(void);

void pretended_begin_counting(void);
struct pretended_cost pretended_cost(void);

#endif
