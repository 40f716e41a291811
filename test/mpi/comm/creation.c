/* Each constructor gives the right members in the right order, and a communicator that works. */
#include "test/support/harness.h"

enum { MOST_RANKS = 8, ROUNDS = 20 };

struct members {
    int count, world_ranks[MOST_RANKS];
};

static void add(struct members *members, int rank)
{
    members->world_ranks[members->count++] = rank;
}

static MPI_Group group_of(struct members members)
{
    MPI_Group world, group;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, members.count, members.world_ranks, &group);
    MPI_Group_free(&world);
    return group;
}

static void check_group_and_free(MPI_Group group, struct members members)
{
    MPI_Group wanted = group_of(members);
    int result;
    MPI_Group_compare(group, wanted, &result);
    CHECK_EQUAL(result, MPI_IDENT);
    MPI_Group_free(&wanted);
    MPI_Group_free(&group);
}

/* `peers` is the group that destination ranks refer to: `local` again, or the remote group. */
static void check_comm(MPI_Comm comm, struct members local, struct members peers)
{
    int rank, size, inter, got[MOST_RANKS];
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    CHECK_EQUAL(size, local.count);
    CHECK_EQUAL(local.world_ranks[rank], world_rank);
    MPI_Group group;
    MPI_Comm_group(comm, &group);
    check_group_and_free(group, local);
    MPI_Comm_test_inter(comm, &inter);
    CHECK_EQUAL(inter, local.world_ranks[0] != peers.world_ranks[0]);
    if (inter) {
        MPI_Comm_remote_group(comm, &group);
        check_group_and_free(group, peers);
    }

    MPI_Request sends[MOST_RANKS];
    for (int peer = 0; peer < peers.count; peer++)
        MPI_Isend(&world_rank, 1, MPI_INT, peer, 0, comm, &sends[peer]);
    for (int peer = 0; peer < peers.count; peer++) {
        MPI_Status status;
        MPI_Recv(got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &status);
        CHECK_EQUAL(got[0], peers.world_ranks[status.MPI_SOURCE]);
    }
    MPI_Waitall(peers.count, sends, MPI_STATUSES_IGNORE);
    MPI_Allgather(&world_rank, 1, MPI_INT, got, 1, MPI_INT, comm);
    for (int peer = 0; peer < peers.count; peer++)
        CHECK_EQUAL(got[peer], peers.world_ranks[peer]);
}

static void check_and_free(MPI_Comm comm, bool exists, struct members local, struct members peers)
{
    CHECK_EQUAL(comm != MPI_COMM_NULL, exists);
    if (exists) {
        check_comm(comm, local, peers);
        MPI_Comm_free(&comm);
    }
}

/* Makes the processes pick different context ids from now on. */
static void hold_unequal_numbers_of_contexts(void)
{
    for (int i = 0; i < world_rank; i++)
        MPI_Comm_dup(MPI_COMM_SELF, &(MPI_Comm){MPI_COMM_NULL});
}

struct draw {
    int colours[MOST_RANKS], keys[MOST_RANKS];
};

enum { KEYS = 3 };

static struct draw draw_colours(void)
{
    static const int colours[] = {0, 0, 0, 7, MPI_UNDEFINED};
    struct draw draw;
    for (int rank = 0; rank < MOST_RANKS; rank++) {
        draw.colours[rank] = colours[test_random() % 5];
        draw.keys[rank] = (int)(test_random() % KEYS) - 1;
    }
    return draw;
}

/* The members of `parent` that have this process's colour, in the order of their keys. */
static struct members companions(const struct draw *draw, struct members parent)
{
    struct members members = {0};
    int colour = draw->colours[world_rank];
    for (int key = -1; key < KEYS - 1 && colour != MPI_UNDEFINED; key++) {
        for (int i = 0; i < parent.count; i++) {
            int rank = parent.world_ranks[i];
            if (draw->colours[rank] == colour && draw->keys[rank] == key)
                add(&members, rank);
        }
    }
    return members;
}

static struct members span(int first, int end)
{
    struct members members = {0};
    for (int rank = first; rank < end; rank++)
        add(&members, rank);
    return members;
}

