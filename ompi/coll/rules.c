/* The built-in rules. docs/collectives.md shows them to users. */
#include "ompi/coll/rules.h"

#define KIB ((size_t)1 << 10)
#define FROM(least)                                                                                \
    {                                                                                              \
        least, 0                                                                                   \
    }
#define BELOW(limit)                                                                               \
    {                                                                                              \
        0, limit                                                                                   \
    }
#define UP_TO(most)                                                                                \
    {                                                                                              \
        0, (size_t)(most) + 1                                                                      \
    }

/* Fewer ranks of one host gain nothing by a second level. */
#define BY_HOST ALGORITHM_HIERARCHICAL, .hosts = FROM(2)
#define BY_CACHE ALGORITHM_HIERARCHICAL, .ranks = FROM(17)

static const struct rule barrier[] = {
    {ALGORITHM_RECURSIVE_DOUBLING, .ranks = UP_TO(2)},
    {BY_HOST},
    {BY_CACHE},
    {ALGORITHM_SHARED_DIRECT, .ranks = UP_TO(4)},
    {.algorithm = ALGORITHM_SHARED_LINEAR},
    {ALGORITHM_RECURSIVE_DOUBLING, .hosts = FROM(9)},
    {.algorithm = ALGORITHM_LINEAR_DOUBLING},
};

static const struct rule allreduce[] = {
    {ALGORITHM_RECURSIVE_DOUBLING, .ranks = UP_TO(2), .bytes = BELOW(8 * KIB)},
    {BY_HOST},
    {BY_CACHE},
    {ALGORITHM_SHARED_DIRECT, .ranks = UP_TO(2), .bytes = BELOW(128 * KIB)},
    {ALGORITHM_SHARED_DIRECT, .ranks = UP_TO(4), .bytes = BELOW(4 * KIB)},
    {ALGORITHM_SHARED_SCATTER, .bytes = FROM(4 * KIB)},
    {.algorithm = ALGORITHM_SHARED_LINEAR},
    {ALGORITHM_LINEAR_DOUBLING, .hosts = UP_TO(8), .bytes = UP_TO(256)},
    {ALGORITHM_RABENSEIFNER, .bytes = FROM(16 * KIB)},
    {.algorithm = ALGORITHM_RECURSIVE_DOUBLING},
};

static const struct rule reduce[] = {
    {ALGORITHM_BINOMIAL, .ranks = UP_TO(2), .bytes = BELOW(8 * KIB)},
    {BY_HOST},
    {BY_CACHE},
    {ALGORITHM_SHARED_SCATTER, .ranks = FROM(3), .bytes = FROM(16 * KIB)},
    {.algorithm = ALGORITHM_SHARED_LINEAR},
    {ALGORITHM_CHAIN, .ranks = UP_TO(4), .hosts = FROM(2), .bytes = FROM(16 * KIB)},
    {ALGORITHM_CHAIN, .ranks = UP_TO(16), .hosts = FROM(2), .least_per_rank = 16 * KIB},
    {ALGORITHM_RABENSEIFNER, .bytes = FROM(16 * KIB)},
    {.algorithm = ALGORITHM_BINOMIAL},
};

static const struct rule reduce_scatter[] = {
    {BY_HOST},
    {ALGORITHM_RECURSIVE_HALVING, .ranks = FROM(3), .bytes = BELOW(64 * KIB)},
    {ALGORITHM_RECURSIVE_HALVING, .hosts = FROM(64), .bytes = BELOW(128 * KIB)},
    {.algorithm = ALGORITHM_PAIRWISE},
};

static const struct rule scan[] = {
    {ALGORITHM_CHAIN, .least_per_rank = 32 * KIB},
    {BY_HOST},
    {ALGORITHM_SHARED, .ranks = {3, 17}, .bytes = UP_TO(KIB)},
    {ALGORITHM_CHAIN, .ranks = UP_TO(4), .hosts = FROM(2)},
    {ALGORITHM_CHAIN, .hosts = FROM(2), .least_per_rank = 4 * KIB},
    {.algorithm = ALGORITHM_RECURSIVE_DOUBLING},
};

static const struct rule bcast[] = {
    {ALGORITHM_BINOMIAL, .ranks = UP_TO(2), .bytes = UP_TO(64 * KIB)},
    {BY_HOST},
    {BY_CACHE},
    {.algorithm = ALGORITHM_SHARED},
    {ALGORITHM_BINOMIAL, .ranks = UP_TO(2)},
    {ALGORITHM_CHAIN, .ranks = UP_TO(4), .hosts = FROM(2), .bytes = FROM(16 * KIB)},
    {ALGORITHM_CHAIN, .ranks = UP_TO(16), .hosts = FROM(2), .least_per_rank = 16 * KIB},
    {ALGORITHM_SCATTER_ALLGATHER, .hosts = FROM(5), .bytes = FROM(32 * KIB)},
    {ALGORITHM_SCATTER_ALLGATHER, .ranks = FROM(5), .bytes = FROM(128 * KIB),
     .least_per_rank = KIB},
    {.algorithm = ALGORITHM_BINOMIAL},
};

