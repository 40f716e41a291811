/* Uses each thing that a host's ranks share, and prints "done" on rank 0. With an argument, the
 * last rank ends in the middle, and each other one says whether it noticed. */
#include <mpi.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { LONG = 1 << 18, THREADS = 3, WINDOWS = 5, ROUNDS = 4 };

static int rank, size;

static void require(bool holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "rank %d: %s\n", rank, what);
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
}

/* The buffers have the same addresses in every rank, as far as the kernel lets them. */
static void pass_round(int *out, int *in)
{
    int left = (rank + size - 1) % size;
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < LONG; i++)
            out[i] = i * size + rank + round;
        MPI_Sendrecv(out, LONG, MPI_INT, (rank + 1) % size, 0, in, LONG, MPI_INT, left, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < LONG; i++)
            require(in[i] == i * size + left + round, "a long message is wrong");
    }
}

static void *share_windows(void *argument)
{
    MPI_Comm comm = *(MPI_Comm *)argument;
    for (int i = 0; i < WINDOWS; i++) {
        int *own, *first, unit;
        MPI_Aint bytes;
        MPI_Win window;
        MPI_Win_allocate_shared(sizeof *own, sizeof *own, MPI_INFO_NULL, comm, (void *)&own,
                                &window);
        *own = rank + i;
        MPI_Win_fence(0, window);
        MPI_Win_shared_query(window, 0, &bytes, &unit, (void *)&first);
        for (int other = 0; other < size; other++)
            require(first[other] == other + i, "a shared window is wrong");
        MPI_Win_free(&window);
    }
    return NULL;
}

static void share_windows_in_threads(void)
{
    MPI_Comm comms[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, share_windows, &comms[i]);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        MPI_Comm_free(&comms[i]);
    }
}

/* The others are asleep by the time that the late one comes. */
static void wake_sleepers(void)
{
    for (int late = 0; late < size; late++) {
        if (rank == late)
            usleep(20000);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

static void outlive_the_last(void)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == size - 1)
        _exit(3);
    int class = MPI_SUCCESS;
    MPI_Error_class(MPI_Recv(NULL, 0, MPI_INT, size - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE),
                    &class);
    dprintf(STDOUT_FILENO, "%s\n", class == MPI_ERR_PROC_ABORTED ? "noticed" : "missed");
    _exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
    static int plain[2][LONG];
    int provided, *mapped, sum = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc > 1)
        outlive_the_last();
    wake_sleepers();
    pass_round(plain[0], plain[1]);
    MPI_Alloc_mem(sizeof plain, MPI_INFO_NULL, (void *)&mapped);
    pass_round(mapped, mapped + LONG);
    MPI_Free_mem(mapped);
    share_windows_in_threads();
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    require(sum == size * (size - 1) / 2, "a sum is wrong");
    if (rank == 0)
        puts("done");
    MPI_Finalize();
    return EXIT_SUCCESS;
}
