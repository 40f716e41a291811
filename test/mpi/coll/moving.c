/* The collectives that move data, against a model. */
#include "test/mpi/coll/moves.h"

static void run_all(MPI_Comm (*make)(void))
{
    int most = world_size > 12 ? 129 : world_size > 5 ? 4096 : world_size > 2 ? 20000 : 100000;
    trials_run(make(), "bcast", world_size > 12 ? 20000 : 100000, trial_bcast);
    trials_run(make(), "gather", most, trial_gather);
    trials_run(make(), "scatter", most, trial_scatter);
    trials_run(make(), "allgather", most, trial_allgather);
    trials_run(make(), "alltoall", world_size > 12 ? 33 : most, trial_alltoall);
}

static void data_arrives_within_a_group(void)
{
    run_all(reversed_world);
}

static void data_arrives_between_groups(void)
{
    run_all(uneven_intercommunicator);
}

const struct test_case test_cases[] = {
    TEST(data_arrives_within_a_group, 1), TEST(data_arrives_within_a_group, 2),
    TEST(data_arrives_within_a_group, 3), TEST(data_arrives_within_a_group, 4),
    TEST(data_arrives_within_a_group, 7), TEST(data_arrives_within_a_group, 19),
    TEST(data_arrives_between_groups, 2), TEST(data_arrives_between_groups, 4),
    TEST(data_arrives_between_groups, 8), {0},
};
