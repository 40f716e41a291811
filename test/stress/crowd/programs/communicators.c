/* The first or last rank of a job whose other ranks are pretended. It makes groups, and the
 * communicators that the two can make alone. Then it prints by how many bytes the heap has grown.
 */
#include <malloc.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition) ((condition) ? (void)0 : fail(#condition))

static int rank, size;

static void fail(const char *condition)
{
    fprintf(stderr, "rank %d of %d: not %s\n", rank, size, condition);
    _Exit(EXIT_FAILURE);
}

static size_t heap(void)
{
    const struct mallinfo2 info = mallinfo2();
    return info.uordblks + info.hblkhd;
}

static int size_of(MPI_Group group)
{
    int count = -1;
    MPI_Group_size(group, &count);
    return count;
}

static int compare(MPI_Group a, MPI_Group b)
{
    int result = -1;
    MPI_Group_compare(a, b, &result);
    return result;
}

/* Callgrind counts the instructions of this function, by its name. It sends nothing, so the count
 * does not depend on timing. Nothing is freed, so the heap shows all that was made. */
__attribute__((noinline)) MPI_Group make_groups(void);
MPI_Group make_groups(void)
{
    MPI_Group world, ends, few, evens, odds, reversed, made;
    int last = size - 1, ranks[3];
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 2, (int[]){0, last}, &ends);
    MPI_Group_incl(world, 3, (int[]){last, 0, 2}, &few);
    MPI_Group_range_incl(world, 1, (int[][3]){{0, last, 2}}, &evens);
    MPI_Group_range_excl(world, 1, (int[][3]){{0, last, 2}}, &odds);
    MPI_Group_range_incl(world, 1, (int[][3]){{last, 0, -1}}, &reversed);
    REQUIRE(size_of(evens) + size_of(odds) == size);
    REQUIRE(compare(world, reversed) == MPI_SIMILAR && compare(evens, odds) == MPI_UNEQUAL);
    MPI_Group_translate_ranks(few, 3, (int[]){0, 1, 2}, reversed, ranks);
    REQUIRE(ranks[0] == 0 && ranks[1] == last && ranks[2] == last - 2);
    MPI_Group_union(world, few, &made);
    REQUIRE(compare(made, world) == MPI_IDENT);
    MPI_Group_intersection(world, few, &made);
    REQUIRE(compare(made, few) == MPI_SIMILAR);
    MPI_Group_difference(few, world, &made);
    REQUIRE(made == MPI_GROUP_EMPTY);
    MPI_Group_difference(world, evens, &made);
    REQUIRE(compare(made, odds) == MPI_IDENT);
    MPI_Group_excl(world, 2, (int[]){last, 0}, &made);
    REQUIRE(size_of(made) == size - 2);
    MPI_Group_range_excl(world, 1, (int[][3]){{1, last - 1, 1}}, &made);
    REQUIRE(compare(made, ends) == MPI_IDENT);

    MPI_Comm alone;
    MPI_Group_incl(world, 1, &rank, &made);
    MPI_Comm_create_group(MPI_COMM_WORLD, made, 0, &alone);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &alone);
    MPI_Comm_compare(alone, MPI_COMM_SELF, ranks);
    REQUIRE(ranks[0] == MPI_CONGRUENT);
    return ends;
}

static void check_pair(MPI_Comm pair)
{
    int sum = -1;
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, pair);
    REQUIRE(sum == size - 1);
}

static void make_communicators(MPI_Group ends)
{
    MPI_Comm pair, inter, made;
    MPI_Comm_create_group(MPI_COMM_WORLD, ends, 0, &pair);
    MPI_Comm_dup(pair, &made);
    check_pair(made);
    MPI_Comm_create_from_group(ends, "ends", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &made);
    check_pair(made);
    MPI_Intercomm_create(MPI_COMM_SELF, 0, MPI_COMM_WORLD, size - 1 - rank, 0, &inter);
    MPI_Intercomm_merge(inter, rank, &made);
    check_pair(made);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const int peer = size - 1 - rank;
    MPI_Sendrecv(NULL, 0, MPI_INT, peer, 0, NULL, 0, MPI_INT, peer, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    const size_t heap_before = heap();
    make_communicators(make_groups());
    const long grown = (long)(heap() - heap_before);
    printf("%ld\n", grown);
    fflush(stdout);

    /* MPI_Finalize would wait for the pretended ranks. These two only wait for each other. */
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (rank == 0)
        MPI_Ssend(NULL, 0, MPI_INT, peer, 1, MPI_COMM_WORLD);
    else
        MPI_Recv(NULL, 0, MPI_INT, peer, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    _Exit(EXIT_SUCCESS);
}