static void split_create_and_create_group_order_members_as_asked(void)
{
    hold_unequal_numbers_of_contexts();
    for (int round = 0; round < ROUNDS; round++) {
        test_context("round %d", round);
        struct draw draw = draw_colours();
        struct members members = companions(&draw, span(0, world_size));
        MPI_Group group = group_of(members);
        MPI_Comm comm;
        MPI_Comm_split(MPI_COMM_WORLD, draw.colours[world_rank], draw.keys[world_rank], &comm);
        check_and_free(comm, members.count, members, members);
        MPI_Comm_create(MPI_COMM_WORLD, group, &comm);
        check_and_free(comm, members.count, members, members);
        MPI_Comm_create_group(MPI_COMM_WORLD, group, 5, &comm);
        check_and_free(comm, members.count, members, members);
        MPI_Group_free(&group);
    }
}

static void check_duplicates(MPI_Comm comm, struct members local, struct members peers)
{
    MPI_Comm copies[3];
    MPI_Request requests[2];
    MPI_Comm_idup(comm, &copies[0], &requests[0]);
    MPI_Comm_dup(comm, &copies[1]);
    MPI_Comm_idup(comm, &copies[2], &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < 3; i++) {
        int result;
        MPI_Comm_compare(comm, copies[i], &result);
        CHECK_EQUAL(result, MPI_CONGRUENT);
        check_and_free(copies[i], true, local, peers);
    }
}

static void duplicates_are_congruent(void)
{
    hold_unequal_numbers_of_contexts();
    check_duplicates(MPI_COMM_WORLD, span(0, world_size), span(0, world_size));
}

static void compare_tells_order_from_membership(void)
{
    MPI_Comm reversed;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -world_rank, &reversed);
    int result;
    MPI_Comm_compare(reversed, reversed, &result);
    CHECK_EQUAL(result, MPI_IDENT);
    MPI_Comm_compare(reversed, MPI_COMM_WORLD, &result);
    CHECK_EQUAL(result, MPI_SIMILAR);
    MPI_Comm_compare(reversed, MPI_COMM_SELF, &result);
    CHECK_EQUAL(result, MPI_UNEQUAL);
    MPI_Comm_disconnect(&reversed);
    CHECK_EQUAL(reversed, MPI_COMM_NULL);
}

static void check_merge(MPI_Comm inter, bool high, struct members first, struct members second)
{
    for (int i = 0; i < second.count; i++)
        add(&first, second.world_ranks[i]);
    MPI_Comm merged;
    MPI_Intercomm_merge(inter, high, &merged);
    check_and_free(merged, true, first, first);
}

static void intercommunicators_duplicate_split_and_merge(void)
{
    hold_unequal_numbers_of_contexts();
    int cut = world_size / 2;
    bool upper = world_rank >= cut;
    struct members sides[] = {span(0, cut), span(cut, world_size)};
    struct members local = sides[upper], remote = sides[!upper];
    MPI_Comm half, inter, comm;
    MPI_Comm_split(MPI_COMM_WORLD, upper, 0, &half);
    MPI_Intercomm_create(half, local.count - 1, MPI_COMM_WORLD,
                         remote.world_ranks[remote.count - 1], 3, &inter);
    MPI_Comm_free(&half);
    check_comm(inter, local, remote);
    check_duplicates(inter, local, remote);
    check_merge(inter, upper, sides[0], sides[1]);
    check_merge(inter, !upper, sides[1], sides[0]);
    check_merge(inter, true, sides[0], sides[1]);
    for (int round = 0; round < ROUNDS; round++) {
        test_context("round %d", round);
        struct draw draw = draw_colours();
        struct members here = companions(&draw, local), there = companions(&draw, remote);
        MPI_Comm_split(inter, draw.colours[world_rank], draw.keys[world_rank], &comm);
        check_and_free(comm, there.count, here, there);
    }
    struct members own = {1, {local.world_ranks[0]}}, other = {1, {remote.world_ranks[0]}};
    MPI_Group group = group_of(own);
    MPI_Comm_create(inter, group, &comm);
    check_and_free(comm, world_rank == own.world_ranks[0], own, other);
    MPI_Group_free(&group);
    MPI_Comm_free(&inter);
}

