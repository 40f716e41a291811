/* idle [COMMUNICATORS]: prints the 8-byte latency between ranks 0 and 1 in microseconds, while
 * that many communicators exist and every other rank, once connected to both, waits. */
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

enum { BATCHES = 31, TRIPS = 10000, GREETING = 0, BALL, FAREWELL };

/* A launcher would bind the idle ranks too. */
static void take_core(int rank)
{
    cpu_set_t allowed, one;
    sched_getaffinity(0, sizeof allowed, &allowed);
    CPU_ZERO(&one);
    for (int core = 0, seen = 0; core < CPU_SETSIZE; core++)
        if (CPU_ISSET(core, &allowed) && seen++ == rank)
            CPU_SET(core, &one);
    if (sched_setaffinity(0, sizeof one, &one) != 0) {
        fputs("idle: needs two cores\n", stderr);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static int ascending(const void *a, const void *b)
{
    const double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

static double latency(int rank, MPI_Comm comm)
{
    double batches[BATCHES], ball = 0;
    for (int batch = 0; batch < BATCHES; batch++) {
        const double start = MPI_Wtime();
        for (int half = 0; half < 2 * TRIPS; half++)
            if (half % 2 == rank)
                MPI_Send(&ball, 1, MPI_DOUBLE, 1 - rank, BALL, comm);
            else
                MPI_Recv(&ball, 1, MPI_DOUBLE, 1 - rank, BALL, comm, MPI_STATUS_IGNORE);
        batches[batch] = 1e6 * (MPI_Wtime() - start) / (2 * TRIPS);
    }
    qsort(batches, BATCHES, sizeof *batches, ascending);
    return batches[BATCHES / 2];
}

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm comm = MPI_COMM_WORLD;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--)
        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    for (int other = 0; other < size; other++)
        if ((rank < 2) != (other < 2))
            MPI_Sendrecv(NULL, 0, MPI_BYTE, other, GREETING, NULL, 0, MPI_BYTE, other, GREETING,
                         comm, MPI_STATUS_IGNORE);
    if (rank < 2) {
        take_core(rank);
        const double figure = latency(rank, comm);
        if (rank == 0)
            printf("%.4f\n", figure);
        for (int other = 2; rank == 0 && other < size; other++)
            MPI_Send(NULL, 0, MPI_BYTE, other, FAREWELL, comm);
    } else {
        MPI_Recv(NULL, 0, MPI_BYTE, 0, FAREWELL, comm, MPI_STATUS_IGNORE);
    }
    return MPI_Finalize();
}
