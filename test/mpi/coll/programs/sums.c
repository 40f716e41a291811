/* Prints a digest of floating-point sums, whose bits depend on the order of the additions, so that
 * jobs can be compared. Within the job, they must not depend on the form, the memory or the rank.
 */
#include "test/mpi/coll/trial.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum sum { ALLREDUCE, REDUCE, REDUCE_SCATTER, SCAN, EXSCAN, SUMS };
static const char *const names[SUMS] = {"allreduce", "reduce", "reduce_scatter", "scan", "exscan"};

static void add_up(struct trial *t, enum sum sum, const double *in, double *out, int count)
{
    int each = (count + world_size - 1) / world_size;
    if (sum == ALLREDUCE)
        COLLECTIVE(t, Allreduce, Iallreduce, in, out, count, MPI_DOUBLE, MPI_SUM);
    else if (sum == REDUCE)
        COLLECTIVE(t, Reduce, Ireduce, in, out, count, MPI_DOUBLE, MPI_SUM, world_size / 2);
    else if (sum == REDUCE_SCATTER)
        COLLECTIVE(t, Reduce_scatter_block, Ireduce_scatter_block, in, out, each, MPI_DOUBLE,
                   MPI_SUM);
    else if (sum == SCAN)
        COLLECTIVE(t, Scan, Iscan, in, out, count, MPI_DOUBLE, MPI_SUM);
    else
        COLLECTIVE(t, Exscan, Iexscan, in, out, count, MPI_DOUBLE, MPI_SUM);
}

static uint64_t digest_of(const void *data, size_t bytes)
{
    uint64_t digest = 0, word;
    for (size_t at = 0; at < bytes; at += sizeof word) {
        memcpy(&word, (const char *)data + at, sizeof word);
        digest = (digest ^ (digest >> 29) ^ word) * UINT64_C(0xbf58476d1ce4e5b9);
    }
    return digest;
}

/* The digest of this rank's result. Each form runs with no, some or all ranks' buffers mapped. */
static uint64_t digest_of_sum(enum sum sum, int count)
{
    size_t length = (size_t)count + (size_t)world_size, bytes = length * sizeof(double);
    double *plain = test_alloc(2 * bytes), *mapped;
    MPI_Alloc_mem((MPI_Aint)(2 * bytes), MPI_INFO_NULL, &mapped);
    for (size_t i = 0; i < length; i++)
        plain[i] = mapped[i] = 1 / ((double)(test_random() % 2000) - 999.5);
    uint64_t first = 0;
    for (int turn = 0; turn < 2 * FORMS; turn++) {
        struct trial trial = {.comm = MPI_COMM_WORLD, .form = (enum form)(turn % FORMS)};
        double *in = turn >= FORMS && (turn % 2 || world_rank % 2) ? mapped : plain;
        test_context("%s of %d doubles, turn %d", names[sum], count, turn);
        add_up(&trial, sum, in, memset(in + length, 0, bytes), count);
        uint64_t digest = digest_of(in + length, bytes);
        first = turn ? first : digest;
        CHECK(digest == first, "the bits differ from those of the first turn");
    }
    MPI_Free_mem(mapped);
    free(plain);
    return first;
}

static void sums_have_the_same_bits(void)
{
    static const int counts[] = {5, 100, 2049, 40001};
    uint64_t *all = test_alloc((size_t)world_size * sizeof *all);
    test_random_stream((uint64_t)world_rank);
    for (enum sum sum = ALLREDUCE; sum < SUMS; sum++) {
        for (size_t c = 0; c < sizeof counts / sizeof *counts; c++) {
            uint64_t own = digest_of_sum(sum, counts[c]);
            MPI_Allgather(&own, 1, MPI_UINT64_T, all, 1, MPI_UINT64_T, MPI_COMM_WORLD);
            CHECK(sum != ALLREDUCE || own == all[0], "the bits differ from rank 0's");
            if (world_rank == 0)
                printf("digest %s:%d %016" PRIx64 "\n", names[sum], counts[c],
                       digest_of(all, (size_t)world_size * sizeof *all));
        }
    }
    free(all);
}

const struct test_case test_cases[] = {
    TEST(sums_have_the_same_bits, 10),
    {0},
};
