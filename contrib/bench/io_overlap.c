/* io_overlap FILE: times nonblocking writes into the page cache, with the ranks' blocks side by
 * side. For each call and size it prints the median microseconds of:
 *
 *   at once   the call and an immediate MPI_Wait
 *   call      the call alone, when the program then stays out of MPI for a while
 *   wait      the MPI_Wait that follows that while */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LONGEST = 16 << 20, MOST_REPEATS = 2001, PAUSED_REPEATS = 7, PAUSE_MICROSECONDS = 40000 };

typedef int writer(MPI_File, MPI_Offset, const void *, int, MPI_Datatype, MPI_Request *);

static char data[LONGEST];
static int rank;

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void print_median(double seconds[], int count)
{
    qsort(seconds, (size_t)count, sizeof *seconds, by_value);
    if (rank == 0)
        printf(" %10.2f", seconds[count / 2] * 1e6);
}

static void measure(MPI_File file, writer *write, int bytes, int repeats, int pauses)
{
    static double calls[MOST_REPEATS], waits[MOST_REPEATS];
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < repeats; i++) {
        MPI_Request request;
        double start = MPI_Wtime();
        write(file, (MPI_Offset)rank * bytes, data, bytes, MPI_BYTE, &request);
        if (pauses) {
            calls[i] = MPI_Wtime() - start;
            usleep(PAUSE_MICROSECONDS);
            start = MPI_Wtime();
        }
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        waits[i] = MPI_Wtime() - start;
    }
    if (pauses)
        print_median(calls, repeats);
    print_median(waits, repeats);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: io_overlap FILE\n", stderr);
        return 2;
    }
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File file;
    MPI_File_open(MPI_COMM_WORLD, argv[1],
                  MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                  MPI_INFO_NULL, &file);
    memset(data, 1, LONGEST);
    if (rank == 0)
        printf("%-14s %9s %10s %10s %10s\n", "", "bytes", "at once", "call", "wait");
    static const int sizes[] = {8, 64 << 10, 1 << 20, LONGEST};
    for (int all = 0; all < 2; all++)
        for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
            writer *write = all ? MPI_File_iwrite_at_all : MPI_File_iwrite_at;
            const int repeats = 5 + LONGEST / sizes[i];
            if (rank == 0)
                printf("%-14s %9d", all ? "iwrite_at_all" : "iwrite_at", sizes[i]);
            measure(file, write, sizes[i], repeats < MOST_REPEATS ? repeats : MOST_REPEATS, 0);
            measure(file, write, sizes[i], PAUSED_REPEATS, 1);
            if (rank == 0)
                putchar('\n');
        }
    MPI_File_close(&file);
    MPI_Finalize();
    return 0;
}
