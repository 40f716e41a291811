/* The product's kernels, compiled for the host. */
#ifndef TEST_TRANSPORT_CUDA_DRIVER_KERNELS_H
#define TEST_TRANSPORT_CUDA_DRIVER_KERNELS_H

#include <stddef.h>

struct kernel {
    const char *name;
    void (*thread)(const void *argument);
    size_t argument_size;
};

/* Ends with a null name. */
extern const struct kernel kernels[];

#endif
