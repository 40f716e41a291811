/* The parameters of ompi/ itself. They are in a header, as the tools list and check them without
 * linking the library. */
#ifndef TERN_OMPI_CORE_PARAMS_H
#define TERN_OMPI_CORE_PARAMS_H

#include "pml/pml.h"

struct library_settings {
    size_t comm_allgather_limit; /* see ompi/construct/agree.h */
    bool alloc_mem_shared, shared_heap;
    size_t shared_heap_threshold;
};

/* The table of struct library_settings, and then the engine's; null past the last. */
static inline const struct param_table *library_param_table(size_t index)
{
    static const struct param params[] = {
        /* By default a host's worth of ranks, whose table of context ids takes 512 bytes. */
        {"mpi_comm_allgather_limit", PARAM_SIZE,
         offsetof(struct library_settings, comm_allgather_limit), "128", .max = 1 << 16,
         .help =
             "The most processes in a communicator whose constructors exchange context ids in "
             "one allgather. Larger ones take up to three collectives, to save 4 bytes for each "
             "process. It must be the same on all ranks."},
        {"mpi_alloc_mem_shared", PARAM_BOOL, offsetof(struct library_settings, alloc_mem_shared),
         "true",
         .help = "Whether MPI_Alloc_mem gives memory that the host's other ranks can map. "
                 "If not, it calls malloc."},
        {"mpi_shared_heap", PARAM_BOOL, offsetof(struct library_settings, shared_heap), "false",
         .help = "Whether mpirun has the program's own large allocations served from such memory, "
                 "as --shared-heap does."},
        {"mpi_shared_heap_threshold", PARAM_SIZE,
         offsetof(struct library_settings, shared_heap_threshold), "32k", .min = 4096,
         .max = SIZE_MAX / 2, .help = "The smallest of those allocations, from MPI_Init on."},
    };
    static const struct param_table table = {params, LENGTH_OF(params)};
    return index == 0 ? &table : pml_param_table(index - 1);
}

#endif
