/* Calls the constructors, for test_constructors.py. */
#include "test/support/harness.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>

enum constructor {
    DUP,
    SPLIT,
    SPLIT_BY_HOST,
    SPLIT_PART_BY_HOST,
    CREATE,
    CREATE_GROUP,
    CART,
    GRAPH,
    DIST_GRAPH,
    INTER_CREATE,
    INTER_DUP,
    INTER_SPLIT,
    INTER_SPLIT_BY_HOST,
    SPLIT_UNGUIDED,
    MERGE,
    CONSTRUCTORS
};

/* Negative for no limit. */
static _Thread_local int allocations_left = -1;
static _Thread_local bool has_run_out;

/* Only one allocation fails. The engine then draws on its reserve, where a second failure would
 * make it give up on the peer, and no more trials could follow. */
static void *allocate(size_t bytes)
{
    if (allocations_left >= 0 && allocations_left-- == 0) {
        has_run_out = true;
        return NULL;
    }
    return memalign(_Alignof(max_align_t), bytes);
}

/* These two override the C library's, which does not work under a sanitizer. */
__attribute__((visibility("default"))) void *malloc(size_t size)
{
    return allocate(size);
}

__attribute__((visibility("default"))) void *calloc(size_t nmemb, size_t size)
{
    void *memory = allocate(nmemb * size);
    return memory ? memset(memory, 0, nmemb * size) : NULL;
}

struct parents {
    MPI_Comm all, part, half, inter, host;
    MPI_Group group;
};

/* `part` has all ranks but rank 1, in reverse order, or else rank 1 alone. */
static struct parents make_parents(void)
{
    struct parents parents;
    MPI_Comm_dup(MPI_COMM_WORLD, &parents.all);
    MPI_Comm_set_errhandler(parents.all, MPI_ERRORS_RETURN);
    MPI_Comm_group(parents.all, &parents.group);
    MPI_Comm_split(parents.all, world_rank == 1, -world_rank, &parents.part);
    MPI_Comm_split(parents.all, world_rank % 2, 0, &parents.half);
    MPI_Intercomm_create(parents.half, 0, parents.all, !(world_rank % 2), 0, &parents.inter);
    MPI_Comm_split_type(parents.all, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &parents.host);
    return parents;
}

static int construct(enum constructor constructor, const struct parents *parents, MPI_Comm *made)
{
    const int next = (world_rank + 1) % world_size, one = 1, zero = 0;
    switch (constructor) {
    case DUP:
    case INTER_DUP:
        return MPI_Comm_dup(constructor == DUP ? parents->all : parents->inter, made);
    case SPLIT:
    case INTER_SPLIT:
        return MPI_Comm_split(constructor == SPLIT ? parents->all : parents->inter, 0, 0, made);
    case SPLIT_BY_HOST:
    case SPLIT_PART_BY_HOST:
        return MPI_Comm_split_type(constructor == SPLIT_BY_HOST ? parents->all : parents->part,
                                   MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, made);
    case INTER_SPLIT_BY_HOST:
        return MPI_Comm_split_type(parents->inter, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, made);
    case SPLIT_UNGUIDED:
        return MPI_Comm_split_type(parents->host, MPI_COMM_TYPE_HW_UNGUIDED, 0, MPI_INFO_NULL,
                                   made);
    case CREATE:
        return MPI_Comm_create(parents->all, parents->group, made);
    case CREATE_GROUP:
        return MPI_Comm_create_group(parents->all, parents->group, 0, made);
    case CART:
        return MPI_Cart_create(parents->all, 1, &world_size, &zero, 0, made);
    case GRAPH:
        return MPI_Graph_create(parents->all, 1, &one, &zero, 0, made);
    case DIST_GRAPH:
        return MPI_Dist_graph_create(parents->all, 1, &world_rank, &one, &next, &one, MPI_INFO_NULL,
                                     0, made);
    case INTER_CREATE:
        return MPI_Intercomm_create(parents->half, 0, parents->all, !(world_rank % 2), 0, made);
    default:
        return MPI_Intercomm_merge(parents->inter, 0, made);
    }
}

/* Returns whether rank 0 wanted more than its `allocations`. */
static bool construct_with(int allocations, enum constructor constructor,
                           const struct parents *parents)
{
    MPI_Comm made;
    test_context("constructor %d, with %d allocations", constructor, allocations);
    has_run_out = false;
    allocations_left = world_rank == 0 ? allocations : -1;
    const int code = construct(constructor, parents, &made);
    allocations_left = -1;
    int class, has_failed = has_run_out;
    MPI_Error_class(code, &class);
    MPI_Allreduce(MPI_IN_PLACE, &has_failed, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
    CHECK(!code || (has_failed && class == MPI_ERR_NO_MEM && made == MPI_COMM_NULL),
          "the class is %d", class);
    if (made != MPI_COMM_NULL)
        MPI_Comm_free(&made);
    return has_failed;
}

static void all_return_wherever_one_runs_out_of_memory(void)
{
    const struct parents parents = make_parents();
    int failures = 0;
    for (enum constructor constructor = 0; constructor < CONSTRUCTORS; constructor++) {
        construct_with(-1, constructor, &parents); /* so that the transports have their buffers */
        for (int allocations = 0; construct_with(allocations, constructor, &parents); allocations++)
            failures++;
    }
    CHECK(failures >= CONSTRUCTORS, "memory ran out only %d times", failures);
}

static void a_part_splits_by_host_in_its_own_order(void)
{
    const struct parents parents = make_parents();
    MPI_Comm host;
    int size, members[5];
    construct(SPLIT_PART_BY_HOST, &parents, &host);
    MPI_Comm_size(host, &size);
    MPI_Allgather(&world_rank, 1, MPI_INT, members, 1, MPI_INT, host);
    CHECK_EQUAL(size, world_rank == 1 || world_rank == 4 ? 1 : 3);
    if (size == 3)
        CHECK(members[0] == 3 && members[1] == 2 && members[2] == 0, "the members are %d, %d, %d",
              members[0], members[1], members[2]);
}

/* ---- One call each, whose messages are counted ---- */

static void allgather(void)
{
    int ranks[5];
    MPI_Allgather(&world_rank, 1, MPI_INT, ranks, 1, MPI_INT, MPI_COMM_WORLD);
}

static void duplicate(void)
{
    MPI_Comm_dup(MPI_COMM_WORLD, &(MPI_Comm){MPI_COMM_NULL});
}

static void duplicate_later(void)
{
    MPI_Comm made;
    MPI_Request request;
    MPI_Comm_idup(MPI_COMM_WORLD, &made, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void split(void)
{
    MPI_Comm_split(MPI_COMM_WORLD, 0, 0, &(MPI_Comm){MPI_COMM_NULL});
}

/* The first two need four ranks on one host and the fifth on another. */
const struct test_case test_cases[] = {
    TEST(all_return_wherever_one_runs_out_of_memory, 5),
    TEST(a_part_splits_by_host_in_its_own_order, 5),
    TEST(allgather, 5),
    TEST(duplicate, 5),
    TEST(duplicate_later, 5),
    TEST(split, 5),
    {0},
};
