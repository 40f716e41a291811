/* Broadcasts that alternate between all ranks and all but the last, for test_rules.py. */
#include "test/support/harness.h"

static void broadcasts_alternate(void)
{
    MPI_Comm fewer;
    MPI_Comm_split(MPI_COMM_WORLD, world_rank == world_size - 1, 0, &fewer);
    for (int turn = 0; turn < 6; turn++) {
        int value = world_rank == 0 ? turn : -1;
        MPI_Bcast(&value, 1, MPI_INT, 0, turn % 2 ? fewer : MPI_COMM_WORLD);
        CHECK_EQUAL(value, turn % 2 && world_rank == world_size - 1 ? -1 : turn);
    }
    MPI_Comm_free(&fewer);
}

const struct test_case test_cases[] = {
    TEST(broadcasts_alternate, 4),
    {0},
};
