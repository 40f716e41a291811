/* The reductions against a model, with a predefined operation and with users' operations. */
#include "test/mpi/coll/reductions.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void run_all(MPI_Comm (*make)(void), bool inter)
{
    int most = world_size > 12 ? 2048 : world_size > 5 ? 20000 : 100000;
    int most_each = world_size > 12 ? 1 : world_size > 5 ? 129 : 8192;
    for (enum operation operation = PREDEFINED; operation < OPERATIONS; operation++) {
        operation_begin(operation);
        trials_run(make(), "allreduce", most, trial_allreduce);
        trials_run(make(), "reduce", most, trial_reduce);
        trials_run(make(), "reduce_scatter", most_each, trial_reduce_scatter);
        if (!inter)
            trials_run(make(), "scans", world_size > 5 ? 7 : most, trial_scans);
        if (world_size == 1)
            trials_run(make(), "reduce_local", most, trial_reduce_local);
        operation_end();
    }
}

static void results_follow_rank_order_within_a_group(void)
{
    run_all(reversed_world, false);
}

static void each_group_gets_the_result_of_the_other(void)
{
    run_all(uneven_intercommunicator, true);
}

/* Past 1 MiB, in several segments. Rank 0 is a group by itself. */
static void long_vectors_between_groups_follow_rank_order(void)
{
    operation_begin(ORDERED);
    trials_run_size(uneven_intercommunicator(), "allreduce", 140001, trial_allreduce);
    trials_run_size(uneven_intercommunicator(), "reduce", 140001, trial_reduce);
    trials_run_size(uneven_intercommunicator(), "reduce_scatter", 140001, trial_reduce_scatter);
    operation_end();
}

/* Rounding makes sums depend on their order, and signed zeros do that to maxima. */
static void allreduce_gives_every_rank_the_same_bits(void)
{
    enum { MOST = 5000 };
    static double in[MOST], out[MOST], first[MOST];
    test_random_stream((uint64_t)world_rank);
    for (int turn = 0; turn < 6; turn++) {
        int count = (const int[]){32, 500, MOST}[turn % 3];
        bool sum = turn < 3;
        for (int i = 0; i < count; i++)
            in[i] = sum ? 1 / (double)(test_random() % 1000 + 1) : test_random() % 2 ? 0.0 : -0.0;
        MPI_Allreduce(in, out, count, MPI_DOUBLE, sum ? MPI_SUM : MPI_MAX, MPI_COMM_WORLD);
        MPI_Bcast(memcpy(first, out, sizeof out), count, MPI_DOUBLE, 0, MPI_COMM_WORLD);
        CHECK(memcmp(first, out, (size_t)count * sizeof *out) == 0, "turn %d differs", turn);
    }
}

/* In the later turns, one rank keeps leaving MPI, so that its peers take over its puts. */
static void a_long_allreduce_gives_the_same_bits_in_mapped_memory(void)
{
    enum { COUNT = 150001, BYTES = COUNT * sizeof(double) };
    double *in = test_alloc(BYTES), *expected = test_alloc(BYTES), *mapped;
    MPI_Alloc_mem(2 * BYTES, MPI_INFO_NULL, &mapped);
    test_random_stream((uint64_t)world_rank);
    for (int i = 0; i < COUNT; i++)
        in[i] = mapped[i] = 1 / (double)(test_random() % 1000 + 1);
    MPI_Allreduce(in, expected, COUNT, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    for (int turn = 0; turn < 6; turn++) {
        double *out = memcpy(mapped + COUNT, in, BYTES);
        MPI_Request request;
        MPI_Iallreduce(turn % 2 ? MPI_IN_PLACE : mapped, out, COUNT, MPI_DOUBLE, MPI_SUM,
                       MPI_COMM_WORLD, &request);
        for (int done = turn < 2 || world_rank != turn % world_size; !done; usleep(100))
            MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(memcmp((char *)out, (char *)expected, BYTES) == 0, "turn %d differs", turn);
    }
    MPI_Free_mem(mapped);
    free(in);
    free(expected);
}

const struct test_case test_cases[] = {
    TEST(results_follow_rank_order_within_a_group, 1),
    TEST(results_follow_rank_order_within_a_group, 2),
    TEST(results_follow_rank_order_within_a_group, 3),
    TEST(results_follow_rank_order_within_a_group, 4),
    TEST(results_follow_rank_order_within_a_group, 7),
    TEST(results_follow_rank_order_within_a_group, 18),
    TEST(each_group_gets_the_result_of_the_other, 2),
    TEST(each_group_gets_the_result_of_the_other, 7),
    TEST(long_vectors_between_groups_follow_rank_order, 3),
    TEST(allreduce_gives_every_rank_the_same_bits, 2),
    TEST(allreduce_gives_every_rank_the_same_bits, 11),
    TEST(a_long_allreduce_gives_the_same_bits_in_mapped_memory, 2),
    TEST(a_long_allreduce_gives_the_same_bits_in_mapped_memory, 5),
    {0},
};
