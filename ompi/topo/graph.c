/* Graph topologies, of which every process holds the whole. Ranks are never reordered. */
#include "ompi/core/api.h"
#include "ompi/core/argument.h"
#include "ompi/topo/topo.h"

/* Where a node's edges begin; for the node past the last, the number of edges. */
static int first_edge(const int *ends, int node)
{
    return node ? ends[node - 1] : 0;
}

static struct neighbours neighbours_of(const struct topology *topology, int node)
{
    int first = first_edge(topology->graph.ends, node), count = topology->graph.ends[node] - first;
    const int *edges = topology->graph.edges + first;
    return (struct neighbours){count, count, edges, edges, false};
}

static struct topology *new_graph(int node_count, const int *ends, const int *edges, int rank)
{
    size_t nodes = (size_t)node_count, edge_count = (size_t)first_edge(ends, node_count);
    struct topology *topology = topology_new(MPI_GRAPH, nodes + edge_count);
    if (!topology)
        return NULL;
    copy_bytes(topology->storage, ends, nodes * sizeof *ends);
    copy_bytes(topology->storage + nodes, edges, edge_count * sizeof *edges);
    topology->graph.ends = topology->storage;
    topology->graph.edges = topology->storage + nodes;
    topology->neighbours = neighbours_of(topology, rank);
    return topology;
}

int api_graph_map(MPI_Comm comm, int nnodes, const int indx[], const int edges[], int *newrank)
{
    struct comm *self;
    int error = comm_of_intra(comm, &self);
    if (error || (error = argument_check_array("index", indx, nnodes)))
        return error;
    if (nnodes > self->size)
        return error_fail(MPI_ERR_ARG, "the graph has %d nodes, and the communicator %d processes",
                          nnodes, self->size);
    for (int node = 0; node < nnodes; node++) {
        if (indx[node] < first_edge(indx, node))
            return error_fail(MPI_ERR_ARG,
                              "index[%d] is %d, which gives the node a negative degree", node,
                              indx[node]);
    }
    int edge_count = first_edge(indx, nnodes);
    if ((error = topology_check_ranks("edges", edges, edge_count, nnodes)))
        return error;
    *newrank = self->rank < nnodes ? self->rank : MPI_UNDEFINED;
    return MPI_SUCCESS;
}

int api_graph_create(MPI_Comm comm_old, int nnodes, const int indx[], const int edges[],
                     int reorder, MPI_Comm *comm_graph)
{
    (void)reorder;
    struct creation creation;
    int rank, error = creation_begin(&creation, comm_old, MPI_INFO_NULL, comm_graph);
    if (error || (error = api_graph_map(comm_old, nnodes, indx, edges, &rank)))
        return error;
    return topology_attach_first(
        &creation, nnodes, rank == MPI_UNDEFINED ? NULL : new_graph(nnodes, indx, edges, rank));
}

int api_graphdims_get(MPI_Comm comm, int *nnodes, int *nedges)
{
    struct comm *self;
    int error = topology_comm_of(comm, MPI_GRAPH, &self);
    if (error)
        return error;
    *nnodes = self->size;
    *nedges = first_edge(self->topology->graph.ends, self->size);
    return MPI_SUCCESS;
}

int api_graph_get(MPI_Comm comm, int maxindex, int maxedges, int indx[], int edges[])
{
    struct comm *self;
    int error = topology_comm_of(comm, MPI_GRAPH, &self);
    if (error)
        return error;
    const int *ends = self->topology->graph.ends;
    if ((error = topology_copy_out("index", indx, maxindex, ends, self->size)))
        return error;
    return topology_copy_out("edges", edges, maxedges, self->topology->graph.edges,
                             first_edge(ends, self->size));
}

static int find_node(MPI_Comm handle, int rank, struct neighbours *neighbours)
{
    struct comm *comm;
    int error = topology_comm_of(handle, MPI_GRAPH, &comm);
    if (error)
        return error;
    if (rank < 0 || rank >= comm->size)
        return error_fail(MPI_ERR_RANK, "rank %d is not in a graph of %d", rank, comm->size);
    *neighbours = neighbours_of(comm->topology, rank);
    return MPI_SUCCESS;
}

int api_graph_neighbors_count(MPI_Comm comm, int rank, int *nneighbors)
{
    struct neighbours node;
    int error = find_node(comm, rank, &node);
    if (!error)
        *nneighbors = node.source_count;
    return error;
}

int api_graph_neighbors(MPI_Comm comm, int rank, int maxneighbors, int neighbors[])
{
    struct neighbours node;
    int error = find_node(comm, rank, &node);
    if (error)
        return error;
    return topology_copy_out("neighbors", neighbors, maxneighbors, node.sources, node.source_count);
}
