/* A rank dies at each step of each collective and constructor; test_deaths.py runs these. Every
 * survivor's call returns: with the right result, or with MPI_ERR_PROC_ABORTED. */
#include "test/support/death.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* ---- Collectives ---- */

enum call {
    BARRIER,
    BCAST,
    GATHER,
    GATHERV,
    SCATTER,
    SCATTERV,
    ALLGATHER,
    ALLGATHERV,
    ALLTOALL,
    ALLTOALLV,
    ALLTOALLW,
    REDUCE,
    ALLREDUCE,
    REDUCE_SCATTER_BLOCK,
    REDUCE_SCATTER,
    INTER_CALLS, /* the rest are not defined on an intercommunicator */
    SCAN = INTER_CALLS,
    EXSCAN,
    ALLTOALL_IN_PLACE,
    NEIGHBOR_ALLGATHER,
    NEIGHBOR_ALLGATHERV,
    NEIGHBOR_ALLTOALL,
    NEIGHBOR_ALLTOALLV,
    NEIGHBOR_ALLTOALLW,
    CALLS
};

enum form { BLOCKING, NONBLOCKING, PERSISTENT, FORMS };

enum { MOST_RANKS = 17 };

static int block; /* in ints */

/* Each call is made twice: first with nobody dying, which shows the right result. */
struct run {
    MPI_Comm comm;
    enum form form;
    int root;
    int *in, *out;
    MPI_Request request;
};

static int finish(struct run *run, int code)
{
    if (run->form == BLOCKING)
        return code;
    CHECK_EQUAL(code, MPI_SUCCESS);
    if (run->form == PERSISTENT)
        CHECK_EQUAL(MPI_Start(&run->request), MPI_SUCCESS);
    code = MPI_Wait(&run->request, MPI_STATUS_IGNORE);
    if (run->form == PERSISTENT)
        MPI_Request_free(&run->request);
    return code;
}

