/* Cartesian topologies. Ranks are never reordered, and the last dimension varies fastest. */
#include "ompi/core/api.h"
#include "ompi/core/argument.h"
#include "ompi/topo/topo.h"

/* A coordinate brought into range, or -1 if it falls off an axis that is not periodic. */
static int wrap(const struct topology *grid, int axis, int64_t coordinate)
{
    int size = grid->axes.sizes[axis];
    if (grid->axes.periodic[axis])
        return (int)((coordinate % size + size) % size);
    return coordinate >= 0 && coordinate < size ? (int)coordinate : -1;
}

/* `stride` is the distance in ranks of one step along the axis. */
static int shifted(const struct topology *grid, int rank, int axis, int stride, int64_t steps)
{
    int from = rank / stride % grid->axes.sizes[axis], to = wrap(grid, axis, from + steps);
    return to < 0 ? MPI_PROC_NULL : rank + (to - from) * stride;
}

/* The grid of the axes that are `kept` (all, if that is null), as `rank` in it sees it. */
static struct topology *new_grid(int count, const int *sizes, const int *periodic, const int *kept,
                                 int rank)
{
    struct topology *grid = topology_new(MPI_CART, 4 * (size_t)count);
    if (!grid)
        return NULL;
    int *own_sizes = grid->storage, *own_periodic = own_sizes + count;
    int *neighbours = own_periodic + count, used = 0;
    for (int axis = 0; axis < count; axis++) {
        if (!kept || kept[axis]) {
            own_sizes[used] = sizes[axis];
            own_periodic[used++] = periodic[axis] != 0;
        }
    }
    grid->axes.count = used;
    grid->axes.sizes = own_sizes;
    grid->axes.periodic = own_periodic;
    for (int axis = used - 1, stride = 1; axis >= 0; stride *= own_sizes[axis--]) {
        int *pair = neighbours + 2 * (size_t)axis;
        pair[0] = shifted(grid, rank, axis, stride, -1);
        pair[1] = shifted(grid, rank, axis, stride, 1);
    }
    grid->neighbours = (struct neighbours){2 * used, 2 * used, neighbours, neighbours, true};
    return grid;
}

int api_cart_map(MPI_Comm comm, int ndims, const int dims[], const int periods[], int *newrank)
{
    struct comm *self;
    int error = comm_of_intra(comm, &self);
    if (error)
        return error;
    if (ndims < 0)
        return error_fail(MPI_ERR_DIMS, "the number of dimensions is negative: %d", ndims);
    if ((error = argument_check_array("dims", dims, ndims)) ||
        (error = argument_check_array("periods", periods, ndims)))
        return error;
    int64_t size = 1;
    for (int axis = 0; axis < ndims; axis++) {
        if (dims[axis] <= 0)
            return error_fail(MPI_ERR_DIMS, "dimension %d has size %d", axis, dims[axis]);
        size *= dims[axis];
        if (size > self->size)
            return error_fail(MPI_ERR_ARG,
                              "the grid needs at least %lld processes, and the communicator has %d",
                              (long long)size, self->size);
    }
    *newrank = self->rank < size ? self->rank : MPI_UNDEFINED;
    return MPI_SUCCESS;
}

int api_cart_create(MPI_Comm comm_old, int ndims, const int dims[], const int periods[],
                    int reorder, MPI_Comm *comm_cart)
{
    (void)reorder;
    struct creation creation;
    int rank, error = creation_begin(&creation, comm_old, MPI_INFO_NULL, comm_cart);
    if (error || (error = api_cart_map(comm_old, ndims, dims, periods, &rank)))
        return error;
    int size = 1;
    for (int axis = 0; axis < ndims; axis++)
        size *= dims[axis];
    return topology_attach_first(
        &creation, size, rank == MPI_UNDEFINED ? NULL : new_grid(ndims, dims, periods, NULL, rank));
}

/* Lists the subgrid of the axes that are `kept`, whose first member is rank `origin` of the grid.
 * The last axes that are kept form one stride if they are adjacent, which is appended whole. */
static void append_subgrid(struct group_builder *members, const struct comm *comm, const int *kept,
                           int origin, int size)
{
    const int *sizes = comm->topology->axes.sizes;
    int outer = comm->topology->axes.count, stride = 1, length = 1;
    while (outer && !kept[outer - 1])
        stride *= sizes[--outer];
    while (outer && kept[outer - 1])
        length *= sizes[--outer];
    for (int run = 0; run < size / length; run++) {
        int first = origin, rest = run;
        for (int axis = outer - 1, step = stride * length; axis >= 0; step *= sizes[axis--]) {
            if (kept[axis]) {
                first += rest % sizes[axis] * step;
                rest /= sizes[axis];
            }
        }
        group_append_ranks(members, comm->peers, first, stride, length);
    }
}

