/* Process topologies. One never changes once made, so duplicates of a communicator share it. */
#ifndef TERN_OMPI_COMM_TOPOLOGY_H
#define TERN_OMPI_COMM_TOPOLOGY_H

#include "ompi/comm/comm.h"

/* This process's neighbours, in the order of a neighbourhood collective's blocks. A rank may
 * appear several times.
 *
 * If `cartesian`, the two lists are the same: for each dimension the neighbour below and then the
 * one above, either of which may be MPI_PROC_NULL. The block sent to destination i arrives as the
 * receiver's source i ^ 1, which order alone does not ensure where both neighbours are the same
 * process: in a periodic dimension of size 1 or 2. */
struct neighbours {
    int source_count, destination_count;
    const int *sources, *destinations;
    bool cartesian;
};

struct topology {
    atomic_int references;
    int kind; /* MPI_CART, MPI_GRAPH or MPI_DIST_GRAPH */
    struct neighbours neighbours;
    union {
        struct {
            int count;
            const int *sizes, *periodic;
        } axes;
        struct {
            const int *ends, *edges; /* node i's edges end before edges[ends[i]] */
        } graph;
        struct {
            bool given;
            const int *sources, *destinations;
        } weights;
    };
    int storage[]; /* what the pointers above point to */
};

/* Null without memory. */
struct topology *topology_new(int kind, size_t storage_count);

/* Both accept null. */
struct topology *topology_retain(struct topology *topology);
void topology_release(struct topology *topology);

/* The lists live as long as `comm`. Fails if it has no topology. */
int topology_neighbours(const struct comm *comm, struct neighbours *neighbours);

#endif
