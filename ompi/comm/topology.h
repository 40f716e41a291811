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

/* The lists live as long as `comm`. Fails if it has no topology. */
int topology_neighbours(const struct comm *comm, struct neighbours *neighbours);

#endif
