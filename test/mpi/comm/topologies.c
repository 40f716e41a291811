/* MPI_Dims_create, and Cartesian, graph and distributed graph topologies. */
#include "test/support/harness.h"

#include <limits.h>

static void check_list(const int *got, const int *wanted, int count)
{
    for (int i = 0; i < count; i++)
        CHECK(got[i] == wanted[i], "item %d is %d, wanted %d", i, got[i], wanted[i]);
}

static void dims_create_finds_the_closest_factors(void)
{
    for (int nodes = 1; nodes <= 1000; nodes++) {
        test_context("%d nodes", nodes);
        int dims[3] = {0}, least_spread = INT_MAX;
        MPI_Dims_create(nodes, 3, dims);
        for (int a = 1; a * a * a <= nodes; a++) {
            for (int b = a; a * b * b <= nodes; b++) {
                if (nodes % (a * b) == 0 && nodes / (a * b) - a < least_spread)
                    least_spread = nodes / (a * b) - a;
            }
        }
        CHECK_EQUAL(dims[0] * dims[1] * dims[2], nodes);
        CHECK(dims[0] >= dims[1] && dims[1] >= dims[2], "%d %d %d", dims[0], dims[1], dims[2]);
        CHECK_EQUAL(dims[0] - dims[2], least_spread);
    }
}

static void dims_create_takes_any_int_and_keeps_given_sizes(void)
{
    int prime[2] = {0}, partly[3] = {0, 5, 0}, many[40] = {0};
    MPI_Dims_create(INT_MAX, 2, prime);
    check_list(prime, (int[]){INT_MAX, 1}, 2);
    MPI_Dims_create(60, 3, partly);
    check_list(partly, (int[]){4, 5, 3}, 3);
    MPI_Dims_create(2095133040, 40, many); /* the int with the most divisors */
    check_list(many, (int[]){19, 17, 13, 11, 7, 5, 3, 3, 3, 3, 2, 2, 2, 2, 1}, 15);
    CHECK_EQUAL(many[39], 1);
    CHECK_CLASS(MPI_Dims_create(7, 2, (int[]){2, 0}), MPI_ERR_DIMS);
    CHECK_CLASS(MPI_Dims_create(8, 2, (int[]){2, 2}), MPI_ERR_DIMS);
    CHECK_CLASS(MPI_Dims_create(0, 1, (int[]){0}), MPI_ERR_ARG);
}

static void a_grid_is_row_major_and_wraps_where_periodic(void)
{
    MPI_Comm made, grid, row;
    MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){2, 3}, (int[]){0, 7}, 1, &made);
    CHECK_EQUAL(made == MPI_COMM_NULL, world_rank == 6);
    if (made == MPI_COMM_NULL)
        return;
    MPI_Comm_dup(made, &grid);
    MPI_Comm_free(&made);
    int y = world_rank / 3, x = world_rank % 3, dims[2], periods[2], coords[2], rank, pair[2];
    MPI_Cart_get(grid, 2, dims, periods, coords);
    check_list(dims, (int[]){2, 3}, 2);
    check_list(periods, (int[]){0, 1}, 2);
    check_list(coords, (int[]){y, x}, 2);
    MPI_Cart_rank(grid, (int[]){1, -4}, &rank);
    CHECK_EQUAL(rank, 5);
    MPI_Cart_shift(grid, 0, 1, &pair[0], &pair[1]);
    check_list(pair, (int[]){y ? x : MPI_PROC_NULL, y ? MPI_PROC_NULL : 3 + x}, 2);
    MPI_Cart_shift(grid, 1, INT_MIN, &pair[0], &pair[1]); /* 1, modulo 3 */
    check_list(pair, (int[]){3 * y + (x + 2) % 3, 3 * y + (x + 1) % 3}, 2);

    MPI_Cart_sub(grid, (int[]){0, 1}, &row);
    MPI_Neighbor_allgather(&world_rank, 1, MPI_INT, coords, 1, MPI_INT, row);
    check_list(coords, pair, 2);
    MPI_Comm_free(&row);

    CHECK_CLASS(MPI_Cart_rank(grid, (int[]){2, 0}, &rank), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Cart_coords(grid, 6, 2, coords), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Cart_coords(grid, 0, 1, coords), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Cart_shift(grid, 2, 1, &pair[0], &pair[1]), MPI_ERR_DIMS);
    CHECK_CLASS(MPI_Graphdims_get(grid, &pair[0], &pair[1]), MPI_ERR_TOPOLOGY);
    MPI_Comm_free(&grid);
}

