#include "ompi/comm/topology.h"

#include <stdlib.h>

struct topology *topology_new(int kind, size_t storage_count)
{
    struct topology *topology = calloc(1, sizeof *topology + storage_count * sizeof(int));
    if (topology) {
        atomic_init(&topology->references, 1);
        topology->kind = kind;
    }
    return topology;
}

struct topology *topology_retain(struct topology *topology)
{
    if (topology)
        topology->references++;
    return topology;
}

void topology_release(struct topology *topology)
{
    if (topology && --topology->references == 0)
        free(topology);
}

int topology_neighbours(const struct comm *comm, struct neighbours *neighbours)
{
    if (!comm->topology)
        return error_fail(MPI_ERR_TOPOLOGY, "the communicator has no topology");
    *neighbours = comm->topology->neighbours;
    return MPI_SUCCESS;
}
