/* Process topologies. One never changes once made, so duplicates of a communicator share it. */
#ifndef TERN_OMPI_COMM_TOPOLOGY_H
#define TERN_OMPI_COMM_TOPOLOGY_H

#include "ompi/comm/creation.h"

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

/* The communicator behind a handle, which must have a topology of this kind. */
int topology_comm_of(MPI_Comm handle, int kind, struct comm **comm);

/* Collective: splits the parent by `colour`, keeping its order, and gives the new communicator
 * `topology`, whose reference it takes. A null one stands for a want of memory. */
int topology_attach(const struct creation *creation, int colour, struct topology *topology);

/* Checks that a user's array holds `count` ranks below `size`. */
int topology_check_ranks(const char *name, const int *ranks, int count, int size);

/* Copies out what fits of a list, into a user's array that has `room`. */
int topology_copy_out(const char *name, int *to, int room, const int *from, int count);

/* The lists live as long as `comm`. Fails if it has no topology. */
int topology_neighbours(const struct comm *comm, struct neighbours *neighbours);

#endif
