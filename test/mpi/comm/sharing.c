/* Communicators share their groups and agree on a context, so they need no table of their members.
 * They work all the same where the contexts cannot agree. */
#include "ompi/comm/context.h"
#include "test/support/turns.h"

#include <malloc.h>
#include <stdlib.h>

/* One of the configurations sets the limit to 0. */
static bool parents_count_as_large(void)
{
    return getenv("TERN_MCA_mpi_comm_allgather_limit");
}

static bool has_no_table(MPI_Comm handle)
{
    const struct comm *comm = (struct comm *)handle;
    return comm->strided.count == (uint32_t)comm->peer_count;
}

static long heap(void)
{
    const struct mallinfo2 info = mallinfo2();
    return (long)(info.uordblks + info.hblkhd);
}

static void a_group_takes_less_than_a_byte_for_each_rank(void)
{
    enum { GROUPS = 1000 };
    static MPI_Group groups[GROUPS];
    const long before = heap();
    for (int i = 0; i < GROUPS; i++)
        MPI_Comm_group(MPI_COMM_WORLD, &groups[i]);
    const long each = (heap() - before) / GROUPS;
    CHECK(each < world_size, "a group takes %ld bytes", each);
    for (int i = 0; i < GROUPS; i++)
        MPI_Group_free(&groups[i]);
}

static void a_group_outlives_its_communicator_and_other_handles(void)
{
    MPI_Comm comm;
    MPI_Group first, second;
    int rank;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -world_rank, &comm);
    MPI_Comm_group(comm, &first);
    MPI_Comm_group(comm, &second);
    MPI_Comm_free(&comm);
    MPI_Group_free(&first);
    MPI_Group_rank(second, &rank);
    CHECK_EQUAL(rank, world_size - 1 - world_rank);
    MPI_Group_free(&second);
}

/* Each peer gets a message, and is the process that the group says. */
static void check_reaches_its_peers(MPI_Comm comm)
{
    int inter, count, got[16], want;
    MPI_Group peers, world;
    MPI_Comm_test_inter(comm, &inter);
    (inter ? MPI_Comm_remote_group : MPI_Comm_group)(comm, &peers);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_size(peers, &count);
    int own[LENGTH_OF(got)];
    for (int peer = 0; peer < count; peer++)
        own[peer] = world_rank;
    MPI_Alltoall(own, 1, MPI_INT, got, 1, MPI_INT, comm);
    for (int peer = 0; peer < count; peer++) {
        MPI_Group_translate_ranks(peers, 1, &peer, world, &want);
        CHECK_EQUAL(got[peer], want);
    }
    MPI_Group_free(&peers);
    MPI_Group_free(&world);
}

enum constructor { DUP, IDUP, SPLIT, CREATE, CART_SUB, INTER_DUP, INTER_IDUP, CONSTRUCTORS };

struct parents {
    MPI_Comm grid, inter;
};

static struct parents make_parents(void)
{
    struct parents parents;
    MPI_Comm half;
    MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){world_size / 2, 2}, (int[2]){0}, 0, &parents.grid);
    MPI_Comm_split(MPI_COMM_WORLD, world_rank % 2, 0, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, !(world_rank % 2), 0, &parents.inter);
    MPI_Comm_free(&half);
    return parents;
}

