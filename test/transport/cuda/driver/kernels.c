/* Compiled with -fsanitize=thread,alignment, only to get a call before each access to memory.
 * kernel_hooks.c answers those calls: no sanitizer's library takes part. */
#include "test/transport/cuda/driver/kernels.h"

#include "test/transport/cuda/driver/standin.h"

#define threadIdx standin_place(0)
#define blockIdx standin_place(1)
#define blockDim standin_place(2)
#define gridDim standin_place(3)

#include "datatype/device_kernels.cu" // NOLINT(bugprone-suspicious-include)

static void pack(const void *argument)
{
    tern_pack(*(const struct dt_launch *)argument);
}

static void unpack(const void *argument)
{
    tern_unpack(*(const struct dt_launch *)argument);
}

const struct kernel kernels[] = {
    {"tern_pack", pack, sizeof(struct dt_launch)},
    {"tern_unpack", unpack, sizeof(struct dt_launch)},
    {0},
};