#define CALL(Name, Iname, ...)                                                                     \
    finish(run, run->form == BLOCKING ? MPI_##Name(__VA_ARGS__)                                    \
                : run->form == NONBLOCKING                                                         \
                    ? MPI_##Iname(__VA_ARGS__, &run->request)                                      \
                    : MPI_##Name##_init(__VA_ARGS__, MPI_INFO_NULL, &run->request))

/* Both groups of an intercommunicator give a vector of one length. */
static int reduce_scatter(struct run *run, enum call call)
{
    int size, inter, others = 1, counts[MOST_RANKS] = {0};
    MPI_Comm_size(run->comm, &size);
    MPI_Comm_test_inter(run->comm, &inter);
    if (inter)
        MPI_Comm_remote_size(run->comm, &others);
    for (int i = 0; i < size; i++)
        counts[i] = block * others;
    return call == REDUCE_SCATTER ? CALL(Reduce_scatter, Ireduce_scatter, run->in, run->out, counts,
                                         MPI_INT, MPI_SUM, run->comm)
                                  : CALL(Reduce_scatter_block, Ireduce_scatter_block, run->in,
                                         run->out, counts[0], MPI_INT, MPI_SUM, run->comm);
}

static int make_call(struct run *run, enum call call)
{
    int n = block, counts[MOST_RANKS], at[MOST_RANKS], bytes_at[MOST_RANKS], root = run->root;
    MPI_Aint wide_at[MOST_RANKS];
    MPI_Datatype type = MPI_INT, types[MOST_RANKS];
    for (int i = 0; i < MOST_RANKS; i++) {
        counts[i] = n;
        at[i] = i * n;
        wide_at[i] = bytes_at[i] = at[i] * (int)sizeof(int);
        types[i] = type;
    }
    int *in = run->in, *out = run->out;
    MPI_Comm comm = run->comm;
    switch (call) {
    case BARRIER:
        return CALL(Barrier, Ibarrier, comm);
    case BCAST:
        return CALL(Bcast, Ibcast, out, n, type, root, comm);
    case GATHER:
        return CALL(Gather, Igather, in, n, type, out, n, type, root, comm);
    case GATHERV:
        return CALL(Gatherv, Igatherv, in, n, type, out, counts, at, type, root, comm);
    case SCATTER:
        return CALL(Scatter, Iscatter, in, n, type, out, n, type, root, comm);
    case SCATTERV:
        return CALL(Scatterv, Iscatterv, in, counts, at, type, out, n, type, root, comm);
    case ALLGATHER:
        return CALL(Allgather, Iallgather, in, n, type, out, n, type, comm);
    case ALLGATHERV:
        return CALL(Allgatherv, Iallgatherv, in, n, type, out, counts, at, type, comm);
    case ALLTOALL:
        return CALL(Alltoall, Ialltoall, in, n, type, out, n, type, comm);
    case ALLTOALLV:
        return CALL(Alltoallv, Ialltoallv, in, counts, at, type, out, counts, at, type, comm);
    case ALLTOALLW:
        return CALL(Alltoallw, Ialltoallw, in, counts, bytes_at, types, out, counts, bytes_at,
                    types, comm);
    case REDUCE:
        return CALL(Reduce, Ireduce, in, out, n, type, MPI_SUM, root, comm);
    case ALLREDUCE:
        return CALL(Allreduce, Iallreduce, in, out, n, type, MPI_SUM, comm);
    case SCAN:
        return CALL(Scan, Iscan, in, out, n, type, MPI_SUM, comm);
    case EXSCAN:
        return CALL(Exscan, Iexscan, in, out, n, type, MPI_SUM, comm);
    case ALLTOALL_IN_PLACE:
        return CALL(Alltoallv, Ialltoallv, MPI_IN_PLACE, NULL, NULL, type, out, counts, at, type,
                    comm);
    case NEIGHBOR_ALLGATHER:
        return CALL(Neighbor_allgather, Ineighbor_allgather, in, n, type, out, n, type, comm);
    case NEIGHBOR_ALLGATHERV:
        return CALL(Neighbor_allgatherv, Ineighbor_allgatherv, in, n, type, out, counts, at, type,
                    comm);
    case NEIGHBOR_ALLTOALL:
        return CALL(Neighbor_alltoall, Ineighbor_alltoall, in, n, type, out, n, type, comm);
    case NEIGHBOR_ALLTOALLV:
        return CALL(Neighbor_alltoallv, Ineighbor_alltoallv, in, counts, at, type, out, counts, at,
                    type, comm);
    case NEIGHBOR_ALLTOALLW:
        return CALL(Neighbor_alltoallw, Ineighbor_alltoallw, in, counts, wide_at, types, out,
                    counts, wide_at, types, comm);
    default:
        return reduce_scatter(run, call);
    }
}

static int *numbers(size_t count, int rank)
{
    int *made = test_alloc(count * sizeof *made);
    for (size_t i = 0; i < count; i++)
        made[i] = (int)i * 31 + rank;
    return made;
}

static void play_call(struct run run, enum call call, int rank, size_t blocks)
{
    size_t count = blocks * (size_t)block;
    int *right = run.out = numbers(count, rank + 100);
    run.in = numbers(count, rank);
    CHECK_EQUAL(make_call(&run, call), MPI_SUCCESS);
    run.out = numbers(count, rank + 100);
    death_arm();
    if (CHECK_SURVIVED(make_call(&run, call)))
        CHECK(memcmp(run.out, right, count * sizeof *right) == 0, "a wrong result on rank %d",
              rank);
    free(run.in);
    free(run.out);
    free(right);
    MPI_Comm_free(&run.comm);
}

static MPI_Comm ring_of(MPI_Comm comm)
{
    int size;
    MPI_Comm ring;
    MPI_Comm_size(comm, &size);
    CHECK_EQUAL(MPI_Cart_create(comm, 1, &size, &(int){true}, false, &ring), MPI_SUCCESS);
    return ring;
}

static void play_within(MPI_Comm comm, int scene)
{
    int rank, size;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    struct run run = {.comm = ring_of(comm), .form = scene % FORMS, .root = 1};
    play_call(run, scene / FORMS, rank, (size_t)size);
}

/* The first two ranks are one group. */
static int join_halves(MPI_Comm comm, MPI_Comm half, MPI_Comm *inter)
{
    int rank;
    MPI_Comm_rank(comm, &rank);
    return MPI_Intercomm_create(half, 0, comm, rank < 2 ? 2 : 0, 0, inter);
}

static MPI_Comm half_of(MPI_Comm comm)
{
    int rank;
    MPI_Comm half;
    MPI_Comm_rank(comm, &rank);
    CHECK_EQUAL(MPI_Comm_split(comm, rank < 2, 0, &half), MPI_SUCCESS);
    return half;
}

static MPI_Comm inter_of(MPI_Comm comm)
{
    MPI_Comm half = half_of(comm), inter;
    CHECK_EQUAL(join_halves(comm, half, &inter), MPI_SUCCESS);
    MPI_Comm_free(&half);
    return inter;
}

static void play_across(MPI_Comm comm, int scene)
{
    int rank, size;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    struct run run = {.comm = inter_of(comm), .form = scene % FORMS};
    run.root = rank >= 2 ? 1 : rank == 1 ? MPI_ROOT : MPI_PROC_NULL;
    play_call(run, scene / FORMS, rank, 2 * (size_t)size);
}

static void short_collectives(void)
{
    block = 3;
    death_sweep(5, CALLS * FORMS, play_within);
}

/* Long enough for rendezvous, and for the algorithms of long vectors. */
static void long_collectives(void)
{
    block = 41 * 1024;
    death_sweep(5, CALLS * FORMS, play_within);
}

/* Enough ranks for the trees of gather and scatter, Bruck's all-to-all, and a sparse one. */
static void collectives_of_many_ranks(void)
{
    block = 3;
    death_sweep(MOST_RANKS, CALLS * FORMS, play_within);
}

static void short_collectives_between_groups(void)
{
    block = 3;
    death_sweep(5, INTER_CALLS * FORMS, play_across);
}

/* A reduce-scatter then takes two segments. */
static void long_collectives_between_groups(void)
{
    block = 45 * 1024;
    death_sweep(5, INTER_CALLS * FORMS, play_across);
}

/* ---- Constructors ---- */

enum constructor {
    DUP,
    IDUP,
    SPLIT,
    CREATE,
    MERGE, /* up to here, they are also tried on an intercommunicator */
    SPLIT_TYPE,
    CREATE_GROUP,
    CREATE_FROM_GROUP,
    INTERCOMM,
    INTERCOMM_FROM_GROUPS,
    CART,
    CART_SUB,
    GRAPH,
    DIST_GRAPH,
    DIST_GRAPH_ADJACENT,
    DISCONNECT,
    CONSTRUCTORS
};

enum { BUILDERS = 5 };

static int duplicate_later(MPI_Comm parent, MPI_Comm *made)
{
    MPI_Request request;
    CHECK_EQUAL(MPI_Comm_idup(parent, made, &request), MPI_SUCCESS);
    int code = MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (code != MPI_SUCCESS)
        MPI_Comm_free(made);
    return code;
}

static int join_groups(MPI_Group all, int rank, MPI_Comm *made)
{
    MPI_Group halves[2];
    MPI_Group_incl(all, 2, (int[]){0, 1}, &halves[0]);
    MPI_Group_difference(all, halves[0], &halves[1]);
    int code = MPI_Intercomm_create_from_groups(halves[rank >= 2], 1, halves[rank < 2], 1, "halves",
                                                MPI_INFO_NULL, MPI_ERRORS_RETURN, made);
    MPI_Group_free(&halves[0]);
    MPI_Group_free(&halves[1]);
    return code;
}

static int construct(enum constructor constructor, MPI_Comm parent, MPI_Comm half, MPI_Group all,
                     MPI_Comm *made)
{
    int rank;
    MPI_Comm_rank(parent, &rank);
    const int next = (rank + 1) % BUILDERS, last = (rank + BUILDERS - 1) % BUILDERS, one = 1;
    switch (constructor) {
    case DUP:
        return MPI_Comm_dup(parent, made);
    case IDUP:
        return duplicate_later(parent, made);
    case SPLIT:
        return MPI_Comm_split(parent, 0, -rank, made);
    case CREATE:
        return MPI_Comm_create(parent, all, made);
    case MERGE:
        return MPI_Intercomm_merge(parent, 0, made);
    case SPLIT_TYPE:
        return MPI_Comm_split_type(parent, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, made);
    case CREATE_GROUP:
        return MPI_Comm_create_group(parent, all, 0, made);
    case CREATE_FROM_GROUP:
        return MPI_Comm_create_from_group(all, "all", MPI_INFO_NULL, MPI_ERRORS_RETURN, made);
    case INTERCOMM:
        return join_halves(parent, half, made);
    case INTERCOMM_FROM_GROUPS:
        return join_groups(all, rank, made);
    case CART:
        return MPI_Cart_create(parent, 1, &(int){BUILDERS}, &one, false, made);
    case CART_SUB:
        return MPI_Cart_sub(parent, &one, made);
    case GRAPH:
        return MPI_Graph_create(parent, BUILDERS, (int[]){1, 2, 3, 4, 5}, (int[]){1, 2, 3, 4, 0},
                                false, made);
    case DIST_GRAPH:
        return MPI_Dist_graph_create(parent, 1, &last, &one, &next, MPI_UNWEIGHTED, MPI_INFO_NULL,
                                     false, made);
    case DIST_GRAPH_ADJACENT:
        return MPI_Dist_graph_create_adjacent(parent, 1, &last, MPI_UNWEIGHTED, 1, &next,
                                              MPI_UNWEIGHTED, MPI_INFO_NULL, false, made);
    default:
        abort();
    }
}

static void check_made(MPI_Comm made)
{
    int size, inter, remote = 0, topology, in, out;
    MPI_Comm_size(made, &size);
    MPI_Comm_test_inter(made, &inter);
    if (inter)
        MPI_Comm_remote_size(made, &remote);
    CHECK_EQUAL(size + remote, BUILDERS);
    MPI_Topo_test(made, &topology);
    if (topology == MPI_DIST_GRAPH) {
        MPI_Dist_graph_neighbors_count(made, &in, &out, &(int){0});
        CHECK(in == 1 && out == 1, "%d edges in, %d out", in, out);
    }
}

static void play_constructor(MPI_Comm comm, int scene)
{
    enum constructor constructor = scene % CONSTRUCTORS;
    MPI_Comm parent = scene >= CONSTRUCTORS || scene == MERGE ? inter_of(comm) : ring_of(comm);
    MPI_Comm half = half_of(comm), made = MPI_COMM_NULL;
    MPI_Group all;
    MPI_Comm_group(parent, &all);
    death_arm();
    if (constructor == DISCONNECT)
        CHECK_SURVIVED(MPI_Comm_disconnect(&parent));
    else if (CHECK_SURVIVED(construct(constructor, parent, half, all, &made)))
        check_made(made);
    else
        CHECK_EQUAL(made, MPI_COMM_NULL);
    MPI_Group_free(&all);
    for (MPI_Comm *each = (MPI_Comm[]){half, parent, made}, *end = each + 3; each < end; each++)
        if (*each != MPI_COMM_NULL)
            MPI_Comm_free(each);
}

static void constructors(void)
{
    death_sweep(BUILDERS, CONSTRUCTORS + MERGE, play_constructor);
}

/* ---- MPI_Finalize ---- */

static int number_in(const char *variable)
{
    const char *text = getenv(variable);
    CHECK(text, "%s is not set", variable);
    return (int)strtol(text, NULL, 10);
}

/* Survivors stay alive after MPI_Finalize, so that no call returns only because a peer exited. */
static void finalize_and_linger(void)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    int code = MPI_Finalize();
    CHECK(code == MPI_SUCCESS || code == MPI_ERR_PROC_ABORTED, "the class is %d", code);
    puts("finalized");
    fflush(stdout);
    for (;;)
        pause();
}

