/* bulk MEBIBYTES [strided]: rank 0 sends rank 1 one message, which checks it and prints Mbit/s. */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int rank, wrong = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const size_t count = strtoul(argv[1], NULL, 10) << 17, stride = argc > 2 ? 2 : 1;
    uint64_t *words = calloc(count * stride, sizeof *words);
    for (size_t i = 0; i < count; i++)
        words[i * stride] = rank == 0 ? i * 2654435761U : 1;
    MPI_Datatype type;
    MPI_Type_vector((int)count, 1, (int)stride, MPI_UINT64_T, &type);
    MPI_Type_commit(&type);

    MPI_Barrier(MPI_COMM_WORLD);
    usleep(200000); /* lets every rail come up */
    MPI_Barrier(MPI_COMM_WORLD);
    const double began = MPI_Wtime();
    if (rank == 0) {
        MPI_Send(words, 1, type, 1, 0, MPI_COMM_WORLD);
    } else if (rank == 1) {
        MPI_Recv(words, 1, type, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        printf("%.0f Mbit/s\n", (double)count * 64e-6 / (MPI_Wtime() - began));
        for (size_t i = 0; i < count; i++)
            wrong |= words[i * stride] != i * 2654435761U;
    }
    MPI_Type_free(&type);
    free(words);
    MPI_Finalize();
    return wrong;
}
