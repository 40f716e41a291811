/* Passes a token round all the ranks, each adding its own number.
 *
 *     mpicc ring.c -o ring && mpirun -n 4 ./ring */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    int rank;
    int size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const int next = (rank + 1) % size;
    const int previous = (rank + size - 1) % size;

    long token = 0;
    if (rank == 0) {
        MPI_Sendrecv_replace(&token, 1, MPI_LONG, next, 0, previous, 0, MPI_COMM_WORLD,
                             MPI_STATUS_IGNORE);
        printf("the token went round %d ranks and came back as %ld\n", size, token);
    } else {
        MPI_Recv(&token, 1, MPI_LONG, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        token += rank;
        MPI_Send(&token, 1, MPI_LONG, next, 0, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return 0;
}
