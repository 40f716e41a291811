/* Distributed graphs, of which each process holds its own edges. Ranks are never reordered. */
#include "ompi/api/api.h"
#include "ompi/comm/creation.h"
#include "ompi/comm/topology.h"
#include "ompi/core/argument.h"

#include <stdlib.h>

enum direction { INWARD, OUTWARD };

/* An edge as one of its two processes sees it. */
struct end {
    enum direction direction;
    int neighbour, weight;
};

/* Counts and places, in bytes, of what goes to or comes from each process. */
struct shares {
    MPI_Count *bytes, *offsets;
    struct end *ends;
    size_t total; /* ends */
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

/* Keeps the order of the ends in each direction. */
static struct topology *new_graph(const struct end *ends, size_t count, bool weighted)
{
    struct topology *graph =
        ends && count <= INT_MAX ? topology_new(MPI_DIST_GRAPH, 2 * count) : NULL;
    if (!graph)
        return NULL;
    int inward = 0, *ranks = graph->storage, *weights = ranks + count;
    for (size_t i = 0; i < count; i++)
        inward += ends[i].direction == INWARD;
    int next[] = {[INWARD] = 0, [OUTWARD] = inward};
    for (size_t i = 0; i < count; i++) {
        int at = next[ends[i].direction]++;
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
    *comm_dist_graph = MPI_COMM_NULL;
    struct comm *comm;
    int error = comm_of_intra(comm_old, &comm);
    if (error || (error = topology_check_ranks("sources", sources, indegree, comm->size)) ||
        (error = topology_check_ranks("destinations", destinations, outdegree, comm->size)) ||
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
    return topology_attach(comm, 0, graph, info, comm_dist_graph);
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
static void address_end(struct shares *shares, int rank, struct end end)
{
    if (shares->ends)
        shares->ends[(size_t)(shares->offsets[rank] + shares->bytes[rank]) / sizeof end] = end;
    shares->bytes[rank] += (MPI_Count)sizeof end;
}

static void address_edges(struct shares *shares, const struct edges *edges, int size)
{
    memset(shares->bytes, 0, (size_t)size * sizeof *shares->bytes);
    for (int i = 0, edge = 0; i < edges->source_count; i++) {
        for (int last = edge + edges->degrees[i]; edge < last; edge++) {
            int from = edges->sources[i], to = edges->destinations[edge];
            int weight = weight_at(edges->weights, edge);
            address_end(shares, from, (struct end){OUTWARD, to, weight});
            address_end(shares, to, (struct end){INWARD, from, weight});
        }
    }
}

static int make_room(struct shares *shares, int size)
{
    MPI_Count bytes = 0;
    for (int rank = 0; rank < size; rank++) {
        shares->offsets[rank] = bytes;
        bytes += shares->bytes[rank];
    }
    shares->total = (size_t)bytes / sizeof *shares->ends;
    shares->ends = calloc(shares->total + 1, sizeof *shares->ends);
    return shares->ends ? MPI_SUCCESS : error_no_memory();
}

/* Takes each edge to its two processes. Both then list parallel edges in the same order. */
static int deliver(struct comm *comm, const struct edges *edges, struct shares *out,
                   struct shares *in)
{
    address_edges(out, edges, comm->size);
    int error = api_alltoall(out->bytes, 1, MPI_COUNT, in->bytes, 1, MPI_COUNT, comm_handle(comm));
    if (error || (error = make_room(out, comm->size)) || (error = make_room(in, comm->size)))
        return error;
    address_edges(out, edges, comm->size);
    return api_alltoallv(out->ends, INTEGERS(out->bytes), INTEGERS(out->offsets), MPI_BYTE,
                         in->ends, INTEGERS(in->bytes), INTEGERS(in->offsets), MPI_BYTE,
                         comm_handle(comm));
}

int api_dist_graph_create(MPI_Comm comm_old, int n, const int sources[], const int degrees[],
                          const int destinations[], const int *weights, MPI_Info info, int reorder,
                          MPI_Comm *comm_dist_graph)
{
    (void)reorder;
    *comm_dist_graph = MPI_COMM_NULL;
    struct comm *comm;
    const struct edges edges = {n, sources, degrees, destinations, weights};
    int error = comm_of_intra(comm_old, &comm);
    if (error || (error = check_edges(&edges, comm->size)))
        return error;
    size_t size = (size_t)comm->size;
    MPI_Count *table = calloc(4 * size, sizeof *table);
    if (!table)
        return error_no_memory();
    struct shares out = {.bytes = table, .offsets = table + size};
    struct shares in = {.bytes = table + 2 * size, .offsets = table + 3 * size};
    error = deliver(comm, &edges, &out, &in);
    if (!error)
        error = topology_attach(comm, 0, new_graph(in.ends, in.total, weights != MPI_UNWEIGHTED),
                                info, comm_dist_graph);
    free(in.ends);
    free(out.ends);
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
