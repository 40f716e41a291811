#include "opal/accelerator/accelerator.h"

#pragma GCC visibility push(default)
#include "ompi/api/mpi-ext.h"
#pragma GCC visibility pop

int MPIX_Query_cuda_support(void)
{
    return accelerator_is_usable();
}
