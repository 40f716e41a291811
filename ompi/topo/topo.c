#include "ompi/topo/topo.h"

#include "ompi/core/api.h"
#include "ompi/core/argument.h"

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

static int attach(const struct creation *creation, int error, struct group *group,
                  struct topology *topology)
{
    if (!error && !topology && group_rank(group, runtime_own_process()) != MPI_UNDEFINED)
        error = error_no_memory();
    error = creation_from_group(creation, error, group);
    struct comm *comm = error ? NULL : comm_find(*creation->made);
    if (comm)
        comm->topology = topology;
    else
        topology_release(topology);
    return error;
}

int topology_attach(const struct creation *creation, struct group_builder *members,
                    struct topology *topology)
{
    struct group *group;
    int error = group_finish(members, &group);
    error = attach(creation, error, group, topology);
    group_release(group);
    return error;
}

int topology_attach_first(const struct creation *creation, int count, struct topology *topology)
{
    struct group *all = creation->parent->peers;
    if (count == all->size)
        return attach(creation, MPI_SUCCESS, all, topology);
    struct group_builder members = {0};
    group_append_ranks(&members, all, 0, 1, count);
    return topology_attach(creation, &members, topology);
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

int api_topo_test(MPI_Comm comm, int *status)
{
    struct comm *self;
    int error = comm_of(comm, &self);
    if (!error)
        *status = self->topology ? self->topology->kind : MPI_UNDEFINED;
    return error;
}
