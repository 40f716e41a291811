/* The neighbourhood collectives against a model. */
#include "test/mpi/coll/trial.h"

enum { MOST_EDGES = MOST_RANKS, GATHERED = MOST_EDGES - 1 };

/* The topology under test. Source i sends this process its block `slots[i]`. */
static int in_degree, out_degree, sources[MOST_EDGES], slots[MOST_EDGES];

static void prepare(struct trial *t, bool gather, bool varied, int *counts, int *displs,
                    MPI_Aint *offsets, MPI_Datatype *types)
{
    buffer_create(&t->send, (enum layout)((t->draw + (unsigned)world_rank) % LAYOUTS),
                  (out_degree + 1) * t->items);
    buffer_create(&t->receive, (enum layout)(t->draw / 7 % LAYOUTS), in_degree * t->items);
    for (int side = 0; side < 2; side++) {
        struct buffer *buffer = side ? &t->receive : &t->send;
        int degree = side ? in_degree : gather ? 1 : out_degree;
        for (int i = 0; i < degree; i++) {
            int place = (varied ? degree - 1 - i : i) * t->items, at = side * MOST_EDGES + i;
            counts[at] = t->items * buffer->per_item;
            displs[at] = place * buffer->per_item;
            offsets[at] = (MPI_Aint)place * buffer->extent;
            types[at] = buffer->type;
            for (int k = 0; k < t->items; k++) {
                if (!side)
                    buffer_put(buffer, place + k, item_for(t->rank, gather ? GATHERED : i, k));
                else if (sources[i] != MPI_PROC_NULL)
                    buffer_expect(buffer, place + k,
                                  item_for(sources[i], gather ? GATHERED : slots[i], k));
            }
        }
    }
}

#define SEND t->send.address, t->items * t->send.per_item, t->send.type
#define RECEIVE t->receive.address, t->items * t->receive.per_item, t->receive.type
#define RECEIVE_V t->receive.address, counts + MOST_EDGES, displs + MOST_EDGES, t->receive.type

static void exchange(struct trial *t)
{
    int counts[2 * MOST_EDGES] = {0}, displs[2 * MOST_EDGES] = {0};
    MPI_Aint offsets[2 * MOST_EDGES] = {0};
    MPI_Datatype types[2 * MOST_EDGES] = {0};
    prepare(t, true, false, counts, displs, offsets, types);
    COLLECTIVE(t, Neighbor_allgather, Ineighbor_allgather, SEND, RECEIVE);
    prepare(t, true, true, counts, displs, offsets, types);
    COLLECTIVE(t, Neighbor_allgatherv, Ineighbor_allgatherv, SEND, RECEIVE_V);
    prepare(t, false, false, counts, displs, offsets, types);
    COLLECTIVE(t, Neighbor_alltoall, Ineighbor_alltoall, SEND, RECEIVE);
    prepare(t, false, true, counts, displs, offsets, types);
    COLLECTIVE(t, Neighbor_alltoallv, Ineighbor_alltoallv, t->send.address, counts, displs,
               t->send.type, RECEIVE_V);
    prepare(t, false, true, counts, displs, offsets, types);
    COLLECTIVE(t, Neighbor_alltoallw, Ineighbor_alltoallw, t->send.address, counts, offsets, types,
               t->receive.address, counts + MOST_EDGES, offsets + MOST_EDGES, types + MOST_EDGES);
}

/* Periodic dimensions of 1 and 2 have the same neighbour on both sides. */
static void a_block_sent_up_a_grid_arrives_from_below(void)
{
    MPI_Comm grid;
    int sizes[] = {1, 2, world_size / 2}, periodic[] = {true, true, false};
    MPI_Cart_create(MPI_COMM_WORLD, 3, sizes, periodic, false, &grid);
    in_degree = out_degree = 6;
    for (int i = 0; i < in_degree; i += 2)
        MPI_Cart_shift(grid, i / 2, 1, &sources[i], &sources[i + 1]);
    for (int i = 0; i < in_degree; i++)
        slots[i] = i ^ 1;
    trials_run(grid, "grid", 4096, exchange);
}

/* Every rank but the last, which has no neighbours, has many edges to each of the others. */
static void repeated_edges_match_in_order(void)
{
    int ring_size = world_size - 1, destinations[MOST_EDGES];
    in_degree = out_degree = world_rank < ring_size ? 20 : 0;
    for (int i = 0; i < in_degree; i++) {
        destinations[i] = (world_rank + i) % ring_size;
        sources[i] = (world_rank + ring_size - i % ring_size) % ring_size;
        slots[i] = i;
    }
    MPI_Comm graph;
    int weights[MOST_EDGES] = {0};
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, in_degree, sources, weights, out_degree,
                                   destinations, weights, MPI_INFO_NULL, false, &graph);
    trials_run(graph, "graph", 2047, exchange);
}

/* Displacements of type MPI_Aint exist so that blocks can lie anywhere. */
static void blocks_may_lie_at_absolute_addresses(void)
{
    MPI_Comm ring;
    MPI_Cart_create(MPI_COMM_WORLD, 1, &world_size, &(int){true}, false, &ring);
    int down = world_rank, up = 100 + world_rank, from_below = -1, from_above = -1;
    const int counts[] = {1, 1};
    const MPI_Datatype types[] = {MPI_INT, MPI_INT};
    MPI_Aint sent[2], received[2];
    MPI_Get_address(&down, &sent[0]);
    MPI_Get_address(&up, &sent[1]);
    MPI_Get_address(&from_below, &received[0]);
    MPI_Get_address(&from_above, &received[1]);
    MPI_Neighbor_alltoallw(MPI_BOTTOM, counts, sent, types, MPI_BOTTOM, counts, received, types,
                           ring);
    CHECK_EQUAL(from_below, 100 + (world_rank + world_size - 1) % world_size);
    CHECK_EQUAL(from_above, (world_rank + 1) % world_size);
    CHECK_CLASS(MPI_Neighbor_alltoallw(MPI_BOTTOM, counts, sent, types, NULL, counts,
                                       ((MPI_Aint[]){8, 16}), types, ring),
                MPI_ERR_BUFFER);
    MPI_Comm_free(&ring);
}

const struct test_case test_cases[] = {
    TEST(a_block_sent_up_a_grid_arrives_from_below, 2),
    TEST(a_block_sent_up_a_grid_arrives_from_below, 6),
    TEST(repeated_edges_match_in_order, 4),
    TEST(blocks_may_lie_at_absolute_addresses, 3),
    {0},
};