/* Each makes the communicators of all ranks, or of the even and of the odd ones. */
static MPI_Comm construct(enum constructor constructor, struct parents parents)
{
    MPI_Comm parent = constructor >= INTER_DUP ? parents.inter : MPI_COMM_WORLD, made;
    MPI_Request request;
    MPI_Group group;
    test_context("constructor %d", constructor);
    if (constructor == DUP || constructor == INTER_DUP) {
        MPI_Comm_dup(parent, &made);
    } else if (constructor == IDUP || constructor == INTER_IDUP) {
        MPI_Comm_idup(parent, &made, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else if (constructor == SPLIT) {
        MPI_Comm_split(parent, world_rank % 2, -world_rank, &made);
    } else if (constructor == CREATE) {
        MPI_Comm_group(parents.inter, &group);
        MPI_Comm_create(parent, group, &made);
        MPI_Group_free(&group);
    } else {
        MPI_Cart_sub(parents.grid, (int[]){1, 0}, &made);
    }
    check_reaches_its_peers(made);
    return made;
}

static void use_up_contexts(int count)
{
    for (MPI_Comm comm; count > 0; count--) {
        MPI_Comm_dup(MPI_COMM_SELF, &comm);
        MPI_Comm_free(&comm);
    }
}

/* With a small parent, they do so from the second communicator on. */
static void contexts_agree_however_many_each_process_has_used(void)
{
    struct parents parents = make_parents();
    for (enum constructor constructor = 0; constructor < CONSTRUCTORS; constructor++) {
        use_up_contexts((world_rank + (int)constructor) % world_size * 3);
        MPI_Comm made = construct(constructor, parents);
        if (!parents_count_as_large()) {
            CHECK(!has_no_table(made), "the contexts agreed, so this tests nothing");
            MPI_Comm_free(&made);
            made = construct(constructor, parents);
        }
        CHECK(has_no_table(made), "the communicator has a table");
        MPI_Comm_free(&made);
    }
}

/* Ranks 0 and 1 hold the slots of the highest contexts, which rank 2 reaches a cycle later. */
static void constructors_work_where_contexts_cannot_agree(void)
{
    enum { HELD = 64 };
    struct parents parents = make_parents();
    for (int i = 0; i < HELD && world_rank < 2; i++)
        MPI_Comm_dup(MPI_COMM_SELF, &(MPI_Comm){MPI_COMM_NULL});
    if (world_rank == 2)
        use_up_contexts(CONTEXT_SLOTS);
    for (enum constructor constructor = 0; constructor < CONSTRUCTORS; constructor++) {
        if (world_rank < 2 && !parents_count_as_large())
            use_up_contexts(1); /* or skipping past the highest would make them agree */
        MPI_Comm made = construct(constructor, parents);
        CHECK(!has_no_table(made), "the contexts agreed, so this tests nothing");
        MPI_Comm_free(&made);
    }
}

static void a_duplicate_of_two_ranks_ends_while_the_other_computes(void)
{
    if (parents_count_as_large() || getenv("TERN_MCA_pml_ob1_unexpected_budget"))
        test_skip("it needs a single round of eager messages");
    test_need_buffering();
    MPI_Comm made;
    MPI_Request request;
    const pid_t peer = begin_turns();
    if (world_rank == 1) {
        await_turn();
        MPI_Comm_idup(MPI_COMM_WORLD, &made, &request);
        give_turn(peer);
        await_turn();
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        give_turn(peer);
        await_turn();
        MPI_Comm_idup(MPI_COMM_WORLD, &made, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        give_turn(peer);
    }
    check_reaches_its_peers(made);
    MPI_Comm_free(&made);
}

static void every_subgrid_has_its_members_in_order(void)
{
    enum { AXES = 4 };
    const int sizes[AXES] = {2, 1, 3, 2};
    MPI_Comm grid, part;
    int own[AXES], other[AXES], kept[AXES], members[12], count;
    MPI_Cart_create(MPI_COMM_WORLD, AXES, sizes, (int[AXES]){0}, 0, &grid);
    MPI_Cart_coords(grid, world_rank, AXES, own);
    for (int mask = 0; mask < 1 << AXES; mask++) {
        test_context("axes %#x", (unsigned)mask);
        for (int axis = 0; axis < AXES; axis++)
            kept[axis] = mask >> axis & 1;
        MPI_Cart_sub(grid, kept, &part);
        MPI_Comm_size(part, &count);
        MPI_Allgather(&world_rank, 1, MPI_INT, members, 1, MPI_INT, part);
        int found = 0;
        for (int rank = 0; rank < world_size; rank++) {
            bool is_member = true;
            MPI_Cart_coords(grid, rank, AXES, other);
            for (int axis = 0; axis < AXES; axis++)
                is_member &= kept[axis] || other[axis] == own[axis];
            if (is_member)
                CHECK_EQUAL(members[found++], rank);
        }
        CHECK_EQUAL(found, count);
        MPI_Comm_free(&part);
    }
    MPI_Comm_free(&grid);
}

const struct test_case test_cases[] = {
    TEST(a_group_takes_less_than_a_byte_for_each_rank, 40),
    TEST(a_group_outlives_its_communicator_and_other_handles, 3),
    TEST(contexts_agree_however_many_each_process_has_used, 6),
    TEST(constructors_work_where_contexts_cannot_agree, 6),
    TEST(a_duplicate_of_two_ranks_ends_while_the_other_computes, 2),
    TEST(every_subgrid_has_its_members_in_order, 12),
    {0},
};
