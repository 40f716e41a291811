/* A halo exchange on a periodic 3-D grid that never leaves the GPU: MPI gets device pointers and
 * subarray datatypes. Any number of ranks will do. It checks every cell.
 *
 *     nvcc $(mpicc -showme:compile) -c device_halo.cu
 *     mpicxx device_halo.o -L/usr/local/cuda/lib64 -lcudart_static -o device_halo
 *     mpirun -n 4 ./device_halo */
#include <cuda_runtime.h>
#include <mpi.h>

#include <mpi-ext.h>
#include <stdio.h>

enum { INNER = 28, HALO = 2, EDGE = INNER + 2 * HALO, CELLS = EDGE * EDGE * EDGE, THREADS = 256 };

struct place {
    int ranks[3], position[3];
};

static void check(cudaError_t error)
{
    if (error != cudaSuccess) {
        fprintf(stderr, "device_halo: %s\n", cudaGetErrorString(error));
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

/* A cell's number in the whole grid, and whether this rank owns it. */
__device__ static double number(place here, int cell, bool *owned)
{
    double result = 0;
    *owned = true;
    for (int axis = 0; axis < 3; axis++, cell = cell * EDGE % CELLS) {
        int local = cell / (EDGE * EDGE) - HALO, length = INNER * here.ranks[axis];
        *owned = *owned && local >= 0 && local < INNER;
        result = result * length + (INNER * here.position[axis] + local + length) % length;
    }
    return result + 1;
}

__global__ static void fill(double *cells, place here)
{
    int cell = blockIdx.x * blockDim.x + threadIdx.x;
    bool owned;
    double value = number(here, cell, &owned);
    cells[cell] = owned ? value : 0;
}

__global__ static void count_wrong(const double *cells, place here, int *wrong)
{
    int cell = blockIdx.x * blockDim.x + threadIdx.x;
    bool owned;
    if (cells[cell] != number(here, cell, &owned))
        atomicAdd(wrong, 1);
}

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

static void shift(double *cells, MPI_Comm grid, int axis, int step)
{
    MPI_Datatype sent = layer(axis, step > 0 ? INNER : HALO);
    MPI_Datatype received = layer(axis, step > 0 ? 0 : HALO + INNER);
    int source, destination;
    MPI_Cart_shift(grid, axis, step, &source, &destination);
    MPI_Sendrecv(cells, 1, sent, destination, 0, cells, 1, received, source, 0, grid,
                 MPI_STATUS_IGNORE);
    MPI_Type_free(&sent);
    MPI_Type_free(&received);
}

int main(int argc, char **argv)
{
    int size, rank, devices, periodic[] = {1, 1, 1}, total = 0, *wrong;
    place here = {};
    double *cells;
    MPI_Comm grid;
    MPI_Init(&argc, &argv);
    if (!MPIX_Query_cuda_support()) {
        fprintf(stderr, "device_halo: MPI finds no GPU\n");
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Dims_create(size, 3, here.ranks);
    MPI_Cart_create(MPI_COMM_WORLD, 3, here.ranks, periodic, 0, &grid);
    MPI_Comm_rank(grid, &rank);
    MPI_Cart_coords(grid, rank, 3, here.position);
    check(cudaGetDeviceCount(&devices));
    check(cudaSetDevice(rank % devices));
    check(cudaMalloc(&cells, CELLS * sizeof *cells));
    check(cudaMalloc(&wrong, sizeof *wrong));
    check(cudaMemsetAsync(wrong, 0, sizeof *wrong));

    fill<<<CELLS / THREADS, THREADS>>>(cells, here);
    check(cudaDeviceSynchronize()); /* MPI does not wait for the program's kernels */
    for (int axis = 0; axis < 3; axis++) {
        shift(cells, grid, axis, 1);
        shift(cells, grid, axis, -1);
    }
    count_wrong<<<CELLS / THREADS, THREADS>>>(cells, here, wrong); /* but kernels see its work */
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());

    MPI_Allreduce(wrong, &total, 1, MPI_INT, MPI_SUM, grid);
    if (rank == 0)
        printf("%d x %d x %d ranks, %d wrong cells\n", here.ranks[0], here.ranks[1], here.ranks[2],
               total);
    check(cudaFree(cells));
    check(cudaFree(wrong));
    MPI_Comm_free(&grid);
    MPI_Finalize();
    return total != 0;
}
