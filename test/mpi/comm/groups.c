/* The group constructors, and their errors. */
#include "test/support/harness.h"

#include <limits.h>
#include <string.h>

enum { RANKS = 6 };

static MPI_Group world_group(void)
{
    MPI_Group world;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    return world;
}

/* `members` has a digit for each world rank. */
static void check_and_free(MPI_Group group, const char *members)
{
    test_context("wanting '%s'", members);
    MPI_Group world = world_group();
    int size, rank, own = MPI_UNDEFINED, translated;
    MPI_Group_size(group, &size);
    CHECK_EQUAL(size, strlen(members));
    CHECK_EQUAL(group == MPI_GROUP_EMPTY, size == 0);
    for (rank = 0; rank < size; rank++) {
        MPI_Group_translate_ranks(group, 1, &rank, world, &translated);
        CHECK_EQUAL(translated, members[rank] - '0');
        if (translated == world_rank)
            own = rank;
    }
    MPI_Group_rank(group, &rank);
    CHECK_EQUAL(rank, own);
    MPI_Group_free(&world);
    MPI_Group_free(&group);
    CHECK_EQUAL(group, MPI_GROUP_NULL);
}

static void constructors_keep_the_standards_order(void)
{
    MPI_Group world = world_group(), a, b, made;
    MPI_Group_incl(world, 3, (int[]){4, 0, 2}, &a);
    MPI_Group_incl(world, 4, (int[]){2, 5, 4, 1}, &b);
    MPI_Group_union(a, b, &made);
    check_and_free(made, "40251");
    MPI_Group_intersection(b, a, &made);
    check_and_free(made, "24");
    MPI_Group_difference(b, a, &made);
    check_and_free(made, "51");
    MPI_Group_difference(a, world, &made);
    check_and_free(made, "");
    MPI_Group_excl(b, 2, (int[]){2, 0}, &made);
    check_and_free(made, "51");
    MPI_Group_incl(b, 0, NULL, &made);
    check_and_free(made, "");
    MPI_Group_range_incl(world, 2, (int[][3]){{5, 0, -2}, {0, 4, INT_MAX}}, &made);
    check_and_free(made, "5310");
    MPI_Group_range_excl(world, 1, (int[][3]){{1, 5, 3}}, &made);
    check_and_free(made, "0235");

    int ranks[3];
    MPI_Group_translate_ranks(a, 3, (int[]){MPI_PROC_NULL, 1, 0}, b, ranks);
    CHECK_EQUAL(ranks[0], MPI_PROC_NULL);
    CHECK_EQUAL(ranks[1], MPI_UNDEFINED);
    CHECK_EQUAL(ranks[2], 2);
    check_and_free(a, "402");
    check_and_free(b, "2541");
    check_and_free(world, "012345");
}

static void bad_ranks_and_ranges_are_refused(void)
{
    MPI_Group world = world_group(), made;
    int number;
    CHECK_CLASS(MPI_Group_size(MPI_GROUP_NULL, &number), MPI_ERR_GROUP);
    CHECK_CLASS(MPI_Group_size((MPI_Group)MPI_COMM_WORLD, &number), MPI_ERR_GROUP);
    CHECK_CLASS(MPI_Group_incl(world, 1, (int[]){2}, &made), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Group_incl(world, 2, (int[]){1, 1}, &made), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Group_excl(world, 1, (int[]){-1}, &made), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Group_incl(world, -1, (int[]){0}, &made), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Group_incl(world, 1, NULL, &made), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Group_range_incl(world, 1, (int[][3]){{0, 1, 0}}, &made), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Group_range_incl(world, 1, (int[][3]){{0, 1, -1}}, &made), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Group_range_excl(world, 1, (int[][3]){{0, INT_MAX, 1}}, &made), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Group_translate_ranks(world, 1, (int[]){2}, world, &number), MPI_ERR_RANK);
    MPI_Group_free(&world);
}

const struct test_case test_cases[] = {
    TEST(constructors_keep_the_standards_order, RANKS),
    TEST(bad_ranks_and_ranges_are_refused, 2),
    {0},
};