static void a_graph_keeps_its_edges_in_order(void)
{
    static const int index[] = {3, 3, 5}, edges[] = {2, 0, 2, 0, 0};
    MPI_Comm graph;
    MPI_Graph_create(MPI_COMM_WORLD, 3, index, edges, 0, &graph);
    CHECK_EQUAL(graph == MPI_COMM_NULL, world_rank == 3);
    if (graph == MPI_COMM_NULL)
        return;
    int got_index[3], got[5], count;
    MPI_Graph_get(graph, 3, 5, got_index, got);
    check_list(got_index, index, 3);
    check_list(got, edges, 5);
    MPI_Graph_neighbors_count(graph, 1, &count);
    CHECK_EQUAL(count, 0);
    MPI_Graph_neighbors(graph, 2, 1, got);
    check_list(got, (int[]){0, 0, 2}, 3);
    MPI_Topo_test(graph, &count);
    CHECK_EQUAL(count, MPI_GRAPH);
    MPI_Comm_free(&graph);
}

/* Each process has two edges to the next, weighing 10 and 20 more than its rank. */
static void check_double_ring_and_free(MPI_Comm ring, bool weighted)
{
    int before = (world_rank + world_size - 1) % world_size, after = (world_rank + 1) % world_size;
    int counts[3], sources[2], destinations[2], in[2] = {0}, out[2] = {0};
    MPI_Dist_graph_neighbors_count(ring, &counts[0], &counts[1], &counts[2]);
    check_list(counts, (int[]){2, 2, weighted}, 3);
    MPI_Dist_graph_neighbors(ring, 2, sources, in, 2, destinations, out);
    check_list(sources, (int[]){before, before}, 2);
    check_list(destinations, (int[]){after, after}, 2);
    check_list(in, (int[]){weighted * (10 + before), weighted * (20 + before)}, 2);
    check_list(out, (int[]){weighted * (10 + world_rank), weighted * (20 + world_rank)}, 2);
    MPI_Comm_free(&ring);
}

static void an_edge_reaches_both_its_ends_whoever_names_it(void)
{
    int before = (world_rank + world_size - 1) % world_size, after = (world_rank + 1) % world_size;
    int sources[] = {before, before}, destinations[] = {after, after};
    MPI_Comm ring;
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 2, sources, (int[]){10 + before, 20 + before}, 2,
                                   destinations, (int[]){10 + world_rank, 20 + world_rank},
                                   MPI_INFO_NULL, 0, &ring);
    check_double_ring_and_free(ring, true);
    int far = (after + 1) % world_size;
    MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &after, (int[]){2}, (int[]){far, far},
                          (int[]){10 + after, 20 + after}, MPI_INFO_NULL, 0, &ring);
    check_double_ring_and_free(ring, true);
    const int *volatile unweighted = MPI_UNWEIGHTED;
    MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &world_rank, (int[]){2}, destinations, unweighted,
                          MPI_INFO_NULL, 0, &ring);
    check_double_ring_and_free(ring, false);
}

static void impossible_topologies_are_refused(void)
{
    MPI_Comm world = MPI_COMM_WORLD, made;
    int zero[] = {0, 0}, one[] = {1, 1}, number;
    CHECK_CLASS(MPI_Cart_create(world, 2, (int[]){65536, 65536}, zero, 0, &made), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Cart_create(world, 1, zero, zero, 0, &made), MPI_ERR_DIMS);
    CHECK_CLASS(MPI_Cart_create(world, -1, one, zero, 0, &made), MPI_ERR_DIMS);
    CHECK_CLASS(MPI_Cartdim_get(world, &number), MPI_ERR_TOPOLOGY);
    CHECK_CLASS(MPI_Graph_create(world, 2, zero, zero, 0, &made), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Graph_create(world, 1, one, one, 0, &made), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Dist_graph_create(world, 1, zero, one, one, one, MPI_INFO_NULL, 0, &made),
                MPI_ERR_RANK);
    CHECK_CLASS(
        MPI_Dist_graph_create(world, 1, zero, one, zero, (int[]){-1}, MPI_INFO_NULL, 0, &made),
        MPI_ERR_ARG);
}

const struct test_case test_cases[] = {
    TEST(dims_create_finds_the_closest_factors, 1),
    TEST(dims_create_takes_any_int_and_keeps_given_sizes, 1),
    TEST(a_grid_is_row_major_and_wraps_where_periodic, 7),
    TEST(a_graph_keeps_its_edges_in_order, 4),
    TEST(an_edge_reaches_both_its_ends_whoever_names_it, 1),
    TEST(an_edge_reaches_both_its_ends_whoever_names_it, 5),
    TEST(impossible_topologies_are_refused, 1),
    {0},
};
