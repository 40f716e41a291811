/* Packs and unpacks any layout on a GPU. Neighbouring threads take neighbouring bytes of the
 * stream, so that side's accesses coalesce. It is also valid C, given the thread indices.
 * After a change here or in the headers, run `make update-ptx`. */
#include "datatype/device_kernels.h"

#ifdef __CUDACC__
#define KERNEL extern "C" __global__
#else
#define KERNEL
#endif

struct __attribute__((aligned(16))) wide {
    uint64_t low, high;
};

/* Makes the widest move that both addresses allow, and returns its length. */
DT_SHARED size_t move_aligned(char *to, const char *from, size_t most)
{
    uintptr_t both = (uintptr_t)to | (uintptr_t)from;
    if (most >= 16 && both % 16 == 0) {
        *(struct wide *)to = *(const struct wide *)from;
        return 16;
    }
    if (most >= 8 && both % 8 == 0) {
        *(uint64_t *)to = *(const uint64_t *)from;
        return 8;
    }
    if (most >= 4 && both % 4 == 0) {
        *(uint32_t *)to = *(const uint32_t *)from;
        return 4;
    }
    *to = *from;
    return 1;
}

DT_SHARED void move_shares(const struct dt_launch *launch, int packs)
{
    size_t thread = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    size_t step = (size_t)gridDim.x * blockDim.x * launch->share;
    for (size_t first = thread * launch->share; first < launch->bytes; first += step) {
        size_t end = launch->bytes - first < launch->share ? launch->bytes : first + launch->share;
        for (size_t at = first; at < end;) {
            struct dt_block block = dt_locate(&launch->layout, launch->position + at);
            char *memory = (char *)((uintptr_t)launch->base + (uintptr_t)block.offset);
            size_t stop = block.size < end - at ? at + block.size : end;
            while (at < stop) {
                char *stream = launch->stream + at;
                size_t moved = packs ? move_aligned(stream, memory, stop - at)
                                     : move_aligned(memory, stream, stop - at);
                at += moved;
                memory += moved;
            }
        }
    }
}

KERNEL void tern_pack(struct dt_launch launch)
{
    move_shares(&launch, 1);
}

KERNEL void tern_unpack(struct dt_launch launch)
{
    move_shares(&launch, 0);
}