int api_cart_sub(MPI_Comm comm, const int remain_dims[], MPI_Comm *newcomm)
{
    struct creation creation;
    struct comm *self;
    int error = creation_begin(&creation, comm, MPI_INFO_NULL, newcomm);
    if (error || (error = topology_comm_of(comm, MPI_CART, &self)))
        return error;
    const struct topology *grid = self->topology;
    if ((error = argument_check_array("remain_dims", remain_dims, grid->axes.count)))
        return error;
    /* The dropped coordinates pick the subgrid, and the others give the rank in it. */
    int origin = 0, rank = 0, subgrid_size = 1, stride = self->size;
    for (int axis = 0; axis < grid->axes.count; axis++) {
        int size = grid->axes.sizes[axis];
        stride /= size;
        int coordinate = self->rank / stride % size;
        if (remain_dims[axis]) {
            rank = rank * size + coordinate;
            subgrid_size *= size;
        } else {
            origin += coordinate * stride;
        }
    }
    struct group_builder members = {0};
    append_subgrid(&members, self, remain_dims, origin, subgrid_size);
    struct topology *subgrid =
        new_grid(grid->axes.count, grid->axes.sizes, grid->axes.periodic, remain_dims, rank);
    return topology_attach(&creation, &members, subgrid);
}

int api_cartdim_get(MPI_Comm comm, int *ndims)
{
    struct comm *self;
    int error = topology_comm_of(comm, MPI_CART, &self);
    if (!error)
        *ndims = self->topology->axes.count;
    return error;
}

int api_cart_coords(MPI_Comm comm, int rank, int maxdims, int coords[])
{
    struct comm *self;
    int error = topology_comm_of(comm, MPI_CART, &self);
    if (error)
        return error;
    const struct topology *grid = self->topology;
    if (rank < 0 || rank >= self->size)
        return error_fail(MPI_ERR_RANK, "rank %d is not in a grid of %d", rank, self->size);
    if (maxdims < grid->axes.count)
        return error_fail(MPI_ERR_ARG, "maxdims is %d, and the grid has %d dimensions", maxdims,
                          grid->axes.count);
    if ((error = argument_check_array("coords", coords, grid->axes.count)))
        return error;
    for (int axis = grid->axes.count - 1; axis >= 0; axis--) {
        coords[axis] = rank % grid->axes.sizes[axis];
        rank /= grid->axes.sizes[axis];
    }
    return MPI_SUCCESS;
}

int api_cart_get(MPI_Comm comm, int maxdims, int dims[], int periods[], int coords[])
{
    struct comm *self;
    int error = topology_comm_of(comm, MPI_CART, &self);
    if (error || (error = api_cart_coords(comm, self->rank, maxdims, coords)))
        return error;
    const struct topology *grid = self->topology;
    if ((error = topology_copy_out("dims", dims, maxdims, grid->axes.sizes, grid->axes.count)))
        return error;
    return topology_copy_out("periods", periods, maxdims, grid->axes.periodic, grid->axes.count);
}

int api_cart_rank(MPI_Comm comm, const int coords[], int *rank)
{
    struct comm *self;
    int error = topology_comm_of(comm, MPI_CART, &self);
    if (error || (error = argument_check_array("coords", coords, self->topology->axes.count)))
        return error;
    const struct topology *grid = self->topology;
    int number = 0;
    for (int axis = 0; axis < grid->axes.count; axis++) {
        int size = grid->axes.sizes[axis], coordinate = wrap(grid, axis, coords[axis]);
        if (coordinate < 0)
            return error_fail(MPI_ERR_ARG,
                              "coordinate %d is outside dimension %d, of size %d and not periodic",
                              coords[axis], axis, size);
        number = number * size + coordinate;
    }
    *rank = number;
    return MPI_SUCCESS;
}

int api_cart_shift(MPI_Comm comm, int direction, int disp, int *rank_source, int *rank_dest)
{
    struct comm *self;
    int error = topology_comm_of(comm, MPI_CART, &self);
    if (error)
        return error;
    const struct topology *grid = self->topology;
    if (direction < 0 || direction >= grid->axes.count)
        return error_fail(MPI_ERR_DIMS, "direction %d is not one of the grid's %d dimensions",
                          direction, grid->axes.count);
    int stride = 1;
    for (int axis = direction + 1; axis < grid->axes.count; axis++)
        stride *= grid->axes.sizes[axis];
    *rank_source = shifted(grid, self->rank, direction, stride, -(int64_t)disp);
    *rank_dest = shifted(grid, self->rank, direction, stride, disp);
    return MPI_SUCCESS;
}
