/* Prints the one-way latency and the bandwidth between ranks 0 and 1, from 1 byte to 4 MiB or to
 * the size given. Each figure is the median of several batches of round trips.
 *
 *     mpicc -O2 pingpong.c -o pingpong && mpirun -n 2 --bind-to core ./pingpong */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST = 4 << 20, BATCHES = 9, MOST_TRIPS = 2000, BYTES_PER_BATCH = 16 << 20 };

static _Alignas(4096) unsigned char outgoing[LARGEST];
static _Alignas(4096) unsigned char incoming[LARGEST];

static double one_way_seconds(int rank, int bytes)
{
    const int trips = BYTES_PER_BATCH / bytes < MOST_TRIPS ? BYTES_PER_BATCH / bytes : MOST_TRIPS;
    const double start = MPI_Wtime();
    for (int i = 0; i < trips; i++) {
        if (rank == 0)
            MPI_Send(outgoing, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        MPI_Recv(incoming, bytes, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == 1)
            MPI_Send(outgoing, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    }
    return (MPI_Wtime() - start) / trips / 2;
}

static int compare(const void *left, const void *right)
{
    const double a = *(const double *)left;
    const double b = *(const double *)right;
    return (a > b) - (a < b);
}

static void measure(int rank, int bytes)
{
    for (int i = 0; i < bytes; i++)
        outgoing[i] = (unsigned char)((i + bytes) % 251);
    double seconds[BATCHES];
    for (int i = 0; i < BATCHES; i++)
        seconds[i] = one_way_seconds(rank, bytes);
    if (memcmp(incoming, outgoing, bytes) != 0) {
        fprintf(stderr, "pingpong: a message of %d bytes arrived damaged\n", bytes);
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
    qsort(seconds, BATCHES, sizeof *seconds, compare);
    const double median = seconds[BATCHES / 2];
    if (rank == 0)
        printf("%10d %14.3f %18.1f\n", bytes, median * 1e6, bytes / median / 1e6);
}

int main(int argc, char **argv)
{
    int rank;
    int size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size < 2) {
        fprintf(stderr, "pingpong needs two ranks: mpirun -n 2 %s\n", argv[0]);
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
    if (rank == 0)
        printf("%10s %14s %18s\n", "bytes", "latency (us)", "bandwidth (MB/s)");
    const long last = argc > 1 ? strtol(argv[1], NULL, 10) : LARGEST;
    for (int bytes = 1; bytes <= LARGEST && bytes <= last && rank < 2; bytes *= 2)
        measure(rank, bytes);
    MPI_Finalize();
    return 0;
}
