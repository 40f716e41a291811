/* Bad arguments and disagreeing processes get errors, and the communicator stays usable. */
#include "test/coll/trial.h"

#include <string.h>

#define WORLD MPI_COMM_WORLD

static int in[64], out[64];

static void check_still_usable(void)
{
    int one = 1, sum = 0;
    MPI_Request request;
    MPI_Iallreduce(&one, &sum, 1, MPI_INT, MPI_SUM, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD);
    CHECK_EQUAL(sum, world_size * world_size);
}

/* Only one rank errs, so nothing may be sent, or counted, before the checks are through. */
static void a_refused_call_leaves_no_trace(void)
{
    MPI_Request request;
    const int negative[] = {1, -1}, ones[] = {1, 1}, places[] = {0, 1};
    const MPI_Datatype types[] = {MPI_INT, MPI_DATATYPE_NULL};
    if (world_rank == 0) {
        CHECK_CLASS(MPI_Barrier(MPI_COMM_NULL), MPI_ERR_COMM);
        CHECK_CLASS(MPI_Ibcast(in, 1, MPI_INT, 2, WORLD, &request), MPI_ERR_ROOT);
        CHECK_CLASS(MPI_Bcast(in, 1, MPI_INT, MPI_ROOT, WORLD), MPI_ERR_ROOT);
        CHECK_CLASS(MPI_Bcast(in, -1, MPI_INT, 0, WORLD), MPI_ERR_COUNT);
        CHECK_CLASS(MPI_Bcast(NULL, 1, MPI_INT, 0, WORLD), MPI_ERR_BUFFER);
        CHECK_CLASS(MPI_Allreduce(in, in, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
        CHECK_CLASS(MPI_Scan(in, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
        CHECK_CLASS(MPI_Reduce(MPI_IN_PLACE, out, 1, MPI_INT, MPI_SUM, 1, WORLD), MPI_ERR_BUFFER);
        CHECK_CLASS(MPI_Iallreduce(in, out, 1, MPI_FLOAT, MPI_BOR, WORLD, &request), MPI_ERR_OP);
        CHECK_CLASS(MPI_Allgather(in, 1, MPI_INT, in, 1, MPI_INT, WORLD), MPI_ERR_BUFFER);
        CHECK_CLASS(MPI_Gatherv(in, 1, MPI_INT, out, NULL, places, MPI_INT, 0, WORLD), MPI_ERR_ARG);
        CHECK_CLASS(MPI_Scatterv(in, negative, places, MPI_INT, out, 1, MPI_INT, 0, WORLD),
                    MPI_ERR_COUNT);
        CHECK_CLASS(MPI_Reduce_scatter(in, out, negative, MPI_INT, MPI_SUM, WORLD), MPI_ERR_COUNT);
        CHECK_CLASS(MPI_Alltoallw(in, ones, places, types, out, ones, places, types, WORLD),
                    MPI_ERR_TYPE);
        CHECK_CLASS(MPI_Alltoall_c(in, INT64_MAX, MPI_BYTE, out, INT64_MAX, MPI_BYTE, WORLD),
                    MPI_ERR_COUNT);
        CHECK_CLASS(MPI_Neighbor_alltoall(in, 1, MPI_INT, out, 1, MPI_INT, WORLD),
                    MPI_ERR_TOPOLOGY);
    }
    check_still_usable();
}

static void intercommunicators_refuse_scans_and_in_place(void)
{
    MPI_Comm inter = uneven_intercommunicator();
    CHECK_CLASS(MPI_Scan(in, out, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Exscan(in, out, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Allreduce(MPI_IN_PLACE, out, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_BUFFER);
    MPI_Comm_free(&inter);
}

/* Rank 3 hears only from rank 2, which has the same count. */
static void a_wrong_length_fails_everyone_downstream(void)
{
    const int direct[] = {MPI_SUCCESS, MPI_ERR_TRUNCATE, MPI_ERR_TRUNCATE, MPI_ERR_COUNT};
    in[1] = world_rank;
    CHECK_CLASS(MPI_Bcast(in, world_rank ? 1 : 2, MPI_INT, 0, WORLD), direct[world_rank]);
    CHECK_EQUAL(in[1], world_rank);

    MPI_Request request;
    MPI_Ibcast(in, world_rank ? 2 : 1, MPI_INT, 0, WORLD, &request);
    CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), world_rank ? MPI_ERR_COUNT : MPI_SUCCESS);
    check_still_usable();
}

static void a_block_sent_directly_may_be_shorter_than_its_room(void)
{
    const int counts[] = {1, 2}, places[] = {0, 1}, values[] = {7, 8, 9};
    memset(out, 0, sizeof out);
    MPI_Scatterv(values, counts, places, MPI_INT, out, 10, MPI_INT, 0, WORLD);
    CHECK_EQUAL(out[0], 7 + world_rank);
    CHECK_EQUAL(out[1], 9 * world_rank);
}

/* Rank 1 expects nothing, so it cannot know of the block. */
static void a_block_that_nobody_expects_reaches_no_later_collective(void)
{
    const int none[] = {0, 0}, ones[] = {1, 1}, to_second[] = {0, 1}, places[] = {0, 1};
    in[1] = -1;
    MPI_Alltoallv(in, world_rank ? none : to_second, places, MPI_INT, out, none, places, MPI_INT,
                  WORLD);
    in[0] = in[1] = 10 + world_rank;
    MPI_Alltoallv(in, ones, places, MPI_INT, out, ones, places, MPI_INT, WORLD);
    CHECK_EQUAL(out[0], 10);
    CHECK_EQUAL(out[1], 11);
    check_still_usable();
}

/* Rank 0 has one int more than two pieces of the pipeline, and rank 1 only the two. */
static void the_surplus_of_a_scan_reaches_no_later_collective(void)
{
    enum { COUNT = 16 * 1024 };
    static int values[COUNT + 1];
    MPI_Scan(MPI_IN_PLACE, values, COUNT + (world_rank == 0), MPI_INT, MPI_SUM, WORLD);
    int sum = 1;
    MPI_Scan(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD);
    CHECK_EQUAL(sum, world_rank + 1);
    check_still_usable();
}

/* As in point-to-point. */
static void only_empty_blocks_need_no_datatype(void)
{
    const int none[] = {0, 0};
    MPI_Datatype unset = MPI_DATATYPE_NULL;
    CHECK_CLASS(MPI_Gather(NULL, 0, unset, NULL, 0, unset, 0, WORLD), MPI_SUCCESS);
    CHECK_CLASS(MPI_Alltoallv(NULL, none, none, unset, NULL, none, none, unset, WORLD),
                MPI_SUCCESS);
    CHECK_CLASS(MPI_Allgather(in, 1, MPI_INT, out, 1, unset, WORLD), MPI_ERR_TYPE);
    check_still_usable();
}

static void never_called(void *left, void *right, int *count, MPI_Datatype *type)
{
    CHECK(false, "called with %p, %p, %d, %p", left, right, *count, (void *)*type);
}

/* Rank 0's datatype spans more than any allocation can. It fails before touching its buffers. */
static void a_lack_of_memory_hangs_nobody(void)
{
    MPI_Datatype type;
    MPI_Op op;
    MPI_Type_create_hvector(2, 1, world_rank ? 4 : INT64_MAX / 2, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Op_create(never_called, true, &op);
    CHECK_CLASS(MPI_Allreduce(in, out, 1, type, op, WORLD),
                world_rank ? MPI_ERR_COUNT : MPI_ERR_NO_MEM);
    MPI_Op_free(&op);
    MPI_Type_free(&type);
    check_still_usable();
}

const struct test_case test_cases[] = {
    TEST(a_refused_call_leaves_no_trace, 2),
    TEST(intercommunicators_refuse_scans_and_in_place, 2),
    TEST(a_wrong_length_fails_everyone_downstream, 4),
    TEST(a_block_sent_directly_may_be_shorter_than_its_room, 2),
    TEST(a_block_that_nobody_expects_reaches_no_later_collective, 2),
    TEST(the_surplus_of_a_scan_reaches_no_later_collective, 2),
    TEST(only_empty_blocks_need_no_datatype, 2),
    TEST(a_lack_of_memory_hangs_nobody, 3),
    {0},
};
