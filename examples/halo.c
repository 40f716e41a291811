/* A halo exchange on a periodic 3-D grid, with subarray datatypes and no packing by hand. Any
 * number of ranks will do. It checks every cell, the halo's edges and corners included.
 *
 *     mpicc halo.c -o halo && mpirun -n 4 ./halo */
#include <mpi.h>
#include <stdio.h>

enum { INNER = 24, HALO = 2, EDGE = INNER + 2 * HALO };

static double cells[EDGE][EDGE][EDGE];
static int ranks[3], position[3];

/* The layer that begins at `start` along an axis. It spans the other axes' halos too, so that
 * exchanging one axis after another also fills the edges and corners. */
static MPI_Datatype layer(int axis, int start)
{
    int sizes[] = {EDGE, EDGE, EDGE}, subsizes[] = {EDGE, EDGE, EDGE}, starts[] = {0, 0, 0};
    subsizes[axis] = HALO;
    starts[axis] = start;
    MPI_Datatype type;
    MPI_Type_create_subarray(3, sizes, subsizes, starts, MPI_ORDER_C, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
    return type;
}

/* Sends a layer one step along an axis, and receives one from the other side. */
static void shift(MPI_Comm grid, int axis, int step, int send_start, int receive_start)
{
    MPI_Datatype sent = layer(axis, send_start), received = layer(axis, receive_start);
    int source, destination;
    MPI_Cart_shift(grid, axis, step, &source, &destination);
    MPI_Sendrecv(cells, 1, sent, destination, 0, cells, 1, received, source, 0, grid,
                 MPI_STATUS_IGNORE);
    MPI_Type_free(&sent);
    MPI_Type_free(&received);
}

/* A cell's number in the whole grid. */
static double number(int z, int y, int x)
{
    int local[] = {z, y, x};
    double result = 0;
    for (int axis = 0; axis < 3; axis++) {
        int length = INNER * ranks[axis];
        result = result * length + (INNER * position[axis] + local[axis] - HALO + length) % length;
    }
    return result + 1;
}

int main(int argc, char **argv)
{
    int size, rank, wrong = 0;
    MPI_Comm grid;
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Dims_create(size, 3, ranks);
    MPI_Cart_create(MPI_COMM_WORLD, 3, ranks, (int[]){1, 1, 1}, 0, &grid);
    MPI_Comm_rank(grid, &rank);
    MPI_Cart_coords(grid, rank, 3, position);

    for (int z = HALO; z < HALO + INNER; z++)
        for (int y = HALO; y < HALO + INNER; y++)
            for (int x = HALO; x < HALO + INNER; x++)
                cells[z][y][x] = number(z, y, x);

    for (int axis = 0; axis < 3; axis++) {
        shift(grid, axis, 1, INNER, 0);
        shift(grid, axis, -1, HALO, HALO + INNER);
    }

    for (int z = 0; z < EDGE; z++)
        for (int y = 0; y < EDGE; y++)
            for (int x = 0; x < EDGE; x++)
                wrong += cells[z][y][x] != number(z, y, x);
    MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, grid);
    if (rank == 0)
        printf("%d x %d x %d ranks, %d wrong cells\n", ranks[0], ranks[1], ranks[2], wrong);

    MPI_Comm_free(&grid);
    MPI_Finalize();
    return wrong != 0;
}
