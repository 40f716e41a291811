/* What memory from malloc costs a program, and what its messages cost. contrib/bench/heap runs it.
 *
 *     heap [advised | collapsed]
 *
 * "advised" asks for transparent huge pages, and "collapsed" also forces them after the first
 * touch. Rank 0 prints a name, a tab and a time on each line. Rank 1 only answers messages. */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PAGE = 4096,
    MIB = 1 << 20,
    ARRAY_MIB = 64,
    ELEMENTS = ARRAY_MIB * MIB / sizeof(double),
    ARRAYS = 3,
    COLLAPSE = 25, /* MADV_COLLAPSE, of Linux 6.1 */
};

static double began;

static void begin(void)
{
    began = MPI_Wtime();
}

static void end(const char *name, double scale)
{
    printf("%s\t%.4g\n", name, (MPI_Wtime() - began) * scale);
}

static void time_loops(double *const arrays[ARRAYS])
{
    double *a = arrays[0], *b = arrays[1], *c = arrays[2];
    begin();
    for (int round = 0; round < 4; round++)
        for (size_t i = 0; i < ELEMENTS; i++)
            a[i] = b[i] + round * c[i];
    end("Triad, ns an element", 1e9 / 4 / ELEMENTS);

    enum { UPDATES = 2000000 };
    uint64_t state = 1;
    begin();
    for (int i = 0; i < UPDATES; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        arrays[i % ARRAYS][(state >> 33) % ELEMENTS] += 1;
    }
    end("Random update, ns", 1e9 / UPDATES);
}

static void time_arrays(const char *pages)
{
    const size_t bytes = (size_t)ARRAY_MIB * MIB;
    const double per_mib = 1e6 / ARRAYS / ARRAY_MIB;
    double *arrays[ARRAYS];
    begin();
    for (int i = 0; i < ARRAYS; i++) {
        arrays[i] = aligned_alloc((size_t)2 * MIB, bytes);
        if (*pages)
            madvise(arrays[i], bytes, MADV_HUGEPAGE);
        for (size_t j = 0; j < ELEMENTS; j += PAGE / sizeof(double))
            arrays[i][j] = 1;
    }
    for (int i = 0; i < ARRAYS && strcmp(pages, "collapsed") == 0; i++)
        if (madvise(arrays[i], bytes, COLLAPSE) != 0)
            perror("MADV_COLLAPSE");
    end("First touch, µs a MiB", per_mib);
    time_loops(arrays);

    fflush(stdout);
    begin();
    if (fork() == 0)
        _exit(EXIT_SUCCESS);
    wait(NULL);
    end("`fork`, µs a MiB", per_mib);
    begin();
    for (int i = 0; i < ARRAYS; i++)
        free(arrays[i]);
    end("`free`, µs a MiB", per_mib);
}

static void time_allocation(const char *name, size_t bytes)
{
    enum { ROUNDS = 200000 };
    begin();
    for (int i = 0; i < ROUNDS; i++) {
        char *volatile block = malloc(bytes);
        free(block);
    }
    end(name, 1e9 / ROUNDS);
}

static void time_exchange(int rank)
{
    enum { WARM_UP = 100, ROUNDS = 300 };
    char *out = memset(malloc(MIB), 1, MIB), *in = memset(malloc(MIB), 0, MIB);
    for (int i = -WARM_UP; i < ROUNDS; i++) {
        if (i == 0)
            begin();
        MPI_Sendrecv(out, MIB, MPI_BYTE, 1 - rank, 0, in, MIB, MPI_BYTE, 1 - rank, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    if (rank == 0)
        end("`MPI_Sendrecv` of 1 MiB, µs", 1e6 / ROUNDS);
    free(out);
    free(in);
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        time_arrays(argc > 1 ? argv[1] : "");
        time_allocation("`malloc` and `free` of 64 bytes, ns", 64);
        time_allocation("`malloc` and `free` of 1 MiB, ns", MIB);
    }
    time_exchange(rank);
    return MPI_Finalize();
}
