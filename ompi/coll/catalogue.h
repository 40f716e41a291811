/* The collectives that have a choice of algorithms, and their algorithms, by the names that users
 * know. It is in a header, as the tools list them without linking the library. */
#ifndef TERN_OMPI_COLL_CATALOGUE_H
#define TERN_OMPI_COLL_CATALOGUE_H

#include "ompi/core/params.h"

enum algorithm {
    ALGORITHM_LINEAR,
    ALGORITHM_BINOMIAL,
    ALGORITHM_CHAIN,
    ALGORITHM_RING,
    ALGORITHM_BRUCK,
    ALGORITHM_PAIRWISE,
    ALGORITHM_RECURSIVE_DOUBLING,
    ALGORITHM_LINEAR_DOUBLING,
    ALGORITHM_RECURSIVE_HALVING,
    ALGORITHM_RABENSEIFNER,
    ALGORITHM_SCATTER_ALLGATHER,
    ALGORITHM_SHARED,
    ALGORITHM_SHARED_LINEAR,
    ALGORITHM_SHARED_DIRECT,
    ALGORITHM_SHARED_SCATTER,
    ALGORITHM_HIERARCHICAL,
    ALGORITHMS
};

static inline const char *algorithm_name(enum algorithm algorithm)
{
    static const char *const names[ALGORITHMS] = {"linear",
                                                  "binomial",
                                                  "chain",
                                                  "ring",
                                                  "bruck",
                                                  "pairwise",
                                                  "recursive_doubling",
                                                  "linear_doubling",
                                                  "recursive_halving",
                                                  "rabenseifner",
                                                  "scatter_allgather",
                                                  "shared",
                                                  "shared_linear",
                                                  "shared_direct",
                                                  "shared_scatter",
                                                  "hierarchical"};
    return names[algorithm];
}

/* A set of algorithms has a bit for each. */
#define ONLY(name) (1U << ALGORITHM_##name)

enum {
    SHARED_ALGORITHMS =
        ONLY(SHARED) | ONLY(SHARED_LINEAR) | ONLY(SHARED_DIRECT) | ONLY(SHARED_SCATTER)
};

static inline bool algorithm_is_shared(enum algorithm algorithm)
{
    return SHARED_ALGORITHMS >> algorithm & 1;
}

struct collective_entry {
    const char *name;
    unsigned algorithms;
};

static inline struct collective_entry collective_entry(enum collective_kind collective)
{
    enum {
        SHORT = ONLY(RECURSIVE_DOUBLING) | ONLY(LINEAR_DOUBLING) | ONLY(SHARED_LINEAR) |
                ONLY(SHARED_DIRECT)
    };
    static const struct collective_entry entries[COLLECTIVE_KINDS] = {
        [COLLECTIVE_BARRIER] = {"barrier", SHORT},
        [COLLECTIVE_ALLREDUCE] = {"allreduce", SHORT | ONLY(RABENSEIFNER) | ONLY(SHARED_SCATTER)},
        [COLLECTIVE_REDUCE] = {"reduce", ONLY(BINOMIAL) | ONLY(CHAIN) | ONLY(RABENSEIFNER) |
                                             ONLY(SHARED_LINEAR) | ONLY(SHARED_SCATTER)},
        [COLLECTIVE_REDUCE_SCATTER] = {"reduce_scatter", ONLY(RECURSIVE_HALVING) | ONLY(PAIRWISE)},
        [COLLECTIVE_SCAN] = {"scan", ONLY(RECURSIVE_DOUBLING) | ONLY(CHAIN) | ONLY(SHARED)},
        [COLLECTIVE_BCAST] = {"bcast", ONLY(BINOMIAL) | ONLY(CHAIN) | ONLY(SCATTER_ALLGATHER) |
                                           ONLY(SHARED)},
        [COLLECTIVE_GATHER] = {"gather", ONLY(LINEAR) | ONLY(BINOMIAL)},
        [COLLECTIVE_SCATTER] = {"scatter", ONLY(LINEAR) | ONLY(BINOMIAL)},
        [COLLECTIVE_ALLGATHER] = {"allgather", ONLY(BRUCK) | ONLY(RING) | ONLY(SHARED)},
        [COLLECTIVE_ALLTOALL] = {"alltoall", ONLY(LINEAR) | ONLY(BRUCK) | ONLY(SHARED)},
    };
    struct collective_entry entry = entries[collective];
    entry.algorithms |= ONLY(HIERARCHICAL);
    return entry;
}

#endif
