/* many_spawns COUNT disconnect|free: spawns that many jobs in a row. It prints what this process
 * holds once a tenth of them have ended, and again once all have. */
#include <dirent.h>
#include <malloc.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BYTES = 100000 };

static long count_entries(const char *directory)
{
    DIR *stream = opendir(directory);
    long count = 0;
    while (stream && readdir(stream))
        count++;
    return stream && closedir(stream) == 0 ? count : -1;
}

static long count_shared_mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    long count = 0;
    for (char line[512]; maps && fgets(line, sizeof line, maps);)
        count += strstr(line, "memfd:") != NULL;
    return maps && fclose(maps) == 0 ? count : -1;
}

/* The end of a job is noticed by the liveness checks, of which there is one a second. */
static void report(void)
{
    for (double until = MPI_Wtime() + 3.5; MPI_Wtime() < until; usleep(1000))
        MPI_Iprobe(0, 0, MPI_COMM_SELF, &(int){0}, MPI_STATUS_IGNORE);
    printf("%ld %ld %ld %zu\n", count_entries("/proc/self/fd"), count_entries("/proc/self/task"),
           count_shared_mappings(), mallinfo2().uordblks);
}

static void talk(MPI_Comm inter, int is_child, const char *ending)
{
    char *data;
    MPI_Comm merged;
    MPI_Alloc_mem(BYTES, MPI_INFO_NULL, (void *)&data);
    memset(data, is_child, BYTES);
    MPI_Sendrecv_replace(data, BYTES, MPI_CHAR, 0, 0, 0, 0, inter, MPI_STATUS_IGNORE);
    if (data[BYTES - 1] == is_child)
        MPI_Abort(inter, 3);
    MPI_Free_mem(data);
    MPI_Send(&is_child, 1, MPI_INT, 0, 1, inter); /* which nobody receives */
    MPI_Intercomm_merge(inter, is_child, &merged);
    MPI_Barrier(merged);
    MPI_Comm_free(&merged);
    (strcmp(ending, "free") == 0 ? MPI_Comm_free : MPI_Comm_disconnect)(&inter);
}

int main(int argc, char **argv)
{
    MPI_Comm inter;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&inter);
    long count = strtol(argv[1], NULL, 10);
    if (inter != MPI_COMM_NULL) {
        talk(inter, 1, argv[2]);
        count = 0;
    }
    for (long round = 1; round <= count; round++) {
        MPI_Comm_spawn(argv[0], argv + 1, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter,
                       MPI_ERRCODES_IGNORE);
        talk(inter, 0, argv[2]);
        if (round == count / 10 || round == count)
            report();
    }
    return MPI_Finalize();
}