static void groups_alone_make_communicators(void)
{
    bool upper = world_rank >= 2;
    struct members sides[] = {span(0, 2), span(2, world_size)};
    MPI_Group local = group_of(sides[upper]), remote = group_of(sides[!upper]);
    MPI_Comm comm;
    MPI_Comm_create_from_group(local, "one", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);
    CHECK_EQUAL(MPI_Comm_set_errhandler(comm, MPI_ERRHANDLER_NULL), MPI_ERR_ERRHANDLER);
    check_and_free(comm, true, sides[upper], sides[upper]);
    MPI_Intercomm_create_from_groups(local, 1, remote, 1, "two", MPI_INFO_NULL, MPI_ERRORS_RETURN,
                                     &comm);
    check_and_free(comm, true, sides[upper], sides[!upper]);
    /* The call returns, so it did not invoke the world's handler, which fails the test. */
    CHECK_EQUAL(MPI_Intercomm_create_from_groups(local, 0, remote, 9, "three", MPI_INFO_NULL,
                                                 MPI_ERRORS_RETURN, &comm),
                MPI_ERR_RANK);
    MPI_Group_free(&local);
    MPI_Group_free(&remote);
}

static void check_split_type(int type, const char *resource, bool exists)
{
    test_context("type %d, resource %s", type, resource);
    MPI_Info info;
    MPI_Comm comm;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_hw_resource_type", resource);
    MPI_Comm_split_type(MPI_COMM_WORLD, type, 0, info, &comm);
    check_and_free(comm, exists, span(0, world_size), span(0, world_size));
    MPI_Info_free(&info);
}

static void split_type_knows_the_host(void)
{
    check_split_type(MPI_COMM_TYPE_SHARED, "ignored", true);
    check_split_type(MPI_COMM_TYPE_HW_GUIDED, "mpi_shared_memory", true);
    check_split_type(MPI_COMM_TYPE_RESOURCE_GUIDED, "mpi_shared_memory", true);
    check_split_type(MPI_COMM_TYPE_HW_GUIDED, "teapot", false);
    check_split_type(MPI_UNDEFINED, "ignored", false);
}

static void bad_arguments_fail_with_their_class(void)
{
    MPI_Comm comm = MPI_COMM_WORLD;
    MPI_Group world = group_of(span(0, world_size));
    int number;
    CHECK_CLASS(MPI_Comm_free(&comm), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Comm_dup(MPI_COMM_NULL, &comm), MPI_ERR_COMM);
    CHECK_EQUAL(comm, MPI_COMM_NULL);
    CHECK_CLASS(MPI_Comm_free(&comm), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Comm_dup_with_info(MPI_COMM_WORLD, (MPI_Info)world, &comm), MPI_ERR_INFO);
    CHECK_CLASS(MPI_Comm_split(MPI_COMM_WORLD, -5, 0, &comm), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Comm_split_type(MPI_COMM_WORLD, 9, 0, MPI_INFO_NULL, &comm), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Comm_create(MPI_COMM_SELF, world, &comm), MPI_ERR_GROUP);
    CHECK_CLASS(MPI_Comm_create(MPI_COMM_SELF, MPI_GROUP_NULL, &comm), MPI_ERR_GROUP);
    CHECK_CLASS(MPI_Comm_create_group(MPI_COMM_WORLD, world, MPI_ANY_TAG, &comm), MPI_ERR_TAG);
    CHECK_CLASS(MPI_Comm_remote_size(MPI_COMM_WORLD, &number), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Intercomm_merge(MPI_COMM_WORLD, 0, &comm), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Intercomm_create(MPI_COMM_SELF, 1, MPI_COMM_WORLD, 0, 0, &comm), MPI_ERR_RANK);
    MPI_Group_free(&world);
}

static void a_leaders_error_reaches_its_whole_group(void)
{
    MPI_Comm comm;
    CHECK_CLASS(MPI_Intercomm_create(MPI_COMM_WORLD, 0, MPI_COMM_WORLD, world_size, 0, &comm),
                MPI_ERR_RANK);
    CHECK_CLASS(MPI_Intercomm_create(MPI_COMM_WORLD, 0, MPI_COMM_WORLD, 1, 0, &comm), MPI_ERR_COMM);
    CHECK_EQUAL(comm, MPI_COMM_NULL);
}

const struct test_case test_cases[] = {
    TEST(split_create_and_create_group_order_members_as_asked, 1),
    TEST(split_create_and_create_group_order_members_as_asked, 7),
    TEST(duplicates_are_congruent, 1),
    TEST(duplicates_are_congruent, 5),
    TEST(compare_tells_order_from_membership, 2),
    TEST(intercommunicators_duplicate_split_and_merge, 2),
    TEST(intercommunicators_duplicate_split_and_merge, 5),
    TEST(groups_alone_make_communicators, 5),
    TEST(split_type_knows_the_host, 3),
    TEST(bad_arguments_fail_with_their_class, 2),
    TEST(a_leaders_error_reaches_its_whole_group, 3),
    {0},
};
