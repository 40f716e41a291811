/* Rank 0 repeats a send to rank 1 until it works, and prints how often it failed. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(void)
{
    int rank = 0, failures = 0, received = -1;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
        while (failures < 100 && MPI_Ssend(&rank, 1, MPI_INT, 1, 0, MPI_COMM_WORLD))
            failures++;
        printf("%d\n", failures);
    } else {
        MPI_Recv(&received, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    return MPI_Finalize() || (rank == 1 && received != 0) ? EXIT_FAILURE : EXIT_SUCCESS;
}