static void finalize(void)
{
    if (world_rank == number_in("TERN_TEST_VICTIM"))
        death_after(number_in("TERN_TEST_STEPS"));
    finalize_and_linger();
}

/* Rank 1 is in MPI_Finalize, and has to stay for its message, long before rank 3 receives it. */
static void finalize_without_first_middle_and_last(void)
{
    static char message[1 << 20];
    if (world_rank % 2 == 0)
        death_after(0);
    if (world_rank == 1) {
        MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
        MPI_Bsend(message, sizeof message, MPI_BYTE, 3, 0, MPI_COMM_WORLD);
    } else {
        for (int rank = 0; rank < world_size; rank += 2)
            CHECK_CLASS(MPI_Recv(NULL, 0, MPI_BYTE, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE),
                        MPI_ERR_PROC_ABORTED);
        for (int i = 0; i < 100; i++, usleep(10000))
            MPI_Iprobe(1, 1, MPI_COMM_WORLD, &(int){0}, MPI_STATUS_IGNORE);
        MPI_Recv(message, sizeof message, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    finalize_and_linger();
}

const struct test_case test_cases[] = {
    TEST(short_collectives, 0),
    TEST(long_collectives, 0),
    TEST(collectives_of_many_ranks, 0),
    TEST(short_collectives_between_groups, 0),
    TEST(long_collectives_between_groups, 0),
    TEST(constructors, 0),
    TEST(finalize, 5),
    TEST(finalize_without_first_middle_and_last, 5),
    {0},
};
