/* Bad arguments and disagreeing processes get errors, and the communicator stays usable. */
#include "test/mpi/coll/trial.h"

#include <malloc.h>
#include <stdlib.h>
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

static void a_call_that_all_refuse_leaves_no_trace(void)
{
    MPI_Request request;
    const int negative[] = {1, -1}, ones[] = {1, 1}, displs[] = {0, 1}, other = 1 - world_rank;
    const MPI_Datatype types[] = {MPI_INT, MPI_DATATYPE_NULL};
    CHECK_CLASS(MPI_Barrier(MPI_COMM_NULL), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Ibcast(in, 1, MPI_INT, 2, WORLD, &request), MPI_ERR_ROOT);
    CHECK_CLASS(MPI_Ibarrier(WORLD, NULL), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Bcast(in, 1, MPI_INT, MPI_ROOT, WORLD), MPI_ERR_ROOT);
    CHECK_CLASS(MPI_Bcast(in, -1, MPI_INT, 0, WORLD), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Bcast(NULL, 1, MPI_INT, 0, WORLD), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Allreduce(in, in, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Scan(in, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Reduce(MPI_IN_PLACE, out, 1, MPI_INT, MPI_SUM, other, WORLD), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Iallreduce(in, out, 1, MPI_FLOAT, MPI_BOR, WORLD, &request), MPI_ERR_OP);
    CHECK_CLASS(MPI_Allgather(in + world_rank, 1, MPI_INT, in, 1, MPI_INT, WORLD), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Gatherv(in, 1, MPI_INT, out, NULL, displs, MPI_INT, world_rank, WORLD),
                MPI_ERR_ARG);
    CHECK_CLASS(MPI_Scatterv(in, negative, displs, MPI_INT, out, 1, MPI_INT, world_rank, WORLD),
                MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Reduce_scatter(in, out, negative, MPI_INT, MPI_SUM, WORLD), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Alltoallw(in, ones, displs, types, out, ones, displs, types, WORLD),
                MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Alltoall_c(in, INT64_MAX, MPI_BYTE, out, INT64_MAX, MPI_BYTE, WORLD),
                MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Neighbor_alltoall(in, 1, MPI_INT, out, 1, MPI_INT, WORLD), MPI_ERR_TOPOLOGY);
    check_still_usable();
}

/* A long message goes by rendezvous, so the root waits until the refusing rank discards it. */
static void a_call_that_one_rank_refuses_reaches_no_later_one(void)
{
    enum { LONG = 1 << 18 };
    static int values[LONG];
    for (int turn = 0; turn < 4; turn++) {
        const int count = turn % 2 ? LONG : 1, refusing = turn / 2;
        test_context("%d ints, refused by rank %d", count, refusing);
        values[0] = world_rank ? 0 : 111;
        CHECK_CLASS(MPI_Bcast(values, world_rank == refusing ? -1 : count, MPI_INT, 0, WORLD),
                    world_rank >= refusing ? MPI_ERR_COUNT : MPI_SUCCESS);
        values[0] = world_rank ? 0 : 222;
        MPI_Bcast(values, count, MPI_INT, 0, WORLD);
        CHECK_EQUAL(values[0], 222);
    }
    check_still_usable();
}

static void a_request_that_one_rank_refuses_reaches_no_later_one(void)
{
    test_need_buffering();
    static int first = 111;
    MPI_Request left[2], request;
    const bool is_root = world_rank == 0;
    CHECK_CLASS(MPI_Ibcast(&first, 1, MPI_INT, 0, WORLD, is_root ? &left[0] : NULL),
                is_root ? MPI_SUCCESS : MPI_ERR_ARG);
    CHECK_CLASS(
        MPI_Bcast_init(&first, is_root ? 1 : -1, MPI_INT, 0, WORLD, MPI_INFO_NULL, &left[1]),
        is_root ? MPI_SUCCESS : MPI_ERR_COUNT);
    if (is_root)
        MPI_Start(&left[1]);
    for (int persistent = 0; persistent < 2; persistent++) {
        int second = is_root ? 222 : 0;
        if (persistent) {
            MPI_Bcast_init(&second, 1, MPI_INT, 0, WORLD, MPI_INFO_NULL, &request);
            MPI_Start(&request);
        } else {
            MPI_Ibcast(&second, 1, MPI_INT, 0, WORLD, &request);
        }
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK_EQUAL(second, 222);
    }
    MPI_Request_free(&request);
    if (is_root) {
        MPI_Waitall(2, left, MPI_STATUSES_IGNORE);
        MPI_Request_free(&left[1]);
    }
}

static void a_constructor_that_one_rank_refuses_reaches_no_later_one(void)
{
    MPI_Comm comm;
    int size;
    CHECK_CLASS(MPI_Comm_split(WORLD, world_rank ? -5 : 1, 0, &comm),
                world_rank ? MPI_ERR_ARG : MPI_ERR_COUNT);
    MPI_Comm_split(WORLD, 2, 0, &comm);
    MPI_Comm_size(comm, &size);
    CHECK_EQUAL(size, world_size);
    MPI_Comm_free(&comm);
}

/* Rank 0's count is two segments. Rank 1's is one, so it cannot see the mismatch. */
static void the_surplus_of_an_allreduce_reaches_no_later_one(void)
{
    enum { SEGMENT = 256 * 1024 };
    int *values = test_alloc(2 * sizeof *values * SEGMENT);
    CHECK_CLASS(MPI_Allreduce(MPI_IN_PLACE, values, world_rank ? SEGMENT : 2 * SEGMENT, MPI_INT,
                              MPI_SUM, WORLD),
                world_rank ? MPI_SUCCESS : MPI_ERR_COUNT);
    for (int i = 0; i < SEGMENT; i++)
        values[i] = 100;
    MPI_Allreduce(MPI_IN_PLACE, values, SEGMENT, MPI_INT, MPI_SUM, WORLD);
    for (int i = 0; i < SEGMENT; i++)
        CHECK_EQUAL(values[i], 200);
    free(values);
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

/* Rank 3 receives only from rank 2, which has the same count. */
static void a_wrong_length_fails_everyone_downstream(void)
{
    const int direct[] = {MPI_SUCCESS, MPI_ERR_TRUNCATE, MPI_ERR_TRUNCATE, MPI_ERR_TRUNCATE};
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
    const int counts[] = {1, 2}, displs[] = {0, 1}, values[] = {7, 8, 9};
    memset(out, 0, sizeof out);
    MPI_Scatterv(values, counts, displs, MPI_INT, out, 10, MPI_INT, 0, WORLD);
    CHECK_EQUAL(out[0], 7 + world_rank);
    CHECK_EQUAL(out[1], 9 * world_rank);
}

/* A third of the pairs exchange a block. In the first call, only one end has a count for the block
 * from world rank 0 to 1. In the second, both do. */
static void exchange_with_one_side_empty(MPI_Comm comm, bool is_sent, bool blocking)
{
    int rank, peers, inter, sent[MOST_RANKS] = {0}, expected[MOST_RANKS] = {0}, displs[MOST_RANKS];
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_test_inter(comm, &inter);
    (inter ? MPI_Comm_remote_size : MPI_Comm_size)(comm, &peers);
    for (int peer = 0; peer < peers; peer++) {
        displs[peer] = peer;
        sent[peer] = expected[peer] = (rank + peer) % 3 == 1;
    }
    /* World rank 0 is rank 0 in either communicator, and its peer 0 or 1 is world rank 1. */
    if (world_rank == 0)
        sent[!inter] = is_sent;
    if (world_rank == 1)
        expected[0] = !is_sent;

    int code;
    MPI_Request request;
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    if (blocking) {
        code = MPI_Alltoallv(in, sent, displs, MPI_INT, out, expected, displs, MPI_INT, comm);
    } else {
        MPI_Ialltoallv(in, sent, displs, MPI_INT, out, expected, displs, MPI_INT, comm, &request);
        code = MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    test_context("between groups: %d, sent: %d, blocking: %d", inter, is_sent, blocking);
    if (world_size > 16)
        CHECK_EQUAL(code, MPI_ERR_TRUNCATE);
    else
        CHECK_EQUAL(code, world_rank != 1 ? MPI_SUCCESS
                          : is_sent       ? MPI_ERR_TRUNCATE
                                          : MPI_ERR_COUNT);

    if (world_rank == 0)
        sent[!inter] = 1;
    if (world_rank == 1)
        expected[0] = 1;
    for (int peer = 0; peer < peers; peer++)
        in[peer] = 100 * is_sent + 200 * blocking + rank;
    code = MPI_Alltoallv(in, sent, displs, MPI_INT, out, expected, displs, MPI_INT, comm);
    CHECK_EQUAL(code, MPI_SUCCESS);
    for (int peer = 0; peer < peers; peer++)
        if (expected[peer])
            CHECK_EQUAL(out[peer], 100 * is_sent + 200 * blocking + peer);
}

static void a_block_that_is_empty_on_one_side_only_is_an_error(void)
{
    MPI_Comm comms[2], half;
    MPI_Comm_dup(WORLD, &comms[0]);
    MPI_Comm_split(WORLD, world_rank > 0, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, !world_rank, 0, &comms[1]);
    for (int i = 0; i < 8; i++)
        exchange_with_one_side_empty(comms[i / 4], i & 1, i & 2);
    MPI_Comm_free(&half);
    MPI_Comm_free(&comms[0]);
    MPI_Comm_free(&comms[1]);
}

/* Rank 1's count is two pipeline segments, and rank 0's is one int more. */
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

/* As in point-to-point calls, a count of 0 may come with a null datatype. */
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
    CHECK_CLASS(MPI_Allreduce(in, out, 1, type, op, WORLD), MPI_ERR_NO_MEM);
    MPI_Op_free(&op);
    MPI_Type_free(&type);
    check_still_usable();
}

static _Thread_local bool refuses_next;

#if !defined __SANITIZE_ADDRESS__ && !defined __SANITIZE_THREAD__
/* Overrides the C library's, from which a collective gets its scratch memory. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) void *aligned_alloc(size_t alignment, size_t bytes)
{
    const bool refuses = refuses_next;
    refuses_next = false;
    return refuses ? NULL : memalign(alignment, bytes);
}
#endif

/* The odd ranks then take shorter rounds than the even ones. */
static void a_linear_alltoall_can_do_without_memory(void)
{
#if defined __SANITIZE_ADDRESS__ || defined __SANITIZE_THREAD__
    test_skip("a sanitizer has its own allocator");
#endif
    enum { RANKS = 20, WORDS = 5000 }; /* too long for any other algorithm */
    static int sent[RANKS][WORDS], received[RANKS][WORDS];
    for (int peer = 0; peer < RANKS; peer++)
        sent[peer][WORDS - 1] = world_rank * RANKS + peer;
    refuses_next = world_rank % 2;
    MPI_Alltoall(sent, WORDS, MPI_INT, received, WORDS, MPI_INT, WORLD);
    CHECK(!refuses_next, "it asked for no memory");
    for (int peer = 0; peer < RANKS; peer++)
        CHECK_EQUAL(received[peer][WORDS - 1], peer * RANKS + world_rank);
}

const struct test_case test_cases[] = {
    TEST(a_call_that_all_refuse_leaves_no_trace, 2),
    TEST(a_call_that_one_rank_refuses_reaches_no_later_one, 2),
    TEST(a_request_that_one_rank_refuses_reaches_no_later_one, 2),
    TEST(a_constructor_that_one_rank_refuses_reaches_no_later_one, 2),
    TEST(the_surplus_of_an_allreduce_reaches_no_later_one, 2),
    TEST(intercommunicators_refuse_scans_and_in_place, 2),
    TEST(a_wrong_length_fails_everyone_downstream, 4),
    TEST(a_block_sent_directly_may_be_shorter_than_its_room, 2),
    TEST(a_block_that_is_empty_on_one_side_only_is_an_error, 3),
    TEST(a_block_that_is_empty_on_one_side_only_is_an_error, 18),
    TEST(the_surplus_of_a_scan_reaches_no_later_collective, 2),
    TEST(only_empty_blocks_need_no_datatype, 2),
    TEST(a_lack_of_memory_hangs_nobody, 3),
    TEST(a_linear_alltoall_can_do_without_memory, 20),
    {0},
};
