#include "ompi/comm/topology.h"

#include "ompi/api/api.h"
#include "ompi/core/argument.h"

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

int topology_comm_of(MPI_Comm handle, int kind, struct comm **comm)
{
    int error = comm_of(handle, comm);
    if (error || ((*comm)->topology && (*comm)->topology->kind == kind))
        return error;
    return error_fail(MPI_ERR_TOPOLOGY, "the communicator has no %s topology",
                      kind == MPI_CART    ? "Cartesian"
                      : kind == MPI_GRAPH ? "graph"
                                          : "distributed graph");
}

int topology_attach(const struct creation *creation, int colour, struct topology *topology)
{
    int error = colour == MPI_UNDEFINED || topology ? MPI_SUCCESS : error_no_memory();
    error = creation_split(creation, error, colour, 0);
    struct comm *comm = error ? NULL : comm_find(*creation->made);
    if (comm)
        comm->topology = topology;
    else
        topology_release(topology);
    return error;
}

int topology_check_ranks(const char *name, const int *ranks, int count, int size)
{
    int error = argument_check_array(name, ranks, count);
    for (int i = 0; i < count && !error; i++) {
        if (ranks[i] < 0 || ranks[i] >= size)
            error = error_fail(MPI_ERR_RANK, "%s[%d] is %d, and the graph has %d nodes", name, i,
                               ranks[i], size);
    }
    return error;
}

int topology_copy_out(const char *name, int *to, int room, const int *from, int count)
{
    count = count < room ? count : room;
    int error = argument_check_array(name, to, count);
    if (!error && count)
        memcpy(to, from, (size_t)count * sizeof *to);
    return error;
}

int topology_neighbours(const struct comm *comm, struct neighbours *neighbours)
{
    if (!comm->topology)
        return error_fail(MPI_ERR_TOPOLOGY, "the communicator has no topology");
    *neighbours = comm->topology->neighbours;
    return MPI_SUCCESS;
}

int api_topo_test(MPI_Comm comm, int *status)
{
    struct comm *self;
    int error = comm_of(comm, &self);
    if (!error)
        *status = self->topology ? self->topology->kind : MPI_UNDEFINED;
    return error;
}
