/* What the compiler calls from kernels.c. The two are joined and these names made local, so that
 * they stay apart from a real sanitizer's. */
#include "test/transport/cuda/driver/standin.h"

#include <stdio.h>
#include <stdlib.h>

#define HOOK(name, size)                                                                           \
    void __tsan_##name(const void *address)                                                        \
    {                                                                                              \
        standin_access(address, size);                                                             \
    }
#define HOOKS(size) HOOK(read##size, size) HOOK(write##size, size)

HOOKS(1)
HOOKS(2)
HOOKS(4)
HOOKS(8)
HOOKS(16)

void __tsan_read_range(const void *address, size_t size)
{
    standin_access(address, size);
}

void __tsan_write_range(const void *address, size_t size)
{
    standin_access(address, size);
}

void __tsan_init(void)
{
}

void __tsan_func_entry(const void *caller)
{
    (void)caller;
}

void __tsan_func_exit(void)
{
}

void __ubsan_handle_type_mismatch_v1(const void *description, const void *address)
{
    (void)description;
    fprintf(stderr, "CUDA stand-in: a kernel's access at %p is misaligned\n", address);
    abort();
}
