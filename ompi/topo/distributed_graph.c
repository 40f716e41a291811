/* Distributed graphs, of which each process holds its own edges. Ranks are never reordered. */
#include "ompi/coll/algorithms.h"
#include "ompi/core/api.h"
#include "ompi/core/argument.h"
#include "ompi/topo/topo.h"

#include <stdlib.h>

enum side { INWARD, OUTWARD };

/* An edge as one of its two processes sees it. */
struct end {
    enum side side;
    int neighbour, weight;
};

/* Counts and offsets, in bytes, of what goes to or comes from each process. */
struct ends {
    MPI_Count *bytes, *offsets;
    struct end *items;
    size_t total; /* of items */
};

static bool is_array(const int *weights)
{
    return weights != MPI_UNWEIGHTED && weights != MPI_WEIGHTS_EMPTY;
}

static int check_weights(const char *name, const int *weights, int count)
{
    if (weights == MPI_UNWEIGHTED || count == 0)
        return MPI_SUCCESS;
    if (weights == MPI_WEIGHTS_EMPTY)
        return error_fail(MPI_ERR_ARG, "'%s' is MPI_WEIGHTS_EMPTY for %d edges", name, count);
    int error = argument_check_pointer(name, weights);
    for (int i = 0; i < count && !error; i++) {
        if (weights[i] < 0)
            error = error_fail(MPI_ERR_ARG, "%s[%d] is negative: %d", name, i, weights[i]);
    }
    return error;
}

static int weight_at(const int *weights, int index)
{
    return is_array(weights) ? weights[index] : 1;
}

/* Keeps the order of the ends on each side. */
static struct topology *new_graph(const struct end *ends, size_t count, bool weighted)
{
    struct topology *graph =
        ends && count <= INT_MAX ? topology_new(MPI_DIST_GRAPH, 2 * count) : NULL;
    if (!graph)
        return NULL;
    int inward = 0, *ranks = graph->storage, *weights = ranks + count;
    for (size_t i = 0; i < count; i++)
        inward += ends[i].side == INWARD;
    int next[] = {[INWARD] = 0, [OUTWARD] = inward};
    for (size_t i = 0; i < count; i++) {
        int at = next[ends[i].side]++;
        ranks[at] = ends[i].neighbour;
        weights[at] = ends[i].weight;
    }
    graph->neighbours =
        (struct neighbours){inward, (int)count - inward, ranks, ranks + inward, false};
    graph->weights.given = weighted;
    graph->weights.sources = weights;
    graph->weights.destinations = weights + inward;
    return graph;
}

int api_dist_graph_create_adjacent(MPI_Comm comm_old, int indegree, const int sources[],
                                   const int *sourceweights, int outdegree,
                                   const int destinations[], const int *destweights, MPI_Info info,
                                   int reorder, MPI_Comm *comm_dist_graph)
{
    (void)reorder;
    struct creation creation;
    int error = creation_begin_intra(&creation, comm_old, info, comm_dist_graph);
    if (error ||
        (error = topology_check_ranks("sources", sources, indegree, creation.parent->size)) ||
        (error = topology_check_ranks("destinations", destinations, outdegree,
                                      creation.parent->size)) ||
        (error = check_weights("sourceweights", sourceweights, indegree)) ||
        (error = check_weights("destweights", destweights, outdegree)))
        return error;
    size_t count = (size_t)indegree + (size_t)outdegree;
    struct end *ends = calloc(count + 1, sizeof *ends);
    for (int i = 0; ends && i < indegree; i++)
        ends[i] = (struct end){INWARD, sources[i], weight_at(sourceweights, i)};
    for (int i = 0; ends && i < outdegree; i++)
        ends[(size_t)indegree + (size_t)i] =
            (struct end){OUTWARD, destinations[i], weight_at(destweights, i)};
    struct topology *graph =
        new_graph(ends, count, sourceweights != MPI_UNWEIGHTED && destweights != MPI_UNWEIGHTED);
    free(ends);
    return topology_attach_first(&creation, creation.parent->size, graph);
}

/* The arguments of MPI_Dist_graph_create. */
struct edges {
    int source_count;
    const int *sources, *degrees, *destinations, *weights;
};

static int check_edges(const struct edges *edges, int size)
{
    int error = topology_check_ranks("sources", edges->sources, edges->source_count, size);
    if (error || (error = argument_check_array("degrees", edges->degrees, edges->source_count)))
        return error;
    int count = 0;
    for (int i = 0; i < edges->source_count; i++) {
        if (edges->degrees[i] < 0 || __builtin_add_overflow(count, edges->degrees[i], &count))
            return error_fail(MPI_ERR_ARG, "degrees[%d] cannot be %d", i, edges->degrees[i]);
    }
    error = topology_check_ranks("destinations", edges->destinations, count, size);
    return error ? error : check_weights("weights", edges->weights, count);
}

/* Only counts the end while there is nowhere to put it. */
static void address_end(struct ends *ends, int rank, struct end end)
{
    if (ends->items)
        ends->items[(size_t)(ends->offsets[rank] + ends->bytes[rank]) / sizeof end] = end;
    ends->bytes[rank] += (MPI_Count)sizeof end;
}

static void address_edges(struct ends *ends, const struct edges *edges, int size)
{
    memset(ends->bytes, 0, (size_t)size * sizeof *ends->bytes);
    for (int i = 0, edge = 0; i < edges->source_count; i++) {
        for (int last = edge + edges->degrees[i]; edge < last; edge++) {
            int from = edges->sources[i], to = edges->destinations[edge];
            int weight = weight_at(edges->weights, edge);
            address_end(ends, from, (struct end){OUTWARD, to, weight});
            address_end(ends, to, (struct end){INWARD, from, weight});
        }
    }
}

