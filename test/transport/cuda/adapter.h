/* What a test may read and set in the mock adapter, which exports it as `adapter_probe`. */
#ifndef TEST_TRANSPORT_CUDA_ADAPTER_H
#define TEST_TRANSPORT_CUDA_ADAPTER_H

#include <stddef.h>

struct adapter_probe {
    _Atomic size_t regions;                    /* now */
    _Atomic size_t registrations, bytes_moved; /* so far */
    _Atomic size_t accesses_until_loss;        /* 0: the peer is never lost */
};

#endif
