/* What the GPU's kernels are launched with. Every address is one that the device can reach. */
#ifndef TERN_DATATYPE_DEVICE_KERNELS_H
#define TERN_DATATYPE_DEVICE_KERNELS_H

#include "datatype/index.h"

struct dt_launch {
    struct dt_layout layout;
    char *base, *stream;
    size_t position, bytes; /* the range of the stream, which begins at `stream` */
    size_t share;           /* bytes for each thread at a time: a power of two, at most 16 */
};

#endif
