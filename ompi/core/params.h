/* The parameters of ompi/ itself. They are in a header, as the tools list and check them without
 * linking the library. */
#ifndef TERN_OMPI_CORE_PARAMS_H
#define TERN_OMPI_CORE_PARAMS_H

#include "pml/pml.h"

/* Those that have a choice of algorithms: see ompi/coll/catalogue.h. */
enum collective_kind {
    COLLECTIVE_BARRIER,
    COLLECTIVE_ALLREDUCE,
    COLLECTIVE_REDUCE,
    COLLECTIVE_REDUCE_SCATTER,
    COLLECTIVE_SCAN,
    COLLECTIVE_BCAST,
    COLLECTIVE_GATHER,
    COLLECTIVE_SCATTER,
    COLLECTIVE_ALLGATHER,
    COLLECTIVE_ALLTOALL,
    COLLECTIVE_KINDS
};

struct coll_settings {
    const char *algorithms[COLLECTIVE_KINDS];
    size_t leaders, group_size, segment_bytes;
    bool verbose, is_reproducible;
};

struct library_settings {
    size_t comm_allgather_limit; /* see ompi/construct/agree.h */
    size_t connect_timeout;
    bool alloc_mem_shared, shared_heap;
    size_t shared_heap_threshold;
    struct coll_settings coll;
};

#define COLL_AT(member) offsetof(struct library_settings, coll.member)
#define COLL_RULES(KIND, calls, names)                                                             \
    COLL_AT(algorithms[COLLECTIVE_##KIND]), "",                                                    \
        .help = "The algorithm for " calls ": " names                                              \
                " or hierarchical. It may be a list of rules, each "                               \
                "`ALGORITHM[:ranks=N-M][:hosts=N-M][:bytes=N-M]`."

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
        {"mpi_connect_timeout", PARAM_SECONDS, offsetof(struct library_settings, connect_timeout),
         "600", .max = UINT32_MAX,
         .help = "How many seconds MPI_Comm_connect waits for the port to accept, unless the info "
                 "key timeout says. 0 means no limit."},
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
        {"coll_barrier_algorithm", PARAM_TEXT,
         COLL_RULES(BARRIER, "MPI_Barrier",
                    "recursive_doubling, linear_doubling, shared_linear, shared_direct")},
        {"coll_allreduce_algorithm", PARAM_TEXT,
         COLL_RULES(ALLREDUCE, "MPI_Allreduce",
                    "recursive_doubling, linear_doubling, rabenseifner, shared_linear, "
                    "shared_direct, shared_scatter")},
        {"coll_reduce_algorithm", PARAM_TEXT,
         COLL_RULES(REDUCE, "MPI_Reduce",
                    "binomial, chain, rabenseifner, shared_linear, shared_scatter")},
        {"coll_reduce_scatter_algorithm", PARAM_TEXT,
         COLL_RULES(REDUCE_SCATTER, "MPI_Reduce_scatter and its block form",
                    "recursive_halving, pairwise")},
        {"coll_scan_algorithm", PARAM_TEXT,
         COLL_RULES(SCAN, "MPI_Scan and MPI_Exscan", "recursive_doubling, chain, shared")},
        {"coll_bcast_algorithm", PARAM_TEXT,
         COLL_RULES(BCAST, "MPI_Bcast", "binomial, chain, scatter_allgather, shared")},
        {"coll_gather_algorithm", PARAM_TEXT, COLL_RULES(GATHER, "MPI_Gather", "linear, binomial")},
        {"coll_scatter_algorithm", PARAM_TEXT,
         COLL_RULES(SCATTER, "MPI_Scatter", "linear, binomial")},
        {"coll_allgather_algorithm", PARAM_TEXT,
         COLL_RULES(ALLGATHER, "MPI_Allgather and MPI_Allgatherv", "bruck, ring, shared")},
        {"coll_alltoall_algorithm", PARAM_TEXT,
         COLL_RULES(ALLTOALL, "MPI_Alltoall", "linear, bruck, shared")},
        {"coll_verbose", PARAM_BOOL, COLL_AT(verbose), "false",
         .help = "Whether a communicator's rank 0 names a collective's algorithm on standard "
                 "error, the first time that it is chosen for that many ranks and hosts."},
        {"coll_reproducible", PARAM_BOOL, COLL_AT(is_reproducible), "false",
         .help = "Whether reductions ignore which ranks share a host or a cache, so that their "
                 "rounding depends only on the number of ranks. They are then slower."},
        {"coll_leaders", PARAM_SIZE, COLL_AT(leaders), "8", .min = 1, .max = 1 << 16,
         .help = "The most ranks of a host that take a long collective's data across the network. "
                 "It should be at least the number of adapters."},
        {"coll_group_size", PARAM_SIZE, COLL_AT(group_size), "16", .min = 2, .max = 1 << 16,
         .help = "The most ranks of a host that form one group in a hierarchical collective. Ranks "
                 "that are bound to different caches are never in one."},
        {"coll_segment_size", PARAM_SIZE, COLL_AT(segment_bytes), "4m", .min = 1 << 10,
         .max = 1 << 30,
         .help = "The most data that passes through the stages of a hierarchical or shared "
                 "collective at a time."},
    };
    static const struct param_table table = {params, LENGTH_OF(params)};
    return index == 0 ? &table : pml_param_table(index - 1);
}

#endif
