/* wide BYTES: every rank sends that much to every other, by nonblocking calls, and checks what it
 * gets. Rank 0 then prints the bytes of shared memory for each rank. */
#include <dirent.h>
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static long shared_bytes(void)
{
    DIR *descriptors = opendir("/proc/self/fd");
    struct stat file = {0};
    for (const struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
        char target[64] = "";
        if (readlinkat(dirfd(descriptors), entry->d_name, target, sizeof target - 1) > 0 &&
            strcmp(target, "/memfd:tern (deleted)") == 0)
            fstatat(dirfd(descriptors), entry->d_name, &file, 0);
    }
    if (descriptors)
        closedir(descriptors);
    return file.st_blocks * 512;
}

int main(int argc, char **argv)
{
    int rank, size, wrong = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const size_t bytes = strtoul(argv[1], NULL, 10);
    unsigned char *out = malloc(bytes), *in = calloc(bytes, (size_t)size);
    MPI_Request *requests = malloc(2 * (size_t)size * sizeof(MPI_Request));
    memset(out, rank, bytes);
    for (int peer = 0; peer < size; peer++)
        MPI_Irecv(in + bytes * (size_t)peer, (int)bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD,
                  &requests[peer]);
    for (int i = 0; i < size; i++)
        MPI_Isend(out, (int)bytes, MPI_BYTE, (rank + i) % size, 0, MPI_COMM_WORLD,
                  &requests[size + i]);
    MPI_Waitall(2 * size, requests, MPI_STATUSES_IGNORE);
    for (size_t at = 0; at < bytes * (size_t)size; at += 500)
        wrong |= in[at] != (unsigned char)(at / bytes);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        printf("%ld\n", shared_bytes() / size);
    MPI_Finalize();
    free(requests);
    free(in);
    free(out);
    return wrong;
}