static int make_room(struct ends *ends, int size)
{
    MPI_Count bytes = 0;
    for (int rank = 0; rank < size; rank++) {
        ends->offsets[rank] = bytes;
        bytes += ends->bytes[rank];
    }
    ends->total = (size_t)bytes / sizeof *ends->items;
    ends->items = calloc(ends->total + 1, sizeof *ends->items);
    return ends->items ? MPI_SUCCESS : error_no_memory();
}

/* Tells each process how much it will get. After a failure nothing is expected, and only the edges
 * whose counts were sent are to be sent. `out->bytes` is null if there was no memory for the
 * counts. */
static int exchange_counts(const struct creation *creation, const struct edges *edges,
                           struct ends *out, struct ends *in)
{
    int size = creation->parent->size;
    size_t table_bytes = (size_t)size * sizeof *out->bytes;
    int error = out->bytes ? MPI_SUCCESS : error_no_memory();
    if (!error) {
        address_edges(out, edges, size);
        if ((error = make_room(out, size)))
            memset(out->bytes, 0, table_bytes);
        else
            address_edges(out, edges, size);
    }
    struct blocks sent = blocks_packed(out->bytes, sizeof *out->bytes, size);
    struct blocks received = blocks_packed(in->bytes, sizeof *in->bytes, size);
    struct coll coll;
    coll_init(&coll, creation->parent, creation->tag, NULL);
    coll_fail(&coll, error);
    alltoall_regular(&coll, &sent, &received);
    if (((error = coll_end(&coll, error)) || (error = make_room(in, size))) && in->bytes)
        memset(in->bytes, 0, table_bytes);
    return error;
}

static struct blocks blocks_of(struct coll *coll, const struct ends *ends)
{
    struct blocks blocks =
        blocks_v(ends->items, INTEGERS(ends->bytes), INTEGERS(ends->offsets), MPI_BYTE);
    blocks_check(coll, &blocks, coll->comm->size);
    return blocks;
}

/* Takes each edge to its two processes. Both then list parallel edges in the same order. */
static int deliver(const struct creation *creation, int error, const struct ends *out,
                   const struct ends *in)
{
    struct coll coll;
    coll_init(&coll, creation->parent, creation->tag, NULL);
    coll_fail(&coll, error);
    struct blocks sent = blocks_of(&coll, out), received = blocks_of(&coll, in);
    alltoall_sparse(&coll, &sent, &received);
    return coll_end(&coll, error);
}

int api_dist_graph_create(MPI_Comm comm_old, int n, const int sources[], const int degrees[],
                          const int destinations[], const int *weights, MPI_Info info, int reorder,
                          MPI_Comm *comm_dist_graph)
{
    (void)reorder;
    struct creation creation;
    const struct edges edges = {n, sources, degrees, destinations, weights};
    int error = creation_begin_intra(&creation, comm_old, info, comm_dist_graph);
    if (error || (error = check_edges(&edges, creation.parent->size)))
        return error;
    size_t size = (size_t)creation.parent->size;
    MPI_Count *table = calloc(4 * size, sizeof *table);
    struct ends out = {0}, in = {0};
    if (table) {
        out = (struct ends){.bytes = table, .offsets = table + size};
        in = (struct ends){.bytes = table + 2 * size, .offsets = table + 3 * size};
    }
    /* A process that has not learnt what to expect cannot receive it. Making the communicator tells
     * all the others so, and they send only their failure, which needs no receive. */
    error = creation_from_group(&creation, exchange_counts(&creation, &edges, &out, &in),
                                creation.parent->peers);
    if (table)
        error = deliver(&creation, error, &out, &in);
    struct comm *comm = comm_find(*comm_dist_graph);
    if (!error && !(comm->topology = new_graph(in.items, in.total, weights != MPI_UNWEIGHTED)))
        error = error_no_memory();
    if (error && comm)
        api_comm_free(comm_dist_graph);
    free(in.items);
    free(out.items);
    free(table);
    return error;
}

int api_dist_graph_neighbors_count(MPI_Comm comm, int *indegree, int *outdegree, int *weighted)
{
    struct comm *self;
    int error = topology_comm_of(comm, MPI_DIST_GRAPH, &self);
    if (error)
        return error;
    *indegree = self->topology->neighbours.source_count;
    *outdegree = self->topology->neighbours.destination_count;
    *weighted = self->topology->weights.given;
    return MPI_SUCCESS;
}

int api_dist_graph_neighbors(MPI_Comm comm, int maxindegree, int sources[], int *sourceweights,
                             int maxoutdegree, int destinations[], int *destweights)
{
    struct comm *self;
    int error = topology_comm_of(comm, MPI_DIST_GRAPH, &self);
    if (error)
        return error;
    const struct topology *graph = self->topology;
    int in = graph->neighbours.source_count, out = graph->neighbours.destination_count;
    error = topology_copy_out("sources", sources, maxindegree, graph->neighbours.sources, in);
    if (!error)
        error = topology_copy_out("destinations", destinations, maxoutdegree,
                                  graph->neighbours.destinations, out);
    if (!error && graph->weights.given && is_array(sourceweights))
        error = topology_copy_out("sourceweights", sourceweights, maxindegree,
                                  graph->weights.sources, in);
    if (!error && graph->weights.given && is_array(destweights))
        error = topology_copy_out("destweights", destweights, maxoutdegree,
                                  graph->weights.destinations, out);
    return error;
}
