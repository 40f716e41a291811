/* providers TRIPS: the mean one-way latency of 8 bytes between two ranks, in microseconds. That is
 * the figure that fi_pingpong and ucx_perftest give. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { BYTES = 8, WARM_UP_TRIPS = 10000 };

static double one_way_seconds(int rank, long trips)
{
    static char outgoing[BYTES], incoming[BYTES];
    const double start = MPI_Wtime();
    for (long i = 0; i < trips; i++) {
        if (rank == 0)
            MPI_Send(outgoing, BYTES, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        MPI_Recv(incoming, BYTES, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == 1)
            MPI_Send(outgoing, BYTES, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    }
    return (MPI_Wtime() - start) / (double)trips / 2;
}

int main(int argc, char **argv)
{
    const long trips = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
    if (trips <= 0) {
        fprintf(stderr, "usage: mpirun -n 2 %s TRIPS\n", argv[0]);
        return EXIT_FAILURE;
    }
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    one_way_seconds(rank, WARM_UP_TRIPS);
    const double seconds = one_way_seconds(rank, trips);
    if (rank == 0)
        printf("%.4f\n", seconds * 1e6);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
