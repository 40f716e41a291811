/* The first or last rank of a job whose other ranks do not exist. It exchanges a message with the
 * other end, and then prints the bytes that it holds: on the heap, mapped, and resident. */
#include <malloc.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static long status_bytes(const char *field)
{
    char line[256];
    long kibibytes = 0;
    FILE *status = fopen("/proc/self/status", "re");
    if (!status)
        abort();
    while (fgets(line, sizeof line, status))
        if (strncmp(line, field, strlen(field)) == 0)
            kibibytes = strtol(line + strlen(field), NULL, 10);
    fclose(status);
    return kibibytes * 1024;
}

int main(void)
{
    int rank = 0, size = 0, received = -1;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Group world = MPI_GROUP_NULL;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    const int peer = size - 1 - rank;
    MPI_Sendrecv(&rank, 1, MPI_INT, peer, 0, &received, 1, MPI_INT, MPI_ANY_SOURCE, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);

    const struct mallinfo2 heap = mallinfo2();
    printf("%zu %ld %ld\n", heap.uordblks + heap.hblkhd, status_bytes("VmSize:"),
           status_bytes("RssAnon:") + status_bytes("RssShmem:"));
    fflush(stdout);
    /* MPI_Finalize would wait for the missing ranks. These two only wait for each other. */
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (rank == 0)
        MPI_Ssend(NULL, 0, MPI_INT, peer, 1, MPI_COMM_WORLD);
    else
        MPI_Recv(NULL, 0, MPI_INT, peer, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    _Exit(received == peer ? EXIT_SUCCESS : EXIT_FAILURE);
}