static const struct rule gather_or_scatter[] = {
    {BY_HOST, .bytes = UP_TO(KIB)},
    {BY_HOST, .ranks = FROM(1024), .bytes = UP_TO(64 * KIB)},
    {ALGORITHM_BINOMIAL, .hosts = FROM(64), .bytes = UP_TO(32 * KIB)},
    {ALGORITHM_BINOMIAL, .ranks = FROM(9), .bytes = UP_TO(KIB)},
    {.algorithm = ALGORITHM_LINEAR},
};

static const struct rule allgather[] = {
    {ALGORITHM_RING, .ranks = UP_TO(2)},
    {BY_HOST},
    {BY_CACHE, .bytes = BELOW(256)},
    {.algorithm = ALGORITHM_SHARED},
    {ALGORITHM_BRUCK, .bytes = BELOW(32 * KIB)},
    {ALGORITHM_BRUCK, .hosts = FROM(64), .bytes = BELOW(256 * KIB)},
    {.algorithm = ALGORITHM_RING},
};

static const struct rule alltoall[] = {
    {ALGORITHM_LINEAR, .ranks = UP_TO(2), .bytes = BELOW(8 * KIB)},
    {BY_HOST, .bytes = UP_TO(KIB), .most_hosts_per_rank = 32},
    {ALGORITHM_SHARED, .bytes = UP_TO(16 * KIB)},
    {ALGORITHM_SHARED, .ranks = UP_TO(2), .bytes = UP_TO(512 * KIB)},
    {ALGORITHM_BRUCK, .ranks = FROM(12), .bytes = UP_TO(256)},
    {.algorithm = ALGORITHM_LINEAR},
};

static const struct rule *const built_in[COLLECTIVE_KINDS] = {
    [COLLECTIVE_BARRIER] = barrier,
    [COLLECTIVE_ALLREDUCE] = allreduce,
    [COLLECTIVE_REDUCE] = reduce,
    [COLLECTIVE_REDUCE_SCATTER] = reduce_scatter,
    [COLLECTIVE_SCAN] = scan,
    [COLLECTIVE_BCAST] = bcast,
    [COLLECTIVE_GATHER] = gather_or_scatter,
    [COLLECTIVE_SCATTER] = gather_or_scatter,
    [COLLECTIVE_ALLGATHER] = allgather,
    [COLLECTIVE_ALLTOALL] = alltoall,
};

const struct rule *user_rules[COLLECTIVE_KINDS];

static inline bool is_within(struct bounds bounds, size_t value)
{
    return value >= bounds.least && value <= bounds.below - 1;
}

static ALWAYS_INLINE enum algorithm first_fit(const struct rule *rule, const struct team *team,
                                              size_t bytes, unsigned unfit)
{
    size_t ranks = (size_t)team->size, hosts = (size_t)team->hosts;
    while (unfit >> rule->algorithm & 1 || !is_within(rule->ranks, ranks) ||
           !is_within(rule->bytes, bytes) || !is_within(rule->hosts, hosts) ||
           bytes < rule->least_per_rank * ranks ||
           (rule->most_hosts_per_rank && hosts * hosts > rule->most_hosts_per_rank * ranks))
        rule++;
    return rule->algorithm;
}

static COLD enum algorithm choose_for_user(const struct coll *coll, enum collective_kind collective,
                                           size_t bytes, unsigned unfit)
{
    enum algorithm algorithm = ALGORITHMS;
    if (user_rules[collective])
        algorithm = first_fit(user_rules[collective], &coll->team, bytes, unfit);
    if (algorithm == ALGORITHMS)
        algorithm = first_fit(built_in[collective], &coll->team, bytes, unfit);
    if (runtime.settings.coll.verbose && coll->comm->rank == 0)
        rules_report(&coll->team, collective, bytes, algorithm);
    return algorithm;
}

enum algorithm coll_choose(const struct coll *coll, enum collective_kind collective, size_t bytes,
                           unsigned unfit)
{
    unfit |= (coll->team.is_shared ? 0 : SHARED_ALGORITHMS) |
             (coll->team.split ? 0 : ONLY(HIERARCHICAL));
    if (UNLIKELY(user_rules[collective] || runtime.settings.coll.verbose) && coll->is_users)
        return choose_for_user(coll, collective, bytes, unfit);
    return first_fit(built_in[collective], &coll->team, bytes, unfit);
}
