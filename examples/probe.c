/* Receives messages whose senders and sizes aren't known in advance. A matched probe reserves the
 * message that it finds, so this stays right if several threads do it.
 *
 *     mpicc probe.c -o probe && mpirun -n 4 ./probe */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static int *new_numbers(int count)
{
    int *numbers = calloc(count, sizeof *numbers);
    if (numbers == NULL) {
        perror("probe");
        exit(EXIT_FAILURE);
    }
    return numbers;
}

static void send_numbers_up_to(int count)
{
    int *numbers = new_numbers(count);
    for (int i = 0; i < count; i++)
        numbers[i] = i + 1;
    MPI_Send(numbers, count, MPI_INT, 0, 0, MPI_COMM_WORLD);
    free(numbers);
}

static void receive_from_anyone(void)
{
    MPI_Message message;
    MPI_Status status;
    int count;
    MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &message, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    int *numbers = new_numbers(count);
    MPI_Mrecv(numbers, count, MPI_INT, &message, MPI_STATUS_IGNORE);

    long long sum = 0;
    for (int i = 0; i < count; i++)
        sum += numbers[i];
    printf("rank %d sent %d numbers that add up to %lld\n", status.MPI_SOURCE, count, sum);
    free(numbers);
}

int main(int argc, char **argv)
{
    int rank;
    int size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank == 0) {
        for (int i = 1; i < size; i++)
            receive_from_anyone();
    } else {
        send_numbers_up_to(10000 * rank);
    }
    MPI_Finalize();
    return 0;
}
