/* wide BYTES: prints the milliseconds of a job's first all-to-all of such blocks, and the mean of
 * ten later ones. Standard MPI only. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SKIPPED = 10, TIMED = 10 };

static double slowest_milliseconds(const char *out, char *in, int bytes)
{
    MPI_Barrier(MPI_COMM_WORLD);
    double began = MPI_Wtime(), slowest = 0;
    MPI_Alltoall(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, MPI_COMM_WORLD);
    double took = 1e3 * (MPI_Wtime() - began);
    MPI_Reduce(&took, &slowest, 1, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
    return slowest;
}

int main(int argc, char **argv)
{
    int rank, size, wrong = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    size_t bytes = strtoul(argv[1], NULL, 10), total = bytes * (size_t)size;
    char *out = malloc(total), *in = malloc(total);
    memset(out, rank, total);
    memset(in, -1, total);
    MPI_Barrier(MPI_COMM_WORLD);

    double first = slowest_milliseconds(out, in, (int)bytes), later = 0;
    for (int i = 0; i < SKIPPED + TIMED; i++) {
        double took = slowest_milliseconds(out, in, (int)bytes);
        later += i < SKIPPED ? 0 : took / TIMED;
    }
    for (size_t at = 0; at < total; at++)
        wrong |= in[at] != (char)(at / bytes);
    if (rank == 0)
        printf("%.1f %.1f\n", first, later);
    MPI_Finalize();
    free(in);
    free(out);
    return wrong;
}
